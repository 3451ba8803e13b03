package resource

import (
	"time"

	"github.com/joust-dev/joust/internal/health"
	"github.com/joust-dev/joust/internal/schedule"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// tracked is the controller's memory of one resource.
type tracked struct {
	name string
	// obj is nil for a resource that has gone while its update is still ending.
	obj      *joustv1.Resource
	place    int // in Controller.ordered
	recipe   recipe
	mode     int32
	disabled bool
	// updates and servers count from the daemon's start, so that their names never repeat.
	updates, servers int

	run     *run
	waiting *joustv1.Waiting
	surroundings
	progress
}

// surroundings are what observe last read from other objects.
type surroundings struct {
	unwatched   bool
	unreachable string
	clusterIDs  map[string]string // by name
	verdict     health.Verdict
	// The latest events that have been acted on.
	lastStop, lastRestart, lastSyncFailure time.Time
}

// progress is how far a resource has come. Disabling it starts this afresh.
type progress struct {
	// epoch tells this life of the resource from the one before it was disabled.
	epoch     int
	pending   change
	triggered time.Time
	// unapplied holds the files of failed updates, which the next one takes up.
	unapplied change
	started   bool
	prebuilt  bool
	// builtAhead means that an early build made an image, so the first update is no resumption.
	builtAhead bool
	// inSync means that the last full update succeeded, so that containers hold what the images do.
	inSync bool
	// superseded counts the builds in a row that a change has cancelled.
	superseded int
	// retry means that the outage that failed the last update is over. dropRetry ends the wait for that.
	retry     bool
	dropRetry func()

	history    []joustv1.Update
	lastDeploy time.Time
	lastReady  time.Time
	ready      bool
	serveCmd   string
}

func (t *tracked) trigger() {
	if t.triggered.IsZero() {
		t.triggered = time.Now()
	}
	t.pending.add(joustv1.ReasonTrigger)
}

// wanted reports whether an update should start, as soon as it can.
func (t *tracked) wanted() bool {
	switch {
	case t.disabled:
		return false
	case !t.triggered.IsZero(), t.retry, !t.started && joustv1.StartsByItself(t.mode):
		return true
	case !t.started:
		return joustv1.UpdatesByItself(t.mode) && t.pending.has(joustv1.ReasonFiles)
	default:
		return joustv1.UpdatesByItself(t.mode) && !t.pending.empty()
	}
}

// lastResult returns the latest update that ran to a result, or nil.
func (t *tracked) lastResult() *joustv1.Update {
	for i := range t.history {
		if !t.history[i].Superseded {
			return &t.history[i]
		}
	}
	return nil
}

// judge brings ready and its times up to date.
func (t *tracked) judge() {
	last := t.lastResult()
	runtime := t.verdict.Status
	ready := !t.lastDeploy.IsZero() &&
		(runtime == tiltv1.RuntimeStatusOK || runtime == tiltv1.RuntimeStatusNotApplicable && last != nil && last.Error == "")
	if ready && !t.ready {
		t.lastReady = time.Now()
	}
	t.ready = ready
	if ready && t.run == nil && last != nil && last.Error == "" && last.ReadyAt.IsZero() {
		last.ReadyAt.Time = time.Now()
	}
}

func (t *tracked) forScheduling() schedule.Resource {
	return schedule.Resource{
		Name: t.name, Spec: &t.obj.Spec,
		Wanted: t.wanted(), Started: t.started, Triggered: t.triggered, Changed: t.pending.since,
		Running: t.run != nil, Stale: t.run != nil && t.run.stale && t.run.building, Prebuilt: t.prebuilt,
		Disabled: t.disabled, Ready: t.ready, WasReady: !t.lastReady.IsZero(),
		FollowsDeps: t.triggered.IsZero() && t.pending.has(joustv1.ReasonDependency),
		Unwatched:   t.unwatched, Unreachable: t.unreachable, Waiting: t.waiting,
	}
}
