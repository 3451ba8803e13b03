package autoscaler

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/joust-dev/joust/pkg/cloudprovider"
)

const (
	defaultIdleFor     = time.Minute
	defaultUtilization = 0.5
	// evictEvery paces evictions, drainFor limits them, and spareFor is how long a node stays after they were refused.
	evictEvery, drainFor, spareFor = 2 * time.Second, 30 * time.Second, 5 * time.Minute

	annotationKeepNode    = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
	annotationSafeToEvict = "cluster-autoscaler.kubernetes.io/safe-to-evict"
	// AnnotationDraining tells our cordon from the user's, also after a restart.
	AnnotationDraining = "joust.dev/draining"
)

// drain is the one node that is being emptied.
type drain struct {
	node           string
	since, evicted time.Time
	emptied        bool
}

func (d *decider) scaleDown() {
	busy := len(d.Actions) > 0
	var due []Action
	for _, g := range d.Groups {
		for _, in := range g.Instances {
			switch node, a := d.nodes[in.Name], (Action{Group: g.ID, Instance: in}); {
			case in.State == cloudprovider.Deleting:
				busy = true
			case in.State != cloudprovider.Running || node == nil:
			case in.Name == d.before.drain.node:
				busy = true
				d.continueDrain(&g, node, a)
			case node.Annotations[AnnotationDraining] != "":
				if !d.reached(d.before.spared[in.Name]) {
					d.Memory.spared[in.Name] = d.before.spared[in.Name]
				}
				if at := d.before.released[in.Name]; d.reached(at.Add(retryAfter)) {
					d.release(a, "its drain was cut short")
				} else {
					d.Memory.released[in.Name] = at
				}
			case d.hasIdled(&g, node):
				due = append(due, a)
			}
		}
	}
	if busy || len(due) == 0 {
		return
	}
	a := slices.MinFunc(due, func(a, b Action) int {
		return cmp.Or(cmp.Compare(len(d.movable(a.Instance.Name)), len(d.movable(b.Instance.Name))), cmp.Compare(a.Instance.Name, b.Instance.Name))
	})
	a.Verb, d.Memory.drain = Cordon, drain{node: a.Instance.Name, since: d.Now}
	d.reached(d.Now.Add(drainFor))
	pods := "its pods fit elsewhere"
	if len(d.movable(a.Instance.Name)) == 0 {
		pods = "has no pods to move"
	}
	d.act(a, "Draining %s: it has been idle for %s, and %s.", a.Instance.Name, d.Now.Sub(d.Memory.idleSince[a.Instance.Name]).Round(time.Second), pods)
}

// movable returns the pods that would have to leave a node.
func (d *decider) movable(node string) []*corev1.Pod {
	return slices.DeleteFunc(slices.Clone(d.podsOn[node]), func(p *corev1.Pod) bool { return belongsToNode(p) || p.DeletionTimestamp != nil })
}

// hasIdled reports whether a node has been idle for long enough. It notes why one that is little used stays.
func (d *decider) hasIdled(g *cloudprovider.Group, node *corev1.Node) bool {
	at := slices.IndexFunc(d.hosts, func(h *host) bool { return h.node == node })
	if at < 0 || g.Target <= g.Min {
		return false
	}
	// Its guests include the unschedulable pods that it has room for.
	load, limit, idleFor := newHost(node, nil), defaultUtilization, defaultIdleFor
	for _, p := range d.hosts[at].guests {
		if !belongsToNode(p.Pod) && p.DeletionTimestamp == nil {
			load.add(p)
		}
	}
	if g.Options.ScaleDownUtilization != nil {
		limit = *g.Options.ScaleDownUtilization
	}
	if g.Options.ScaleDownAfter != nil {
		idleFor = *g.Options.ScaleDownAfter
	}
	if max(load.share(corev1.ResourceCPU), load.share(corev1.ResourceMemory)) >= limit {
		return false
	}
	why := cmp.Or(d.pinned(node), d.budgeted(node), d.stranded(load))
	if until := d.before.spared[node.Name]; !d.reached(until) {
		d.Memory.spared[node.Name], why = until, cmp.Or(why, "its last drain was refused")
	}
	if why != "" {
		d.Notes = append(d.Notes, Note{Node: node.Name, Reason: why})
		return false
	}
	since := cmp.Or(d.before.idleSince[node.Name], d.Now)
	d.Memory.idleSince[node.Name] = since
	if d.reached(since.Add(idleFor)) {
		return true
	}
	d.Notes = append(d.Notes, Note{Node: node.Name, Reason: fmt.Sprintf("it has been idle for less than %s", idleFor), Passing: true})
	return false
}

// pinned says why a node must never go, or returns "".
func (d *decider) pinned(node *corev1.Node) string {
	if node.Annotations[annotationKeepNode] == "true" {
		return "it is annotated " + annotationKeepNode
	}
	for _, p := range d.movable(node.Name) {
		switch safe := p.Annotations[annotationSafeToEvict]; {
		case safe == "true":
		case safe == "false":
			return fmt.Sprintf("%s is annotated %s=false", podName(p), annotationSafeToEvict)
		case metav1.GetControllerOfNoCopy(p) == nil:
			return podName(p) + " has no controller to make it again"
		case slices.ContainsFunc(p.Spec.Volumes, isLocal):
			return podName(p) + " uses local storage"
		}
	}
	return ""
}

// isLocal leaves claims out, since every node reaches a local cluster's volumes.
func isLocal(v corev1.Volume) bool {
	return v.HostPath != nil || v.EmptyDir != nil && v.EmptyDir.Medium != corev1.StorageMediumMemory
}

// budgeted names a disruption budget that would refuse the drain, so that no other pod is evicted in vain.
func (d *decider) budgeted(node *corev1.Node) string {
	var refusing []string
	for _, p := range d.movable(node.Name) {
		for _, budget := range d.Budgets {
			if budget.Namespace == p.Namespace && budget.Status.DisruptionsAllowed < 1 && selects(budget.Spec.Selector, p) {
				refusing = append(refusing, fmt.Sprintf("the disruption budget %s protects %s", budget.Name, podName(p)))
			}
		}
	}
	if refusing == nil {
		return ""
	}
	return slices.Min(refusing)
}

// stranded names a pod of load for which no other Ready node has room.
func (d *decider) stranded(load *host) string {
	var others []*host
	for _, h := range d.hosts {
		if h.node != load.node && h.awaited == "" {
			others = append(others, h.clone())
		}
	}
	for _, p := range slices.SortedStableFunc(slices.Values(load.guests), largestFirst) {
		if firstFit(others, p) == nil {
			return podName(p.Pod) + " fits on no other node"
		}
	}
	return ""
}

func (d *decider) continueDrain(g *cloudprovider.Group, node *corev1.Node, a Action) {
	progress, pods, why := d.before.drain, d.movable(node.Name), d.pinned(node)
	switch {
	case g.Target <= g.Min:
		why = "its pool is at its minimum"
	case why != "":
	// The cordon has to be seen first, or a pod that is being bound might be missed.
	case node.Spec.Unschedulable && len(pods) == 0:
		progress.emptied = true
		a.Verb, d.Memory.drain = Remove, progress
		d.act(a, "Removing %s, which is empty. The pool %s goes from %d to %d.", node.Name, g.ID, g.Target, g.Target-1)
		return
	case d.reached(progress.since.Add(drainFor)):
		why, d.Memory.spared[node.Name] = fmt.Sprintf("its drain was refused for %s", drainFor), d.Now.Add(spareFor)
	case node.Spec.Unschedulable && d.reached(progress.evicted.Add(evictEvery)):
		a.Verb, a.Pods, progress.evicted = Evict, pods, d.Now
		d.reached(d.Now.Add(evictEvery))
		d.act(a, "Evicting %s from %s.", listed(pods), node.Name)
	}
	if why == "" {
		d.Memory.drain = progress
		return
	}
	d.release(a, why)
}

func (d *decider) release(a Action, why string) {
	a.Verb, d.Memory.released[a.Instance.Name] = Uncordon, d.Now
	d.act(a, "Keeping %s: %s.", a.Instance.Name, why)
}
