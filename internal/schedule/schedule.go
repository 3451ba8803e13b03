// Package schedule decides which updates start, which stop and why the others wait.
// It is a pure function of a snapshot.
package schedule

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/joust-dev/joust/internal/prose"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// DefaultSlots is how many updates run at once unless the Tiltfile says otherwise.
const DefaultSlots = 3

// Resource is what scheduling knows of one resource.
type Resource struct {
	Name string
	Spec *joustv1.ResourceSpec

	// Wanted means that an update should start.
	Wanted bool
	// Started means that it has had an update since it was enabled.
	Started bool
	// Triggered is the time of a trigger that waits, and Changed that of the oldest change.
	Triggered, Changed time.Time

	// Running means that an update or an early build is under way.
	Running bool
	// Stale means that a change has overtaken the image build under way.
	Stale bool
	// Prebuilt means that its images were built ahead, or that this was tried.
	Prebuilt bool

	Disabled bool
	// Ready is its state now. WasReady stays true once it has been.
	Ready, WasReady bool
	// FollowsDeps means that it runs again because of a dependency, which must be ready first.
	FollowsDeps bool
	// Unwatched means that a save now could be missed.
	Unwatched bool
	// Unreachable says why its cluster cannot be used yet.
	Unreachable string
	// Waiting is what the last plan said of it. The same reason is not made again.
	Waiting *joustv1.Waiting
}

// Snapshot is every resource at one moment. Between plans its entries may change, but not their names.
type Snapshot struct {
	// Resources are quickest to plan in their Order.
	Resources []Resource
	byName    map[string]*Resource // made on first use
}

// Plan is what to do now.
type Plan struct {
	// Start are updates, in order.
	Start []string
	// Prebuild are resources whose images can be built while their deploys wait.
	Prebuild []string
	// Cancel are stale builds.
	Cancel []string
	// Wait is empty if nothing is wanted. Else it has, at each resource's index, why its update does not start.
	Wait []*joustv1.Waiting
}

// explained is how many waiting updates are told who is in their way. Telling all of a long
// queue would change the status of each one whenever any ends.
const explained = 16

var queued = wait(joustv1.WaitingForSlot, nil, "its turn")

// planner holds what is under way, including what this plan starts.
type planner struct {
	Plan
	*Snapshot
	unready   []string             // reused for each resource
	bases     map[string]*Resource // each cluster's uncategorized, while it has work that waits for no other resource
	told      int
	slots     int
	running   []string
	exclusive string
	loading   []string
	images    map[string]string // who builds each image
}

// Decide returns the plan with at most slots updates at once.
func (s *Snapshot) Decide(slots int) Plan {
	p := &planner{Snapshot: s, slots: cmp.Or(slots, DefaultSlots), images: map[string]string{}, bases: map[string]*Resource{}}
	resources := s.Resources
	wanted := make([]int, 0, len(resources))
	for i := range resources {
		if r := &resources[i]; joustv1.IsUncategorized(r.Name) && (r.Running || r.Wanted && p.dependencies(r) == nil) {
			p.bases[r.Spec.Cluster] = r
		}
		switch r := &resources[i]; {
		case r.Running:
			p.occupy(r)
			if r.Stale {
				p.Cancel = append(p.Cancel, r.Name)
			}
			if r.Wanted && !r.Started {
				wanted = append(wanted, i)
			}
		case r.Wanted && r.Spec.Type == joustv1.ResourceTiltfile:
			p.Start = append(p.Start, r.Name)
			p.occupy(r)
		case r.Wanted:
			wanted = append(wanted, i)
		}
	}
	if len(wanted) == 0 {
		return p.Plan
	}
	p.Wait = make([]*joustv1.Waiting, len(resources))
	slices.SortFunc(wanted, func(a, b int) int { return byUrgency(&resources[a], &resources[b]) })
	for _, i := range wanted {
		r := &resources[i]
		if p.Wait[i] = p.obstacle(r); p.Wait[i] == nil && !r.Running {
			p.Start = append(p.Start, r.Name)
			p.occupy(r)
		}
	}
	for _, i := range wanted {
		if r, why := &resources[i], p.Wait[i]; why != nil && why.Reason == tiltv1.WaitingForDep && p.worthPrebuilding(r, why.On) {
			p.Prebuild = append(p.Prebuild, r.Name)
			p.occupy(r)
		}
	}
	return p.Plan
}

func (s *Snapshot) named(name string) *Resource {
	if s.byName == nil {
		s.byName = make(map[string]*Resource, len(s.Resources))
		for i := range s.Resources {
			s.byName[s.Resources[i].Name] = &s.Resources[i]
		}
	}
	return s.byName[name]
}

func (p *planner) occupy(r *Resource) {
	switch {
	case r.Spec.Type == joustv1.ResourceTiltfile:
		p.loading = append(p.loading, r.Name)
	case !instant(r):
		p.running = append(p.running, r.Name)
		if r.Spec.Exclusive {
			p.exclusive = r.Name
		}
		for _, image := range r.Spec.Images {
			p.images[image.ImageMap] = r.Name
		}
	}
}

// instant reports whether an update of r only starts a server, and so takes no slot.
func instant(r *Resource) bool { return r.Spec.Deploy == nil && len(r.Spec.Images) == 0 }

func (p *planner) obstacle(r *Resource) *joustv1.Waiting {
	if len(p.loading) > 0 {
		return wait(tiltv1.WaitingTiltfileReload, p.loading, "the Tiltfile to load")
	}
	if why := p.dependencies(r); why != nil {
		return why
	}
	if r.Running {
		return nil
	}
	if base := p.bases[r.Spec.Cluster]; base != nil && base != r && r.Spec.Type == joustv1.ResourceKubernetes && r.Unreachable == "" {
		return wait(tiltv1.WaitingForUncategorized, []string{base.Name}, "the uncategorized objects to be applied")
	}
	return p.congestion(r)
}

// congestion is what keeps any work of r's from starting, an early build too.
func (p *planner) congestion(r *Resource) *joustv1.Waiting {
	switch {
	case r.Unreachable != "":
		return wait(tiltv1.WaitingForCluster, nil, r.Unreachable)
	case p.exclusive != "" && p.queueIsLong():
		return queued
	case p.exclusive != "":
		return wait(tiltv1.WaitingForLocal, []string{p.exclusive}, p.exclusive+", which runs alone")
	case r.Unwatched:
		// Its turn is kept, or what was declared after it would run before it.
		if r.Spec.Exclusive {
			p.exclusive = r.Name
		}
		return wait(joustv1.WaitingForWatch, nil, "its files to be watched")
	case instant(r):
		return nil
	case (len(p.running) >= p.slots || r.Spec.Exclusive && len(p.running) > 0) && p.queueIsLong():
		return queued
	case r.Spec.Exclusive && len(p.running) > 0:
		return wait(tiltv1.WaitingUnparallelizableLocal, p.running, prose.List(p.running)+" to end, since it runs alone")
	}
	for _, image := range r.Spec.Images {
		if builder := p.images[image.ImageMap]; builder != "" {
			return wait(tiltv1.WaitingBuildingComponent, []string{builder}, builder+", which builds the image "+image.ImageMap)
		}
	}
	if len(p.running) >= p.slots {
		return wait(joustv1.WaitingForSlot, nil, fmt.Sprintf("its turn: %d updates run at once", p.slots))
	}
	return nil
}

// queueIsLong counts one more update that others hold back.
func (p *planner) queueIsLong() bool {
	p.told++
	return p.told > explained
}

// dependencies says which of them r waits for. It allocates only when that has changed, since all of a long chain are asked at each plan.
func (p *planner) dependencies(r *Resource) *joustv1.Waiting {
	const unhindered = " to be ready"
	p.unready = p.unready[:0]
	stuck, why := "", unhindered
	for _, name := range r.Spec.DependsOn {
		dep := p.named(name)
		if dep == nil || !holdsBack(dep, r) {
			continue
		}
		switch p.unready = append(p.unready, name); {
		case stuck != "":
		case dep.Disabled:
			stuck, why = name, ", which is disabled"
		case !dep.Started && !dep.Wanted:
			stuck, why = name, ", which starts only when triggered"
		}
	}
	switch last := r.Waiting; {
	case len(p.unready) == 0:
		return nil
	case stuck == "" && last != nil && last.Reason == tiltv1.WaitingForDep && slices.Equal(last.On, p.unready) && strings.HasSuffix(last.Message, unhindered):
		return last
	}
	return wait(tiltv1.WaitingForDep, p.unready, cmp.Or(stuck, prose.List(p.unready))+why)
}

func holdsBack(dep, r *Resource) bool {
	return !r.Started && !dep.WasReady || r.FollowsDeps && !dep.Disabled && (!dep.Ready || dep.Running)
}

func (p *planner) worthPrebuilding(r *Resource, waitsOn []string) bool {
	if r.Running || r.Prebuilt || r.Started || len(r.Spec.Images) == 0 {
		return false
	}
	// A command that runs alone is usually there to write what the image copies.
	writesInputs := func(name string) bool { dep := p.named(name); return dep.Spec.Exclusive && !dep.Started }
	return !slices.ContainsFunc(waitsOn, writesInputs) && p.congestion(r) == nil
}

func wait(reason string, on []string, what string) *joustv1.Waiting {
	return &joustv1.Waiting{Reason: reason, On: slices.Clone(on), Message: "waiting for " + what}
}

// byUrgency puts first updates first, then triggers, then the oldest change.
func byUrgency(a, b *Resource) int {
	classA, atA := urgency(a)
	classB, atB := urgency(b)
	if order := cmp.Or(classA-classB, atA.Compare(atB), int(a.Spec.Order-b.Spec.Order)); order != 0 {
		return order
	}
	return cmp.Compare(a.Name, b.Name)
}

func urgency(r *Resource) (class int, since time.Time) {
	switch {
	case r.Started && r.Triggered.IsZero():
		return 5, r.Changed
	case r.Started:
		return 4, r.Triggered
	case r.Spec.Type == joustv1.ResourceLocal:
		return 0, time.Time{}
	case joustv1.IsUncategorized(r.Name):
		return 1, time.Time{}
	case r.Spec.Type == joustv1.ResourceKubernetes && len(r.Spec.Images) == 0:
		return 2, time.Time{}
	default:
		return 3, time.Time{}
	}
}
