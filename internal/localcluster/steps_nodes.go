package localcluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/joust-dev/joust/internal/clusterplan"
	"github.com/joust-dev/joust/internal/driver/kube"
	"github.com/joust-dev/joust/internal/driver/node"
	"github.com/joust-dev/joust/internal/manifest"
	"github.com/joust-dev/joust/internal/pace"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

// drainTime is how long pods get to leave a node that is being removed.
const drainTime = 30 * time.Second

func (p place) providerID(n *clusterplan.Node) string {
	return "joust://" + p.name + "/" + n.Pool + "/" + n.Name
}

// machineNode describes a node to its driver.
func (p place) machineNode(n *clusterplan.Node, api clusterplan.Endpoint) node.Node {
	described := node.Node{
		Name: n.Name, Slot: n.Slot, Control: n.Control, MilliCPU: n.Size.MilliCPU, Memory: n.Size.Memory, Image: n.Size.Image,
		Labels: n.Metadata.Labels, Taints: n.Metadata.Taints, ProviderID: p.providerID(n), ProxyEnv: n.Proxy,
	}
	if api.Host != "" {
		described.APINames = []string{api.Host}
	}
	return described
}

// starting returns the nodes that the task brings up, without those that an autoscaler has given up since.
func (w *work) starting() []clusterplan.Node {
	state := w.state()
	return slices.DeleteFunc(slices.Concat(w.task.Add, w.task.Restarts()), func(n clusterplan.Node) bool {
		return state.Node(n.Name).Phase == joustv1.NodeMarkedForDeletion
	})
}

func (w *work) startNodes(ctx context.Context, nodes []clusterplan.Node) error {
	api := w.outcome().API
	return each(ctx, nodes, func(ctx context.Context, n clusterplan.Node) error {
		if w.site.NodeRunning(ctx, n.Name) {
			return nil
		}
		w.mu.Lock()
		w.started[n.Name] = time.Now()
		w.mu.Unlock()
		return w.site.StartNode(ctx, w.machineNode(&n, api))
	})
}

// restartNodes goes one node at a time, so that the others go on serving.
func (w *work) restartNodes(ctx context.Context, nodes []clusterplan.Node) error {
	for one := range slices.Chunk(nodes, 1) {
		if err := w.site.StopNode(ctx, one[0].Name); err != nil {
			return err
		}
		if err := w.startNodes(ctx, one); err != nil {
			return err
		}
		if err := w.awaitNodes(ctx, one); err != nil {
			return err
		}
	}
	return nil
}

func readyCondition(n *corev1.Node) *corev1.NodeCondition {
	if n != nil {
		for i, condition := range n.Status.Conditions {
			if condition.Type == corev1.NodeReady {
				return &n.Status.Conditions[i]
			}
		}
	}
	return nil
}

func isReady(n *corev1.Node) bool {
	condition := readyCondition(n)
	return condition != nil && condition.Status == corev1.ConditionTrue
}

func (w *work) awaitNodes(ctx context.Context, nodes []clusterplan.Node) error {
	// The watch of Nodes may be resting after a control node's absence.
	controls := slices.DeleteFunc(slices.Clone(nodes), func(n clusterplan.Node) bool { return !n.Control })
	if err := w.awaitAPIOn(ctx, controls, ""); err != nil {
		return err
	}
	w.client.Wake()
	return w.await(ctx, nodes, func(context.Context) error {
		w.mu.Lock()
		defer w.mu.Unlock()
		for _, n := range nodes {
			switch condition := readyCondition(w.nodes[n.Name]); {
			// A node that is started again reads Ready from before.
			case condition == nil || condition.LastHeartbeatTime.Unix() < w.started[n.Name].Unix():
				return fmt.Errorf("the kubelet of %s has not reported", n.Name)
			case condition.Status != corev1.ConditionTrue:
				return fmt.Errorf("%s is not Ready: %s", n.Name, condition.Message)
			}
		}
		return nil
	})
}

func (w *work) installAddons(ctx context.Context) error {
	objects, err := manifest.Parse("addons", w.site.Addons())
	if err != nil {
		return err
	}
	return w.await(ctx, nil, func(ctx context.Context) error {
		_, err := w.client.Apply(ctx, objects, kube.ApplyOptions{Timeout: tryTimeout, Warn: func(*manifest.Object, string) {}})
		return err
	})
}

// awaitControllers waits for what the controller manager does first, and without which no pod is admitted or placed.
func (w *work) awaitControllers(ctx context.Context) error {
	nodes := w.starting()
	return w.await(ctx, nodes, func(ctx context.Context) error {
		account, err := w.client.Get(ctx, kube.Ref{APIVersion: "v1", Kind: "ServiceAccount", Namespace: metav1.NamespaceDefault, Name: "default"})
		if account == nil {
			return errors.Join(errors.New("the default ServiceAccount has not been made"), err)
		}
		w.mu.Lock()
		defer w.mu.Unlock()
		for _, n := range nodes {
			if found := w.nodes[n.Name]; found == nil || slices.ContainsFunc(found.Spec.Taints, func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeNotReady }) {
				return fmt.Errorf("%s still has the taint %s", n.Name, corev1.TaintNodeNotReady)
			}
		}
		return nil
	})
}

func (w *work) patchNodes(ctx context.Context) error {
	before := w.state()
	return each(ctx, slices.Concat(w.task.Add, w.task.Change), func(ctx context.Context, n clusterplan.Node) error {
		return w.await(ctx, nil, func(ctx context.Context) error {
			err := w.client.PatchNode(ctx, n.Name, func(found *corev1.Node) { setMetadata(found, before.Node(n.Name).Metadata, n.Metadata) })
			if apierrors.IsNotFound(err) {
				return nil // it is about to be replaced or removed
			}
			if apierrors.IsInvalid(err) {
				w.log.Warnf("Kubernetes refuses the labels, annotations or taints of %s: %v", n.Name, err)
				return nil
			}
			return err
		})
	})
}

// setMetadata leaves alone whatever others have set.
func setMetadata(n *corev1.Node, old, wanted clusterplan.Metadata) {
	replace := func(all, old, wanted map[string]string) map[string]string {
		next := map[string]string{}
		maps.Copy(next, all)
		for key := range old {
			delete(next, key)
		}
		maps.Copy(next, wanted)
		return next
	}
	n.Labels, n.Annotations = replace(n.Labels, old.Labels, wanted.Labels), replace(n.Annotations, old.Annotations, wanted.Annotations)
	ours := slices.Concat(old.Taints, wanted.Taints)
	n.Spec.Taints = append(slices.DeleteFunc(n.Spec.Taints, func(t corev1.Taint) bool {
		return slices.ContainsFunc(ours, func(our corev1.Taint) bool { return our.MatchTaint(&t) })
	}), wanted.Taints...)
}

func (w *work) drainNodes(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, drainTime, fmt.Errorf("gave up after %s", drainTime))
	defer cancel()
	running := slices.DeleteFunc(slices.Clone(w.task.Remove), func(name string) bool { return !w.site.NodeRunning(ctx, name) })
	// All are cordoned first, or a pod would move to the next node to go.
	err := each(ctx, running, func(ctx context.Context, name string) error {
		return w.await(ctx, nil, func(ctx context.Context) error {
			err := w.client.PatchNode(ctx, name, func(n *corev1.Node) { n.Spec.Unschedulable = true })
			if apierrors.IsNotFound(err) {
				return nil
			}
			return err
		})
	})
	if err != nil {
		return err
	}
	return each(ctx, running, w.evictAll)
}

func (w *work) evictAll(ctx context.Context, name string) error {
	for left := errors.New("the API server does not answer"); ; {
		if pods, err := w.client.PodsOn(ctx, name); err == nil {
			var staying []string
			for _, pod := range slices.DeleteFunc(pods, endsWithItsNode) {
				why := ""
				if pod.DeletionTimestamp == nil {
					if err := w.client.Evict(ctx, pod); err == nil {
						w.log.Infof("  Evicted %s/%s from %s", pod.Namespace, pod.Name, name)
					} else if apierrors.IsTooManyRequests(err) {
						why = " (a disruption budget keeps it)"
					}
				}
				staying = append(staying, pod.Namespace+"/"+pod.Name+why)
			}
			if len(staying) == 0 {
				return nil
			}
			left = fmt.Errorf("%s still runs %s", name, strings.Join(staying, ", "))
		}
		if !pace.Sleep(ctx, 200*time.Millisecond) {
			return fmt.Errorf("%w: %w", context.Cause(ctx), left)
		}
	}
}

// endsWithItsNode reports whether a pod has nowhere else to go, or has ended already.
func endsWithItsNode(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOf(pod)
	return owner != nil && (owner.Kind == "DaemonSet" || owner.Kind == "Node") || pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// releaseDeadPods lets their owners make them elsewhere at once, if the API server has survived.
func (w *work) releaseDeadPods(ctx context.Context) error {
	if !slices.ContainsFunc(w.state().Nodes, func(n clusterplan.Node) bool { return n.Control && n.Phase == joustv1.NodeJoined }) {
		return nil
	}
	// A node that only hangs must not go on running pods beside their successors.
	if err := each(ctx, w.task.Remove, w.site.StopNode); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, tryTimeout)
	defer cancel()
	return w.forgetNodes(ctx, w.task.Remove)
}

func (w *work) forgetNodes(ctx context.Context, names []string) error {
	return w.await(ctx, nil, func(ctx context.Context) error { return each(ctx, names, w.client.ForgetNode) })
}
