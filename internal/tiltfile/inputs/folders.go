package inputs

import (
	"hash/maphash"
	"io/fs"
	"path/filepath"
	"time"

	"github.com/joust-dev/joust/internal/ignore"
)

// Past these bounds on all of a Set's folders, files are judged by their times alone.
const (
	maxMembers = 10_000
	maxHashed  = 16 << 20
)

// clockSlack covers file systems that round times, so that two writes can get the same.
const clockSlack = 2 * time.Second

// walk visits the files below dir that are not ignored, until visit returns false.
func (s *Set) walk(dir string, visit func(path string, info fs.FileInfo) bool) {
	// The separator follows a dir that is a link. A folder that cannot be read holds nothing that the evaluation saw.
	_ = filepath.WalkDir(dir+string(filepath.Separator), func(path string, d fs.DirEntry, err error) error {
		switch path = filepath.Clean(path); {
		case err != nil:
		case d.IsDir() && s.ignored.SkipsDir(path):
			return fs.SkipDir
		case !d.IsDir() && !s.ignores(path):
			if info := stat(path); info != nil && !info.IsDir() && !visit(path, info) {
				return fs.SkipAll
			}
		}
		return nil
	})
}

// list records the files of a folder. It reads only those whose times might hide a save.
func (s *Set) list(dir string, folder *entry) {
	now := time.Now()
	s.walk(dir, func(path string, info fs.FileInfo) bool {
		if s.members++; s.members > maxMembers {
			folder.unlisted = now
			return false
		}
		if e := s.record(path, info); now.Sub(info.ModTime()) < clockSlack {
			s.hashMember(path, e)
		}
		return true
	})
}

func (s *Set) hashMember(path string, e *entry) {
	if !e.member || e.summed || e.info == nil || !e.info.Mode().IsRegular() || s.hashed+e.info.Size() > maxHashed {
		return
	}
	s.hashed += e.info.Size()
	if data, err := readFile(path); err == nil && same(e.info, stat(path)) {
		e.sum, e.summed = maphash.Bytes(s.seed, data), true
	}
}

func (s *Set) changedWithin(dir string, folder *entry) (found string) {
	s.walk(dir, func(path string, info fs.FileInfo) bool {
		if s.entries[path] == nil && (folder.unlisted.IsZero() || info.ModTime().After(folder.unlisted)) {
			found = path
		}
		return found == ""
	})
	for path, e := range s.entries {
		if found == "" && e.member && ignore.Within(dir, path) && !s.ignores(path) && s.differs(path, e, stat(path)) {
			found = path
		}
	}
	return found
}
