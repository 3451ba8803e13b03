package assemble

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/joust-dev/joust/internal/manifest"
	"github.com/joust-dev/joust/internal/tiltfile/plan"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// customDeployImage starts the name that stands for an image in the LiveUpdate of a
// k8s_custom_deploy that selects containers by name.
const customDeployImage = "k8s_custom_deploy:"

func (a *assembler) kubernetes() error {
	g, err := newGrouper(&a.plan.Kubernetes, a.builds)
	if err != nil {
		return err
	}
	for _, call := range a.plan.Kubernetes.Calls {
		if err := g.replay(call); err != nil {
			return err
		}
	}
	for _, group := range g.groups {
		if err := a.addKubernetes(group); err != nil {
			return err
		}
	}
	a.leftovers = g.leftovers()
	return nil
}

func (a *assembler) uncategorized() error {
	for _, g := range a.leftovers {
		if err := a.addKubernetes(g); err != nil {
			return err
		}
	}
	return nil
}

func (a *assembler) addKubernetes(g *group) error {
	r, err := a.newResource(g.Resource, joustv1.ResourceKubernetes)
	if err != nil {
		return err
	}
	r.Spec.PodReadiness = a.podReadiness(g)
	spec := a.applySpec(g)
	if spec.Cluster, err = a.useTarget(r, g.target); err != nil {
		return err
	}
	images := a.builds.findAll(g.images)
	if g.custom != nil {
		if len(g.objects) > 0 {
			a.Warnf("%s: %s is deployed by its script alone, so these objects are not applied: %s", g.Place, g.Name, listed(fragments(g.objects)))
		}
		spec.ApplyCmd, spec.DeleteCmd = g.custom.Apply, g.custom.Delete
		if images, err = a.builds.required(g.custom.ImageDeps, g.custom.Place); err != nil {
			return err
		}
		a.watchCustomDeploy(r, g.custom)
	} else {
		spec.YAML, err = manifest.Encode(manifest.Sorted(g.objects))
	}
	if err != nil {
		return err
	}
	spec.ImageMaps, err = a.useImages(r, images, spec.Cluster, func(imageMap string) tiltv1.LiveUpdateSelector {
		return podsOf(r.Name, tiltv1.LiveUpdateKubernetesSelector{ImageMapName: imageMap})
	})
	a.deploy(r, &tiltv1.KubernetesApply{ObjectMeta: named(r.Name), Spec: spec})
	return err
}

// podsOf narrows a selector of containers to the pods of a resource.
func podsOf(resource string, containers tiltv1.LiveUpdateKubernetesSelector) tiltv1.LiveUpdateSelector {
	containers.DiscoveryName, containers.ApplyName = resource, resource
	return tiltv1.LiveUpdateSelector{Kubernetes: &containers}
}

func (a *assembler) applySpec(g *group) tiltv1.KubernetesApplySpec {
	settings := &a.plan.Settings
	spec := tiltv1.KubernetesApplySpec{
		Timeout:         metav1.Duration{Duration: settings.ApplyTimeout},
		ServerSideApply: settings.ServerSideApply, KeepPodsOnConfigChange: !settings.RollOnConfigChange,
		DiscoveryStrategy: g.discovery, DisableSource: tiltv1.DisableSourceFor(g.Name),
	}
	for _, kind := range a.kindsOf(g) {
		spec.ImageLocators = append(spec.ImageLocators, kind.Locators...)
	}
	if len(g.podSelectors) > 0 {
		template := &tiltv1.KubernetesDiscoveryTemplateSpec{}
		for _, labels := range g.podSelectors {
			template.ExtraSelectors = append(template.ExtraSelectors, metav1.LabelSelector{MatchLabels: labels})
		}
		spec.KubernetesDiscoveryTemplateSpec = template
	}
	if len(g.forwards) > 0 && !a.DisablePortForwards {
		for i := range g.forwards {
			g.forwards[i].Host = cmp.Or(g.forwards[i].Host, a.ForwardHost, "localhost")
		}
		spec.PortForwardTemplateSpec = &tiltv1.PortForwardTemplateSpec{Forwards: g.forwards}
	}
	return spec
}

func (a *assembler) kindsOf(g *group) []plan.Kind {
	return slices.DeleteFunc(slices.Clone(a.plan.Kubernetes.Kinds), func(kind plan.Kind) bool {
		return !slices.ContainsFunc(g.objects, kind.Selector.Matches)
	})
}

func (a *assembler) podReadiness(g *group) joustv1.PodReadiness {
	mode := g.readiness
	for _, kind := range slices.Backward(a.kindsOf(g)) {
		mode = cmp.Or(mode, kind.PodReadiness)
	}
	switch {
	case mode != "":
		return mode
	case slices.ContainsFunc(g.objects, isJob):
		return joustv1.PodReadinessSucceeded
	case slices.ContainsFunc(g.objects, isCronJob), g.objectsOnly && len(g.podSelectors) == 0:
		return joustv1.PodReadinessIgnore
	}
	return joustv1.PodReadinessWait
}

func isJob(o *manifest.Object) bool     { return o.Is("batch", "Job") }
func isCronJob(o *manifest.Object) bool { return o.Is("batch", "CronJob") }

func (a *assembler) watchCustomDeploy(r *resource, d *plan.CustomDeploy) {
	watch, paths := r.Name+":apply", d.Paths
	if d.LiveUpdate != nil {
		spec := *d.LiveUpdate
		spec.Sources = []tiltv1.LiveUpdateSource{{FileWatch: watch}}
		spec.Selector = podsOf(r.Name, tiltv1.LiveUpdateKubernetesSelector{Image: d.ImageSelector, ContainerName: d.ContainerSelector})
		a.addLiveUpdate(r, cmp.Or(d.ImageSelector, customDeployImage+d.Name), spec)
		// What is synced is watched, whether or not deps names it.
		paths = append(paths, liveUpdatePaths(&spec)...)
	}
	a.watch(r, watch, paths, nil)
}
