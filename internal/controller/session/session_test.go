package session

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/joust-dev/joust/internal/controller"
	"github.com/joust-dev/joust/internal/store"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

type status = joustv1.ResourceStatus

func resource(name string, kind joustv1.ResourceType, s status) *joustv1.Resource {
	s.ObservedGeneration = 1
	return &joustv1.Resource{
		ObjectMeta: metav1.ObjectMeta{Name: name, Generation: 1},
		Spec:       joustv1.ResourceSpec{Type: kind, Deploy: &joustv1.ObjectRef{Name: name}},
		Status:     s,
	}
}

func loadedTiltfile() (*tiltv1.Tiltfile, *joustv1.Resource) {
	return &tiltv1.Tiltfile{ObjectMeta: metav1.ObjectMeta{Name: tiltv1.MainTiltfileName}, Spec: tiltv1.TiltfileSpec{Path: "/Tiltfile"}},
		resource(tiltv1.MainTiltfileName, joustv1.ResourceTiltfile, status{Update: "ok"})
}

func TestJudge(t *testing.T) {
	start := time.Unix(1000, 0)
	deployed := metav1.NewMicroTime(start)
	crashing := status{Update: "ok", Runtime: "error", LastDeployTime: deployed, Failure: &joustv1.Failure{Message: "crash"}}
	unready := status{Update: "ok", Runtime: "pending", Running: true, RuntimeSince: deployed, RuntimeMessage: "refused"}
	blocked := status{Update: "pending", Waiting: &joustv1.Waiting{Message: "waits for db"}}
	grace := func(p *project) { p.limits.grace = time.Minute }
	outage := func(p *project) {
		p.clusters = []*tiltv1.Cluster{{ObjectMeta: metav1.ObjectMeta{Name: "default"}, Status: tiltv1.ClusterStatus{Error: "no route"}}}
	}
	const pending, success = "(pending)", "(success)"
	for _, c := range []struct {
		name   string
		status status
		after  time.Duration
		change func(*project)
		want   string
	}{
		{"ready", status{Update: "ok", Runtime: "ok"}, 0, nil, success},
		{"never asked to start", status{Update: "none", Runtime: "none"}, 0, nil, success},
		{"disabled", status{Disabled: true, Update: "pending"}, 0, outage, success},
		{"not looked at", status{}, 0, func(p *project) { p.resources[1].Status.ObservedGeneration = 0 }, pending},
		{"no Tiltfile yet", status{}, 0, func(p *project) { p.resources, p.tiltfiles = nil, nil }, pending},
		{"extension being fetched", status{}, 0, func(p *project) { p.extensions = []*tiltv1.Extension{{}} }, pending},
		{"failed update", status{Update: "error", Failure: &joustv1.Failure{Message: "exit 3"}}, 0, grace, "web: exit 3"},
		{"crash", crashing, 0, nil, "web: crash"},
		{"crash within grace", crashing, time.Second, grace, pending},
		{"crash after grace", crashing, time.Minute, grace, "web: crash"},
		{"unready", unready, time.Minute, nil, pending},
		{"unready for long", unready, 5 * time.Minute, nil, "Readiness timeout after 5m0s: web is not ready: refused"},
		{"long job", unready, 6 * time.Minute, func(p *project) { p.resources[1].Spec.PodReadiness = "succeeded" }, pending},
		{"time-out", blocked, 30 * time.Minute, nil, "Timeout after 30m0s: still waiting for\n  web: waits for db"},
		{"no time-out", blocked, time.Hour, func(p *project) { p.limits.overall = 0 }, pending},
		{"cluster down", blocked, 0, outage, `web: cluster "default": no route`},
	} {
		tiltfile, loaded := loadedTiltfile()
		p := project{
			startedAt: start, now: start.Add(c.after), limits: limitsOf(nil, 30*time.Minute), tiltfiles: []*tiltv1.Tiltfile{tiltfile},
			resources: []*joustv1.Resource{loaded, resource("web", joustv1.ResourceKubernetes, c.status)},
		}
		if c.change != nil {
			c.change(&p)
		}
		v := p.judge()
		got := v.failure
		if !v.done {
			got = pending
		} else if got == "" {
			got = success
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestSessionTimesOutAndMirrorsTheQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		env := &controller.Env{Store: store.New(), Options: controller.Options{Subcommand: "ci"}}
		c, err := New(env, time.Now(), time.Minute)
		if err != nil {
			t.Fatal(err)
		}
		go c.Run(t.Context())
		if err := env.Store.Put(resource("web", joustv1.ResourceKubernetes, status{Update: "pending", Queued: true, Pending: &joustv1.Change{}})); err != nil {
			t.Fatal(err)
		}
		sessionAfter := func(d time.Duration) tiltv1.SessionStatus {
			time.Sleep(d)
			synctest.Wait()
			return store.Get[tiltv1.Session](env.Store, tiltv1.SessionName).Status
		}
		if s := sessionAfter(time.Second); s.Done || len(s.Targets) != 2 || s.Targets[1].Name != "web:update" || s.Targets[1].State.Waiting == nil {
			t.Errorf("at first: %+v", s)
		}
		if queue := store.Get[tiltv1.ConfigMap](env.Store, tiltv1.TriggerQueueName); queue.Data["0-name"] != "web" {
			t.Errorf("queue: %v", queue.Data)
		}
		if s := sessionAfter(time.Minute); !s.Done || !strings.HasPrefix(s.Error, "Timeout after 1m0s") {
			t.Errorf("after the time-out: %+v", s)
		}
	})
}
