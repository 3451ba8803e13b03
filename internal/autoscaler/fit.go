package autoscaler

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	podresource "k8s.io/component-helpers/resource"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
)

// guest is a pod with what it asks for, its place among the node's pods included.
type guest struct {
	*corev1.Pod
	requests corev1.ResourceList
}

func newGuest(p *corev1.Pod) guest {
	requests := podresource.PodRequests(p, podresource.PodResourcesOptions{})
	requests[corev1.ResourcePods] = *resource.NewQuantity(1, resource.DecimalSI)
	return guest{p, requests}
}

// host is a node, and the pods that are on it or would be.
type host struct {
	node   *corev1.Node
	guests []guest
	used   map[corev1.ResourceName]int64 // in thousandths
	// awaited names a node that is on its way, for which node is the template.
	awaited string
}

func newHost(node *corev1.Node, pods []*corev1.Pod) *host {
	h := &host{node: node, used: map[corev1.ResourceName]int64{}}
	for _, p := range pods {
		h.add(newGuest(p))
	}
	return h
}

func (h *host) add(p guest) {
	h.guests = append(h.guests, p)
	for name, amount := range p.requests {
		h.used[name] += amount.MilliValue()
	}
}

func (h *host) clone() *host {
	return &host{node: h.node, guests: slices.Clone(h.guests), used: maps.Clone(h.used), awaited: h.awaited}
}

// share is the part of a resource that is requested.
func (h *host) share(name corev1.ResourceName) float64 {
	all := h.node.Status.Allocatable[name]
	return float64(h.used[name]) / float64(max(all.MilliValue(), 1))
}

// excludes says why the node would not take p even if it were empty, or returns "".
func (h *host) excludes(p guest) string {
	if matches, _ := nodeaffinity.GetRequiredNodeAffinity(p.Pod).Match(h.node); !matches {
		return "does not match its node selector or affinity"
	}
	for _, taint := range h.node.Spec.Taints {
		tolerates := func(t corev1.Toleration) bool { return t.ToleratesTaint(klog.Logger{}, &taint, true) }
		if taint.Effect != corev1.TaintEffectPreferNoSchedule && !slices.ContainsFunc(p.Spec.Tolerations, tolerates) {
			return "has the taint " + taint.ToString()
		}
	}
	return ""
}

// refuses says why p does not fit, or returns "".
func (h *host) refuses(p guest) string {
	if why := h.excludes(p); why != "" {
		return why
	}
	for _, name := range slices.Sorted(maps.Keys(p.requests)) {
		wanted, all := p.requests[name], h.node.Status.Allocatable[name]
		// Thousandths overflow for a request in exabytes, so the quantities are compared first.
		if free := all.MilliValue() - h.used[name]; !wanted.IsZero() && (wanted.Cmp(all) > 0 || wanted.MilliValue() > free) {
			return fmt.Sprintf("has %s %s free, and it requests %s", resource.NewMilliQuantity(max(free, 0), all.Format), name, &wanted)
		}
	}
	ports := hostPorts(p.Pod)
	for _, other := range h.guests {
		if repels(p.Pod, other.Pod) || repels(other.Pod, p.Pod) {
			return "runs a pod that it must not share a node with"
		}
		for _, port := range ports {
			if slices.ContainsFunc(hostPorts(other.Pod), func(taken corev1.ContainerPort) bool { return collide(port, taken) }) {
				return fmt.Sprintf("has the host port %d taken", port.HostPort)
			}
		}
	}
	return ""
}

// firstFit puts p on the first host that takes it, and returns that host or nil.
func firstFit(hosts []*host, p guest) *host {
	for _, h := range hosts {
		if h.refuses(p) == "" {
			h.add(p)
			return h
		}
	}
	return nil
}

func hostPorts(p *corev1.Pod) (ports []corev1.ContainerPort) {
	for i := range p.Spec.Containers {
		for _, port := range p.Spec.Containers[i].Ports {
			if port.HostPort != 0 {
				ports = append(ports, port)
			}
		}
	}
	return ports
}

func collide(a, b corev1.ContainerPort) bool {
	anyAddress := func(ip string) bool { return ip == "" || ip == "0.0.0.0" }
	return a.HostPort == b.HostPort && a.Protocol == b.Protocol && (a.HostIP == b.HostIP || anyAddress(a.HostIP) || anyAddress(b.HostIP))
}

// repels reports whether p's required anti-affinity keeps it off the node of other.
// A namespace selector is taken to select every namespace.
func repels(p, other *corev1.Pod) bool {
	if p.Spec.Affinity == nil || p.Spec.Affinity.PodAntiAffinity == nil {
		return false
	}
	return slices.ContainsFunc(p.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution, func(term corev1.PodAffinityTerm) bool {
		near := term.NamespaceSelector != nil || slices.Contains(term.Namespaces, other.Namespace) || len(term.Namespaces) == 0 && p.Namespace == other.Namespace
		return term.TopologyKey == corev1.LabelHostname && near && selects(term.LabelSelector, other)
	})
}

func selects(selector *metav1.LabelSelector, p *corev1.Pod) bool {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return err == nil && parsed.Matches(labels.Set(p.Labels))
}

// belongsToNode reports whether p comes and goes with its node: a DaemonSet's pod, or a static one.
func belongsToNode(p *corev1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(p)
	return owner != nil && owner.Kind == "DaemonSet" || p.Annotations[corev1.MirrorPodAnnotationKey] != ""
}
