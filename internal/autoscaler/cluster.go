package autoscaler

import (
	"cmp"
	"context"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/joust-dev/joust/internal/driver/kube"
)

// watchedCluster is a real cluster, read from watches.
type watchedCluster struct {
	client     *kube.Client
	nodes      *kube.ListWatch[corev1.Node]
	pods       *kube.ListWatch[corev1.Pod]
	daemonSets *kube.ListWatch[appsv1.DaemonSet]
	budgets    *kube.ListWatch[policyv1.PodDisruptionBudget]
}

func watchCluster(client *kube.Client, changed chan struct{}) *watchedCluster {
	return &watchedCluster{
		client:     client,
		nodes:      kube.WatchAll[corev1.Node](client, "v1", "Node", changed),
		pods:       kube.WatchAll[corev1.Pod](client, "v1", "Pod", changed),
		daemonSets: kube.WatchAll[appsv1.DaemonSet](client, "apps/v1", "DaemonSet", changed),
		budgets:    kube.WatchAll[policyv1.PodDisruptionBudget](client, "policy/v1", "PodDisruptionBudget", changed),
	}
}

func (c *watchedCluster) close() {
	c.nodes.Close()
	c.pods.Close()
	c.daemonSets.Close()
	c.budgets.Close()
}

func (c *watchedCluster) world() (w World, complete bool, err error) {
	var synced [4]bool
	var errs [4]error
	w.Nodes, synced[0], errs[0] = c.nodes.Get()
	w.Pods, synced[1], errs[1] = c.pods.Get()
	w.DaemonSets, synced[2], errs[2] = c.daemonSets.Get()
	w.Budgets, synced[3], errs[3] = c.budgets.Get()
	return w, synced == [4]bool{true, true, true, true}, cmp.Or(errs[:]...)
}

func (c *watchedCluster) cordon(ctx context.Context, name string, on bool) error {
	return c.client.PatchNode(ctx, name, func(node *corev1.Node) {
		if on {
			node.Spec.Unschedulable = true
			metav1.SetMetaDataAnnotation(&node.ObjectMeta, AnnotationDraining, "true")
		} else if node.Annotations[AnnotationDraining] != "" {
			node.Spec.Unschedulable = false
			delete(node.Annotations, AnnotationDraining)
		}
	})
}

func (c *watchedCluster) evict(ctx context.Context, pod *corev1.Pod) error {
	return c.client.Evict(ctx, pod)
}
