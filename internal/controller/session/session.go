// Package session keeps the objects that describe the daemon as a whole: the Session, which
// says when `ci` is done, the UISession, and the ConfigMap that mirrors the trigger queue.
package session

import (
	"context"
	"os"
	"slices"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/joust-dev/joust/internal/controller"
	"github.com/joust-dev/joust/internal/pace"
	"github.com/joust-dev/joust/internal/store"
	"github.com/joust-dev/joust/internal/version"
	"github.com/joust-dev/joust/pkg/apis"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// pausePerResource spaces passes out. Each reads every resource, so without a pause
// that grows with their number, bringing a project up would take quadratic time.
const pausePerResource = 200 * time.Microsecond

// Controller writes the Session's status.
type Controller struct {
	env       *controller.Env
	startedAt time.Time
	// timeout holds when the Session's spec has none.
	timeout time.Duration
}

// New creates the Session and the UISession, so that the first Tiltfile finds them.
func New(env *controller.Env, startedAt time.Time, timeout time.Duration) (*Controller, error) {
	c := &Controller{env: env, startedAt: startedAt, timeout: timeout}
	return c, env.Store.Batch(func(tx *store.Tx) error {
		if err := tx.Put(c.newSession()); err != nil {
			return err
		}
		return tx.Put(c.newUISession())
	})
}

func (c *Controller) newSession() *tiltv1.Session {
	s := &tiltv1.Session{
		ObjectMeta: metav1.ObjectMeta{Name: tiltv1.SessionName},
		Spec: tiltv1.SessionSpec{
			TiltfilePath: c.env.Tiltfile, ExitCondition: tiltv1.ExitConditionManual,
			CI: &tiltv1.SessionCISpec{
				Timeout:          &metav1.Duration{Duration: c.timeout},
				ReadinessTimeout: &metav1.Duration{Duration: defaultReadinessTimeout},
			},
		},
		Status: tiltv1.SessionStatus{PID: int64(os.Getpid()), StartTime: metav1.NewMicroTime(c.startedAt), Targets: []tiltv1.Target{}},
	}
	if c.env.Subcommand == "ci" {
		s.Spec.ExitCondition = tiltv1.ExitConditionCI
	}
	return s
}

func (c *Controller) newUISession() *tiltv1.UISession {
	return &tiltv1.UISession{
		ObjectMeta: metav1.ObjectMeta{Name: tiltv1.SessionName},
		Status: tiltv1.UISessionStatus{
			RunningTiltBuild: tiltv1.TiltBuild{Version: version.Tilt, Date: version.Date},
			FeatureFlags: []tiltv1.UIFeatureFlag{
				{Name: "disable_resources", Value: true}, {Name: "labels", Value: true}, {Name: "snapshots", Value: true},
			},
			TiltStartTime: metav1.NewTime(c.startedAt), TiltfileKey: c.env.Tiltfile,
			VersionSettings: &tiltv1.VersionSettings{},
		},
	}
}

// Run returns when ctx ends.
func (c *Controller) Run(ctx context.Context) {
	changed := make(chan struct{}, 1)
	defer c.env.Store.Subscribe(func(events []store.Event) {
		if slices.ContainsFunc(events, matters) {
			pace.Signal(changed)
		}
	})()
	for {
		resources, deadline := c.pass()
		var due <-chan time.Time
		if !deadline.IsZero() {
			due = time.After(time.Until(deadline))
		}
		select {
		case <-changed:
		case <-due:
		case <-ctx.Done():
			return
		}
		if !pace.Sleep(ctx, time.Duration(resources)*pausePerResource) {
			return
		}
	}
}

func matters(e store.Event) bool {
	switch e.Latest().(type) {
	case *joustv1.Resource, *tiltv1.Cluster, *tiltv1.Tiltfile, *tiltv1.Extension:
		return true
	case *tiltv1.Session:
		return e.Old == nil || e.New == nil || e.Old.GetGeneration() != e.New.GetGeneration()
	}
	return false
}

// pass returns how many resources it read, and when a time limit next runs out.
func (c *Controller) pass() (resources int, deadline time.Time) {
	p := project{startedAt: c.startedAt, now: time.Now()}
	var session *tiltv1.Session
	c.env.Store.Snapshot(func(r store.Reader, _ uint64) {
		session = store.Get[tiltv1.Session](r, tiltv1.SessionName)
		p.resources, p.clusters = store.List[joustv1.Resource](r), store.List[tiltv1.Cluster](r)
		p.tiltfiles, p.extensions = store.List[tiltv1.Tiltfile](r), store.List[tiltv1.Extension](r)
	})
	if session == nil {
		session = c.newSession()
	}
	p.limits = limitsOf(session.Spec.CI, c.timeout)
	status := c.newSession().Status
	status.Targets, status.Done, status.Error = p.targets(), session.Status.Done, session.Status.Error
	if session.Spec.ExitCondition == tiltv1.ExitConditionCI && !status.Done {
		v := p.judge()
		status.Done, status.Error, deadline = v.done, v.failure, v.deadline
	}
	queue := triggerQueue(p.resources)
	err := c.env.Store.Batch(func(tx *store.Tx) error {
		if latest := store.Get[tiltv1.Session](tx, tiltv1.SessionName); latest != nil {
			session = latest
		}
		next := *session // shallow, because the targets of a large project are costly to clone
		next.Status = status
		if err := tx.Replace(&next); err != nil {
			return err
		}
		return tx.Put(queue)
	})
	if err != nil {
		c.env.Log().Errorf("Session: %v", err)
	}
	return len(p.resources), deadline
}

// triggerQueue lists the triggered resources that wait their turn, oldest first.
func triggerQueue(resources []*joustv1.Resource) *tiltv1.ConfigMap {
	const triggeredByCommand = "32" // Tilt's code; joust does not record who asked
	var queued []*joustv1.Resource
	for _, r := range resources {
		if r.Status.Queued && r.Status.Pending != nil {
			queued = append(queued, r)
		}
	}
	slices.SortStableFunc(queued, func(a, b *joustv1.Resource) int {
		return a.Status.Pending.Since.Compare(b.Status.Pending.Since.Time)
	})
	queue := &tiltv1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: tiltv1.TriggerQueueName}, Data: map[string]string{}}
	for i, r := range queued {
		queue.Data[strconv.Itoa(i)+"-name"] = apis.Key(r)
		queue.Data[strconv.Itoa(i)+"-reason-code"] = triggeredByCommand
	}
	return queue
}
