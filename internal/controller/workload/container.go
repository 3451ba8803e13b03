package workload

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/joust-dev/joust/internal/driver/process"
	"github.com/joust-dev/joust/internal/logs"
	"github.com/joust-dev/joust/internal/panics"
	"github.com/joust-dev/joust/internal/store"
	model "github.com/joust-dev/joust/internal/workload"
	"github.com/joust-dev/joust/pkg/apis"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

const (
	// steadyRun is how long a process must last for its back-off to start again.
	steadyRun = 10 * time.Second
	// shutdownGrace bounds the grace period when the daemon itself is ending.
	shutdownGrace = 5 * time.Second
)

// container keeps one program of a replica running, through a Cmd that lasts as long as each process.
// The Cmd has no owner, so that deleting the Workload leaves time to drain.
type container struct {
	replica *replica
	index   int
	spec    *joustv1.WorkloadContainer
	process model.Process

	// The backend's lock guards the rest.
	pid         int
	readySince  time.Time
	unready     string
	restarts    int32
	failures    int
	lastFailure string
}

func (c *container) fail(why string) { c.failures, c.lastFailure, c.unready = c.failures+1, why, why }

func (c *container) spanInfo() logs.SpanInfo {
	r := c.replica
	info := logs.SpanInfo{ID: joustv1.ReplicaCmdName(r.name, c.spec.Name), Resource: r.log.Info().Resource, Pod: r.name, Container: c.spec.Name}
	switch several := model.OptionsOf(r.template.Spec).Max > 1; {
	case several && len(r.containers) > 1:
		info.Prefix = "[" + r.name + " " + c.spec.Name + "] "
	case several:
		info.Prefix = "[" + r.name + "] "
	case len(r.containers) > 1:
		info.Prefix = "[" + c.spec.Name + "] "
	}
	return info
}

// supervise restarts the process until the replica stops. For a run, the restart policy decides.
func (c *container) supervise(ctx context.Context) {
	r, b := c.replica, c.replica.backend
	log := b.in.env.Logs.Span(c.spanInfo())
	for tries, backoff := 0, firstBackoff; !r.stopping(); tries, backoff = tries+1, min(2*backoff, maxBackoff) {
		began := time.Now()
		code, why := c.runOnce(ctx, log)
		steady := time.Since(began) >= steadyRun
		if steady {
			backoff = firstBackoff
		}
		over := ctx.Err() != nil || r.stopping() ||
			r.isRun() && (code == 0 || r.template.Spec.Job.RestartPolicy == joustv1.JobRestartNever || tries == model.MaxJobRetries)
		b.update(func() {
			if c.pid, c.readySince = 0, (time.Time{}); steady {
				c.failures = 0
			}
			if over {
				r.exitCode = cmp.Or(r.exitCode, code)
			} else {
				c.fail(fmt.Sprintf("container %s %s", c.spec.Name, why))
			}
		})
		if over {
			return
		}
		log.Warnf("Container %s %s; restarting in %v", c.spec.Name, why, backoff)
		if !r.pause(ctx, backoff) {
			return
		}
		b.update(func() { c.restarts++ })
	}
}

// runOnce sees one process through, and says how it ended.
func (c *container) runOnce(ctx context.Context, log *logs.Span) (code int32, why string) {
	objects := c.replica.backend.in.env.Store
	cmd, err := c.create(log.Info())
	if err != nil {
		return 1, "could not start: " + err.Error()
	}
	defer objects.Delete(cmd)

	// alive ends with the process, which may be a little after the daemon's context.
	alive, exited := context.WithCancel(context.WithoutCancel(ctx))
	defer exited()
	pids := make(chan int, 1)
	end := tiltv1.CmdStateTerminated{ExitCode: 1, Reason: "its Cmd was deleted"}
	go func() {
		defer exited()
		defer panics.Report(func(err error) { end.Reason = err.Error() })
		c.follow(alive, cmd.Name, pids, &end)
	}()

	var pid int
	select {
	case pid = <-pids:
		c.replica.backend.update(func() { c.pid = pid })
		why = c.attend(ctx, alive, log, pid)
	case <-alive.Done():
	case <-ctx.Done():
		return 0, ""
	}
	switch {
	case why != "":
		return cmp.Or(end.ExitCode, 1), why
	case end.PID == 0:
		return end.ExitCode, "could not run: " + end.Reason
	}
	return end.ExitCode, fmt.Sprintf("exited with code %d", end.ExitCode)
}

// follow sends the id of the Cmd's process, and returns when that has ended.
func (c *container) follow(ctx context.Context, name string, pids chan<- int, end *tiltv1.CmdStateTerminated) {
	objects, sent := c.replica.backend.in.env.Store, false
	_ = objects.AwaitObject(ctx, store.Ref{Kind: apis.KindFor[tiltv1.Cmd](), Key: name}, func() bool {
		cmd := store.Get[tiltv1.Cmd](objects, name)
		switch {
		case cmd == nil:
			return true
		case cmd.Status.Terminated != nil:
			*end = *cmd.Status.Terminated
			return true
		case cmd.Status.Running != nil && !sent:
			sent = true
			pids <- int(cmd.Status.Running.PID)
		}
		return false
	})
}

// attend returns when the process has ended. If it stopped the process for being unhealthy, it says why.
func (c *container) attend(ctx, alive context.Context, log *logs.Span, pid int) (why string) {
	r := c.replica
	checking, stopChecking := context.WithCancelCause(alive)
	checked := make(chan struct{})
	go func() {
		defer close(checked)
		defer panics.Report(stopChecking)
		c.check(checking, log, stopChecking)
	}()
	var killAt time.Time
	select {
	case <-checking.Done():
		if killAt = time.Now().Add(model.Grace(r.template.Spec)); alive.Err() == nil {
			why = context.Cause(checking).Error()
		}
	case <-r.drained:
		killAt = r.killAt
	case <-ctx.Done():
		killAt = time.Now().Add(model.Grace(r.template.Spec))
	}
	stopChecking(nil)
	<-checked
	r.backend.update(func() { c.readySince = time.Time{} })
	if alive.Err() == nil {
		c.terminate(ctx, alive, log, pid, killAt)
	}
	return why
}

// terminate runs preStop, has the Cmd send SIGTERM, and kills the process when its time is up.
func (c *container) terminate(ctx, alive context.Context, log *logs.Span, pid int, killAt time.Time) {
	patience, giveUp := context.WithDeadline(alive, killAt)
	defer giveUp()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(shutdownGrace, giveUp) })()
	if hook := c.spec.Lifecycle.PreStop; hook != nil {
		if err := c.runHook(patience, log, hook); err != nil && patience.Err() == nil {
			log.Warnf("The preStop hook failed: %v", err)
		}
	}
	_ = store.Update(c.replica.backend.in.env.Store, log.Info().ID, func(cmd *tiltv1.Cmd) { cmd.Annotations[tiltv1.AnnotationStop] = "true" })
	<-patience.Done()
	if alive.Err() == nil {
		log.Warnf("Container %s did not stop in time, and is killed", c.spec.Name)
		if leader, err := os.FindProcess(pid); err == nil {
			_ = leader.Kill() // its group follows
			_ = leader.Release()
		}
	}
	<-alive.Done()
}

func (c *container) create(span logs.SpanInfo) (*tiltv1.Cmd, error) {
	cmd := &tiltv1.Cmd{
		ObjectMeta: metav1.ObjectMeta{
			Name: span.ID, Labels: map[string]string{model.LabelWorkload: c.replica.template.Name},
			Annotations: map[string]string{
				tiltv1.AnnotationResource: span.Resource, tiltv1.AnnotationSpanID: span.ID,
				tiltv1.AnnotationPod: span.Pod, tiltv1.AnnotationContainer: span.Container, tiltv1.AnnotationLogPrefix: span.Prefix,
			},
		},
		Spec: tiltv1.CmdSpec{
			Args: c.process.Args, Dir: c.process.Dir, Env: c.process.Env,
			StopGracePeriod: metav1.Duration{Duration: model.Grace(c.replica.template.Spec) + time.Second},
		},
	}
	hasSecrets := len(c.process.Secrets.Data) > 0
	if hasSecrets {
		cmd.Annotations[joustv1.AnnotationSecret] = cmd.Name
	}
	return cmd, c.replica.backend.in.env.Store.Batch(func(tx *store.Tx) error {
		if err := tx.Put(cmd); err != nil || !hasSecrets {
			return err
		}
		return tx.PutChild(cmd, &joustv1.Secret{ObjectMeta: metav1.ObjectMeta{Name: cmd.Name}, Spec: c.process.Secrets})
	})
}

// command is a probe or hook that runs in the container's environment.
func (c *container) command(exec *joustv1.WorkloadExec) process.Command {
	return process.Command{Args: c.process.Hook(exec.Command), Dir: c.process.Dir, Env: c.process.Reveal(c.process.Env), Grace: -1}
}

func (c *container) runHook(ctx context.Context, log *logs.Span, hook *joustv1.LifecycleHook) error {
	defer log.Flush()
	command := c.command(&hook.Exec)
	command.Stdout, command.Stderr = log, log
	return c.replica.backend.in.env.Runner.Run(ctx, command)
}
