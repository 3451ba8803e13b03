package workload

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/joust-dev/joust/internal/controller"
	"github.com/joust-dev/joust/internal/driver/kube"
	"github.com/joust-dev/joust/internal/imageref"
	"github.com/joust-dev/joust/internal/manifest"
	"github.com/joust-dev/joust/internal/store"
	model "github.com/joust-dev/joust/internal/workload"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

const applyTimeout = 30 * time.Second

// applyDirectly is for objects that no KubernetesApply should hold. Server-side apply leaves no copy in an annotation.
func applyDirectly(ctx context.Context, client *kube.Client, objects ...*manifest.Object) error {
	_, err := client.Apply(ctx, objects, kube.ApplyOptions{ServerSide: true, Timeout: applyTimeout, Warn: func(*manifest.Object, string) {}})
	return err
}

func secretRef(workload string) kube.Ref {
	return kube.Ref{APIVersion: "v1", Kind: "Secret", Name: model.SecretName(workload)}
}

// deploy brings the cluster in line with an order.
func (b *kubeBackend) deploy(daemon, ctx context.Context, o order) error {
	client, namespace, err := b.cluster.connect(ctx)
	if err != nil {
		return err
	}
	b.watch(client, namespace)
	b.mu.Lock()
	last := b.deployed
	b.mu.Unlock()

	next, t := last, o.template
	asked := o.step != nil && o.step != last.step
	if asked || last.revision != t.Revision() {
		nodes := nodeFolders{client: client, namespace: namespace, relay: b.cluster.name, copied: last.site.Copies}
		if asked && o.step.step.Force {
			nodes.copied = nil // a node may have joined since
		}
		if next.site, err = b.prepareSite(daemon, ctx, nodes, t); err != nil {
			return err
		}
	}
	switch {
	case !t.Spec.SupportDynamicTags:
		next.site.Pinned, next.images = nil, nil
	case asked || last.revision != t.Revision() || last.images == nil || time.Since(last.images.ResolvedAt.Time) >= tagRefresh:
		next.site.Pinned, next.images = b.pinImages(ctx, t, last.site.Pinned)
	}
	objects, secret, err := t.Kubernetes(next.site, o.replicas)
	if err != nil {
		return err
	}
	if next.applied, err = manifest.Encode(objects); err != nil {
		return err
	}
	next.revision, next.podRevision, next.hasSecret, next.step = t.Revision(), t.PodRevision(next.site), last.hasSecret || secret != nil, o.step
	if asked || next.applied != last.applied {
		if secret != nil {
			err = applyDirectly(ctx, client, secret)
		}
		if err == nil && len(t.Links()) > 0 {
			err = b.cluster.awaitListening(ctx) // or a pod's first call could be refused
		}
		if err == nil {
			err = b.apply(ctx, o, next.applied, asked)
		}
	}
	b.mu.Lock()
	if b.deployed.applied, b.deployed.hasSecret = "", next.hasSecret; err == nil {
		b.deployed = next
	}
	b.mu.Unlock()
	if err != nil {
		return err
	}
	return b.syncJobs(ctx, client, namespace, o, next.site)
}

func (b *kubeBackend) prepareSite(daemon, ctx context.Context, nodes nodeFolders, t *model.Template) (site model.Site, err error) {
	k := b.cluster
	site = model.Site{Relay: k.name, RelayPort: func(e model.Entrance) int32 { return k.portOf(b.in.name, e) }}
	if !t.NeedsAgent() {
		k.leave(b.in.name)
		return site, nil
	}
	if site.AgentImage, err = k.join(daemon, ctx, b.in.name, t.Spec.GVC); err != nil {
		return site, err
	}
	nodes.image = site.AgentImage
	if len(model.Sources(t.Spec, joustv1.VolumeFromSet)) > 0 {
		// A user who may not list storage classes is on a cluster that has one.
		if has, err := nodes.client.HasDefaultStorageClass(ctx); kube.IsUnreachable(err) {
			return site, err
		} else if err == nil && !has {
			site.NodeDir = nodes.dir()
		}
	}
	if sources := model.Sources(t.Spec, joustv1.VolumeHost); len(sources) > 0 {
		k.copying.Lock()
		site.Copies, err = nodes.copyIn(ctx, sources)
		k.copying.Unlock()
	}
	if err == nil && (site.NodeDir != "" || len(site.Copies) > 0) {
		err = nodes.record(ctx)
	}
	return site, err
}

func (b *kubeBackend) apply(ctx context.Context, o order, text string, asked bool) error {
	apply := &tiltv1.KubernetesApply{ObjectMeta: managedMeta(b.in.name), Spec: tiltv1.KubernetesApplySpec{
		YAML: text, Cluster: b.cluster.target, KeepPodsOnConfigChange: true,
	}}
	apply.Annotations[tiltv1.AnnotationResource] = controller.ResourceOf(o.workload)
	if o.template.Spec.Type == joustv1.WorkloadCron {
		apply.Spec.KubernetesDiscoveryTemplateSpec = &tiltv1.KubernetesDiscoveryTemplateSpec{
			ExtraSelectors: []metav1.LabelSelector{{MatchLabels: map[string]string{model.LabelWorkload: b.in.name}}},
		}
	}
	if err := b.in.env.Store.PutChild(o.workload, apply); err != nil {
		return err
	}
	step := controller.NewStep(apply.Name, unheard())
	if asked {
		step.Log = o.step.step.Log
	}
	_, err := b.cluster.Applies.RunStep(ctx, step)
	return err
}

// pinImages resolves each tag that joust does not build. One that cannot be resolved keeps its last digest.
func (b *kubeBackend) pinImages(ctx context.Context, t *model.Template, last map[string]string) (map[string]string, *joustv1.ResolvedImages) {
	now := time.Now()
	pinned := map[string]string{}
	status := &joustv1.ResolvedImages{ResolvedForVersion: t.Version, ResolvedAt: metav1.NewTime(now), NextRetryAt: metav1.NewTime(now.Add(tagRefresh))}
	for _, c := range t.Spec.Containers {
		ref, err := imageref.Parse(c.Image)
		if err != nil || c.ImageMap != "" || ref.Digest != "" {
			continue
		}
		found, err := b.cluster.Docker.Resolve(ctx, ref)
		if err != nil {
			if status.ErrorMessages = append(status.ErrorMessages, fmt.Sprintf("%s: %v", c.Image, err)); last[c.Image] != "" {
				pinned[c.Image] = last[c.Image]
			}
			continue
		}
		image := joustv1.ResolvedImage{Digest: found.Descriptor.Digest.String()}
		for _, platform := range found.Platforms {
			image.Manifests = append(image.Manifests, joustv1.ResolvedManifest{
				Image: c.Image, MediaType: found.Descriptor.MediaType, Digest: image.Digest, Platform: platform.OS + "/" + platform.Architecture,
			})
		}
		pinned[c.Image], status.Images = c.Image+"@"+image.Digest, append(status.Images, image)
	}
	return pinned, status
}

// syncJobs makes a Job for each new run, and deletes those of runs that were stopped or forgotten.
func (b *kubeBackend) syncJobs(ctx context.Context, client *kube.Client, namespace string, o order, site model.Site) error {
	if o.template.Spec.Type != joustv1.WorkloadCron {
		return nil
	}
	existing, err := client.Select(ctx, "batch/v1", "Job", model.LabelWorkload+"="+b.in.name)
	if err != nil {
		return err
	}
	kept := func(name string) bool {
		return slices.ContainsFunc(o.runs, func(run joustv1.WorkloadRun) bool { return run.Name == name && run.State != joustv1.RunRemoved })
	}
	if _, err := client.Delete(ctx, slices.DeleteFunc(existing, func(job kube.Ref) bool { return kept(job.Name) })); err != nil {
		return err
	}
	b.mu.Lock()
	for name, job := range b.jobs {
		if !kept(name) {
			job.Close()
			delete(b.jobs, name)
		}
	}
	fresh := slices.DeleteFunc(slices.Clone(o.runs), func(run joustv1.WorkloadRun) bool { return !isActive(run) || b.jobs[run.Name] != nil })
	b.mu.Unlock()
	for _, run := range fresh {
		owner, err := client.Get(ctx, kube.Ref{APIVersion: "v1", Kind: "ConfigMap", Name: model.RunOwnerName(b.in.name)})
		if err != nil {
			return err
		} else if owner == nil {
			return errors.New("the ConfigMap that owns its Jobs has been deleted. Trigger the workload to make it again")
		}
		job, err := o.template.Job(site, run.Name, owner.GetUID())
		if err == nil {
			job.Stamp()
			err = applyDirectly(ctx, client, job)
		}
		if err != nil {
			return err
		}
		b.mu.Lock()
		b.jobs[run.Name] = &jobWatch{ObjectWatch: kube.WatchObject[batchv1.Job](client, kube.Ref{APIVersion: "batch/v1", Kind: "Job", Namespace: namespace, Name: run.Name}, b.news)}
		b.mu.Unlock()
	}
	return nil
}

// undeploy deletes the KubernetesApply, whose controller does the rest, and the Secret.
func (b *kubeBackend) undeploy(ctx context.Context) error {
	objects := b.in.env.Store
	if apply := store.Get[tiltv1.KubernetesApply](objects, b.in.name); apply != nil && apply.Annotations[tiltv1.AnnotationManagedBy] == manager {
		objects.Delete(apply)
	}
	b.mu.Lock()
	client, hasSecret := b.client, b.deployed.hasSecret
	b.deployed = deployed{}
	b.mu.Unlock()
	if !hasSecret {
		return nil
	}
	_, err := client.Delete(ctx, []kube.Ref{secretRef(b.in.name)})
	return err
}
