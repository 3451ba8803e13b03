package kubernetesapply

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/joust-dev/joust/internal/controller"
	"github.com/joust-dev/joust/internal/driver/kube"
	"github.com/joust-dev/joust/internal/imagebuild"
	"github.com/joust-dev/joust/internal/logs"
	"github.com/joust-dev/joust/internal/manifest"
	"github.com/joust-dev/joust/internal/store"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

// annotationConfigHash, on a pod template, covers the project's ConfigMaps and Secrets that the pods read.
const annotationConfigHash = "joust.dev/config-hash"

var errNothingToRoll = errors.New("nothing to roll")

// rolls reports whether o replaces its pods by itself. A Job or bare Pod would have to be run again.
func rolls(o *manifest.Object) bool {
	return o.Is("apps", "Deployment") || o.Is("apps", "StatefulSet") || o.Is("apps", "DaemonSet")
}

func (r *run) configsReadBy(o *manifest.Object) (keys []objectKey) {
	if !rolls(o) || r.next.apply.Spec.KeepPodsOnConfigChange {
		return nil
	}
	key := r.key(o)
	for _, ref := range o.ConfigRefs() {
		keys = append(keys, objectKey{cluster: key.cluster, kind: ref.Kind, namespace: key.namespace, name: ref.Name})
	}
	return keys
}

// stampConfigs makes each workload's template depend on the content of the configs that it reads.
func (r *run) stampConfigs(ctx context.Context, objects []*manifest.Object) error {
	var reads []objectKey
	for _, o := range objects {
		reads = append(reads, r.configsReadBy(o)...)
	}
	// Saying so before reading them means that no change by another resource falls in between.
	r.mu.Lock()
	r.slot.reads = reads
	r.mu.Unlock()
	if len(reads) == 0 {
		return nil
	}
	r.next.configs = map[objectKey]string{}
	for _, o := range objects {
		if o.IsConfig() {
			r.next.configs[r.key(o)] = o.ConfigDigest(o)
		}
	}
	elsewhere := r.declaredElsewhere(r.step.Name, r.namespace)
	for _, key := range reads {
		declared := elsewhere[key]
		if declared == nil || r.next.configs[key] != "" {
			continue
		}
		// Pods start with what the cluster has, which another resource may be yet to update.
		live, err := r.client.Get(ctx, kube.RefOf(declared))
		if err != nil {
			return err
		}
		if live == nil {
			live = declared
		}
		r.next.configs[key] = live.ConfigDigest(declared)
	}
	for _, o := range objects {
		var digests []string
		for _, key := range r.configsReadBy(o) {
			if digest := r.next.configs[key]; digest != "" {
				digests = append(digests, digest)
			}
		}
		if len(digests) > 0 {
			o.AnnotatePods(annotationConfigHash, imagebuild.Digest(digests)[:20])
		}
	}
	return nil
}

// rollReaders replaces the pods of other resources that read a config which source has changed.
func (c *Controller) rollReaders(ctx context.Context, source *run) {
	configs := map[objectKey]bool{}
	for _, o := range source.next.objects {
		configs[source.key(o)] = o.IsConfig()
	}
	var readers []string
	c.mu.Lock()
	for name, s := range c.slots {
		if s != source.slot && slices.ContainsFunc(s.reads, func(key objectKey) bool { return configs[key] }) {
			readers = append(readers, name)
		}
	}
	c.mu.Unlock()
	slices.Sort(readers)
	for _, name := range readers {
		log := c.env.Logs.Span(logs.SpanInfo{ID: "config-change:" + name, Resource: c.resourceOf(name), Source: logs.Build})
		if _, err := c.change(ctx, controller.NewStep(name, log), (*run).roll); err != nil && ctx.Err() == nil {
			source.step.Warn("Cannot restart the pods of %s for their changed configuration: %v", name, err)
		}
	}
}

func (c *Controller) resourceOf(name string) string {
	if d := c.deploymentOf(name); d != nil {
		return controller.ResourceOf(d.apply)
	}
	return name
}

// roll applies the workloads again, with the YAML and images that they have, if a config that they read has changed.
func (r *run) roll(ctx context.Context) error {
	apply := r.next.apply
	// Any other state has an update of its own coming, which will bring the change.
	if r.before.failed || len(r.before.objects) == 0 || apply.Spec.YAML != r.before.apply.Spec.YAML ||
		controller.Disabled(r.env.Store, apply.Spec.DisableSource) {
		return errNothingToRoll
	}
	r.next.images = r.before.images
	objects, err := r.render(ctx)
	if err != nil {
		return err
	}
	if maps.Equal(r.next.configs, r.before.configs) {
		return errNothingToRoll
	}
	resource := store.Get[joustv1.Resource](r.env.Store, controller.ResourceOf(apply))
	if resource != nil && controller.Managed(apply) && !joustv1.UpdatesByItself(resource.Status.TriggerMode) {
		r.step.Log.Infof("A ConfigMap or Secret that the pods read has changed. Trigger this resource to restart them.")
		return errNothingToRoll
	}
	r.step.Log.Infof("Restarting the pods, because a ConfigMap or Secret that they read has changed.")
	_, err = r.apply(ctx, slices.DeleteFunc(objects, func(o *manifest.Object) bool { return len(r.configsReadBy(o)) == 0 }))
	return err
}
