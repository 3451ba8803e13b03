// Package harness drives the built joust binary on scratch projects.
//
// Tests never sleep and then look: they wait for a condition with Eventually, and prove
// that something did not happen only after a barrier such as Project.Live.
package harness

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
	"time"
)

// Patience bounds every wait. It is far above what any takes, so that a slow machine fails nothing.
const Patience = 2 * time.Minute

// Binary is the joust under test: $JOUST_BIN, or else one that Main builds.
var Binary = os.Getenv("JOUST_BIN")

// Root is the repository's top folder.
var Root string

// Main runs a package's tests.
func Main(m *testing.M) int {
	cleanUp, err := setUp()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	defer cleanUp()
	return m.Run()
}

func setUp() (cleanUp func(), err error) {
	if Root, err = os.Getwd(); err != nil {
		return nil, err
	}
	for !exists(filepath.Join(Root, "go.mod")) && Root != filepath.Dir(Root) {
		Root = filepath.Dir(Root)
	}
	if Binary != "" {
		return func() {}, nil
	}
	dir, err := os.MkdirTemp("", "joust-bin-")
	if err != nil {
		return nil, err
	}
	Binary = filepath.Join(dir, "joust")
	build := exec.Command("go", "build", "-o", Binary, "./cmd/joust")
	build.Dir = Root
	if out, err := build.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("building joust: %w\n%s", err, out)
	}
	return func() { _ = os.RemoveAll(dir) }, nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// Eventually waits until done holds, and fails the test if it never does.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for pause := 5 * time.Millisecond; !done(); pause = min(2*pause, 200*time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited %v for %s", Patience, what)
		}
		time.Sleep(pause)
	}
}

// Skip skips a test that this machine cannot host. Under CI=true it fails it.
func Skip(t testing.TB, why string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf("cannot run, which CI does not allow: %s", why)
	}
	t.Skip(why)
}

// NeedProgram returns the path of a program, or skips the test.
func NeedProgram(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Skip(t, name+" is not installed")
	}
	return path
}

// goEnv keeps the Go tool's caches where they are when HOME is replaced, so that projects can build Go code.
func goEnv() (env []string) {
	out, _ := exec.Command("go", "env", "-json", "GOCACHE", "GOMODCACHE", "GOENV").Output()
	var settings map[string]string
	_ = json.Unmarshal(out, &settings) // without Go there is nothing to keep
	for name, value := range settings {
		env = append(env, name+"="+value)
	}
	return env
}

// BuildStatic compiles a Go package of this repository for Linux containers and processes, to the file out.
func BuildStatic(t testing.TB, pkg, out string) {
	t.Helper()
	build := exec.Command("go", "build", "-o", out, pkg)
	build.Dir, build.Env = Root, append(os.Environ(), "CGO_ENABLED=0", "GOARCH="+runtime.GOARCH)
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("building %s: %v\n%s", pkg, err, output)
	}
}
