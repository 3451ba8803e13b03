package kubernetesapply

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/joust-dev/joust/internal/controller"
	"github.com/joust-dev/joust/internal/manifest"
	"github.com/joust-dev/joust/internal/store"
	"github.com/joust-dev/joust/pkg/apis"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

func discoveryKind() []*apis.Kind { return []*apis.Kind{apis.KindFor[tiltv1.KubernetesDiscovery]()} }

// report writes the status and the discovery in one batch, so that no reader pairs a new deploy with old pods.
// After a failure they describe what is in the cluster, which may be partly the older deploy.
func (r *run) report(start time.Time, failure error) error {
	d := r.next
	status := tiltv1.KubernetesApplyStatus{
		LastApplyStartTime: metav1.NewMicroTime(start), LastApplyTime: metav1.NowMicro(),
		AppliedInputHash: inputHash(d.apply, d.images), DisplayNames: manifest.UniqueNames(d.objects, 2),
	}
	if failure != nil {
		status.Error = r.env.Logs.Scrub(failure.Error())
	}
	resultYAML, err := manifest.Encode(withoutSecretValues(d.objects))
	status.ResultYAML = resultYAML
	for _, o := range d.objects {
		if hash := o.PodTemplateHash(); hash != "" && d.apply.Spec.ApplyCmd == nil && !slices.Contains(status.PodTemplateHashes, hash) {
			status.PodTemplateHashes = append(status.PodTemplateHashes, hash)
		}
	}
	newObservation(d).describe(&status)
	return cmp.Or(failure, err, r.env.Store.Batch(func(tx *store.Tx) error {
		apply := store.Get[tiltv1.KubernetesApply](tx, d.apply.Name)
		if apply == nil || apply.UID != d.apply.UID {
			return nil
		}
		status.DisableStatus = apply.Status.DisableStatus
		store.SetStatus(tx, apply, func(o *tiltv1.KubernetesApply) { o.Status = status })
		if r.client == nil || failure != nil && len(d.objects) == 0 {
			return nil
		}
		return tx.PutChild(apply, r.discoveryFor(apply, watchesOf(d, r.namespace)))
	}))
}

func withoutSecretValues(objects []*manifest.Object) []*manifest.Object {
	objects = slices.Clone(objects)
	for i, o := range objects {
		if o.Is("", "Secret") {
			objects[i] = o.Clone()
			delete(objects[i].Object, "data")
			delete(objects[i].Object, "stringData")
			unstructured.RemoveNestedField(objects[i].Object, "metadata", "annotations", corev1.LastAppliedConfigAnnotation)
		}
	}
	return objects
}

// inert reports whether o neither owns pods nor has events worth a watch on its namespace.
func inert(o *manifest.Object) bool {
	switch o.Group() {
	case "rbac.authorization.k8s.io", "apiextensions.k8s.io", "admissionregistration.k8s.io":
		return true
	}
	return o.IsConfig() || o.Is("", "Namespace") || o.Is("", "ServiceAccount")
}

func watchesOf(d *deployment, defaultNamespace string) []tiltv1.KubernetesWatchRef {
	template := d.apply.Spec.KubernetesDiscoveryTemplateSpec
	hasSelectors := template != nil && len(template.ExtraSelectors) > 0
	watches := []tiltv1.KubernetesWatchRef{}
	for _, o := range d.objects {
		watch := tiltv1.KubernetesWatchRef{Namespace: cmp.Or(o.GetNamespace(), defaultNamespace)}
		if !inert(o) && d.apply.Spec.DiscoveryStrategy != tiltv1.KubernetesDiscoveryStrategySelectorsOnly {
			watch.UID, watch.Name = string(o.GetUID()), o.GetName()
		}
		if (watch.UID != "" || hasSelectors) && !slices.Contains(watches, watch) {
			watches = append(watches, watch)
		}
	}
	if len(watches) == 0 && (hasSelectors || d.apply.Spec.PortForwardTemplateSpec != nil) {
		watches = append(watches, tiltv1.KubernetesWatchRef{Namespace: defaultNamespace})
	}
	return watches
}

// refreshDiscovery passes on the changes to a spec that need no deploy, such as its forwards.
func (c *Controller) refreshDiscovery(tx *store.Tx, name string) error {
	apply, discovery := store.Get[tiltv1.KubernetesApply](tx, name), store.Get[tiltv1.KubernetesDiscovery](tx, name)
	if apply == nil || discovery == nil || !metav1.IsControlledBy(discovery, apply) || apply.Spec.Cluster != discovery.Spec.Cluster {
		return nil
	}
	return tx.PutChild(apply, c.discoveryFor(apply, discovery.Spec.Watches))
}

func (c *Controller) discoveryFor(apply *tiltv1.KubernetesApply, watches []tiltv1.KubernetesWatchRef) *tiltv1.KubernetesDiscovery {
	spec := tiltv1.KubernetesDiscoverySpec{
		Watches: watches, Cluster: apply.Spec.Cluster, PodLogStreamTemplateSpec: apis.Clone(apply.Spec.PodLogStreamTemplateSpec),
	}
	if template := apply.Spec.KubernetesDiscoveryTemplateSpec; template != nil {
		spec.ExtraSelectors = template.ExtraSelectors
	}
	if !c.env.DisablePortForwards {
		spec.PortForwardTemplateSpec = apis.Clone(apply.Spec.PortForwardTemplateSpec)
	}
	if controller.Managed(apply) {
		c.addResourceDefaults(&spec)
	}
	meta := metav1.ObjectMeta{Name: apply.Name}
	if resource := controller.ResourceOf(apply); resource != "" {
		meta.Annotations = map[string]string{tiltv1.AnnotationResource: resource}
	}
	return &tiltv1.KubernetesDiscovery{ObjectMeta: meta, Spec: spec}
}

func (c *Controller) addResourceDefaults(spec *tiltv1.KubernetesDiscoverySpec) {
	if spec.PodLogStreamTemplateSpec == nil {
		spec.PodLogStreamTemplateSpec = &tiltv1.PodLogStreamTemplateSpec{
			IgnoreContainers: []string{"istio-init", "istio-proxy", "linkerd-init", "linkerd-proxy"},
		}
	}
	if spec.PodLogStreamTemplateSpec.SinceTime == nil {
		spec.PodLogStreamTemplateSpec.SinceTime = new(metav1.NewTime(c.startedAt))
	}
	if template := spec.PortForwardTemplateSpec; template != nil && c.env.Host != "localhost" {
		for i := range template.Forwards {
			template.Forwards[i].Host = cmp.Or(template.Forwards[i].Host, c.env.Host)
		}
	}
}
