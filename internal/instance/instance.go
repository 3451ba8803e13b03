// Package instance keeps the records of this user's running daemons, so that a
// command finds the one for its folder.
//
// A daemon holds a file lock beside its record for as long as it lives. The
// system frees that lock however the daemon ends, so a record whose lock is
// free is stale, whoever has its process id now.
package instance

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/joust-dev/joust/internal/pace"
	"github.com/joust-dev/joust/internal/xdg"
)

// Format is the version of Record. Records of a later one are neither read nor removed.
const Format = 1

const (
	lockPatience = 30 * time.Second
	lockRetry    = 2 * time.Millisecond
)

// Record describes one running daemon.
type Record struct {
	Format int `json:"format"`
	PID    int `json:"pid"`
	// Tiltfile is absolute, and Dir is where the daemon was started.
	Tiltfile string `json:"tiltfile"`
	Dir      string `json:"dir"`
	Host     string `json:"host"`
	Port     int    `json:"port"`
	// Subcommand is up or ci.
	Subcommand string    `json:"subcommand"`
	StartedAt  time.Time `json:"startedAt"`
	// KubeContext and Namespace are the overrides that it runs with.
	KubeContext string `json:"kubeContext,omitempty"`
	Namespace   string `json:"namespace,omitempty"`
	Isolated    bool   `json:"isolated,omitempty"`
}

// Registry is the folder of records, locked against every other joust.
type Registry struct {
	dir  string
	lock *flock.Flock
}

func registryDir() string { return filepath.Join(xdg.StateDir(), "daemons") }

// Open locks the registry until Close.
func Open() (*Registry, error) {
	dir := registryDir()
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), lockPatience)
	defer cancel()
	lock := flock.New(filepath.Join(dir, "lock"))
	if _, err := lock.TryLockContext(ctx, lockRetry); err != nil {
		return nil, fmt.Errorf("lock %s: %w", lock.Path(), err)
	}
	return &Registry{dir: dir, lock: lock}, nil
}

// Close unlocks the registry.
func (r *Registry) Close() { _ = r.lock.Unlock() }

// List returns the running daemons, oldest first.
func List() ([]Record, error) {
	if _, err := os.Stat(registryDir()); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	r, err := Open()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return r.Running(), nil
}

// Running returns the running daemons, oldest first, and removes the records of dead ones.
func (r *Registry) Running() (running []Record) {
	entries, _ := os.ReadDir(r.dir) // Open has just used the folder
	for _, entry := range entries {
		id, ok := strings.CutSuffix(entry.Name(), ".alive")
		if !ok {
			continue
		}
		base := filepath.Join(r.dir, id)
		var record Record
		data, _ := os.ReadFile(base + ".json")
		_ = json.Unmarshal(data, &record) // a damaged record has no port
		if record.Format > Format {
			continue
		}
		alive := flock.New(base + ".alive")
		if dead, _ := alive.TryLock(); dead {
			erase(base, alive)
		} else if record.Port != 0 {
			running = append(running, record)
		}
	}
	slices.SortFunc(running, func(a, b Record) int { return a.StartedAt.Compare(b.StartedAt) })
	return running
}

// Add records this process as a daemon until remove is called or the process ends.
func (r *Registry) Add(record Record) (remove func(), err error) {
	record.Format, record.PID = Format, os.Getpid()
	data, err := json.Marshal(record)
	if err != nil {
		return nil, err
	}
	base := filepath.Join(r.dir, fmt.Sprintf("%d-%s", record.PID, rand.Text()[:6]))
	alive := flock.New(base + ".alive")
	if err = alive.Lock(); err == nil {
		err = os.WriteFile(base+".json", data, 0o600)
	}
	if err != nil {
		erase(base, alive)
		return nil, err
	}
	return func() { erase(base, alive) }, nil
}

func erase(base string, alive *flock.Flock) {
	_ = os.Remove(base + ".json")
	_ = alive.Unlock() // first, since Windows removes no open file
	_ = os.Remove(alive.Path())
}

// AwaitEnd returns once the daemon has ended, with all of its processes.
func AwaitEnd(ctx context.Context, daemon Record) error {
	for pause := lockRetry; ; pause = min(2*pause, 50*time.Millisecond) {
		running, err := List()
		same := func(r Record) bool { return r.PID == daemon.PID && r.StartedAt.Equal(daemon.StartedAt) }
		if err != nil || !slices.ContainsFunc(running, same) {
			return err
		}
		if !pace.Sleep(ctx, pause) {
			return context.Cause(ctx)
		}
	}
}
