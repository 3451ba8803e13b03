package resource

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/joust-dev/joust/internal/controller"
	"github.com/joust-dev/joust/internal/store"
	"github.com/joust-dev/joust/pkg/apis"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// bench is a controller whose steps the test scripts. Step names are unique across kinds.
type bench struct {
	*Controller
	t *testing.T

	mu      sync.Mutex
	steps   []string
	scripts map[string]func(context.Context) error
}

func onBench(t *testing.T, test func(*bench)) {
	synctest.Test(t, func(t *testing.T) {
		b := &bench{t: t, scripts: map[string]func(context.Context) error{}}
		b.Controller = New(controller.NewEnv(controller.Options{}), map[string]controller.Stepper{"Cmd": b, "CmdImage": b, kindLiveUpdate: b})
		go b.Run(t.Context())
		test(b)
	})
}

func (b *bench) RunStep(ctx context.Context, step controller.Step) (controller.Outcome, error) {
	b.mu.Lock()
	entry := strings.Join(append([]string{step.Name}, step.Files...), " ")
	if step.Force {
		entry += " forced"
	}
	if !step.Deployed {
		b.steps = append(b.steps, entry)
	}
	script := b.scripts[step.Name]
	delete(b.scripts, step.Name)
	b.mu.Unlock()
	if script == nil {
		return controller.Outcome{}, nil
	}
	return controller.Outcome{}, script(ctx)
}

func (b *bench) CanSync(_ string, files []string) bool { return !slices.Contains(files, "/go.mod") }

// next scripts the next run of a step.
func (b *bench) next(name string, script func(context.Context) error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.scripts[name] = script
}

func (b *bench) fail(name string, err error) {
	b.next(name, func(context.Context) error { return err })
}

// hold makes the next run of a step last until it is cancelled or released.
func (b *bench) hold(name string) (release func()) {
	released := make(chan struct{})
	b.next(name, func(ctx context.Context) error {
		select {
		case <-released:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	})
	return func() { close(released) }
}

func (b *bench) expect(want ...string) {
	b.t.Helper()
	synctest.Wait()
	b.mu.Lock()
	defer b.mu.Unlock()
	if !slices.Equal(b.steps, want) {
		b.t.Fatalf("steps %q, want %q", b.steps, want)
	}
	b.steps = nil
}

func (b *bench) must(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

func (b *bench) status(name string) joustv1.ResourceStatus {
	synctest.Wait()
	return store.Get[joustv1.Resource](b.env.Store, name).Status
}

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Name: name} }

func watch(name string) *tiltv1.FileWatch {
	return &tiltv1.FileWatch{ObjectMeta: named(name), Spec: tiltv1.FileWatchSpec{WatchedPaths: []string{"/"}},
		Status: tiltv1.FileWatchStatus{ObservedGeneration: 1, MonitorStartTime: metav1.NowMicro()}}
}

// add declares a resource whose deploy step and watch have its name. With an image, that
// is built by "build", watched by "image" and synced by "sync".
func (b *bench) add(name string, withImage bool, edit func(*joustv1.ResourceSpec)) {
	spec := joustv1.ResourceSpec{Type: joustv1.ResourceLocal, FileWatches: []string{name}, Deploy: &joustv1.ObjectRef{Kind: "Cmd", Name: name}}
	objects := []apis.Object{watch(name), &tiltv1.Cmd{ObjectMeta: named(name), Spec: tiltv1.CmdSpec{Args: []string{"true"}}}}
	if withImage {
		spec.Images = []joustv1.ResourceImage{{Build: joustv1.ObjectRef{Kind: "CmdImage", Name: "build"}, ImageMap: "i", FileWatch: "image"}}
		spec.LiveUpdates = []string{"sync"}
		objects = append(objects, watch("image"), &tiltv1.LiveUpdate{ObjectMeta: named("sync"), Spec: tiltv1.LiveUpdateSpec{
			BasePath: "/", Sources: []tiltv1.LiveUpdateSource{{FileWatch: "image"}},
			Selector: tiltv1.LiveUpdateSelector{DockerCompose: &tiltv1.LiveUpdateDockerComposeSelector{Service: "s"}},
			Syncs:    []tiltv1.LiveUpdateSync{{LocalPath: "src", ContainerPath: "/src"}},
		}})
	}
	if edit != nil {
		edit(&spec)
	}
	b.must(b.env.Store.Batch(func(tx *store.Tx) (err error) {
		for _, obj := range append(objects, &joustv1.Resource{ObjectMeta: named(name), Spec: spec}) {
			err = errors.Join(err, tx.Put(obj))
		}
		return err
	}))
}

func (b *bench) save(watch string, files ...string) {
	time.Sleep(time.Millisecond)
	b.must(store.Update(b.env.Store, watch, func(w *tiltv1.FileWatch) {
		w.Status.FileEvents = []tiltv1.FileEvent{{Time: metav1.NowMicro(), SeenFiles: files}}
	}))
}

func disableSwitch(name string, off bool) *tiltv1.ConfigMap {
	return &tiltv1.ConfigMap{ObjectMeta: named(tiltv1.DisableConfigMapName(name)), Data: map[string]string{tiltv1.DisableKey: fmt.Sprint(off)}}
}

func TestSavesDuringAnUpdateQueueOneMore(t *testing.T) {
	onBench(t, func(b *bench) {
		release := b.hold("a")
		b.add("a", false, nil)
		b.expect("a")
		b.save("a", "/1")
		b.save("a", "/2")
		b.expect()
		release()
		b.expect("a /1 /2")
		if s := b.status("a"); !s.Ready || s.Busy() || len(s.History) != 2 {
			t.Errorf("status %+v", s)
		}
	})
}

func TestAFailureStaysUntilTheNextChangeWhichTakesUpItsFiles(t *testing.T) {
	onBench(t, func(b *bench) {
		b.add("a", true, nil)
		b.expect("build", "a")
		b.fail("sync", errors.New("run failed"))
		b.save("image", "/1")
		b.expect("sync /1")
		time.Sleep(time.Hour)
		b.expect()
		if s := b.status("a"); s.Failure == nil || s.Failure.Message != "run failed" || s.Busy() {
			t.Fatalf("status %+v", s)
		}
		b.save("image", "/2")
		b.expect("sync /1 /2")
	})
}

func TestASyncThatCannotBeMadeRebuilds(t *testing.T) {
	onBench(t, func(b *bench) {
		b.add("a", true, nil)
		b.expect("build", "a")
		b.fail("sync", &controller.NeedsRebuild{Reason: "go.mod changed"})
		b.fail("build", errors.New("broken"))
		b.save("image", "/go.mod")
		b.expect("sync /go.mod", "build /go.mod")
		if last := b.status("a").History[0]; last.Method != joustv1.MethodFull || last.WhyNotSync != "go.mod changed" {
			t.Errorf("update %+v", last)
		}
		b.save("image", "/1")
		b.expect("build /1 /go.mod", "a /1 /go.mod")
	})
}

func TestOnlyASaveThatCannotBeSyncedCancelsABuild(t *testing.T) {
	onBench(t, func(b *bench) {
		b.hold("build")
		b.add("a", true, nil)
		b.expect("build")
		b.save("image", "/1")
		b.expect()
		b.save("image", "/go.mod")
		b.expect("build /1 /go.mod", "a /1 /go.mod")
		if s := b.status("a"); !s.History[1].Superseded || s.Failure != nil {
			t.Errorf("status %+v", s)
		}
	})
}

func TestImagesBuildWhileTheDeployWaits(t *testing.T) {
	onBench(t, func(b *bench) {
		release := b.hold("db")
		b.add("db", false, nil)
		b.expect("db")
		b.fail("build", errors.New("too early"))
		b.add("a", true, func(s *joustv1.ResourceSpec) { s.DependsOn = []string{"db"} })
		b.expect("build")
		if s := b.status("a"); s.Failure != nil || s.Waiting == nil || s.Waiting.Reason != tiltv1.WaitingForDep {
			t.Fatalf("status %+v", s)
		}
		release()
		b.expect("build", "a")
		b.save("db", "/1")
		b.expect("db /1")
	})
}

func TestRerunOnDeps(t *testing.T) {
	onBench(t, func(b *bench) {
		b.add("db", false, nil)
		b.add("seed", false, func(s *joustv1.ResourceSpec) { s.DependsOn, s.RerunOnDeps = []string{"db"}, true })
		b.expect("db", "seed")
		b.save("db", "/1")
		b.expect("db /1", "seed forced")
	})
}

func TestManualModeCollectsChanges(t *testing.T) {
	onBench(t, func(b *bench) {
		b.add("a", true, func(s *joustv1.ResourceSpec) { s.TriggerMode = tiltv1.TriggerModeManual })
		b.expect()
		b.must(b.Trigger(b.t.Context(), "a"))
		b.expect("build", "a")
		b.save("image", "/1")
		b.expect()
		if s := b.status("a"); s.Pending == nil || s.Busy() {
			t.Fatalf("status %+v", s)
		}
		b.must(b.Trigger(b.t.Context(), "a"))
		b.expect("sync /1")
		b.must(b.Trigger(b.t.Context(), "a"))
		b.expect("build forced", "a forced")
	})
}

func TestAQuickDisableAndEnableStartsAfresh(t *testing.T) {
	onBench(t, func(b *bench) {
		b.add("a", false, func(s *joustv1.ResourceSpec) { s.Serve = &tiltv1.CmdSpec{Args: []string{"serve"}} })
		b.expect("a")
		b.must(b.env.Store.Batch(func(tx *store.Tx) error {
			return errors.Join(tx.Put(disableSwitch("a", true)), tx.Put(disableSwitch("a", false)))
		}))
		b.expect("a")
		if s := b.status("a"); s.ServeCmd != "a-serve-2" || len(s.History) != 1 {
			t.Fatalf("status %+v", s)
		}
		b.must(b.env.Store.Put(disableSwitch("a", true)))
		if err := b.Trigger(b.t.Context(), "a"); !errors.Is(err, ErrDisabled) || store.Get[tiltv1.Cmd](b.env.Store, "a-serve-2") != nil {
			t.Errorf("it is not off: %v", err)
		}
	})
}

func TestAnOutageIsRetriedWhenItIsOver(t *testing.T) {
	onBench(t, func(b *bench) {
		end := time.Now().Add(time.Minute)
		b.fail("a", &controller.Outage{Err: errors.New("down"), Over: func(context.Context) bool { return time.Now().After(end) }})
		b.add("a", false, nil)
		time.Sleep(time.Minute / 2)
		b.expect("a")
		time.Sleep(time.Minute)
		b.expect("a")
	})
}

func TestAPanicFailsOneUpdate(t *testing.T) {
	onBench(t, func(b *bench) {
		b.next("a", func(context.Context) error { panic("a bug") })
		b.add("a", false, nil)
		if s := b.status("a"); s.Failure == nil || !strings.Contains(s.Failure.Message, "a bug") {
			t.Errorf("status %+v", s)
		}
	})
}
