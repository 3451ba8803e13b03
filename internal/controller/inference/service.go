package inference

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/joust-dev/joust/internal/controller"
	"github.com/joust-dev/joust/internal/inference"
	"github.com/joust-dev/joust/internal/store"
	"github.com/joust-dev/joust/internal/workload"
	"github.com/joust-dev/joust/pkg/apis"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	llmazv1 "github.com/joust-dev/joust/pkg/apis/llmaz/v1alpha1"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// deployment is one pass over a Service.
type deployment struct {
	*Controller
	r        store.Reader
	obj      *llmazv1.Service
	row      string
	warnings []joustv1.Warning
	// waiting says what the Workload waits for, if it was not written.
	waiting    string
	servedName string
	poll       bool
}

func (c *Controller) reconcileService(r store.Reader, key string) (poll bool) {
	obj := store.Get[llmazv1.Service](r, key)
	url, portErr := c.syncPort(r)
	if obj == nil {
		c.claim(key, nil)
		delete(c.started, store.Ref{Kind: apis.KindFor[llmazv1.Service](), Key: key})
		return false
	}
	d := &deployment{Controller: c, r: r, obj: obj, row: c.rowOf(r, obj), servedName: obj.Status.ServedName}
	state := outlook{block: d.deploy(), message: d.waiting}
	state.block = cmp.Or(state.block, portErr)
	status := llmazv1.ServingStatus{Gateway: url, ServedName: d.servedName, Warnings: d.warnings}
	if w := store.Get[joustv1.Workload](r, llmazv1.WorkloadName(obj)); w != nil && metav1.IsControlledBy(w, obj) {
		status.Workload, status.Selector = w.Name, workload.LabelWorkload+"="+w.Name
		status.Endpoint, status.Replicas = w.Status.Endpoint, w.Status.CurrentReplicaCount
		if ready := w.Status.Ready(); ready != nil && w.Status.ObservedGeneration == w.Generation {
			state.available, state.message = ready.Status == metav1.ConditionTrue, cmp.Or(d.waiting, ready.Message)
		}
		state.complete = state.available && d.waiting == ""
	}
	c.logWarnings(obj, d.row, d.warnings)
	c.conclude(obj, &status, state)
	store.SetStatus(c.env.Store, obj, func(o *llmazv1.Service) { o.Status = status })
	return d.poll || portErr != nil
}

// claim says which models a Service needs, and brings their statuses up to date.
func (c *Controller) claim(service string, names []string) {
	before := c.claims[service]
	if slices.Equal(before, names) {
		return
	}
	if c.claims[service] = names; len(names) == 0 {
		delete(c.claims, service)
	}
	for _, name := range slices.Concat(before, names) {
		c.reconcileModel(c.env.Store, name)
		c.models.Wake(name)
	}
}

// start reports whether the Service may run. One that a resource manages waits for that resource's step.
func (d *deployment) start() (start, bool) {
	var root apis.Object = d.obj
	if p := store.Get[llmazv1.Playground](d.r, apis.Key(d.obj)); p != nil && metav1.IsControlledBy(d.obj, p) {
		root = p
	}
	ref := store.RefOf(root)
	if !controller.Managed(root) {
		return d.started[ref], !switchedOff(d.r, d.row)
	}
	if controller.Disabled(d.r, tiltv1.DisableSourceFor(controller.ResourceOf(root))) {
		delete(d.started, ref)
	}
	return d.started[ref], d.started[ref].uid == root.GetUID()
}

// deploy writes the Workload, or returns what blocks that. A block leaves an earlier Workload running.
func (d *deployment) deploy() error {
	key := apis.Key(d.obj)
	start, mayRun := d.start()
	if !mayRun {
		d.claim(key, nil)
		d.waiting = "it has not been started"
		return d.env.Store.SetChildrenOf(d.obj, []*apis.Kind{apis.KindFor[joustv1.Workload]()})
	}
	models, err := findModels(d.r, d.obj.Claims())
	if err == nil {
		d.warnings, err = inference.Check(d.obj, models)
	}
	if err != nil {
		return err
	}
	site, err := d.site()
	if err != nil {
		d.poll = true
		return err
	}
	site.Restarts = start.restarts

	var needed []string
	for _, model := range models.All() {
		if _, fetched := inference.Source(model); !fetched || !inference.SkipsLoader(d.obj) {
			needed = append(needed, model.Name)
		}
	}
	d.claim(key, needed)
	if models, err = findModels(d.r, d.obj.Claims()); err != nil { // with the statuses that claim wrote
		return err
	}
	for _, model := range models.All() {
		if slices.Contains(needed, model.Name) {
			err = cmp.Or(err, d.await(model, site))
		}
	}
	if err != nil || d.waiting != "" {
		return err
	}

	w, warnings, err := inference.RenderWorkload(d.obj, models, site)
	if d.warnings = append(d.warnings, warnings...); err != nil {
		return err
	}
	if d.row != "" {
		w.Annotations = map[string]string{tiltv1.AnnotationResource: d.row}
	}
	if err = d.env.Store.PutChild(d.obj, w); err == nil {
		d.servedName = inference.ServedName(models.Main)
	}
	return err
}

// await notes a model that is on its way, and returns the failure of one that is not.
func (d *deployment) await(model *llmazv1.OpenModel, site inference.Site) error {
	switch ready := meta.FindStatusCondition(model.Status.Conditions, llmazv1.ConditionReady); {
	case ready == nil || model.Status.ObservedGeneration != model.Generation:
		d.waiting = "model " + model.Name + " is being downloaded"
	case ready.Status == metav1.ConditionTrue:
	case inference.HostPath(model) == "":
		return fmt.Errorf("model %s: %s: %s. Trigger the resource to try again", model.Name, ready.Reason, ready.Message)
	case site.Program != "": // in Kubernetes it may be a path on the node
		return fmt.Errorf("model %s: %s", model.Name, ready.Message)
	}
	return nil
}

// site chooses the back end.
func (d *deployment) site() (site inference.Site, err error) {
	backend := llmazv1.BackendOf(d.obj)
	var noProgram error
	if backend != joustv1.BackendKubernetes {
		if site.Program, noProgram = d.programs.Find(d.ctx, inference.LocalCommand(d.obj)); noProgram == nil {
			site.Dir, site.Help = d.programs.Dir, func() string { return d.programs.Help(d.ctx, site.Program) }
			site.Self, err = os.Executable()
			return site, err
		} else if backend == joustv1.BackendProcess {
			return site, noProgram
		}
	}
	switch cluster := store.Get[tiltv1.Cluster](d.r, cmp.Or(d.obj.Annotations[llmazv1.AnnotationCluster], tiltv1.ClusterNameDefault)); {
	case cluster == nil && noProgram == nil:
		return site, errors.New("it asks for Kubernetes, and the Tiltfile uses no cluster")
	case cluster == nil:
		return site, fmt.Errorf("%w, and there is no cluster to run its image in", noProgram)
	case cluster.Status.Error != "" && noProgram != nil:
		return site, fmt.Errorf("%w, and the cluster cannot be reached: %s", noProgram, cluster.Status.Error)
	}
	if site.ImageMap = d.obj.Annotations[llmazv1.AnnotationImageMap]; site.ImageMap != "" {
		if built := store.Get[tiltv1.ImageMap](d.r, site.ImageMap); built != nil {
			site.Image = built.Status.ImageFromCluster
		}
		if site.Image == "" {
			d.waiting = "the image " + site.ImageMap + " has not been built"
		}
	}
	return site, nil
}
