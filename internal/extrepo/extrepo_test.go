package extrepo

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/joust-dev/joust/internal/driver/process"
)

const address = "https://example.invalid/team/extensions"

// origin is a repository in a folder, to which Git redirects address.
type origin struct {
	t   *testing.T
	dir string
}

func newOrigin(t *testing.T) origin {
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("git is not installed")
	}
	o := origin{t, t.TempDir()}
	for name, value := range map[string]string{
		"XDG_DATA_HOME": t.TempDir(), "GIT_CONFIG_GLOBAL": os.DevNull, "GIT_CONFIG_NOSYSTEM": "1",
		"GIT_CONFIG_COUNT": "2", "GIT_CONFIG_KEY_0": "url." + o.dir + ".insteadOf", "GIT_CONFIG_VALUE_0": address,
		"GIT_CONFIG_KEY_1": "maintenance.auto", "GIT_CONFIG_VALUE_1": "false",
	} {
		t.Setenv(name, value)
	}
	o.git("init", "--initial-branch=trunk")
	return o
}

func (o origin) git(args ...string) {
	o.t.Helper()
	args = append([]string{"-C", o.dir, "-c", "user.name=test", "-c", "user.email=test@example.invalid"}, args...)
	if out, err := exec.Command("git", args...).CombinedOutput(); err != nil {
		o.t.Fatalf("%v: %s", err, out)
	}
}

func (o origin) release(version string) {
	if err := os.WriteFile(filepath.Join(o.dir, "Tiltfile"), []byte(version), 0o644); err != nil {
		o.t.Fatal(err)
	}
	o.git("add", ".")
	o.git("commit", "-m", version)
	o.git("tag", version)
}

func TestCache(t *testing.T) {
	o := newOrigin(t)
	runner := process.NewRunner(process.Options{})
	defer runner.Close()
	expect := func(c *Cache, ref, version string, stale bool) {
		t.Helper()
		checkout, err := c.Get(t.Context(), address, ref)
		if err != nil {
			t.Fatal(err)
		}
		text, _ := os.ReadFile(filepath.Join(os.Getenv("XDG_DATA_HOME"), "tilt-dev/tilt_modules/example.invalid/team/extensions/Tiltfile"))
		if string(text) != version || (checkout.Stale != "") != stale {
			t.Errorf("ref %q gave %s and %+v, want %s", ref, text, checkout, version)
		}
	}

	o.release("v1")
	first := NewCache(runner)
	expect(first, "", "v1", false)
	o.release("v2")
	expect(first, "", "v1", false)
	expect(NewCache(runner), "", "v2", false)
	if _, err := first.Get(t.Context(), address, "v9"); err == nil || !strings.Contains(err.Error(), `cannot check out "v9"`) {
		t.Errorf("an unknown ref gave %v", err)
	}

	if err := os.RemoveAll(filepath.Join(o.dir, ".git")); err != nil {
		t.Fatal(err)
	}
	expect(NewCache(runner), "v1", "v1", false)
	expect(NewCache(runner), "", "v2", true)

	t.Setenv("XDG_DATA_HOME", t.TempDir())
	if _, err := NewCache(runner).Get(t.Context(), address, ""); err == nil || !strings.Contains(err.Error(), "or put a copy in") {
		t.Errorf("no network and no copy gave %v", err)
	}
}
