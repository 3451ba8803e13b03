package daemon

import (
	"path/filepath"

	"github.com/joust-dev/joust/internal/driver/kube"
	"github.com/joust-dev/joust/internal/localcluster"
	"github.com/joust-dev/joust/internal/tiltfile"
	"github.com/joust-dev/joust/pkg/apis"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

func (t *teardown) configOf(cluster string) (*kube.Config, error) {
	if local := tiltfile.Find[joustv1.LocalCluster](t.index, cluster); local != nil {
		var namespace string
		if local.Spec.Default {
			namespace = t.env.Namespace
		}
		return kube.LoadConfigFile(localcluster.DirectKubeconfigPath(t.env.StateDir, cluster), namespace)
	}
	for _, c := range t.result.Clusters {
		if c.Name == cluster && cluster != tiltv1.ClusterNameDefault {
			return kube.LoadConfig(c.Spec.Connection.Kubernetes.Context, "")
		}
	}
	return kube.LoadConfig(t.env.KubeContext, t.env.Namespace)
}

func (t *teardown) clientOf(cluster string) (*kube.Client, error) {
	if client := t.clients[cluster]; client != nil {
		return client, nil
	}
	config, err := t.configOf(cluster)
	if err != nil {
		return nil, err
	}
	if t.clients == nil {
		t.clients = map[string]*kube.Client{}
	}
	t.clients[cluster], err = kube.NewClient(config)
	return t.clients[cluster], err
}

// aimedAtItsCluster gives the delete command of a deploy to another cluster that cluster's kubeconfig.
func (t *teardown) aimedAtItsCluster(apply *tiltv1.KubernetesApply) (*tiltv1.KubernetesApply, error) {
	if apply.Spec.Cluster == tiltv1.ClusterNameDefault {
		return apply, nil
	}
	config, err := t.configOf(apply.Spec.Cluster)
	if err != nil {
		return nil, err
	}
	path := filepath.Join(t.scratch, config.FileName())
	apply = apis.Clone(apply)
	apply.Spec.DeleteCmd.Env = append([]string{"KUBECONFIG=" + path}, apply.Spec.DeleteCmd.Env...)
	return apply, config.WriteFlattened(path)
}
