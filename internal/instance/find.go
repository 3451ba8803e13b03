package instance

import (
	"bytes"
	"net"
	"os"
	"path/filepath"
	"strconv"

	"github.com/joust-dev/joust/internal/ignore"
)

// Runs reports whether the daemon runs that Tiltfile, under whatever path.
func (r Record) Runs(tiltfile string) bool {
	return r.Tiltfile == tiltfile || filepath.Base(r.Tiltfile) == filepath.Base(tiltfile) &&
		realPath(filepath.Dir(r.Tiltfile)) == realPath(filepath.Dir(tiltfile))
}

// ForFolder returns the daemons whose Tiltfile lies nearest above dir, or else
// those that were started in dir. A git worktree inside a project is a project of its own.
func ForFolder(running []Record, dir string) (found []Record) {
	dir = realPath(dir)
	deepest := ""
	for _, r := range running {
		project := realPath(filepath.Dir(r.Tiltfile))
		if !ignore.Within(project, dir) || len(project) < len(deepest) || crossesWorktree(project, dir) {
			continue
		}
		if project != deepest {
			deepest, found = project, nil
		}
		found = append(found, r)
	}
	if len(found) > 0 {
		return found
	}
	for _, r := range running {
		if realPath(r.Dir) == dir {
			found = append(found, r)
		}
	}
	return found
}

func crossesWorktree(project, dir string) bool {
	for ; dir != project; dir = filepath.Dir(dir) {
		// There .git is a file, as in a submodule, but it points into "worktrees".
		if link, _ := os.ReadFile(filepath.Join(dir, ".git")); bytes.Contains(link, []byte("/worktrees/")) {
			return true
		}
	}
	return false
}

func realPath(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return path
}

// WebURL is the address of the daemon's web UI.
func (r Record) WebURL() string {
	return "http://" + net.JoinHostPort(r.Host, strconv.Itoa(r.Port)) + "/"
}
