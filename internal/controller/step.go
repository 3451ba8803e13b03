package controller

import (
	"context"
	"errors"
	"time"

	"github.com/joust-dev/joust/internal/logs"
	"github.com/joust-dev/joust/internal/pace"
)

// Stepper runs the objects of one kind as steps of resources' updates.
type Stepper interface {
	// RunStep returns when the object has run and its status says so, or soon after ctx ends.
	// The caller logs the error.
	RunStep(ctx context.Context, step Step) (Outcome, error)
}

// Syncer is the Stepper of LiveUpdates.
type Syncer interface {
	Stepper
	// CanSync reports whether the LiveUpdate of that name covers all of these files.
	CanSync(name string, files []string) bool
}

// Step asks for one object to be run. Log, Progress and Warn are never nil.
type Step struct {
	// Name is the object's.
	Name string
	// Resource names the resource that is being updated.
	Resource string
	Log      *logs.Span
	// Force is a user's trigger: do the work even if nothing has changed.
	Force bool
	// First is the first update since the daemon started, unless it was told to start fresh.
	// What an earlier daemon did and the outside world still shows need not be done again.
	First bool
	// Files are the absolute paths that changed. For a LiveUpdate they are what to sync.
	Files []string
	// Deployed tells a LiveUpdate that a full update has just ended. Its images now lack only
	// Files, and containers that went on running must be put right too. It need not wait for new ones.
	Deployed bool
	// Syncable, if set, reports whether live update could bring these files to an image that lacks them.
	Syncable func(files []string) bool
	// Progress reports how many of the step's parts are done, and names the one under way.
	Progress func(done, total int, detail string)
	// Warn logs a warning and records it with the update.
	Warn func(format string, args ...any)
}

// NewStep returns the Step of an object that its own controller runs.
func NewStep(name string, log *logs.Span) Step {
	return Step{Name: name, Resource: log.Info().Resource, Log: log, Progress: func(int, int, string) {}, Warn: log.Warnf}
}

// Outcome is what a successful step has to tell.
type Outcome struct {
	// Skipped means that there was nothing to do.
	Skipped bool
	// Behind lists the files that a reused image lacks. Syncable has accepted them.
	Behind []string
}

// NeedsRebuild is the error of a LiveUpdate that cannot carry a change. A full update follows.
type NeedsRebuild struct {
	// Reason reads on from "rebuilt because".
	Reason string
}

func (e *NeedsRebuild) Error() string { return e.Reason }

// Outage is the error of a step that failed because something outside, such as Docker or a
// registry, did not answer. The update fails, and is tried again unasked when the outage is over.
type Outage struct {
	Err error
	// Over asks once whether the outside answers again.
	Over func(ctx context.Context) bool
}

func (e *Outage) Error() string { return e.Err.Error() }
func (e *Outage) Unwrap() error { return e.Err }

// Await returns nil once the outage is over, or the error of ctx. It asks less often as time passes.
func (e *Outage) Await(ctx context.Context) error {
	for wait := 500 * time.Millisecond; ; wait = min(wait*5/4, 3*time.Second) {
		if !pace.Sleep(ctx, wait) {
			return ctx.Err()
		}
		if e.Over(ctx) {
			return nil
		}
	}
}

// RunAlone runs the step of an object that no resource manages. It logs a failure, and tries again after an Outage.
func RunAlone(ctx context.Context, stepper Stepper, step Step) {
	for {
		_, err := stepper.RunStep(ctx, step)
		if err == nil || ctx.Err() != nil {
			return
		}
		step.Log.Errorf("%s: %v", step.Name, err)
		var outage *Outage
		if !errors.As(err, &outage) || outage.Await(ctx) != nil {
			return
		}
	}
}
