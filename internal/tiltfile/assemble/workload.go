package assemble

import (
	"slices"

	"github.com/joust-dev/joust/internal/tiltfile/plan"
	"github.com/joust-dev/joust/internal/workload"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

func (a *assembler) workloads() error {
	all := &a.plan.Workloads
	for _, secret := range all.Secrets {
		a.add(a.Tiltfile, secret)
	}
	for _, declared := range all.All {
		r, err := a.newResource(declared.Resource, joustv1.ResourceWorkload)
		if err != nil {
			return err
		}
		spec := &declared.Object.Spec
		spec.DisableSource = tiltv1.DisableSourceFor(r.Name)
		if slices.ContainsFunc(spec.Containers, func(c joustv1.WorkloadContainer) bool { return c.InheritEnv }) {
			spec.GVCEnv = slices.Concat(all.GVCEnv[spec.GVC], spec.GVCEnv)
		}
		for _, set := range all.VolumeSets {
			if slices.Contains(workload.Sources(spec, joustv1.VolumeFromSet), set.Name) {
				spec.VolumeSets = slices.Insert(spec.VolumeSets, 0, set)
			}
		}
		if spec.ResolvedBackend() == joustv1.BackendKubernetes {
			if err := a.buildForWorkload(r, declared); err != nil {
				return err
			}
		}
		a.watch(r, tiltv1.LocalFileWatchName(r.Name), declared.Paths, declared.Ignores)
		a.deploy(r, declared.Object)
	}
	return nil
}

// buildForWorkload ties each container to the build of its image, if there is one.
func (a *assembler) buildForWorkload(r *resource, declared *plan.Workload) error {
	spec := &declared.Object.Spec
	if spec.Cluster != "" && !a.isLocal(spec.Cluster) {
		return declared.Place.Errorf("workload %s: there is no cluster(%q)", r.Name, spec.Cluster)
	}
	cluster, err := a.useTarget(r, spec.Cluster)
	if err != nil {
		return err
	}
	spec.Cluster = r.Spec.Cluster
	var images []*build
	for i := range spec.Containers {
		c := &spec.Containers[i]
		name, isLink := workload.BuildName(c.Image)
		switch found := a.builds.findAll([]string{name}); {
		case len(found) > 0:
			c.ImageMap, images = imageMapIn(cluster, found[0]), append(images, found[0])
		case isLink:
			return declared.Place.Errorf("workload %s: the image %s is in Control Plane's registry. Add a docker_build() named like %q, or run it as a process with workload(%[1]q, cmd=...)",
				r.Name, c.Image, name)
		}
	}
	_, err = a.useImages(r, images, cluster, func(imageMap string) tiltv1.LiveUpdateSelector {
		return podsOf(r.Name, tiltv1.LiveUpdateKubernetesSelector{ImageMapName: imageMap})
	})
	return err
}
