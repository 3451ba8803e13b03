package controller_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/joust-dev/joust/internal/controller"
	"github.com/joust-dev/joust/internal/logs"
	"github.com/joust-dev/joust/internal/store"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// journal records what goroutines did.
type journal struct {
	mu      sync.Mutex
	entries []string
}

func (j *journal) add(entry string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.entries = append(j.entries, entry)
}

func (j *journal) expect(t *testing.T, want ...string) {
	t.Helper()
	synctest.Wait()
	j.mu.Lock()
	defer j.mu.Unlock()
	if !slices.Equal(j.entries, want) {
		t.Errorf("got %q, want %q", j.entries, want)
	}
	j.entries = nil
}

func put(t *testing.T, env *controller.Env, name, value string) *tiltv1.ConfigMap {
	obj := &tiltv1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: map[string]string{"k": value}}
	if err := env.Store.Put(obj); err != nil {
		t.Fatal(err)
	}
	return obj
}

func TestLoopRunsAgainForWhatItRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		env, j := controller.NewEnv(controller.Options{}), &journal{}
		cmd := &tiltv1.Cmd{ObjectMeta: metav1.ObjectMeta{Name: "c"}, Spec: tiltv1.CmdSpec{Args: []string{"read"}}}
		if err := env.Store.Put(cmd); err != nil {
			t.Fatal(err)
		}
		go controller.NewLoop(env, 2, func(_ context.Context, pass *controller.Pass, cmd *tiltv1.Cmd) error {
			if cmd == nil {
				j.add("gone")
			} else if read := store.Get[tiltv1.ConfigMap](pass, cmd.Spec.Args[0]); read == nil {
				j.add("missing")
			} else {
				j.add(read.Data["k"])
			}
			return nil
		}).Run(t.Context())
		j.expect(t, "missing")
		put(t, env, "read", "one")
		j.expect(t, "one")
		put(t, env, "unread", "x")
		j.expect(t)
		env.Store.Delete(cmd)
		j.expect(t, "gone")
		put(t, env, "read", "two")
		j.expect(t)
	})
}

func TestAnEventBetweenTwoReadingsIsSeen(t *testing.T) {
	env := controller.NewEnv(controller.Options{})
	reads, woken := controller.NewReads(env.Store), 0
	env.Store.Subscribe(func(events []store.Event) { reads.Affected(events[0], func(string) { woken++ }) })
	reader, end := reads.Begin("a")
	store.Get[tiltv1.ConfigMap](reader, "read")
	end()
	_, end = reads.Begin("a")
	put(t, env, "read", "during the next reading")
	end()
	put(t, env, "read", "after a reading that left it out")
	if woken != 1 {
		t.Errorf("woken %d times", woken)
	}
}

func TestReadingNoNameIsNotReadingAll(t *testing.T) {
	env := controller.NewEnv(controller.Options{})
	reads := controller.NewReads(env.Store)
	env.Store.Subscribe(func(events []store.Event) {
		reads.Affected(events[0], func(name string) { t.Errorf("%s was woken", name) })
	})
	reader, end := reads.Begin("a")
	store.Get[tiltv1.ConfigMap](reader, "")
	end()
	put(t, env, "another", "")
}

func TestLoopContainsAPanicAndTriesAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		env, j := controller.NewEnv(controller.Options{}), &journal{}
		put(t, env, "a", "")
		tries := 0
		go controller.NewLoop(env, 1, func(context.Context, *controller.Pass, *tiltv1.ConfigMap) error {
			j.add("try")
			switch tries++; tries {
			case 1:
				panic("a bug")
			case 2:
				return errors.New("still failing")
			}
			return nil
		}).Run(t.Context())
		time.Sleep(time.Minute)
		j.expect(t, "try", "try", "try")
		lines := env.Logs.Tail(100, 0, logs.Filter{})
		if len(lines) == 0 || !strings.Contains(lines[0].Text, "a bug") {
			t.Errorf("the log has %v", lines)
		}
	})
}

func TestTasksOfOneNameNeverOverlap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var tasks controller.Tasks
		j, release := &journal{}, make(chan struct{})
		ensure := func(version string) {
			tasks.Ensure(t.Context(), "a", version, logs.New().Span(logs.SpanInfo{}), func(ctx context.Context) {
				j.add("start " + version)
				<-ctx.Done()
				<-release
				j.add("end " + version)
			})
		}
		ensure("1")
		ensure("1")
		j.expect(t, "start 1")
		tasks.Stop("a")
		ensure("2")
		ensure("3")
		j.expect(t)
		close(release)
		j.expect(t, "end 1", "start 3")
		tasks.Stop("a")
		tasks.Wait()
		j.expect(t, "end 3")
	})
}
