package cmd

import (
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/joust-dev/joust/internal/controller"
	"github.com/joust-dev/joust/internal/driver/process"
	"github.com/joust-dev/joust/internal/logs"
	"github.com/joust-dev/joust/internal/panics"
	"github.com/joust-dev/joust/internal/probe"
	"github.com/joust-dev/joust/internal/store"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

const (
	firstBackoff = 250 * time.Millisecond
	maxBackoff   = 30 * time.Second
	// steadyRun is how long a process must last for its back-off to start again.
	steadyRun = 10 * time.Second
	// notStartedCode is what a shell gives a command that it cannot find.
	notStartedCode = 127
	reasonStopped  = "stopped"
)

// run is the life of one Cmd's process from one start, restarts by policy included.
type run struct {
	env      *controller.Env
	obj      *tiltv1.Cmd
	log      *logs.Span
	inputs   []string
	restarts int32
}

func (r *run) repeat(ctx context.Context) {
	policy := r.obj.Spec.Restart
	for backoff := firstBackoff; ctx.Err() == nil; backoff = min(2*backoff, maxBackoff) {
		began := time.Now()
		err := r.once(ctx)
		if ctx.Err() != nil {
			return
		}
		if err != nil {
			r.log.Errorf("%v", err)
		}
		if policy == tiltv1.RestartNever || policy == tiltv1.RestartOnFailure && err == nil {
			return
		}
		if time.Since(began) >= steadyRun {
			backoff = firstBackoff
		}
		r.log.Infof("Restarting in %s", backoff)
		select {
		case <-time.After(backoff):
			r.restarts++
		case <-ctx.Done():
		}
	}
}

// once runs the process to its end and keeps the status in step.
func (r *run) once(ctx context.Context) error {
	spec := &r.obj.Spec
	command := process.Command{
		Args: spec.Args, Dir: spec.Dir, Env: slices.Concat(spec.Env, r.inputs), Stdout: r.log, Stderr: r.log,
		StopSignal: spec.StopSignal, Grace: spec.StopGracePeriod.Duration,
	}
	if secret := store.Get[joustv1.Secret](r.env.Store, r.obj.Annotations[joustv1.AnnotationSecret]); secret != nil {
		command.Args, command.Env = secret.Spec.Reveal(command.Args), secret.Spec.Reveal(command.Env)
	}
	r.log.Infof("Running cmd: %s", process.Display(spec.Args))
	started := metav1.NowMicro()
	p, err := r.env.Runner.Start(ctx, command)
	if err != nil {
		r.report(tiltv1.CmdStatus{Terminated: &tiltv1.CmdStateTerminated{
			ExitCode: notStartedCode, Reason: err.Error(), StartedAt: started, FinishedAt: metav1.NowMicro(),
		}})
		return err
	}
	pid := int32(p.PID())
	r.report(tiltv1.CmdStatus{Running: &tiltv1.CmdStateRunning{PID: pid, StartedAt: started}, Ready: spec.ReadinessProbe == nil})

	stopProbing := r.startProbing(ctx, command.Env)
	err = p.Wait()
	stopProbing()
	r.log.Flush()

	end := &tiltv1.CmdStateTerminated{PID: pid, ExitCode: int32(process.ExitCode(err)), StartedAt: started, FinishedAt: metav1.NowMicro()}
	if p.Stopped() {
		end.Reason = reasonStopped
	} else if err != nil {
		end.Reason = err.Error()
	}
	r.report(tiltv1.CmdStatus{Terminated: end})
	if err != nil {
		return fmt.Errorf("command %s failed: %w", process.Brief(spec.Args), err)
	}
	return nil
}

func (r *run) startProbing(ctx context.Context, env []string) (stop func()) {
	if r.obj.Spec.ReadinessProbe == nil {
		return func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer panics.Report(r.reportProbe)
		spec := probeSpec(r.env.Runner, r.obj.Spec.ReadinessProbe, env)
		spec.Undecided = r.reportProbe // a server that is still starting deserves no warning
		probe.Run(ctx, spec, func(failure error) {
			if failure != nil {
				r.log.Warnf("Readiness probe failed: %v", failure)
			}
			r.reportProbe(failure)
		})
	}()
	return func() {
		cancel()
		<-done
	}
}

func (r *run) reportProbe(failure error) {
	message := ""
	if failure != nil {
		message = r.env.Logs.Scrub(failure.Error())
	}
	store.SetStatus(r.env.Store, r.obj, func(o *tiltv1.Cmd) { o.Status.Ready, o.Status.ProbeMessage = failure == nil, message })
}

func (r *run) report(status tiltv1.CmdStatus) {
	store.SetStatus(r.env.Store, r.obj, func(o *tiltv1.Cmd) {
		status.DisableStatus, status.Restarts = o.Status.DisableStatus, r.restarts
		o.Status = status
	})
}

func (r *run) reportWaiting(reason string) {
	r.report(tiltv1.CmdStatus{Waiting: &tiltv1.StateWaiting{Reason: reason}})
}

// reportOff gives a state to a Cmd that was switched off before it ever ran.
func (r *run) reportOff(disabled bool) {
	store.SetStatus(r.env.Store, r.obj, func(o *tiltv1.Cmd) {
		switch {
		case o.Status.Terminated != nil:
		case disabled:
			o.Status.Waiting = &tiltv1.StateWaiting{Reason: "disabled"}
		default:
			o.Status.Waiting, o.Status.Terminated = nil, &tiltv1.CmdStateTerminated{Reason: reasonStopped, FinishedAt: metav1.NowMicro()}
		}
	})
}
