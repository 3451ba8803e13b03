// Package workload runs Workloads.
//
// Each has an instance, which owns its proxy Service and listeners, decides how
// many replicas and which cron runs there should be, and writes its status. A
// backend makes that so with objects of other kinds: Cmds, or a KubernetesApply.
// Only reconcile touches an instance; everything else wakes the loop.
package workload

import (
	"context"
	"fmt"
	"net"
	"sync"

	"github.com/joust-dev/joust/internal/controller"
	"github.com/joust-dev/joust/internal/driver/proxy"
	"github.com/joust-dev/joust/internal/logs"
	"github.com/joust-dev/joust/internal/store"
	"github.com/joust-dev/joust/pkg/apis"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

const workers = 4

// Controller is the controller and the Stepper of Workloads.
type Controller struct {
	// Gateway serves the connections to model.GatewayAddress. It is set before Run.
	Gateway func(context.Context, net.Conn)
	// Exposure is set before Run.
	Exposure Exposure

	env        *controller.Env
	loop       *controller.Loop
	kubernetes Kubernetes
	// background holds the goroutines that outlive a pass.
	background sync.WaitGroup

	mu        sync.Mutex
	instances map[string]*instance
	requests  map[string]*request
	clusters  map[string]*cluster
}

// request is a step of a resource's update, waiting to be taken up.
type request struct {
	step controller.Step
	// workload is the object as the step found it, with its built images filled in.
	workload *joustv1.Workload
	done     chan error
}

// New returns the controller.
func New(env *controller.Env, kubernetes Kubernetes) *Controller {
	c := &Controller{env: env, kubernetes: kubernetes, instances: map[string]*instance{}, requests: map[string]*request{}, clusters: map[string]*cluster{}}
	c.loop = controller.NewLoop(env, workers, c.reconcile)
	return c
}

// Run returns when ctx has ended and every port is closed. Pods are left running.
func (c *Controller) Run(ctx context.Context) {
	defer c.env.Store.Subscribe(c.maskSecrets)()
	for _, secret := range store.List[joustv1.Secret](c.env.Store) {
		c.mask(secret)
	}
	c.loop.Run(ctx)
	c.mu.Lock()
	for _, in := range c.instances {
		in.listeners.close()
	}
	c.mu.Unlock()
	c.background.Wait()
	for _, k := range c.clusters {
		k.tasks.Wait()
	}
}

func (c *Controller) maskSecrets(events []store.Event) {
	for _, event := range events {
		if secret, ok := event.New.(*joustv1.Secret); ok {
			c.mask(secret)
		}
	}
}

func (c *Controller) mask(secret *joustv1.Secret) {
	var values []logs.Secret
	for key, value := range secret.Spec.Data {
		values = append(values, logs.Secret{Name: secret.Name, Key: key, Value: string(value)})
	}
	c.env.Logs.AddSecrets(values...)
}

// RunStep makes the Workload's present spec the one to run. It returns once the
// rollout has begun; the Ready condition tells how it goes on.
func (c *Controller) RunStep(ctx context.Context, step controller.Step) (controller.Outcome, error) {
	obj := store.Get[joustv1.Workload](c.env.Store, step.Name)
	if obj == nil {
		return controller.Outcome{}, fmt.Errorf("there is no Workload named %q", step.Name)
	}
	built, err := withBuiltImages(c.env.Store, obj)
	if err != nil {
		return controller.Outcome{}, err
	}
	req := &request{step: step, workload: built, done: make(chan error, 1)}
	c.mu.Lock()
	c.requests[step.Name] = req
	c.mu.Unlock()
	c.loop.Wake(step.Name)
	select {
	case err = <-req.done:
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	return controller.Outcome{}, err
}

// withBuiltImages returns a copy of obj that runs the latest build of each ImageMap.
// The KubernetesApply could do that, but would also start stateful replicas in parallel.
func withBuiltImages(r store.Reader, obj *joustv1.Workload) (*joustv1.Workload, error) {
	built := &joustv1.Workload{ObjectMeta: obj.ObjectMeta, Spec: apis.Clone(obj.Spec)}
	for i := range built.Spec.Containers {
		c := &built.Spec.Containers[i]
		if c.ImageMap == "" || built.Spec.ResolvedBackend() != joustv1.BackendKubernetes {
			continue
		}
		image := store.Get[tiltv1.ImageMap](r, c.ImageMap)
		if image == nil || image.Status.ImageFromCluster == "" {
			return nil, fmt.Errorf("the image %s has not been built", c.ImageMap)
		}
		c.Image = image.Status.ImageFromCluster
		if override := image.Spec.OverrideArgs; override != nil {
			c.Args = override.Args
		}
		if override := image.Spec.OverrideCommand; override != nil && len(override.Command) > 0 {
			c.Command, c.Args = override.Command[0], append(apis.Clone(override.Command[1:]), c.Args...)
		}
	}
	return built, nil
}

func (c *Controller) reconcile(ctx context.Context, pass *controller.Pass, obj *joustv1.Workload) error {
	c.mu.Lock()
	in, req := c.instances[pass.Name], c.requests[pass.Name]
	delete(c.requests, pass.Name)
	c.mu.Unlock()
	if in == nil {
		in = c.instance(pass.Name)
	}
	if finished := in.reconcile(ctx, pass, obj, req); finished {
		c.mu.Lock()
		delete(c.instances, pass.Name)
		c.mu.Unlock()
	}
	return nil
}

func (c *Controller) instance(name string) *instance {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.instances[name] == nil {
		c.instances[name] = newInstance(c, name)
	}
	return c.instances[name]
}

// Service returns the proxy of a workload, or nil if there is no such workload.
func (c *Controller) Service(name string) *proxy.Service {
	if store.Get[joustv1.Workload](c.env.Store, name) == nil {
		return nil
	}
	return c.instance(name).service
}
