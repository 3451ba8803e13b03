package watch

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// inOwnMounts runs the test again in a process with mounts of its own, and reports whether this is that process.
func inOwnMounts(t *testing.T) bool {
	const inside = "WATCH_TEST_OWNS_MOUNTS"
	if os.Getenv(inside) != "" {
		return true
	}
	cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env, cmd.SysProcAttr = append(os.Environ(), inside+"=1"), &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil {
		t.Skipf("it needs the right to mount: %v", err)
	} else if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return false
}

// await waits for a path, since a change of mounts keeps no order with Sync.
func (f *fixture) await(name, path string) {
	f.t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !slices.Contains(f.take(name), path); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			f.t.Fatalf("%s was never told of %s", name, path)
		}
	}
}

func TestMountsThatComeAndGo(t *testing.T) {
	if !inOwnMounts(t) {
		return
	}
	f := start(t, notified)
	f.write("disk/src/beneath")
	f.watch("w", nil, "disk/src")
	for range 2 {
		must(t, syscall.Mount("none", f.path("disk"), "tmpfs", 0, ""))
		f.await("w", "disk/src/beneath")
		f.write("disk/src/above")
		f.await("w", "disk/src/above")

		must(t, syscall.Unmount(f.path("disk"), syscall.MNT_DETACH))
		f.await("w", "disk/src/beneath")
		f.write("disk/src/beneath")
		f.await("w", "disk/src/beneath")
	}
}

func TestOneFolderAtTwoPaths(t *testing.T) {
	if !inOwnMounts(t) {
		return
	}
	f := start(t, notified)
	f.write("a/file", "b/file")
	must(t, syscall.Mount(f.path("a"), f.path("b"), "", syscall.MS_BIND, ""))
	defer func() { must(t, syscall.Unmount(f.path("b"), syscall.MNT_DETACH)) }()
	f.watch("a", nil, "a")
	f.watch("b", nil, "b")
	f.write("a/file")
	f.expectOnly("a", "a/file")
	f.expectOnly("b", "b/file")
	f.Remove("a")
	f.write("a/new")
	f.expectOnly("b", "b/new")
}

func TestSharedFileSystemsArePolledToo(t *testing.T) {
	f := start(t, func(w *Watcher) {
		w.open = func(*queue) (backend, error) {
			// Nobody reads this queue, as nobody hears of another machine's saves.
			b, err := openNative(newQueue())
			if n, ok := b.(*inotify); ok {
				n.mounts.close()
				n.mounts, n.marker = &mounts{table: map[string]mount{"/": {shared: true}}}, nil
			}
			return b, err
		}
	})
	f.write("src/a")
	f.watch("w", nil, "src")
	f.write("src/a")
	<-f.arrived
	f.expectOnly("w", "src/a")
	if len(f.warnings) != 1 || !strings.Contains(f.warnings[0], "shared file system") {
		t.Errorf("warnings: %q", f.warnings)
	}
}
