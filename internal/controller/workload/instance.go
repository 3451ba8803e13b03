package workload

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/joust-dev/joust/internal/controller"
	"github.com/joust-dev/joust/internal/driver/proxy"
	"github.com/joust-dev/joust/internal/hostpath"
	"github.com/joust-dev/joust/internal/logs"
	"github.com/joust-dev/joust/internal/store"
	model "github.com/joust-dev/joust/internal/workload"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

const versionBucket = "workload-versions"

// instance is one running workload. It outlives its object until the last replica has gone.
type instance struct {
	*Controller
	name      string
	service   *proxy.Service
	listeners listeners
	backends  map[joustv1.WorkloadBackend]backend
	// demand is set by the proxy when traffic needs a look.
	demand atomic.Bool
	// scrapes is what the metrics page reads.
	scrapes atomic.Pointer[scrapes]

	log *logs.Span
	// accepted is the version of the object to run, or nil while there is none.
	accepted   *joustv1.Workload
	configured *joustv1.Workload
	step       *request
	// template is the last that could be resolved, so a bad edit leaves its replicas running.
	template *model.Template
	version  version
	restart  bool
	scaling  scaling
	cron     cron
	warned   []joustv1.Warning
}

// version numbers the templates. It is remembered, so that a new daemon adopts the pods of the last.
type version struct {
	Digest string
	Number int64
}

func newInstance(c *Controller, name string) *instance {
	in := &instance{Controller: c, name: name, log: c.env.Log(), backends: map[joustv1.WorkloadBackend]backend{}}
	in.service = proxy.NewService(func() {
		in.demand.Store(true)
		in.wake()
	})
	in.listeners = listeners{env: c.env, exposure: c.Exposure, workload: name, service: in.service, open: map[string]*openPort{}}
	if obj := store.Get[joustv1.Workload](c.env.Store, name); obj != nil {
		in.service.Configure(proxyConfig(obj, in.log)) // for callers that come before the first pass
	}
	return in
}

func (in *instance) wake() { in.loop.Wake(in.name) }

// reconcile reports whether the instance has nothing left to do, ever.
func (in *instance) reconcile(ctx context.Context, pass *controller.Pass, obj *joustv1.Workload, req *request) (finished bool) {
	if req != nil {
		in.answer(errors.New("a later update took over"))
		in.step = req
	}
	if obj == nil || controller.Disabled(pass, obj.Spec.DisableSource) {
		return in.shutDown(ctx, obj)
	}
	in.log = in.env.SpanFor(obj)
	problem := in.accept(pass, obj, req)
	if w := cmp.Or(in.accepted, obj); in.configured == nil || in.configured.UID != w.UID || in.configured.Generation != w.Generation {
		in.configured = w
		in.service.Configure(proxyConfig(w, in.log))
	}
	if in.accepted == nil {
		_, rest := in.pursue(ctx, goal{})
		in.service.SetReplicas(nil, "the workload has not been started")
		in.writeIdleStatus(obj, problem, rest)
		return false
	}

	now, w := time.Now(), in.accepted
	world := worldOf(pass)
	problem = cmp.Or(problem, in.resolve(world))
	options := model.OptionsOf(&w.Spec)
	g := goal{workload: w, template: in.template, log: in.log, step: in.step}
	g.replicas = in.scale(ctx, now, options)
	if in.template != nil {
		in.cron.plan(now, w, options.Suspend, in.log)
	}
	g.runs = in.cron.runs
	addresses, portProblem := in.listeners.sync(now, &w.Spec, max(g.replicas, options.Min), in.log)

	rep, rest := in.pursue(ctx, g)
	if in.cron.collect(now, rep.exits, in.log) {
		in.wake()
	}
	state := situation{
		workload: w, options: options, desired: g.replicas, report: rep, addresses: addresses,
		problem: cmp.Or(problem, portProblem), runs: in.cron.runs, nextRun: in.cron.next,
	}
	state.replicas = append(slices.Clone(rep.replicas), rest...)
	state.warnings = slices.Concat(model.Warnings(w, world, hostpath.IsDir), in.scaling.warnings)
	status := state.status(obj.Status.Conditions)
	in.route(rep.replicas, status.Ready().Message)
	in.logWarnings(status.Warnings)
	store.SetStatus(in.env.Store, obj, func(o *joustv1.Workload) { o.Status = status })
	if !rep.busy || rep.err != nil {
		in.answer(rep.err)
	}
	if next := earliest(earliest(rep.recheck, in.scaling.nextSample), earliest(in.cron.recheck(w), in.listeners.retryAt)); !next.IsZero() {
		pass.After(time.Until(next))
	}
	return false
}

// accept decides which version of the object runs: a managed one changes only by a step.
func (in *instance) accept(r store.Reader, obj *joustv1.Workload, req *request) *model.Problem {
	switch {
	case req != nil:
		in.restart = in.restart || in.accepted != nil && (req.step.Force || len(req.step.Files) > 0)
		in.cron.triggered = in.cron.triggered || req.step.Force && req.workload.Spec.Type == joustv1.WorkloadCron
		in.accepted = req.workload
	case !controller.Managed(obj):
		built, err := withBuiltImages(r, obj)
		if err != nil {
			return &model.Problem{Reason: joustv1.ReasonStarting, Message: err.Error()}
		}
		in.accepted = built
	}
	return nil
}

func (in *instance) answer(err error) {
	if in.step != nil {
		in.step.done <- err
		in.step = nil
	}
}

func worldOf(r store.Reader) model.World {
	return model.World{
		Secret:   func(name string) *joustv1.Secret { return store.Get[joustv1.Secret](r, name) },
		Workload: func(name string) *joustv1.Workload { return store.Get[joustv1.Workload](r, name) },
	}
}

// resolve makes the template of the accepted workload, and numbers it.
func (in *instance) resolve(world model.World) *model.Problem {
	template, problem := model.NewTemplate(in.accepted, world)
	if problem != nil {
		return problem
	}
	outlivesDaemon := template.Spec.ResolvedBackend() == joustv1.BackendKubernetes
	if in.version.Number == 0 && outlivesDaemon {
		in.restart = in.env.State.Load(versionBucket, in.name, &in.version) && in.env.Fresh
	}
	if in.restart || in.version.Digest != template.Digest {
		in.restart, in.version = false, version{template.Digest, in.version.Number + 1}
		if outlivesDaemon {
			in.env.State.Save(versionBucket, in.name, in.version)
		}
	}
	template.Version, in.template = in.version.Number, template
	return nil
}

// pursue gives the goal to its backend and has any other wind down. It returns the others' replicas too.
func (in *instance) pursue(ctx context.Context, g goal) (rep report, rest []replicaReport) {
	var kind joustv1.WorkloadBackend
	if g.template != nil {
		kind = g.template.Spec.ResolvedBackend()
		// Both would write one KubernetesApply, so it leaves a cluster before it enters another.
		if old, ok := in.backends[kind].(*kubeBackend); ok && old.cluster != in.clusterOf(g.template.Spec) {
			if last := old.pursue(ctx, goal{}); last.busy {
				return report{busy: true, waiting: "leaving the cluster " + old.cluster.target}, last.replicas
			}
			delete(in.backends, kind)
		}
		if in.backends[kind] == nil {
			in.backends[kind] = in.newBackend(g.template.Spec)
		}
		rep = in.backends[kind].pursue(ctx, g)
	}
	for other, b := range in.backends {
		if other == kind {
			continue
		}
		last := b.pursue(ctx, goal{})
		if rest = append(rest, last.replicas...); len(last.replicas) == 0 && !last.busy {
			delete(in.backends, other)
		}
	}
	return rep, rest
}

func (in *instance) newBackend(spec *joustv1.WorkloadSpec) backend {
	if spec.ResolvedBackend() == joustv1.BackendKubernetes {
		return newKubeBackend(in, in.clusterOf(spec))
	}
	return newProcessBackend(in)
}

// route sends traffic to the replicas that are ready.
func (in *instance) route(replicas []replicaReport, cause string) {
	var ready []proxy.Replica
	for _, r := range replicas {
		if r.Ready {
			ready = append(ready, r.target)
		}
	}
	in.scaling.ready = len(ready)
	in.service.SetReplicas(ready, cause)
	if in.template != nil {
		in.scrapes.Store(newScrapes(in.template.Spec, replicas))
	}
}

// shutDown winds down a workload that is deleted or disabled.
func (in *instance) shutDown(ctx context.Context, obj *joustv1.Workload) (finished bool) {
	in.answer(errors.New("the workload was removed or disabled"))
	in.accepted, in.configured, in.template, in.restart = nil, nil, nil, false
	in.scaling, in.cron, in.warned = scaling{}, cron{}, nil
	in.scrapes.Store(nil)
	in.service.Configure(proxy.Config{Closed: "the workload was removed or disabled", Firewall: openFirewall()})
	in.service.SetReplicas(nil, "")
	in.listeners.release()
	_, rest := in.pursue(ctx, goal{})
	if len(in.backends) == 0 {
		in.listeners.close()
	}
	if obj != nil {
		in.writeIdleStatus(obj, nil, rest)
	}
	return obj == nil && len(in.backends) == 0
}

// logWarnings logs each warning once for as long as it holds.
func (in *instance) logWarnings(warnings []joustv1.Warning) {
	warn := in.log.Warnf
	if in.step != nil {
		warn = in.step.step.Warn
	}
	for _, warning := range warnings {
		if !slices.Contains(in.warned, warning) {
			warn("%s", warning)
		}
	}
	in.warned = warnings
}
