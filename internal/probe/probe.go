// Package probe asks a server whether it is well, once or on a schedule.
package probe

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/joust-dev/joust/internal/panics"
)

// Check makes one attempt and returns nil if it passed.
type Check func(context.Context) error

// Spec is a schedule for a Check. Zero values take Kubernetes' defaults.
type Spec struct {
	Check                              Check
	InitialDelay, Timeout, Period      time.Duration
	SuccessThreshold, FailureThreshold int
	// Eager tries more often than Period until the first pass, so that a quick
	// server is ready quickly. The extra attempts never count as failures.
	Eager bool
	// Undecided, if set, gets each counted failure that comes before the first verdict.
	Undecided func(error)
}

const firstEagerPause = 10 * time.Millisecond

// Once runs check with a time limit, one second if zero. A panic in check fails the attempt.
func Once(ctx context.Context, check Check, timeout time.Duration) (err error) {
	defer panics.Report(func(failure error) { err = failure })
	timeout = orDefault(timeout, time.Second)
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err = check(limited)
	if err != nil && ctx.Err() == nil && errors.Is(limited.Err(), context.DeadlineExceeded) {
		return fmt.Errorf("no answer within %s", timeout)
	}
	return err
}

// Run probes until ctx ends. It calls report with each new verdict: nil when
// SuccessThreshold attempts in a row have passed, and the last error when
// FailureThreshold have failed.
func Run(ctx context.Context, spec Spec, report func(error)) {
	period := orDefault(spec.Period, 10*time.Second)
	verdicts := tally{toPass: orDefault(spec.SuccessThreshold, 1), toFail: orDefault(spec.FailureThreshold, 3)}
	timer := time.NewTimer(spec.InitialDelay)
	defer timer.Stop()
	eager, eagerPause := spec.Eager, firstEagerPause
	var regular time.Time // when the next attempt that counts is due
	for {
		select {
		case <-ctx.Done():
			return
		case <-timer.C:
		}
		began := time.Now()
		err := Once(ctx, spec.Check, spec.Timeout)
		if ctx.Err() != nil {
			return
		}
		if err == nil || !began.Before(regular) {
			regular = began.Add(period)
			if verdicts.count(err == nil) {
				report(err)
			} else if err != nil && !verdicts.judged && spec.Undecided != nil {
				spec.Undecided(err)
			}
		}
		pause := time.Until(regular)
		if eager = eager && err != nil; eager {
			pause = min(pause, max(eagerPause, 2*time.Since(began)))
			eagerPause = min(eagerPause+eagerPause/4, time.Second)
		}
		timer.Reset(pause)
	}
}

// tally turns attempts into verdicts.
type tally struct {
	toPass, toFail  int
	streak          int
	passing         bool // the streak's result
	judged, verdict bool
}

// count reports whether this attempt changed the verdict.
func (t *tally) count(passed bool) bool {
	if passed != t.passing {
		t.passing, t.streak = passed, 0
	}
	t.streak++
	needed := t.toFail
	if passed {
		needed = t.toPass
	}
	if t.streak < needed || t.judged && t.verdict == passed {
		return false
	}
	t.judged, t.verdict = true, passed
	return true
}

func orDefault[T int | time.Duration](value, fallback T) T {
	if value <= 0 {
		return fallback
	}
	return value
}
