package watch

import (
	"os"
	"slices"
	"sync"

	"github.com/moby/sys/mountinfo"

	"github.com/joust-dev/joust/internal/panics"
)

// sharedTypes are the file systems to which another machine, or this one's host, writes past this kernel.
var sharedTypes = []string{
	"9p", "afs", "ceph", "cifs", "drvfs", "fuse.glusterfs", "fuse.rclone", "fuse.sshfs", "fuse.vmhgfs-fuse",
	"lustre", "nfs", "nfs4", "prl_fs", "smb3", "vboxsf", "virtiofs",
}

// mounts follows the table of mounts, since inotify says nothing when one covers a watched folder.
type mounts struct {
	file *os.File // nil without /proc
	done sync.WaitGroup

	mu    sync.Mutex
	table map[string]mount // the topmost at each path
}

type mount struct {
	id, major, minor int
	shared           bool
}

func watchMounts(q *queue) *mounts {
	m := &mounts{}
	file, err := os.Open("/proc/self/mountinfo")
	if err != nil {
		return m
	}
	m.file = file
	m.reread()
	if conn, err := file.SyscallConn(); err == nil {
		// The file wakes the poller at each change of the table. Read returns when it is closed.
		m.done.Go(func() {
			defer panics.Report(q.fail)
			_ = conn.Read(func(uintptr) bool {
				for _, path := range m.reread() {
					q.put(event{path, opMount})
				}
				return false
			})
		})
	}
	return m
}

// reread returns the paths at which something else is mounted now.
func (m *mounts) reread() (changed []string) {
	list, err := mountinfo.GetMounts(nil)
	if err != nil {
		return nil
	}
	table := make(map[string]mount, len(list))
	for _, info := range list {
		table[info.Mountpoint] = mount{info.ID, info.Major, info.Minor, slices.Contains(sharedTypes, info.FSType)}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, side := range []map[string]mount{m.table, table} {
		for path := range side {
			if m.table[path] != table[path] {
				changed = append(changed, path)
			}
		}
	}
	m.table = table
	return changed
}

func (m *mounts) isShared(dir string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	for path := range selfAndParents(dir) {
		if found, ok := m.table[path]; ok {
			return found.shared
		}
	}
	return false
}

func (m *mounts) close() {
	if m.file != nil {
		_ = m.file.Close()
		m.done.Wait()
	}
}
