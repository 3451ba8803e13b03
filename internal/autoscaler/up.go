package autoscaler

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/joust-dev/joust/pkg/cloudprovider"
)

const (
	// gatherFor lets the pods of one rollout be packed together.
	gatherFor = time.Second
	// patience is more than the scheduler's longest back-off. A pod that it passes over
	// for longer, beside a node with room, is held by a rule that is not modelled here.
	patience = 15 * time.Second
	// giveUpFor is how long such a pod then adds no nodes.
	giveUpFor           = 10 * time.Minute
	firstRest, longRest = 30 * time.Second, 5 * time.Minute
)

// waiting is the history of an unschedulable pod.
type waiting struct{ gatherUntil, roomSince, givenUpUntil time.Time }

// rest keeps a group from growing after a failure.
type rest struct {
	until  time.Time
	length time.Duration
	cause  string
	// failed are the instances that have been counted, and joined how many ran at the time.
	failed []string
	joined int
}

// clearFailures removes the instances that will never join, and rests their groups.
func (d *decider) clearFailures() {
	for _, g := range d.Groups {
		r := d.before.rests[g.ID]
		joined, failed, target := 0, []string(nil), g.Target
		for _, in := range g.Instances {
			if in.State == cloudprovider.Running {
				joined++
			}
			if in.Error == nil || in.State == cloudprovider.Deleting {
				continue
			}
			if failed = append(failed, in.ID); !slices.Contains(r.failed, in.ID) && !d.Now.Before(r.until) {
				r.length = min(max(2*r.length, firstRest), longRest)
				r.until, r.cause = d.Now.Add(r.length), clause(in.Error.Message)
			}
			if target--; target >= g.Min {
				d.act(Action{Verb: Remove, Group: g.ID, Instance: in}, "Removing %s, which could not start: %s. The pool %s rests for %s.", in.Name, clause(in.Error.Message), g.ID, r.length)
			}
		}
		// A node that joins during the rest was asked for before the failure, and proves nothing.
		if joined > r.joined && failed == nil && !d.Now.Before(r.until) {
			r.length = 0
		}
		r.failed, r.joined = failed, joined
		d.Memory.rests[g.ID] = r
	}
}

// unschedulable returns the scheduler's verdict if it has found no node for p.
func unschedulable(p *corev1.Pod) *corev1.PodCondition {
	if p.Spec.NodeName != "" || p.DeletionTimestamp != nil || p.Status.NominatedNodeName != "" || belongsToNode(p) {
		return nil
	}
	for i, c := range p.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse && c.Reason == corev1.PodReasonUnschedulable {
			return &p.Status.Conditions[i]
		}
	}
	return nil
}

// homeless returns the unschedulable pods that no host has room for, largest first, once one has waited enough.
func (d *decider) homeless() (pods []guest) {
	var all []guest
	for _, p := range d.Pods {
		if unschedulable(p) != nil {
			all = append(all, newGuest(p))
		}
	}
	slices.SortStableFunc(all, largestFirst)
	due := false
	for _, p := range all {
		w, known := d.before.waiting[p.UID]
		if !known {
			w.gatherUntil = d.Now.Add(gatherFor)
		}
		if d.reached(w.givenUpUntil) {
			switch h := firstFit(d.hosts, p); {
			case h == nil:
				pods, w.roomSince = append(pods, p), time.Time{}
				due = d.reached(w.gatherUntil) || due
			case h.awaited != "":
				w.roomSince = time.Time{}
				d.Notes = append(d.Notes, Note{Pod: p.Pod, Reason: "it waits for " + h.awaited + ", which is starting", Passing: true})
			case w.roomSince.IsZero():
				w.roomSince = d.Now
			}
		}
		if !w.roomSince.IsZero() && d.reached(w.roomSince.Add(patience)) {
			w.roomSince, w.givenUpUntil = time.Time{}, d.Now.Add(giveUpFor)
			d.Next = d.Now // The room that it held in this decision is free.
		}
		if !d.reached(w.givenUpUntil) {
			d.Notes = append(d.Notes, Note{Pod: p.Pod, Reason: "a node had room for it, so more nodes would not help; the scheduler says: " + clause(unschedulable(p.Pod).Message)})
		}
		d.Memory.waiting[p.UID] = w
	}
	if !due {
		return nil
	}
	// The wait ends for all of them, or the note of a late one would come, go and come again.
	for _, p := range pods {
		w := d.Memory.waiting[p.UID]
		w.gatherUntil = d.Now
		d.Memory.waiting[p.UID] = w
	}
	return pods
}

func largestFirst(a, b guest) int {
	if order := b.requests.Cpu().Cmp(*a.requests.Cpu()); order != 0 {
		return order
	}
	return b.requests.Memory().Cmp(*a.requests.Memory())
}

// option is what one group could do for the homeless pods.
type option struct {
	group  *cloudprovider.Group
	hosts  []*host
	placed []*corev1.Pod
	left   []guest
}

// waste is the unrequested share of an average new node's CPU plus that of its memory.
func (o option) waste() (sum float64) {
	for _, h := range o.hosts {
		sum += 2 - h.share(corev1.ResourceCPU) - h.share(corev1.ResourceMemory)
	}
	return sum / float64(len(o.hosts))
}

func (d *decider) pack(g *cloudprovider.Group, pods []guest) option {
	o, blank := option{group: g}, d.blank(g)
	for _, p := range pods {
		if firstFit(o.hosts, p) == nil {
			if g.Target+len(o.hosts) >= g.Max || blank.refuses(p) != "" {
				o.left = append(o.left, p)
				continue
			}
			o.hosts = append(o.hosts, blank.clone())
			o.hosts[len(o.hosts)-1].add(p)
		}
		o.placed = append(o.placed, p.Pod)
	}
	return o
}

func (d *decider) scaleUp() {
	pods, grown := d.homeless(), map[string]bool{}
	for len(pods) > 0 {
		var best option
		for i, g := range d.Groups {
			if g.Template == nil || grown[g.ID] || !d.reached(d.Memory.rests[g.ID].until) {
				continue
			}
			if o := d.pack(&d.Groups[i], pods); len(o.hosts) > 0 && (best.group == nil || o.waste() < best.waste()) {
				best = o
			}
		}
		if best.group == nil {
			break
		}
		g := best.group
		d.act(Action{Verb: Grow, Group: g.ID, Count: len(best.hosts), Pods: best.placed},
			"Growing the pool %s from %d to %d, since no node has room for %s.", g.ID, g.Target, g.Target+len(best.hosts), listed(best.placed))
		pods, grown[g.ID] = best.left, true
	}
	for _, p := range pods {
		d.Notes = append(d.Notes, Note{Pod: p.Pod, Reason: d.whyNoNode(p)})
	}
}

func (d *decider) whyNoNode(p guest) string {
	var reasons []string
	for _, g := range d.Groups {
		if g.Template == nil {
			continue
		}
		if why := d.blank(&g).refuses(p); why != "" {
			reasons = append(reasons, fmt.Sprintf("a new node of %s %s", g.ID, why))
		} else if r := d.Memory.rests[g.ID]; d.Now.Before(r.until) {
			reasons = append(reasons, fmt.Sprintf("the pool %s rests for %s after a failure (%s)", g.ID, r.length, r.cause))
		} else {
			reasons = append(reasons, fmt.Sprintf("the pool %s is at its maximum of %d", g.ID, g.Max))
		}
	}
	if reasons == nil {
		return "no pool has a min and a max"
	}
	return strings.Join(reasons, "; ")
}

func listed(pods []*corev1.Pod) string {
	if len(pods) == 1 {
		return podName(pods[0])
	}
	return fmt.Sprintf("%s and %d more", podName(pods[0]), len(pods)-1)
}

// clause makes another program's message part of a sentence.
func clause(message string) string {
	first, _, _ := strings.Cut(strings.TrimSpace(message), "\n")
	return strings.TrimRight(first, ".: ")
}
