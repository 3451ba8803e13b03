// Package inputs records the files that an evaluation depends on, and tells
// whether they have changed since it read them.
//
// A Tiltfile's own commands often rewrite the files that it reads. So a change is
// a difference in content from what was read, or any write after the last command.
package inputs

import (
	"fmt"
	"hash/maphash"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/joust-dev/joust/internal/textfile"
)

// Set is safe for concurrent use. Its zero value is empty.
type Set struct {
	mu      sync.Mutex
	seed    maphash.Seed
	entries map[string]*entry
}

type entry struct {
	// program is true for a file of Starlark.
	program bool
	// sum is the hash of the content, if that was read.
	sum    uint64
	summed bool
	// info is nil if the file was missing.
	info fs.FileInfo
	// since is when the evaluation last could have written below a folder.
	since time.Time
}

// Read returns a file's bytes and records it, even if it cannot be read.
func (s *Set) Read(path string) ([]byte, error) { return s.read(path, false) }

// Text is Read for text, which it decodes.
func (s *Set) Text(path string) ([]byte, error) { return s.text(path, false) }

// Program is Text for a file of Starlark.
func (s *Set) Program(path string) ([]byte, error) { return s.text(path, true) }

func (s *Set) text(path string, program bool) ([]byte, error) {
	data, err := s.read(path, program)
	if err != nil {
		return nil, err
	}
	if data, err = textfile.Decode(data); err != nil {
		return nil, &fs.PathError{Op: "read", Path: path, Err: err}
	}
	return data, nil
}

func (s *Set) read(path string, program bool) ([]byte, error) {
	e := s.watch(path)
	data, err := readFile(path)
	s.mu.Lock()
	defer s.mu.Unlock()
	e.program = e.program || program
	e.sum, e.summed = maphash.Bytes(s.seed, data), err == nil
	return data, err
}

func readFile(path string) ([]byte, error) {
	// Opening a pipe that nobody writes to would hang beyond any cancelling.
	if info, err := os.Stat(path); err == nil && info.Mode()&fs.ModeNamedPipe != 0 {
		return nil, fmt.Errorf("%s is a pipe, not a file", path)
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	data, err := io.ReadAll(io.LimitReader(f, textfile.MaxSize+1))
	if len(data) > textfile.MaxSize {
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB", path, textfile.MaxSize>>20)
	}
	return data, err
}

// Watch records a file or folder that the evaluation's commands may read.
func (s *Set) Watch(path string) {
	const worthHashing = 8 << 20
	if info := stat(path); info != nil && info.Mode().IsRegular() && info.Size() <= worthHashing {
		_, _ = s.Read(path) // a file that cannot be read is still judged by its time
		return
	}
	s.watch(path)
}

func (s *Set) watch(path string) *entry {
	info := stat(path)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.entries == nil {
		s.entries, s.seed = map[string]*entry{}, maphash.MakeSeed()
	}
	if s.entries[path] == nil {
		s.entries[path] = &entry{}
	}
	e := s.entries[path]
	e.info, e.since = info, time.Now()
	return e
}

func stat(path string) fs.FileInfo {
	info, err := os.Stat(path)
	if err != nil {
		return nil
	}
	return info
}

// Settle accepts the present times as the evaluation's own doing, for folders and
// for the files whose content still tells a save. Call it after each command.
func (s *Set) Settle() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for path, e := range s.entries {
		if e.summed || e.info != nil && e.info.IsDir() {
			e.info, e.since = stat(path), time.Now()
		}
	}
}

// Paths returns the recorded paths, sorted.
func (s *Set) Paths() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Sorted(maps.Keys(s.entries))
}

// EditedProgram returns a file of Starlark whose content is no longer what was read, or "".
func (s *Set) EditedProgram() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	for path, e := range s.entries {
		if e.program && s.edited(path, e) {
			return path
		}
	}
	return ""
}

func (s *Set) edited(path string, e *entry) bool {
	if !e.summed {
		return false
	}
	data, err := readFile(path)
	return err != nil || maphash.Bytes(s.seed, data) != e.sum
}

// Changed reports whether path has changed. It says yes for a path that was not
// recorded itself. Within a folder, it leaves out the paths that ignored reports.
func (s *Set) Changed(path string, ignored func(string) bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	e := s.entries[path]
	if e == nil {
		return true
	}
	switch now := stat(path); {
	case now == nil || e.info == nil:
		return (now == nil) != (e.info == nil) || e.summed
	case now.IsDir() && e.info.IsDir():
		return holdsNewerFile(path, e.since, ignored)
	default:
		return !now.ModTime().Equal(e.info.ModTime()) || now.Size() != e.info.Size() || s.edited(path, e)
	}
}

func holdsNewerFile(dir string, since time.Time, ignored func(string) bool) bool {
	newer := false
	// A folder that cannot be read holds nothing that the evaluation saw.
	_ = filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() || ignored(path) {
			return nil
		}
		if info, err := d.Info(); err == nil && info.ModTime().After(since) {
			newer = true
			return fs.SkipAll
		}
		return nil
	})
	return newer
}
