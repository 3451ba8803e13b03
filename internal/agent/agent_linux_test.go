package agent

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/joust-dev/joust/internal/agent/binaries"
	"github.com/joust-dev/joust/internal/agent/inside"
)

// inProcess is a container whose image has the agent.
type inProcess struct{}

func (inProcess) Exec(_ context.Context, _ []string, stdin io.Reader, stdout, _ io.Writer) (int, error) {
	return 0, inside.Serve(stdin, stdout)
}

func (inProcess) IsOutage(error) bool { return false }

type fixture struct {
	*testing.T
	*Session
	local, remote string
}

func newFixture(t *testing.T) fixture {
	session, err := Connect(t.Context(), inProcess{})
	if err != nil {
		t.Fatal(err)
	}
	return fixture{t, session, t.TempDir(), t.TempDir()}
}

func (f fixture) sh(dir, script string) string {
	f.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "LC_ALL=C")
	out, err := cmd.CombinedOutput()
	if err != nil {
		f.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

func (f fixture) sync(paths ...string) error {
	var update Update
	for _, path := range paths {
		update.Files = append(update.Files, File{Local: filepath.Join(f.local, path), Root: filepath.Join(f.remote, "app"), Path: path})
	}
	return f.Apply(f.Context(), update)
}

func TestSyncMirrorsEveryKindOfChange(t *testing.T) {
	f := newFixture(t)
	const listing = `find . -mindepth 1 -printf '%p %y %m %l\n' | sort; find . -type f | sort | xargs cksum`
	for _, step := range []struct{ script, paths string }{
		{"mkdir -p a/b; seq 50000 >a/b/big; : >empty; echo x >tool; chmod 750 tool; ln -s /nowhere link", "a a/b a/b/big empty link tool"},
		{"rm -r a tool link; echo file >a; mkdir tool; echo y >tool/inner; echo z >link", "a a/b a/b/big link tool tool/inner"},
		{"mv tool moved; chmod 600 empty; echo w >$(printf 'caf\\351')", "caf\xe9 empty moved moved/inner tool"},
	} {
		f.sh(f.local, step.script)
		if err := f.sync(strings.Fields(step.paths)...); err != nil {
			t.Fatal(err)
		}
		if got, want := f.sh(filepath.Join(f.remote, "app"), listing), f.sh(f.local, listing); got != want {
			t.Fatalf("after %s the container has\n%s\nwant\n%s", step.script, got, want)
		}
	}
}

func TestDeletedSourceTakesOnlyWhatWasSynced(t *testing.T) {
	f := newFixture(t)
	f.sh(f.remote, "mkdir app; touch app/synced app/installed single.conf")
	gone := func(name string) string { return filepath.Join(f.local, name) }
	if err := f.Apply(t.Context(), Update{Files: []File{
		{Local: gone("app"), IsSource: true, Root: f.remote, Path: "app"},
		{Local: gone("app/synced"), Root: filepath.Join(f.remote, "app"), Path: "synced"},
		{Local: gone("single.conf"), IsSource: true, Root: f.remote, Path: "single.conf"},
	}}); err != nil {
		t.Fatal(err)
	}
	if got := f.sh(f.remote, "find . -type f"); got != "./app/installed\n" {
		t.Errorf("the container is left with %q", got)
	}
}

func TestSyncStaysInItsDestination(t *testing.T) {
	f := newFixture(t)
	f.sh(f.remote, "mkdir app outside; echo safe >outside/file; ln -s ../outside app/door; ln -s ../outside/file app/window")
	f.sh(f.local, "mkdir door; echo new >door/added; echo new >window")
	for _, path := range []string{"door/added", "door/file", "../outside/file"} {
		if err := f.sync(path); !unusable(err) {
			t.Errorf("%s gave %v", path, err)
		}
	}
	if err := f.sync("window"); err != nil {
		t.Errorf("replacing a link: %v", err)
	}
	if got := f.sh(f.remote, "ls outside; cat outside/file app/window"); got != "file\nsafe\nnew\n" {
		t.Errorf("got %q", got)
	}
}

func TestFailedRunSkipsTheRestAndKeepsTheSession(t *testing.T) {
	f := newFixture(t)
	var output bytes.Buffer
	err := f.Apply(t.Context(), Update{Output: &output, Runs: [][]string{{"echo", "one"}, {"sh", "-c", "echo two >&2; exit 3"}, {"echo", "three"}}})
	if failed, ok := errors.AsType[*RunError](err); !ok || failed.Index != 1 || output.String() != "one\ntwo\n" {
		t.Fatalf("got %v and %q", err, output.String())
	}
	if err := f.Apply(t.Context(), Update{Runs: [][]string{{"true"}}}); err != nil {
		t.Error(err)
	}
}

func TestCancellingEndsTheUpdate(t *testing.T) {
	f := newFixture(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	err := f.Apply(ctx, Update{Runs: [][]string{{"sleep", "600"}}, OnRun: func(int) { cancel() }})
	if !errors.Is(err, context.Canceled) || !f.Closed() {
		t.Errorf("got %v, closed: %v", err, f.Closed())
	}
}

func TestInterruptedInstallLeavesNothing(t *testing.T) {
	program, err := binaries.For(runtime.GOARCH)
	if err != nil {
		t.Skip(err)
	}
	dir := t.TempDir()
	install := func(content []byte) (names []string, err error) {
		cmd := exec.Command("sh", "-c", strings.Replace(installScript, folders, `"$DIR/absent" "$DIR"`, 1), "sh", "agent", strconv.Itoa(len(program)))
		cmd.Env, cmd.Stdin = append(os.Environ(), "DIR="+dir), bytes.NewReader(content)
		err = cmd.Run()
		names, _ = filepath.Glob(filepath.Join(dir, "*"))
		return names, err
	}
	if names, err := install(program[:len(program)/2]); err == nil || len(names) > 0 {
		t.Errorf("half a copy gave %v and left %v", err, names)
	}
	if names, err := install(program); err != nil || len(names) != 1 || filepath.Base(names[0]) != "agent" {
		t.Errorf("a whole copy gave %v and left %v", err, names)
	}
}

func BenchmarkSyncOneFile(b *testing.B) {
	session, err := Connect(b.Context(), inProcess{})
	local := filepath.Join(b.TempDir(), "page")
	if err := errors.Join(err, os.WriteFile(local, make([]byte, 4096), 0o644)); err != nil {
		b.Fatal(err)
	}
	update := Update{Files: []File{{Local: local, Root: b.TempDir(), Path: "page"}}}
	for b.Loop() {
		if err := session.Apply(b.Context(), update); err != nil {
			b.Fatal(err)
		}
	}
}
