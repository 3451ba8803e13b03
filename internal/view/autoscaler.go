package view

import (
	"fmt"
	"slices"
	"strings"

	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

func autoscalerOf(status *joustv1.AutoscalingStatus) *Autoscaler {
	if status == nil {
		return nil
	}
	a := &Autoscaler{Mode: status.Mode, Error: status.Error, Notes: orEmpty(mergeNotes(status.Notes)), Decisions: []ScalingDecision{}}
	for _, d := range status.Decisions {
		a.Decisions = append(a.Decisions, ScalingDecision{d.Time.Time, d.Pool, d.Action, d.Reason})
	}
	return a
}

// mergeNotes makes one of those with the same reason.
func mergeNotes(notes []joustv1.ScalingNote) (merged []ScalingNote) {
	for _, note := range notes {
		at := slices.IndexFunc(merged, func(m ScalingNote) bool { return m.Reason == note.Reason && (m.Pods == nil) == (note.Pod == "") })
		if at < 0 {
			at, merged = len(merged), append(merged, ScalingNote{Reason: note.Reason})
		}
		if note.Pod != "" {
			merged[at].Pods = append(merged[at].Pods, note.Pod)
		} else {
			merged[at].Nodes = append(merged[at].Nodes, note.Node)
		}
	}
	for i, note := range merged {
		merged[i].Text = note.subject() + ": " + note.Reason
	}
	return merged
}

func (n *ScalingNote) subject() string {
	switch {
	case len(n.Pods) > 1:
		return FirstFew(n.Pods) + " have no node"
	case len(n.Pods) == 1:
		return n.Pods[0] + " has no node"
	case len(n.Nodes) > 1:
		return FirstFew(n.Nodes) + " stay"
	}
	return n.Nodes[0] + " stays"
}

// FirstFew lists names in a phrase that stays short.
func FirstFew(names []string) string {
	const few = 3
	if len(names) <= few {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:few-1], ", "), len(names)-few+1)
}

func awaitsNode(pod tiltv1.Pod) bool { return pod.Namespace != "" && pod.Node == "" && !pod.Deleting }

// notesAbout returns what an autoscaler says of each pod that has no node: why it gets none, or else the latest decision for it.
func notesAbout(pods []tiltv1.Pod, status *joustv1.AutoscalingStatus) []ScalingNote {
	var notes []joustv1.ScalingNote
	for _, pod := range pods {
		if !awaitsNode(pod) {
			continue
		}
		key := pod.Namespace + "/" + pod.Name
		noted := slices.IndexFunc(status.Notes, func(n joustv1.ScalingNote) bool { return n.Pod == key })
		decided := slices.IndexFunc(status.Decisions, func(d joustv1.ScalingDecision) bool { return slices.Contains(d.Pods, key) })
		switch {
		case status.Error != "":
			notes = append(notes, joustv1.ScalingNote{Pod: pod.Name, Reason: "the autoscaler cannot work: " + status.Error})
		case noted >= 0:
			notes = append(notes, joustv1.ScalingNote{Pod: pod.Name, Reason: status.Notes[noted].Reason})
		case decided >= 0:
			notes = append(notes, joustv1.ScalingNote{Pod: pod.Name, Reason: status.Decisions[decided].Reason})
		}
	}
	return mergeNotes(notes)
}
