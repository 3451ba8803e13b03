// Package inference runs OpenModels, BackendRuntimes, Playgrounds and Services, and their gateway.
//
// Each kind has a reconciler: a Playground makes a Service, which waits for its models and makes a
// Workload. They share one lock and one package so that the step of a resource's update can run
// the whole chain in order, and return only when every status tells of the latest change.
package inference

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/joust-dev/joust/internal/controller"
	"github.com/joust-dev/joust/internal/driver/proxy"
	"github.com/joust-dev/joust/internal/gateway"
	"github.com/joust-dev/joust/internal/inference"
	"github.com/joust-dev/joust/internal/store"
	"github.com/joust-dev/joust/internal/usererr"
	"github.com/joust-dev/joust/pkg/apis"
	llmazv1 "github.com/joust-dev/joust/pkg/apis/llmaz/v1alpha1"
)

// lookAgain is how often it looks for what no event tells of: a program, a file or a free port.
const lookAgain = 2 * time.Second

// Controller is the controller of the four kinds, and the Stepper of Playgrounds and Services.
type Controller struct {
	// Gateway serves the models, whether or not its port is open.
	Gateway *gateway.Gateway

	env      *controller.Env
	proxyOf  func(workload string) *proxy.Service
	programs *inference.Programs

	models, runtimes, playgrounds, services *controller.Loop
	// ctx outlives the steps that start downloads. It ends with Run.
	ctx       context.Context
	stop      context.CancelFunc
	downloads sync.WaitGroup

	mu sync.Mutex
	// started holds the managed Playgrounds and Services whose step has run.
	started map[store.Ref]start
	// claims names the models of each Service that may run.
	claims  map[string][]string
	fetches map[string]*fetch
	port    openPort
}

type start struct {
	uid      types.UID
	restarts int
}

// New returns the controller. proxyOf returns the proxy of a Workload, or nil.
func New(env *controller.Env, proxyOf func(workload string) *proxy.Service) *Controller {
	c := &Controller{
		env: env, proxyOf: proxyOf, programs: &inference.Programs{Runner: env.Runner, Dir: filepath.Dir(env.Tiltfile)},
		started: map[store.Ref]start{}, claims: map[string][]string{}, fetches: map[string]*fetch{},
	}
	c.ctx, c.stop = context.WithCancel(context.Background())
	c.Gateway = &gateway.Gateway{Targets: c.targets}
	c.models, c.runtimes = newLoop[llmazv1.OpenModel](c, c.reconcileModel), newLoop[llmazv1.BackendRuntime](c, c.reconcileRuntime)
	c.playgrounds, c.services = newLoop[llmazv1.Playground](c, c.reconcilePlayground), newLoop[llmazv1.Service](c, c.reconcileService)
	return c
}

// newLoop runs a reconciler under the lock. One that returns true waits for the outside world.
func newLoop[T any](c *Controller, reconcile func(r store.Reader, key string) (poll bool)) *controller.Loop {
	return controller.NewLoop(c.env, 1, func(_ context.Context, pass *controller.Pass, _ *T) error {
		c.mu.Lock()
		defer c.mu.Unlock()
		if reconcile(pass, pass.Name) {
			pass.After(lookAgain)
		}
		return nil
	})
}

// Run returns when ctx has ended, the downloads have stopped and the gateway's port is closed.
func (c *Controller) Run(ctx context.Context) {
	defer context.AfterFunc(ctx, c.stop)()
	var loops sync.WaitGroup
	for _, loop := range []*controller.Loop{c.models, c.runtimes, c.playgrounds, c.services} {
		loops.Go(func() { loop.Run(ctx) })
	}
	loops.Wait()
	c.stop()
	c.mu.Lock()
	c.port.close()
	c.mu.Unlock()
	c.downloads.Wait()
}

func setCondition(conditions *[]metav1.Condition, obj apis.Object, kind string, holds bool, reason, message string) {
	status := metav1.ConditionFalse
	if holds {
		status = metav1.ConditionTrue
	}
	meta.SetStatusCondition(conditions, metav1.Condition{Type: kind, Status: status, Reason: reason, Message: message, ObservedGeneration: obj.GetGeneration()})
}

func (c *Controller) reconcileRuntime(r store.Reader, name string) (poll bool) {
	obj := store.Get[llmazv1.BackendRuntime](r, name)
	if obj == nil {
		return false
	}
	conditions := slices.Clone(obj.Status.Conditions)
	if err := inference.CheckTemplates(&obj.Spec); err != nil {
		setCondition(&conditions, obj, llmazv1.ConditionReady, false, llmazv1.ReasonBadTemplate, err.Error())
	} else {
		setCondition(&conditions, obj, llmazv1.ConditionReady, true, llmazv1.ReasonValid, "")
	}
	if path, err := c.programs.Find(c.ctx, obj.Spec.Command); err != nil {
		setCondition(&conditions, obj, llmazv1.ConditionLocalProgram, false, llmazv1.ReasonNotFound, err.Error())
	} else {
		setCondition(&conditions, obj, llmazv1.ConditionLocalProgram, true, llmazv1.ReasonFound, path)
	}
	store.SetStatus(c.env.Store, obj, func(o *llmazv1.BackendRuntime) { o.Status.Conditions = conditions })
	return false
}

func findModels(r store.Reader, claims llmazv1.ModelClaims) (models inference.Models, err error) {
	for _, ref := range claims.Models {
		model := store.Get[llmazv1.OpenModel](r, ref.Name)
		switch {
		case model == nil:
			var names []string
			for _, other := range store.List[llmazv1.OpenModel](r) {
				names = append(names, other.Name)
			}
			return models, fmt.Errorf("there is no OpenModel named %q%s. Declare it with open_model(), or apply one", ref.Name, usererr.DidYouMean(ref.Name, names))
		case ref.Role == llmazv1.RoleDraft:
			models.Draft = model
		default:
			models.Main = model
		}
	}
	return models, nil
}
