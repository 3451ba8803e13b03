package node

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// cgroup is the folder of a box's cgroup, or "" on a machine without version 2. It holds the cgroups of
// the box's pods, which would outlive it, and takes the box out of the session that started it.
func (d *namespaces) cgroup(name string) string {
	for _, root := range []string{"/sys/fs/cgroup", "/sys/fs/cgroup/unified"} {
		var mounted unix.Statfs_t
		if unix.Statfs(root, &mounted) == nil && mounted.Type == unix.CGROUP2_SUPER_MAGIC {
			return filepath.Join(root, "joust-"+d.Name+"-"+name)
		}
	}
	return ""
}

// makeCgroup returns nil where cgroups cannot be made. A box then shares its starter's.
func makeCgroup(path string) *os.File {
	if os.Mkdir(path, 0o755) != nil {
		return nil
	}
	cgroup, _ := os.Open(path)
	return cgroup
}

// removeCgroup removes a cgroup whose processes have been ended, and those below it.
func removeCgroup(ctx context.Context, path string) error {
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil // there is none
	}
	for _, entry := range entries {
		if entry.IsDir() {
			if err := removeCgroup(ctx, filepath.Join(path, entry.Name())); err != nil {
				return err
			}
		}
	}
	// The kernel lets go of a process a moment after its end.
	for deadline := time.Now().Add(10 * time.Second); ; time.Sleep(10 * time.Millisecond) {
		err := os.Remove(path)
		if err == nil || errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if !errors.Is(err, unix.EBUSY) || ctx.Err() != nil || time.Now().After(deadline) {
			return err
		}
	}
}
