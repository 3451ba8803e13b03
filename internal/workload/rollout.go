package workload

import (
	"cmp"
	"slices"

	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

// Replica is what a rollout needs to know of one.
type Replica struct {
	Index int
	// Current means that it runs the latest version.
	Current bool
	Ready   bool
	// Available means that it has been ready for minReadySeconds.
	Available bool
	Stopping  bool
}

// Steps is what to do now.
type Steps struct {
	// Start holds the indices of new replicas.
	Start []int
	// Stop holds positions in the list of replicas.
	Stop []int
}

// NextSteps moves replicas towards the desired count of the latest version.
func NextSteps(spec *joustv1.WorkloadSpec, desired int, replicas []Replica) Steps {
	options := spec.RolloutOptions
	if spec.Type == joustv1.WorkloadStateful || HasFixedPorts(spec) {
		return replaceInPlace(desired, options.ScalingPolicy == joustv1.ScalingOrderedReady, replicas)
	}
	surge, unavailable := bound(options.MaxSurgeReplicas, 1, desired, true), bound(options.MaxUnavailableReplicas, 0, desired, false)
	if surge == 0 && unavailable == 0 {
		unavailable = 1 // a small percentage
	}
	return overlap(desired, surge, unavailable, replicas)
}

// overlap starts new replicas beside old ones, and stops an old one only when the rest suffice.
func overlap(desired, surge, unavailable int, replicas []Replica) (steps Steps) {
	var current, old []int
	for at, r := range replicas {
		switch {
		case r.Stopping:
		case r.Current:
			current = append(current, at)
		case r.Ready:
			old = append(old, at)
		default:
			steps.Stop = append(steps.Stop, at)
		}
	}
	rank := func(at int) int {
		if replicas[at].Ready {
			return replicas[at].Index
		}
		return 1<<20 + replicas[at].Index
	}
	slices.SortFunc(current, func(a, b int) int { return cmp.Compare(rank(a), rank(b)) })
	if len(current) > desired {
		steps.Stop, current = append(steps.Stop, current[desired:]...), current[:desired]
	}
	available, taken := 0, map[int]bool{}
	for _, at := range current {
		taken[replicas[at].Index] = true
		if replicas[at].Available {
			available++
		}
	}
	keep := min(max(desired-unavailable-available, 0), len(old))
	steps.Stop = append(steps.Stop, old[keep:]...)
	for index := 0; len(current)+len(steps.Start) < min(desired, desired+surge-keep); index++ {
		if !taken[index] {
			steps.Start = append(steps.Start, index)
		}
	}
	return steps
}

// replaceInPlace keeps at most one replica of each index, and replaces them one at a time, highest first.
func replaceInPlace(desired int, ordered bool, replicas []Replica) (steps Steps) {
	byIndex, highestFirst := map[int]Replica{}, make([]int, len(replicas))
	for at, r := range replicas {
		byIndex[r.Index], highestFirst[at] = r, at
	}
	slices.SortFunc(highestFirst, func(a, b int) int { return cmp.Compare(replicas[b].Index, replicas[a].Index) })
	stopping := slices.ContainsFunc(replicas, func(r Replica) bool { return r.Stopping })

	settled := true
	for index := range desired {
		r, exists := byIndex[index]
		if !exists && (settled || !ordered) {
			steps.Start = append(steps.Start, index)
		}
		settled = settled && r.Available && !r.Stopping
	}
	for _, at := range highestFirst {
		r := replicas[at]
		surplus := r.Index >= desired && (!ordered || !stopping)
		// An old replica that is not ready serves no one, and would hold up its own cure.
		outdated := !r.Current && (!r.Ready || settled && !stopping)
		if !r.Stopping && (surplus || outdated) {
			steps.Stop, stopping = append(steps.Stop, at), true
		}
	}
	return steps
}
