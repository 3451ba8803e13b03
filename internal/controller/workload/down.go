package workload

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/joust-dev/joust/internal/controller"
	"github.com/joust-dev/joust/internal/driver/kube"
	"github.com/joust-dev/joust/internal/hostpath"
	"github.com/joust-dev/joust/internal/logs"
	model "github.com/joust-dev/joust/internal/workload"
	"github.com/joust-dev/joust/internal/xdg"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

// Down removes what workloads have in the cluster, with no daemon, and their volumes if asked.
// It connects only if one of them runs in Kubernetes.
func Down(ctx context.Context, env *controller.Env, connect func() (*kube.Client, error), workloads []*joustv1.Workload, deleteVolumes bool, log *logs.Span) error {
	var errs []error
	var inCluster []*joustv1.Workload
	for _, w := range workloads {
		if w.Spec.ResolvedBackend() == joustv1.BackendKubernetes {
			inCluster = append(inCluster, w)
			continue
		}
		for _, set := range model.Sources(&w.Spec, joustv1.VolumeFromSet) {
			if dir := filepath.Join(VolumesDir(xdg.ProjectDir(env.Tiltfile)), set); deleteVolumes && hostpath.IsDir(dir) {
				log.Infof("Deleting volume set %s", set)
				errs = append(errs, os.RemoveAll(dir))
			}
		}
	}
	if len(inCluster) > 0 {
		client, err := connect()
		if err == nil {
			err = removal{client, relayName(env.Tiltfile), log}.run(ctx, inCluster, deleteVolumes)
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

type removal struct {
	client *kube.Client
	relay  string
	log    *logs.Span
}

func (r removal) run(ctx context.Context, workloads []*joustv1.Workload, deleteVolumes bool) error {
	var refs []kube.Ref
	for _, w := range workloads {
		for _, kind := range [][2]string{{"apps/v1", "Deployment"}, {"apps/v1", "StatefulSet"}, {"batch/v1", "Job"}, {"v1", "Service"}, {"v1", "ConfigMap"}} {
			found, err := r.client.Select(ctx, kind[0], kind[1], model.LabelWorkload+"="+w.Name)
			if err != nil {
				return err
			}
			refs = append(refs, found...)
		}
		refs = append(refs, secretRef(w.Name))
	}
	if err := r.delete(ctx, refs); err != nil {
		return err
	}
	// The relay stays while some other workload's Service may lead to it.
	others, err := r.client.Select(ctx, "v1", "Service", model.LabelWorkload)
	if err == nil && !slices.ContainsFunc(others, func(service kube.Ref) bool { return !slices.Contains(refs, service) }) {
		err = r.delete(ctx, []kube.Ref{{APIVersion: "apps/v1", Kind: "Deployment", Name: r.relay}})
	}
	if err != nil || !deleteVolumes {
		return err
	}
	return r.deleteVolumes(ctx, workloads)
}

func (r removal) delete(ctx context.Context, refs []kube.Ref) error {
	deleted, err := r.client.Delete(ctx, refs)
	for _, ref := range deleted {
		r.log.Infof("%s deleted", ref)
	}
	return err
}

func (r removal) deleteVolumes(ctx context.Context, workloads []*joustv1.Workload) error {
	config, err := r.client.Config()
	if err != nil {
		return err
	}
	nodes := nodeFolders{client: r.client, namespace: config.Namespace, relay: r.relay}
	var folders []string
	for _, w := range workloads {
		for _, set := range model.Sources(&w.Spec, joustv1.VolumeFromSet) {
			claims, err := r.client.Select(ctx, "v1", "PersistentVolumeClaim", model.LabelVolumeSet+"="+set)
			if err = errors.Join(err, r.delete(ctx, claims)); err != nil {
				return err
			}
			folders = append(folders, model.SetDir(nodes.dir(), set))
		}
		for _, source := range model.Sources(&w.Spec, joustv1.VolumeHost) {
			folders = append(folders, nodes.copiesOf(source))
		}
	}
	record, err := r.client.Get(ctx, nodes.recordRef())
	if err != nil || record == nil || len(folders) == 0 {
		return err
	}
	nodes.image, _, _ = unstructured.NestedString(record.Object, "data", "image")
	return nodes.onEach(ctx, func(run volumeAction) error {
		var errs []error
		for _, folder := range folders {
			r.log.Infof("Deleting %s on a node", folder)
			errs = append(errs, run("remove", folder, nil))
		}
		return errors.Join(errs...)
	})
}
