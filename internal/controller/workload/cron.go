package workload

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/joust-dev/joust/internal/logs"
	model "github.com/joust-dev/joust/internal/workload"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

// cron decides when a workload's runs start and stop. Its list of runs is replaced, never edited, as statuses share it.
type cron struct {
	schedule  string
	next      time.Time
	triggered bool
	runs      []joustv1.WorkloadRun
}

func isActive(run joustv1.WorkloadRun) bool { return run.State == joustv1.RunActive }

// plan brings the list of runs up to now.
func (c *cron) plan(now time.Time, w *joustv1.Workload, suspended bool, log *logs.Span) {
	job := w.Spec.Job
	if job == nil {
		*c = cron{}
		return
	}
	c.runs = slices.Clone(c.runs)
	for i, run := range c.runs {
		if limit := deadline(run, job); !limit.IsZero() && !now.Before(limit) {
			log.Warnf("Run %s is stopped after activeDeadlineSeconds (%d)", run.Name, *job.ActiveDeadlineSeconds)
			c.finish(i, now, joustv1.RunRemoved)
		}
	}
	due := c.advance(now, job.Schedule, suspended)
	if due || c.triggered {
		c.triggered = false
		c.start(now, w, log)
	}
	excess := -int(*job.HistoryLimit)
	for _, run := range c.runs {
		if !isActive(run) {
			excess++
		}
	}
	c.runs = slices.DeleteFunc(c.runs, func(run joustv1.WorkloadRun) bool {
		if isActive(run) {
			return false
		}
		excess--
		return excess >= 0
	})
}

// advance reports whether a run is due. The next is reckoned from now, so missed ones are skipped.
func (c *cron) advance(now time.Time, schedule string, suspended bool) (due bool) {
	if suspended {
		c.schedule, c.next = "", time.Time{}
		return false
	}
	due = c.schedule == schedule && !c.next.IsZero() && !now.Before(c.next)
	if due || c.schedule != schedule {
		parsed, _ := joustv1.ParseSchedule(schedule) // validated
		c.schedule, c.next = schedule, parsed.Next(now.UTC())
	}
	return due
}

func (c *cron) start(now time.Time, w *joustv1.Workload, log *logs.Span) {
	for i, run := range c.runs {
		switch policy := w.Spec.Job.ConcurrencyPolicy; {
		case !isActive(run):
		case policy == joustv1.ConcurrencyForbid:
			log.Infof("Skipping a run, as %s is still going", run.Name)
			return
		case policy == joustv1.ConcurrencyReplace:
			log.Infof("Run %s is stopped to make way for the next", run.Name)
			c.finish(i, now, joustv1.RunRemoved)
		}
	}
	run := joustv1.WorkloadRun{Name: model.UniqueName(w.Name), State: joustv1.RunActive, StartedAt: metav1.NewTime(now)}
	log.Infof("Starting run %s", run.Name)
	c.runs = append(c.runs, run)
}

func (c *cron) finish(i int, now time.Time, state string) {
	c.runs[i].State, c.runs[i].FinishedAt = state, metav1.NewTime(now)
}

// collect records the runs that have ended by themselves, and reports whether there were any.
func (c *cron) collect(now time.Time, exits map[string]int32, log *logs.Span) (changed bool) {
	for i, run := range c.runs {
		code, ended := exits[run.Name]
		if !ended || !isActive(run) {
			continue
		}
		c.runs, changed = slices.Clone(c.runs), true
		if c.runs[i].ExitCode = code; code == 0 {
			log.Infof("Run %s succeeded", run.Name)
			c.finish(i, now, joustv1.RunSucceeded)
		} else {
			log.Errorf("Run %s failed with exit code %d", run.Name, code)
			c.finish(i, now, joustv1.RunFailed)
		}
	}
	return changed
}

func deadline(run joustv1.WorkloadRun, job *joustv1.WorkloadJob) time.Time {
	if !isActive(run) || job.ActiveDeadlineSeconds == nil {
		return time.Time{}
	}
	return run.StartedAt.Add(model.Seconds(*job.ActiveDeadlineSeconds))
}

// recheck is when plan next has something to do.
func (c *cron) recheck(w *joustv1.Workload) (at time.Time) {
	if !c.next.IsZero() {
		// Timers stand still while a laptop sleeps, and the schedule follows the wall clock.
		at = earliest(c.next, time.Now().Add(time.Minute))
	}
	for _, run := range c.runs {
		at = earliest(at, deadline(run, w.Spec.Job))
	}
	return at
}
