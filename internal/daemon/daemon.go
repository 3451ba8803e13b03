// Package daemon wires the store, the controllers and the servers together, and starts and stops them.
package daemon

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/joust-dev/joust/internal/controller"
	"github.com/joust-dev/joust/internal/controller/workload"
	"github.com/joust-dev/joust/internal/driver/docker"
	"github.com/joust-dev/joust/internal/driver/kube"
	"github.com/joust-dev/joust/internal/gateway"
	"github.com/joust-dev/joust/internal/instance"
	"github.com/joust-dev/joust/internal/isolate"
	"github.com/joust-dev/joust/internal/panics"
	"github.com/joust-dev/joust/internal/state"
	"github.com/joust-dev/joust/internal/view"
	"github.com/joust-dev/joust/internal/xdg"
	"github.com/joust-dev/joust/pkg/apis"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// Options are the choices of `joust up` and `joust ci`.
type Options struct {
	controller.Options
	// Timeout bounds a ci run. Zero is no bound.
	Timeout time.Duration
	// PortGiven means that the user chose Port. Otherwise the next free one serves as well.
	PortGiven bool
	// SnapshotFile, if set, gets a snapshot when the daemon stops.
	SnapshotFile string
	// Objects, if set, are run in place of the Tiltfile.
	Objects []apis.Object
}

// Daemon is a running project.
type Daemon struct {
	Env *controller.Env
	// Backend is the daemon as front ends know it.
	Backend view.Backend

	options   Options
	startedAt time.Time
	// web listens on the web port.
	web net.Listener
	// api serves the store, and checks no credentials.
	api http.Handler
	// docker connects when it is first used.
	docker *docker.Client
	// clusters holds the client of each Kubernetes Cluster.
	clusters  kube.Clusters
	workloads *workload.Controller
	gateway   *gateway.Gateway
	// steppers run the steps of updates, by kind name.
	steppers map[string]controller.Stepper

	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
	closers []func()
}

// Start returns once the API answers. The Tiltfile is then being evaluated.
func Start(options Options) (*Daemon, error) {
	// Commands wait for the registry, so one that finds this daemon finds it answering.
	registry, unregistered := instance.Open()
	var running []instance.Record
	if unregistered == nil {
		defer registry.Close()
		running = registry.Running()
	}
	web, err := claimPort(options, running)
	if err != nil {
		return nil, err
	}
	options.Port = web.Addr().(*net.TCPAddr).Port
	options.StateDir = xdg.ProjectDir(options.Tiltfile)
	env := controller.NewEnv(options.Options)
	env.State = state.New(filepath.Join(env.StateDir, "state.db"), env.Log().Warnf)
	env.Runner.SetAddress(env.Host, env.Port)

	d := &Daemon{Env: env, options: options, startedAt: time.Now(), web: web, steppers: map[string]controller.Stepper{}}
	d.docker = docker.New(env.Runner.LookupEnv)
	d.ctx, d.cancel = context.WithCancel(context.Background())
	if unregistered == nil {
		unregistered = d.register(registry)
	}
	if unregistered != nil {
		env.Log().Warnf("Commands will find this daemon only with --port %d, since it cannot be recorded: %v", env.Port, unregistered)
	}
	d.onStop(func() { _ = web.Close() })
	d.onStop(env.State.Close)
	d.onStop(env.Runner.Close)
	if err := isolate.Remember(env.StateDir, env.Isolate); err != nil {
		env.Log().Warnf("`joust down` will need --isolate=%t, since that cannot be recorded: %v", env.Isolate, err)
	}
	if err := d.wire(); err != nil {
		d.Stop()
		return nil, err
	}
	first := options.Objects
	if first == nil {
		first = []apis.Object{&tiltv1.Tiltfile{
			ObjectMeta: metav1.ObjectMeta{Name: tiltv1.MainTiltfileName},
			Spec:       tiltv1.TiltfileSpec{Path: env.Tiltfile, Args: env.Args},
		}}
	}
	for _, obj := range first {
		if err := env.Store.Put(obj); err != nil {
			d.Stop()
			return nil, err
		}
	}
	return d, nil
}

// WebURL is the address of the web UI.
func (d *Daemon) WebURL() string {
	return fmt.Sprintf("http://%s/", net.JoinHostPort(d.Env.Host, strconv.Itoa(d.Env.Port)))
}

// Done is closed once the daemon has been asked to end.
func (d *Daemon) Done() <-chan struct{} { return d.ctx.Done() }

// Stop ends every process and listener of the daemon and leaves the cluster as it is. Call it once.
func (d *Daemon) Stop() {
	d.saveSnapshot()
	d.Env.Runner.Hurry()
	d.cancel()
	d.running.Wait()
	for i := len(d.closers) - 1; i >= 0; i-- {
		d.closers[i]()
	}
}

// run keeps a controller or server going until the daemon stops.
func (d *Daemon) run(part func(context.Context)) {
	d.running.Go(func() {
		defer panics.Report(controller.LogTo(d.Env.Log()))
		part(d.ctx)
	})
}

// onStop registers what to do after every part has ended. The last registered goes first.
func (d *Daemon) onStop(closer func()) { d.closers = append(d.closers, closer) }
