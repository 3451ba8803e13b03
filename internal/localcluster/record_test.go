package localcluster

import (
	"bytes"
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/joust-dev/joust/internal/privatefile"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

func stored(t *testing.T, text []byte) place {
	t.Helper()
	p := place{t.TempDir(), "dev"}
	if err := privatefile.Write(p.recordPath(), text); err != nil {
		t.Fatal(err)
	}
	return p
}

func formatOne(t *testing.T) []byte {
	t.Helper()
	text, err := os.ReadFile("testdata/format1.json")
	if err != nil {
		t.Fatal(err)
	}
	return bytes.TrimSpace(text)
}

func TestFormatOneOpensWhole(t *testing.T) {
	p := stored(t, formatOne(t))
	r, err := p.read()
	if err == nil {
		err = p.write(&r)
	}
	if again, _ := os.ReadFile(p.recordPath()); err != nil || !bytes.Equal(again, formatOne(t)) {
		t.Fatalf("reading and writing gives %v and\n%s", err, again)
	}
	all, err := List(t.Context(), p.stateDir)
	if err != nil || len(all) != 1 || all[0].Running || len(all[0].Status.Nodes) != 3 || all[0].Tiltfile != "/project/Tiltfile" {
		t.Errorf("the list is %+v, %v", all, err)
	}
}

func TestARecordThatCannotBeReadIsLeftAlone(t *testing.T) {
	for text, want := range map[string]string{`{"format": 2}`: "newer joust", `{"format": 1, "sta`: "joust cluster delete dev", `{}`: "no format version"} {
		p := stored(t, []byte(text))
		if _, err := Open(Options{Name: p.name, StateDir: p.stateDir}); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), p.recordPath()) {
			t.Errorf("opening %s gives %v", text, err)
		}
		if all, _ := List(t.Context(), p.stateDir); len(all) != 1 || all[0].Status.Phase != joustv1.ClusterError {
			t.Errorf("%s is listed as %+v", text, all)
		}
		if left, _ := os.ReadFile(p.recordPath()); string(left) != text {
			t.Errorf("%s has become %s", text, left)
		}
	}
}

func TestDeleteTakesOnlyAFreeClusterThatItKnows(t *testing.T) {
	remove := func(p place, name string) error { return Delete(t.Context(), p.stateDir, name, t.Logf) }
	if err := remove(stored(t, []byte(`{"format": 2}`)), "dev"); !errors.Is(err, errNewer) {
		t.Errorf("deleting a newer joust's cluster gives %v", err)
	}
	p := stored(t, formatOne(t))
	for _, name := range []string{"other", "..", "", "../clusters"} {
		if err := remove(p, name); !errors.Is(err, ErrNotFound) {
			t.Errorf("deleting %q gives %v", name, err)
		}
	}
	release, err := p.hold()
	if err != nil {
		t.Fatal(err)
	}
	if err := remove(p, "dev"); !errors.Is(err, ErrInUse) {
		t.Errorf("deleting a held cluster gives %v", err)
	}
	release()
	if err := remove(p, "dev"); err != nil || len(namesIn(p.stateDir)) > 0 {
		t.Errorf("deleting gives %v and leaves %q", err, namesIn(p.stateDir))
	}
}
