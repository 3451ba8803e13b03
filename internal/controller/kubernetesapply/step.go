package kubernetesapply

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/joust-dev/joust/internal/agent"
	"github.com/joust-dev/joust/internal/controller"
	"github.com/joust-dev/joust/internal/driver/kube"
	"github.com/joust-dev/joust/internal/imagebuild"
	"github.com/joust-dev/joust/internal/imageref"
	"github.com/joust-dev/joust/internal/manifest"
	"github.com/joust-dev/joust/internal/store"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// run is one change to the cluster on behalf of one KubernetesApply.
type run struct {
	*Controller
	step      controller.Step
	slot      *slot
	client    *kube.Client
	namespace string      // the context's
	before    *deployment // empty the first time
	next      *deployment
	changed   bool
}

// RunStep implements controller.Stepper.
func (c *Controller) RunStep(ctx context.Context, step controller.Step) (controller.Outcome, error) {
	r, err := c.change(ctx, step, (*run).deploy)
	if err != nil {
		return controller.Outcome{}, err
	}
	if r.changed {
		c.rollReaders(ctx, r)
	}
	return controller.Outcome{Skipped: !r.changed}, nil
}

// change calls act in its turn, with a working connection, and reports the result once.
func (c *Controller) change(ctx context.Context, step controller.Step, act func(*run, context.Context) error) (*run, error) {
	s, unlock, err := c.lock(ctx, step.Name)
	if err != nil {
		return nil, err
	}
	defer unlock()
	defer c.loop.Wake(step.Name) // it may have been deleted or disabled meanwhile
	apply := store.Get[tiltv1.KubernetesApply](c.env.Store, step.Name)
	if apply == nil {
		return nil, fmt.Errorf("there is no KubernetesApply named %q", step.Name)
	}
	start := time.Now()
	r := &run{Controller: c, step: step, slot: s, before: c.deploymentOf(step.Name)}
	if r.before == nil {
		r.before = &deployment{apply: apply}
	}
	r.next = &deployment{apply: apply, objects: r.before.objects}
	if r.client, r.namespace, err = c.clientFor(ctx, apply); err == nil {
		err = act(r, ctx)
	}
	if errors.Is(err, errNothingToRoll) {
		return r, nil
	}
	if _, marked := errors.AsType[*controller.Outage](err); !marked && kube.IsOutage(err) {
		err = c.outage(apply.Spec.Cluster, err)
	}
	if r.client != nil {
		r.recordApplied()
	}
	r.next.failed = err != nil
	c.mu.Lock()
	s.deployed = r.next
	c.mu.Unlock()
	return r, r.report(start, err)
}

func (c *Controller) clientFor(ctx context.Context, apply *tiltv1.KubernetesApply) (_ *kube.Client, namespace string, _ error) {
	client, err := c.connect(ctx, apply.Spec.Cluster)
	if err != nil {
		return nil, "", err
	}
	config, err := client.Config()
	if err != nil {
		return nil, "", err
	}
	return client, config.Namespace, nil
}

func (r *run) key(o *manifest.Object) objectKey {
	return keyOf(r.next.apply.Spec.Cluster, o, r.namespace)
}

func (r *run) deploy(ctx context.Context) (err error) {
	if r.next.images, err = imagesOf(r.env.Store, r.next.apply); err != nil {
		return err
	}
	if r.before.apply.Spec.Cluster != r.next.apply.Spec.Cluster {
		if err := r.remove(ctx, r.before, true, r.step.Log); err != nil {
			return err
		}
		r.before, r.next.objects = &deployment{apply: r.next.apply}, nil
	}
	if r.next.apply.Spec.ApplyCmd != nil {
		return r.deployByCommand(ctx)
	}
	objects, err := r.render(ctx)
	if err != nil {
		return err
	}
	if r.step.Force {
		if err := r.removeWorkloads(ctx, objects); err != nil {
			return err
		}
	}
	applied, err := r.apply(ctx, objects)
	if err != nil {
		return err
	}
	// Only now that their successors exist do the objects go that the YAML has dropped.
	if dropped := r.without(r.before.objects, applied); len(dropped) > 0 {
		r.changed = true
		if err := r.deleteUnclaimed(ctx, r.next.apply, dropped, false, r.step.Log); err != nil {
			return err
		}
	}
	r.next.objects = applied
	return nil
}

// render turns the declared objects into those to send.
func (r *run) render(ctx context.Context) ([]*manifest.Object, error) {
	declared, err := r.objectsOf(r.next.apply)
	if err != nil {
		return nil, err
	}
	r.hideSecrets(declared)
	objects := make([]*manifest.Object, len(declared))
	for i, o := range declared {
		objects[i] = o.Clone()
	}
	locators, err := locatorsOf(r.next.apply)
	if err != nil {
		return nil, err
	}
	if err := manifest.InjectImages(objects, r.next.images, locators); err != nil {
		return nil, err
	}
	if err := r.stampConfigs(ctx, objects); err != nil {
		return nil, err
	}
	for _, o := range objects {
		o.Stamp()
	}
	return objects, nil
}

// apply also adds what it has applied to the deployment, even if it then fails.
func (r *run) apply(ctx context.Context, objects []*manifest.Object) ([]*manifest.Object, error) {
	results, err := r.client.Apply(ctx, objects, kube.ApplyOptions{
		ServerSide: r.next.apply.Spec.ServerSideApply,
		Timeout:    timeoutOf(r.next.apply),
		Warn:       func(o *manifest.Object, text string) { r.step.Log.Warnf("%s: %s", o, text) },
	})
	applied := make([]*manifest.Object, len(results))
	for i, result := range results {
		applied[i] = result.Object
		r.changed = r.changed || result.Action != kube.Unchanged
		r.step.Log.Infof("%s %s", result.Object, result.Action)
	}
	r.next.objects = append(r.without(r.next.objects, applied), applied...)
	return applied, err
}

func (r *run) without(objects, others []*manifest.Object) []*manifest.Object {
	keys := make(map[objectKey]bool, len(others))
	for _, o := range others {
		keys[r.key(o)] = true
	}
	return slices.DeleteFunc(slices.Clone(objects), func(o *manifest.Object) bool { return keys[r.key(o)] })
}

// removeWorkloads is a trigger's restart. It spares everything that makes no pods, and so all data.
func (r *run) removeWorkloads(ctx context.Context, objects []*manifest.Object) error {
	ctx, cancel := context.WithTimeout(ctx, 2*timeoutOf(r.next.apply)) // a bare Pod takes its whole grace period
	defer cancel()
	for _, o := range objects {
		if o.HasPodTemplate() {
			if err := r.client.Remove(ctx, kube.RefOf(o)); err != nil {
				return fmt.Errorf("cannot restart %s: %w", o, err)
			}
		}
	}
	return nil
}

func (c *Controller) hideSecrets(objects []*manifest.Object) {
	if settings := store.Get[joustv1.Settings](c.env.Store, joustv1.SettingsName); settings != nil && settings.Spec.DisableScrub {
		return
	}
	if secrets := manifest.SecretValues(objects); len(secrets) > 0 {
		c.env.Logs.AddSecrets(secrets...)
	}
}

var errImageNotBuilt = errors.New("has not been built yet")

func imagesOf(r store.Reader, apply *tiltv1.KubernetesApply) ([]manifest.Image, error) {
	var images []manifest.Image
	for _, name := range apply.Spec.ImageMaps {
		imageMap := store.Get[tiltv1.ImageMap](r, name)
		if imageMap == nil || imageMap.Status.ImageFromCluster+imageMap.Status.Image == "" {
			return nil, fmt.Errorf("the image %s %w", name, errImageNotBuilt)
		}
		spec := imageMap.Spec
		selector, err := imageref.NewSelector(spec.Selector, spec.MatchExact)
		if err != nil {
			return nil, err
		}
		image := manifest.Image{Selector: selector, Ref: imageMap.Status.ImageFromCluster, InEnv: spec.MatchInEnvVars}
		if image.Ref == "" {
			image.Ref = imageMap.Status.Image
		}
		if spec.OverrideCommand != nil {
			image.Command = &spec.OverrideCommand.Command
		}
		if spec.OverrideArgs != nil {
			image.Args = &spec.OverrideArgs.Args
		}
		if imageMap.Status.Supervised {
			image.Wrapper = agent.Supervised(nil)
		}
		images = append(images, image)
	}
	return images, nil
}

func locatorsOf(apply *tiltv1.KubernetesApply) ([]manifest.Locator, error) {
	var locators []manifest.Locator
	for _, l := range apply.Spec.ImageLocators {
		s := l.ObjectSelector
		selector, err := manifest.NewSelector(s.APIVersionRegexp, s.KindRegexp, s.NameRegexp, s.NamespaceRegexp)
		if err != nil {
			return nil, err
		}
		locator := manifest.Locator{Selector: selector, Path: l.Path}
		if l.Object != nil {
			locator.RepoField, locator.TagField = l.Object.RepoField, l.Object.TagField
		}
		locators = append(locators, locator)
	}
	return locators, nil
}

// inputHash covers what decides the objects in the cluster.
func inputHash(apply *tiltv1.KubernetesApply, images []manifest.Image) string {
	s := apply.Spec
	return imagebuild.Digest(s.YAML, s.ApplyCmd, s.ImageLocators, s.ServerSideApply, s.Cluster, s.KeepPodsOnConfigChange, images)
}
