package store_test

import (
	"errors"
	"maps"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"github.com/joust-dev/joust/internal/proptest"
	"github.com/joust-dev/joust/internal/store"
	"github.com/joust-dev/joust/pkg/apis"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

func cmd(name string, args ...string) *tiltv1.Cmd {
	return &tiltv1.Cmd{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: tiltv1.CmdSpec{Args: args}}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestPutKeepsStatusAndCountsSpecChanges(t *testing.T) {
	s := store.New()
	must(t, s.Put(cmd("a", "one")))
	first := store.Get[tiltv1.Cmd](s, "a")
	store.SetStatus(s, first, func(c *tiltv1.Cmd) { c.Status.Ready = true })
	ready := store.Get[tiltv1.Cmd](s, "a")
	if first.Status.Ready || !ready.Status.Ready || ready.Generation != 1 {
		t.Fatalf("a status write must make a new object of the same generation: %+v", ready)
	}
	must(t, s.Put(cmd("a", "one")))
	if store.Get[tiltv1.Cmd](s, "a") != ready {
		t.Error("an equal Put was stored")
	}
	must(t, s.Put(cmd("a", "two")))
	if got := store.Get[tiltv1.Cmd](s, "a"); got.Generation != 2 || !got.Status.Ready || got.UID != first.UID {
		t.Errorf("after a new spec: %+v", got)
	}
}

func TestStatusOfAnEarlierNamesakeIsDropped(t *testing.T) {
	s := store.New()
	old := cmd("a", "x")
	must(t, s.Put(old))
	s.Delete(old)
	must(t, s.Put(cmd("a", "x")))
	store.SetStatus(s, old, func(c *tiltv1.Cmd) { c.Status.Ready = true })
	if store.Get[tiltv1.Cmd](s, "a").Status.Ready {
		t.Error("the new object got the old one's status")
	}
}

func TestChildrenFollowTheirOwner(t *testing.T) {
	s := store.New()
	owner, child := cmd("owner", "x"), cmd("child", "x")
	must(t, s.Put(owner))
	must(t, s.Put(cmd("foreign", "x")))
	must(t, s.SetChildren(owner, child, cmd("dropped", "x")))
	must(t, s.PutChild(child, cmd("grandchild", "x")))
	must(t, s.SetChildren(owner, cmd("child", "x")))
	if got := store.Owned[tiltv1.Cmd](s, owner); len(got) != 1 || got[0].Name != "child" {
		t.Fatalf("children: %v", got)
	}
	if _, taken := errors.AsType[*store.TakenError](s.SetChildren(owner, cmd("foreign", "y"))); !taken {
		t.Error("another's object was taken over")
	}
	if store.Get[tiltv1.Cmd](s, "grandchild") == nil {
		t.Error("a failed batch was not undone")
	}
	s.Delete(owner)
	if left := store.List[tiltv1.Cmd](s); len(left) != 1 || left[0].Name != "foreign" {
		t.Errorf("left after the owner: %v", left)
	}
	if err := s.PutChild(owner, cmd("orphan", "x")); !apierrors.IsNotFound(err) {
		t.Errorf("a child of an owner that has gone: %v", err)
	}
}

func TestWatchFromTooLongAgoIsRefused(t *testing.T) {
	s := store.New()
	for range 1000 {
		must(t, s.Put(cmd("a", "x")))
		s.Delete(cmd("a"))
	}
	if _, err := s.SubscribeAfter(1, func([]store.Event) {}); !errors.Is(err, store.ErrTooOld) {
		t.Errorf("got %v", err)
	}
}

func contents(r store.Reader) map[string]apis.Object {
	all := map[string]apis.Object{}
	for _, obj := range store.List[tiltv1.Cmd](r) {
		all[obj.Name] = obj
	}
	return all
}

// A list followed by the events after its version always gives the store's contents.
func listThenWatch(t *rapid.T) {
	s := store.New()
	name, arg := rapid.SampledFrom([]string{"a", "b", "c", "d"}), rapid.SampledFrom([]string{"x", "y"})
	write := func() {
		_ = s.Batch(func(tx *store.Tx) error {
			for range rapid.IntRange(1, 3).Draw(t, "writes") {
				obj := cmd(name.Draw(t, "name"), arg.Draw(t, "arg"))
				switch owner := store.Get[tiltv1.Cmd](tx, name.Draw(t, "owner")); rapid.IntRange(0, 3).Draw(t, "op") {
				case 0:
					tx.Delete(obj)
				case 1:
					if owner != nil {
						return tx.PutChild(owner, obj)
					}
				case 2:
					return errors.New("abandoned")
				default:
					_ = tx.Put(obj)
				}
			}
			return nil
		})
	}
	writes := func() {
		for range rapid.IntRange(0, 10).Draw(t, "batches") {
			write()
		}
	}
	writes()
	var mirror map[string]apis.Object
	var version uint64
	s.Snapshot(func(r store.Reader, v uint64) { mirror, version = contents(r), v })
	writes()
	_, err := s.SubscribeAfter(version, func(events []store.Event) {
		for _, e := range events {
			if version++; e.Version != version || e.Old != mirror[e.Key] {
				t.Fatalf("event %+v does not follow version %d", e, version-1)
			}
			if mirror[e.Key] = e.New; e.New == nil {
				delete(mirror, e.Key)
			}
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	writes()
	if !maps.Equal(mirror, contents(s)) {
		t.Fatalf("the watcher has %v, the store %v", mirror, contents(s))
	}
}

func TestListThenWatch(t *testing.T) { rapid.Check(t, listThenWatch) }
func FuzzListThenWatch(f *testing.F) { proptest.Fuzz(f, listThenWatch) }
