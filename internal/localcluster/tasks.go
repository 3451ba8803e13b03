package localcluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/joust-dev/joust/internal/clusterplan"
	"github.com/joust-dev/joust/internal/panics"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

const (
	// maxAttempts is the first try and those after 1, 2 and 4 s.
	maxAttempts = 4
	// healPeriod is the time between tries at what can come right unasked: a repair, or a port that is taken.
	healPeriod    = 5 * time.Second
	historyLength = 10
)

// errDeath interrupts a task, so that a repair can come first.
var errDeath = errors.New("a node has died")

// taskKey is the same for each attempt at a task, whose nodes get new names.
type taskKey struct {
	task    joustv1.TaskType
	subject string
}

func keyOf(t *clusterplan.Task) taskKey { return taskKey{t.Type, t.Subject} }

// setback is the failures of a task since the last edit or retry.
type setback struct {
	attempts int
	message  string
	retryAt  time.Time
}

// resumable reports whether the task that an earlier daemon left can go on, given what has died since.
func (f *flight) resumable(health clusterplan.Health) bool {
	if f == nil {
		return false
	}
	if f.Failure != "" || f.Task.Type == joustv1.TaskCreate || f.Task.Type == joustv1.TaskDelete {
		return true
	}
	// A node that the task has yet to start again is not dead, and a repair would delete its storage and its pods.
	return !health.Stopped && !slices.ContainsFunc(health.Dead, func(name string) bool { return !f.Task.RestartsNode(name) })
}

// remaining returns the tasks that are left, starting with the one in flight.
func (r *record) remaining(desired *clusterplan.Desired, health clusterplan.Health) (tasks []clusterplan.Task) {
	state := r.State.Clone()
	if f := r.InFlight; f.resumable(health) {
		tasks, health = append(tasks, f.Task), clusterplan.Health{}
		if f.Failure != "" {
			state.Undo(&f.Task, f.Failure)
		} else {
			state.Finish(&f.Task)
		}
	}
	if desired == nil || clusterplan.Refusal(&state, desired.Basis, desired.Name) != nil {
		return tasks
	}
	return append(tasks, clusterplan.Plan(&state, desired, health)...)
}

// next begins and returns the task to run. If there is none it sets the phase, and says when to look again.
func (c *Cluster) next(epoch int, serveErr error, interrupt context.CancelCauseFunc) (task *clusterplan.Task, rest time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.interrupt = interrupt; epoch != c.epoch {
		return nil, 0 // a token is waiting
	}
	defer func() {
		// It outlasts the phase, for a reader that has just seen the error.
		if c.phase == joustv1.ClusterError {
			c.heals = rest > 0
		}
	}()
	c.plan = c.record.remaining(c.accepted, c.health)
	if f := c.record.InFlight; f.resumable(c.health) {
		if c.health.Stopped && f.Task.Type == joustv1.TaskCreate {
			f.Stage = 0
		}
		c.log.Infof("Resuming at the stage %s: %s", f.Task.Stages()[f.Stage].Name, f.Task.Description)
		c.setPhase(joustv1.ClusterScheduled, f.Task.Description)
		return &f.Task, 0
	}
	refusals := c.assessment.refusals()
	if len(c.plan) == 0 {
		return nil, c.settle(refusals, serveErr)
	}
	task = &c.plan[0]
	if failed := c.setbacks[keyOf(task)]; failed != nil {
		rest, stalled := time.Until(failed.retryAt), failed.attempts >= maxAttempts
		switch {
		case stalled && task.Type != joustv1.TaskRepair:
			c.setPhase(joustv1.ClusterError, fmt.Sprintf("%s\nMend that, then run `joust cluster retry %s`.", failed.message, c.name))
			return nil, 0
		case stalled && rest > 0:
			c.setPhase(joustv1.ClusterError, failed.message)
			return nil, rest
		case rest > 0:
			c.setPhase(joustv1.ClusterScheduled, task.Description+", after a failure")
			return nil, rest
		}
	}
	if err := c.begin(task); err != nil {
		c.setPhase(joustv1.ClusterError, fmt.Sprintf("cannot store the cluster's state: %v", err))
		return nil, healPeriod
	}
	return task, 0
}

// settle sets the phase of a cluster that has no task.
func (c *Cluster) settle(refusals string, serveErr error) (rest time.Duration) {
	switch {
	case refusals != "":
		c.setPhase(joustv1.ClusterError, refusals)
	case serveErr != nil:
		c.setPhase(joustv1.ClusterError, serveErr.Error())
		return healPeriod
	default:
		c.setPhase(joustv1.ClusterDone, "")
		if c.record.Applied != c.checksum || c.record.InFlight != nil {
			c.record.Applied, c.record.InFlight = c.checksum, nil
			c.saveOrWarn()
		}
	}
	return 0
}

func (c *Cluster) saveOrWarn() {
	if err := c.save(); err != nil {
		c.log.Warnf("Cannot store the cluster's state, so the next start may repeat some work: %v", err)
	}
}

// begin stores a task, with its nodes' names and addresses, before anything is done.
func (c *Cluster) begin(task *clusterplan.Task) error {
	next := c.record
	next.State, next.Tasks = next.State.Clone(), next.Tasks+1
	next.State.Begin(task)
	next.InFlight = &flight{Task: *task, StartedAt: metav1.NowMicro()}
	if held := c.record.InFlight; held != nil {
		next.InFlight.OnHold = held.Task.Description
	}
	site, err := c.place.site(&next.State)
	if err == nil {
		err = c.write(&next)
	}
	if err != nil {
		return err
	}
	c.record, c.site = next, site
	if task.Type == joustv1.TaskRepair {
		clear(c.hung)
	}
	c.log.Infof("%s", task.Description)
	c.setPhase(joustv1.ClusterScheduled, task.Description)
	c.nodesChanged()
	return nil
}

// perform runs the task in flight from its stored stage. If ctx ends first, the task stays in flight.
func (c *Cluster) perform(ctx context.Context, task *clusterplan.Task) {
	c.mu.Lock()
	f := c.record.InFlight
	w := &work{Cluster: c, task: task, site: c.site, started: map[string]time.Time{}}
	c.mu.Unlock()

	if f.Failure == "" {
		err := w.runStages(ctx, f)
		if ctx.Err() != nil && err != nil {
			if errors.Is(context.Cause(ctx), errDeath) {
				c.log.Infof("On hold for a repair: %s", task.Description)
			}
			return
		}
		if err == nil {
			c.conclude(f, nil)
			return
		}
		c.log.Errorf("%v", err)
		c.edit(func() { f.Failure = err.Error() })
	}
	var undoErr error
	if task.Undoes() {
		c.log.Infof("Undoing: %s", task.Description)
		if undoErr = panics.Catch(func() error { return w.undo(ctx) }); ctx.Err() != nil {
			return
		} else if undoErr != nil {
			c.log.Warnf("Not all of it could be undone: %v", undoErr)
		}
	}
	c.conclude(f, undoErr)
}

// edit changes the record and stores it.
func (c *Cluster) edit(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
	c.saveOrWarn()
}

func (w *work) runStages(ctx context.Context, f *flight) error {
	stages := w.task.Stages()
	for index := f.Stage; index < len(stages); index++ {
		if index != f.Stage {
			w.edit(func() { f.Stage = index })
		}
		for _, step := range stages[index].Steps {
			w.mu.Lock()
			w.step = step
			w.mu.Unlock()
			w.notify()
			w.log.Infof("  %s: %s", stages[index].Name, step)
			err := panics.Catch(func() error { return w.run(ctx, step) })
			switch {
			case err == nil:
			case step.Optional() && ctx.Err() == nil:
				w.log.Warnf("Going on without the step %q: %v", step, err)
			default:
				return fmt.Errorf("%s: the step %q of the stage %s failed: %w", w.task.Description, step, stages[index].Name, err)
			}
		}
	}
	return nil
}

// conclude takes the task in flight into the state, as done or as failed.
func (c *Cluster) conclude(f *flight, undoErr error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	task, r := &f.Task, &c.record
	finished := joustv1.FinishedTask{
		Type: task.Type, Description: task.Description, Status: joustv1.WorkDone, Stage: task.Stages()[f.Stage].Name,
		Error: c.scrub(f.Failure), StartedAt: f.StartedAt, FinishedAt: metav1.NowMicro(),
	}
	if f.Failure == "" {
		r.State.Finish(task)
		delete(c.setbacks, keyOf(task))
		c.log.Infof("Done in %s", finished.FinishedAt.Sub(f.StartedAt.Time).Round(10*time.Millisecond))
	} else {
		finished.Status = joustv1.WorkError
		if undoErr != nil && task.Type == joustv1.TaskAddNodes && !task.ScaleUp() {
			r.State.Abandon(task)
		} else if task.Undoes() {
			r.State.Undo(task, finished.Error)
		}
		if !task.ScaleUp() {
			c.noteSetback(task, finished.Error)
		}
	}
	r.InFlight, c.step, c.plan = nil, "", slices.Delete(slices.Clone(c.plan), 0, min(1, len(c.plan)))
	r.Previous = append([]joustv1.FinishedTask{finished}, r.Previous[:min(len(r.Previous), historyLength-1)]...)
	if r.State.Driver == "" {
		c.site, r.Access = nil, access{}
	}
	c.saveOrWarn()
	c.nodesChanged()
}

func (c *Cluster) noteSetback(task *clusterplan.Task, message string) {
	failed := c.setbacks[keyOf(task)]
	if failed == nil {
		failed = &setback{}
		c.setbacks[keyOf(task)] = failed
	}
	wait := healPeriod
	if failed.attempts++; failed.attempts < maxAttempts {
		wait = time.Second << (failed.attempts - 1)
		c.log.Infof("Trying again in %s", wait)
	}
	failed.message, failed.retryAt = message, time.Now().Add(wait)
}
