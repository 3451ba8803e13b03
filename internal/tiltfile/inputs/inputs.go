// Package inputs records the files that an evaluation depends on, and tells
// whether they have changed since it first looked at them.
//
// A Tiltfile's own commands often rewrite the files that it reads. So a change is
// a difference in content from what was read, or any write after the last command.
package inputs

import (
	"fmt"
	"hash/maphash"
	"io/fs"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/joust-dev/joust/internal/ignore"
	"github.com/joust-dev/joust/internal/textfile"
)

// worthHashing is the size up to which a file that is only watched is judged by its content.
const worthHashing = 8 << 20

// Set is safe for concurrent use. Its zero value is empty.
type Set struct {
	mu      sync.Mutex
	seed    maphash.Seed
	entries map[string]*entry
	ignored *ignore.Matcher
	// members and hashed count the files found in folders, and the bytes read of them.
	members int
	hashed  int64
}

type entry struct {
	// member is true for a file that is recorded only as a part of its folder.
	member bool
	// program is true for a file of Starlark.
	program bool
	// sum is the hash of the content, if that was read.
	sum    uint64
	summed bool
	// info is the state that counts as no change, and left is how the last command left it. Nil is missing.
	info, left fs.FileInfo
	// unlisted is when a folder was recorded, if not all of its files were.
	unlisted time.Time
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
	info := stat(path)
	data, err := readFile(path)
	s.mu.Lock()
	defer s.mu.Unlock()
	e := s.record(path, info)
	if e.member && info != nil && info.IsDir() {
		e.unlisted = time.Now() // such as a Python environment named .env
	}
	e.member, e.program = false, e.program || program
	if !e.summed && err == nil && same(e.info, info) {
		e.sum, e.summed = maphash.Bytes(s.seed, data), true
	}
	return data, err
}

func readFile(path string) ([]byte, error) {
	// Opening a pipe that nobody writes to would hang beyond any cancelling.
	if info := stat(path); info != nil && info.Mode()&fs.ModeNamedPipe != 0 {
		return nil, fmt.Errorf("%s is a pipe, not a file", path)
	}
	return textfile.ReadBytes(path)
}

// record keeps an earlier entry as it is: a save between two reads has outdated what came of the first.
func (s *Set) record(path string, info fs.FileInfo) *entry {
	if s.entries == nil {
		s.entries, s.seed = map[string]*entry{}, maphash.MakeSeed()
	}
	if s.entries[path] == nil {
		s.entries[path] = &entry{member: true, info: info, left: info}
	}
	return s.entries[path]
}

// Watch records a file or folder that the evaluation's commands may read.
func (s *Set) Watch(path string) {
	info := stat(path)
	if info != nil && info.Mode().IsRegular() && info.Size() <= worthHashing {
		_, _ = s.Read(path) // a file that cannot be read is still judged by its time
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	e := s.record(path, info)
	if e.member && info != nil && info.IsDir() {
		s.list(path, e)
	}
	e.member = false
}

// Ignore says which paths' changes do not count, beside editors' temporary files.
func (s *Set) Ignore(ignored *ignore.Matcher) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ignored = ignored
}

func (s *Set) ignores(path string) bool {
	return s.ignored.Ignores(path) || ignore.IsEditorLitter(path)
}

func stat(path string) fs.FileInfo {
	info, err := os.Stat(path)
	if err != nil {
		return nil
	}
	return info
}

func same(a, b fs.FileInfo) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.ModTime().Equal(b.ModTime()) && a.Size() == b.Size() && a.Mode() == b.Mode() && os.SameFile(a, b)
}

// Command runs a command of the evaluation, which may write files anew with the content that they had.
func (s *Set) Command(run func()) {
	s.each(s.hashMember)
	run()
	s.each(func(path string, e *entry) {
		if e.left = stat(path); e.summed {
			e.info = e.left
		}
	})
}

func (s *Set) each(visit func(string, *entry)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for path, e := range s.entries {
		visit(path, e)
	}
}

// Paths returns the recorded paths, sorted.
func (s *Set) Paths() (paths []string) {
	s.each(func(path string, e *entry) {
		if !e.member {
			paths = append(paths, path)
		}
	})
	slices.Sort(paths)
	return paths
}

// EditedProgram returns a file of Starlark whose content is no longer what was read, or "".
func (s *Set) EditedProgram() string {
	return s.first(func(path string, e *entry) bool { return e.program && s.edited(path, e) })
}

// EditedData returns any file that has got other content since the last command ended, or "".
// One that is empty or gone does not count, since a command may be about to fill it.
func (s *Set) EditedData() string {
	return s.first(func(path string, e *entry) bool {
		now := stat(path)
		return now != nil && !now.IsDir() && now.Size() > 0 && !same(e.left, now) && !s.ignores(path) && (!e.summed || s.edited(path, e))
	})
}

func (s *Set) first(matches func(string, *entry) bool) (found string) {
	s.each(func(path string, e *entry) {
		if (found == "" || path < found) && matches(path, e) {
			found = path
		}
	})
	return found
}

func (s *Set) edited(path string, e *entry) bool {
	if !e.summed {
		return false
	}
	data, err := readFile(path)
	return err != nil || maphash.Bytes(s.seed, data) != e.sum
}

// Changed returns path if it has changed or was not recorded, a changed file in it if it is a folder, or "".
func (s *Set) Changed(path string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	e, now := s.entries[path], stat(path)
	switch {
	case e != nil && e.info != nil && e.info.IsDir() && now != nil && now.IsDir():
		return s.changedWithin(path, e)
	case s.ignores(path), e != nil && !s.differs(path, e, now):
		return ""
	}
	return path
}

func (s *Set) differs(path string, e *entry, now fs.FileInfo) bool {
	return !same(e.info, now) || s.edited(path, e)
}
