package liveupdate

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/joust-dev/joust/internal/agent"
	"github.com/joust-dev/joust/internal/controller"
	"github.com/joust-dev/joust/internal/store"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

const stateBucket = "live-update"

// unit is the state of one LiveUpdate.
type unit struct {
	*Controller
	name string
	uid  types.UID
	ctx  context.Context
	end  context.CancelFunc

	mu sync.Mutex
	// active is false until it is known what the image lacks.
	active bool
	// stepping keeps catch-ups away from the files that a step is about to send.
	stepping   bool
	journal    map[string]bool
	containers map[string]*container // by key
	// remembered is what has been synced to each container, by key, here or by an earlier daemon.
	remembered map[string]holdings
	// reached means that a container has run since the journal began.
	reached bool
	failed  *tiltv1.LiveUpdateStateFailed
	// sources and lastEvent are how far the inputs of a hand-made object have been read.
	sources   string
	lastEvent time.Time
}

// holdings maps each local path that was sent to a container to the fingerprint that it had.
// The fingerprint is empty while it is unknown what arrived.
type holdings map[string]string

// container is the state of one target. Except for turn and session, it is guarded by unit.mu.
type container struct {
	target
	ctx context.Context
	end context.CancelFunc
	// turn is held by whoever uses session.
	turn    chan struct{}
	session *agent.Session

	owed     map[string]int // paths, each with the count of its changes
	syncedAt time.Time
	// stuck is why nothing more is tried until the next save.
	stuck string
	// unreachable is why the last attempt must be repeated, at retryAt.
	unreachable string
	retryAt     time.Time
	retryDelay  time.Duration
	busy        bool // a catch-up is under way
	warmed      bool
}

func newUnit(c *Controller, update *tiltv1.LiveUpdate) *unit {
	u := &unit{Controller: c, name: update.Name, uid: update.UID, journal: map[string]bool{}, containers: map[string]*container{}}
	u.ctx, u.end = context.WithCancel(c.life)
	return u
}

// restartJournal follows a full update, whose image lacks only these paths.
func (u *unit) restartJournal(update *tiltv1.LiveUpdate, paths []string, trustState bool) {
	if !u.active {
		u.active, u.remembered = true, map[string]holdings{}
		if u.env.State.Load(stateBucket, u.name, &u.remembered); !trustState {
			// Even a fresh start must undo what an earlier daemon synced.
			for _, held := range u.remembered {
				for path := range held {
					held[path] = ""
				}
			}
		}
	}
	u.failed, u.reached, u.journal = nil, false, map[string]bool{}
	for _, path := range paths {
		u.journal[path] = true
	}
	for _, c := range u.containers {
		c.stuck = ""
		u.assess(update, c)
	}
}

// assess works out what a container owes from the journal and from what it was sent before.
func (u *unit) assess(update *tiltv1.LiveUpdate, c *container) {
	held := u.remembered[c.key]
	paths := slices.Concat(slices.Collect(maps.Keys(u.journal)), slices.Collect(maps.Keys(held)))
	if update.Spec.InitialSync != nil && held == nil {
		paths = append(paths, allSynced(u.ctx, u.env.Store, &update.Spec)...)
	}
	c.owed = map[string]int{}
	for _, path := range paths {
		if held[path] == "" || held[path] != fingerprint(path) {
			c.owed[path] = 1
		}
	}
}

// note records saved paths, which every container now owes.
func (u *unit) note(paths []string) {
	u.failed = nil
	for _, c := range u.containers {
		c.stuck, c.retryAt = "", time.Time{}
		for _, path := range paths {
			c.owed[path]++
		}
	}
	for _, path := range paths {
		u.journal[path] = true
	}
}

// refresh makes the containers those of found.
func (u *unit) refresh(update *tiltv1.LiveUpdate, found finding) {
	if found.pending {
		return
	}
	current := map[string]*container{}
	for _, t := range found.targets {
		c := u.containers[t.key]
		if c == nil {
			c = &container{target: t, turn: make(chan struct{}, 1)}
			c.ctx, c.end = context.WithCancel(u.ctx)
			u.assess(update, c)
		}
		c.phase, current[t.key] = t.phase, c
		u.reached = u.reached || t.phase == running
	}
	for key, c := range u.containers {
		if current[key] == nil {
			c.end()
		}
	}
	u.containers = current
}

func (u *unit) running() (containers []*container) {
	for _, key := range slices.Sorted(maps.Keys(u.containers)) {
		if c := u.containers[key]; c.phase == running {
			containers = append(containers, c)
		}
	}
	return containers
}

// maxRemembered leaves room beside the current containers for those that a rollback may bring back.
const maxRemembered = 16

// remember stores what a container holds, for the next deploy and the next daemon.
func (u *unit) remember(c *container, sent holdings) {
	if u.remembered == nil {
		u.remembered = map[string]holdings{}
	}
	if u.remembered[c.key] == nil {
		if len(u.remembered) > len(u.containers)+maxRemembered {
			maps.DeleteFunc(u.remembered, func(key string, _ holdings) bool { return u.containers[key] == nil })
		}
		u.remembered[c.key] = holdings{}
	}
	maps.Copy(u.remembered[c.key], sent)
	u.env.State.Save(stateBucket, u.name, u.remembered)
}

// giveUpIfStranded asks for a rebuild when the image lacks files that no container can be given.
// A container that took them and then finished, as a Job's does, is no such case.
func (u *unit) giveUpIfStranded(found finding) {
	if reason := found.whyNotUpdatable(); reason != "" && len(u.journal) > 0 && !found.pending && (found.crashing() != nil || !u.reached) {
		u.fail("NoContainer", reason)
	}
}

// fail asks for a rebuild.
func (u *unit) fail(reason, message string) {
	if u.failed == nil {
		u.failed = &tiltv1.LiveUpdateStateFailed{Reason: reason, Message: message, LastTransitionTime: metav1.NowMicro()}
	}
}

func (u *unit) report(update *tiltv1.LiveUpdate) {
	status := tiltv1.LiveUpdateStatus{Failed: u.failed}
	for _, key := range slices.Sorted(maps.Keys(u.containers)) {
		c := u.containers[key]
		s := tiltv1.LiveUpdateContainerStatus{
			ContainerName: c.name, ContainerID: c.id, PodName: c.pod, Namespace: c.namespace,
			LastFileTimeSynced: metav1.NewMicroTime(c.syncedAt), LastExecError: u.env.Logs.Scrub(c.stuck),
		}
		switch {
		case len(c.owed) == 0 || c.stuck != "" || c.phase == finished:
		case c.phase != running:
			s.Waiting = &tiltv1.LiveUpdateContainerStateWaiting{Reason: "ContainerWaiting", Message: "waiting for the container to start"}
		case c.unreachable != "":
			s.Waiting = &tiltv1.LiveUpdateContainerStateWaiting{Reason: "Unreachable", Message: c.unreachable}
		default:
			s.Waiting = &tiltv1.LiveUpdateContainerStateWaiting{Reason: "CatchingUp", Message: "copying the files that its image lacks"}
		}
		status.Containers = append(status.Containers, s)
	}
	store.SetStatus(u.env.Store, update, func(o *tiltv1.LiveUpdate) { o.Status = status })
}

// readSources does for a hand-made object what the scheduler does for a resource's.
func (u *unit) readSources(pass *controller.Pass, update *tiltv1.LiveUpdate) {
	var builds []string
	var since time.Time
	for _, source := range update.Spec.Sources {
		if imageMap := store.Get[tiltv1.ImageMap](pass, source.ImageMap); imageMap != nil && imageMap.Status.BuildStartTime != nil {
			builds = append(builds, imageMap.Status.ImageFromCluster)
			if started := imageMap.Status.BuildStartTime.Time; since.IsZero() || started.Before(since) {
				since = started
			}
		}
	}
	if sources := fmt.Sprint(update.Generation, builds, since.UnixNano()); sources != u.sources {
		u.sources, u.lastEvent = sources, since
		u.restartJournal(update, nil, true)
	}
	var files []string
	after := u.lastEvent
	for _, source := range update.Spec.Sources {
		watch := store.Get[tiltv1.FileWatch](pass, source.FileWatch)
		if watch == nil {
			continue
		}
		for _, event := range watch.Status.FileEvents {
			if event.Time.After(after) {
				files = append(files, event.SeenFiles...)
			}
			if event.Time.After(u.lastEvent) {
				u.lastEvent = event.Time.Time
			}
		}
	}
	if reason := whyNotSyncable(&update.Spec, files); reason != "" {
		u.fail("UpdateStopped", reason)
	} else if len(files) > 0 && u.failed == nil {
		u.note(expand(u.ctx, pass, &update.Spec, files))
	}
}
