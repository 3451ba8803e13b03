// Package autoscaler grows and shrinks the node groups of a cloudprovider.Provider. Serve is its entry point.
//
// The built-in autoscaler is Decide, a pure function, and a runner that carries out the actions and calls
// it again after each change of the World and at the time that the last Decision names.
// An external one is served over gRPC. Both tell a journal what they do.
package autoscaler

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/joust-dev/joust/pkg/cloudprovider"
)

// World is what a decision is made from. Decide does not modify it.
type World struct {
	Now        time.Time
	Groups     []cloudprovider.Group
	Nodes      []*corev1.Node
	Pods       []*corev1.Pod
	DaemonSets []*appsv1.DaemonSet
	Budgets    []*policyv1.PodDisruptionBudget
}

// Verb is a kind of Action.
type Verb string

// The verbs. Grow, Cancel and Remove are the Provider's, and only an external autoscaler cancels.
// Cordon must also set AnnotationDraining to "true", and Uncordon remove it.
const (
	Grow     Verb = "grow"
	Cancel   Verb = "cancel"
	Cordon   Verb = "cordon"
	Evict    Verb = "evict"
	Uncordon Verb = "uncordon"
	Remove   Verb = "remove"
)

// Action is one thing to do, and why.
type Action struct {
	Verb     Verb
	Group    string
	Count    int                    // of nodes, for Grow
	Instance cloudprovider.Instance // for the other verbs
	Pods     []*corev1.Pod          // to evict, or that a Grow is for
	Reason   string                 // a sentence
}

// Note says why a pod gets no node, or else why a node stays.
type Note struct {
	Pod    *corev1.Pod
	Node   string
	Reason string
	// Passing is set if it only has to wait.
	Passing bool
}

// Decision is the answer to one World.
type Decision struct {
	Actions []Action
	Notes   []Note
	// Next is when the answer may change though the World does not. Zero is never.
	Next time.Time
	// Memory goes into the next call.
	Memory Memory
}

// Memory is what the World does not tell: how long things have been as they are. The zero value is a fresh start.
type Memory struct {
	waiting   map[types.UID]waiting
	rests     map[string]rest      // by group
	idleSince map[string]time.Time // by node
	spared    map[string]time.Time // by node: until when, after a drain that was refused
	released  map[string]time.Time // by node: when it was uncordoned, until the World shows that
	drain     drain
}

// decider is one call of Decide.
type decider struct {
	World
	Decision
	before Memory
	// hosts are the nodes that take pods, or soon will.
	hosts []*host
	// podsOn holds the pods that have not finished, by node.
	podsOn map[string][]*corev1.Pod
	nodes  map[string]*corev1.Node
}

// Decide says what to do now. The order of the World's lists does not matter.
func Decide(w World, before Memory) Decision {
	w.Groups = sorted(w.Groups, func(g cloudprovider.Group) string { return g.ID })
	w.Nodes, w.Pods = sorted(w.Nodes, (*corev1.Node).GetName), sorted(w.Pods, podName)
	d := &decider{World: w, before: before, podsOn: map[string][]*corev1.Pod{}, nodes: map[string]*corev1.Node{}}
	d.Memory = Memory{
		waiting: map[types.UID]waiting{}, rests: map[string]rest{},
		idleSince: map[string]time.Time{}, spared: map[string]time.Time{}, released: map[string]time.Time{},
	}
	d.survey()
	d.clearFailures()
	d.scaleUp()
	d.scaleDown()
	return d.Decision
}

func sorted[T any](items []T, key func(T) string) []T {
	return slices.SortedFunc(slices.Values(items), func(a, b T) int { return cmp.Compare(key(a), key(b)) })
}

func podName(p *corev1.Pod) string { return p.Namespace + "/" + p.Name }

// reached reports whether t has come, and otherwise asks for another decision then.
func (d *decider) reached(t time.Time) bool {
	if !d.Now.Before(t) {
		return true
	}
	if d.Next.IsZero() || t.Before(d.Next) {
		d.Next = t
	}
	return false
}

func (d *decider) act(a Action, format string, args ...any) {
	a.Reason = fmt.Sprintf(format, args...)
	d.Actions = append(d.Actions, a)
}

// survey lists the hosts: Ready nodes, then a template for each node that is on its way.
func (d *decider) survey() {
	for _, p := range d.Pods {
		if p.Spec.NodeName != "" && p.Status.Phase != corev1.PodSucceeded && p.Status.Phase != corev1.PodFailed {
			d.podsOn[p.Spec.NodeName] = append(d.podsOn[p.Spec.NodeName], p)
		}
	}
	states := map[string]cloudprovider.State{}
	for _, g := range d.Groups {
		for _, in := range g.Instances {
			states[in.Name] = in.State
		}
	}
	// A node that is Ready but has not joined may lack labels that it is about to get.
	serves := func(node *corev1.Node) bool {
		return node != nil && isReady(node) && states[node.Name] != cloudprovider.Creating && states[node.Name] != cloudprovider.Deleting
	}
	for _, node := range d.Nodes {
		if d.nodes[node.Name] = node; serves(node) && !node.Spec.Unschedulable {
			d.hosts = append(d.hosts, newHost(node, d.podsOn[node.Name]))
		}
	}
	for _, g := range d.Groups {
		for _, in := range g.Instances {
			if g.Template == nil || in.State == cloudprovider.Deleting || in.Error != nil || serves(d.nodes[in.Name]) {
				continue
			}
			h := d.blank(&g)
			h.awaited = in.Name
			for _, p := range d.movable(in.Name) {
				h.add(newGuest(p))
			}
			d.hosts = append(d.hosts, h)
		}
	}
}

// blank is a node of g that does not exist yet, with the pods that DaemonSets will put on it.
func (d *decider) blank(g *cloudprovider.Group) *host {
	h := newHost(g.Template, nil)
	for _, set := range d.DaemonSets {
		p := newGuest(&corev1.Pod{ObjectMeta: set.Spec.Template.ObjectMeta, Spec: set.Spec.Template.Spec})
		if p.Namespace = set.Namespace; h.excludes(p) == "" {
			h.add(p)
		}
	}
	return h
}

func isReady(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	}) && !slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeNotReady })
}
