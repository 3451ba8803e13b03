// Package buildcontext lists the files that go into an image, with a hash of
// each, and tells two such lists apart. A file is read again only when its
// size or times have changed since the list that the caller passes in.
package buildcontext

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/sync/errgroup"

	"github.com/joust-dev/joust/internal/panics"
)

// File is a regular file, a folder or a symbolic link.
type File struct {
	Path    string // absolute
	Mode    fs.FileMode
	Link    string
	Size    int64
	ModTime int64 // nanoseconds; 0 for a folder
	// ChangeTime moves on every write, even one that restores ModTime. It is 0 where the system has none.
	ChangeTime int64
	Hash       uint64 // of the content; 0 if it could not be read
	// Recent says that the file was so new when read that a second write might have left its times as they are.
	Recent bool
	// Closed marks a folder that we may not list. A build fails on it only if it needs it.
	Closed bool
}

// clockGrain covers the coarsest file times in use, those of FAT.
const clockGrain = 2 * time.Second

// Filter says what to leave out. Paths are absolute.
type Filter interface {
	Ignores(path string) bool
	// SkipsDir reports whether nothing below the folder can be wanted.
	SkipsDir(path string) bool
}

// Scan lists the roots and what lies below them, each folder just before its
// content and in name order. A root that is a link is followed, and one that is
// missing is left out. Known is an earlier result whose hashes may be reused.
func Scan(ctx context.Context, roots []string, filter Filter, known Files) (Files, error) {
	w := walker{ctx: ctx, filter: filter, recentAfter: time.Now().Add(-clockGrain).UnixNano()}
	for _, root := range roots {
		info, err := os.Stat(root)
		if err == nil {
			err = w.visit(filepath.Clean(root), info, true)
		}
		if err != nil && !vanished(err) {
			return nil, err
		}
	}
	files := w.files
	if len(roots) > 1 {
		slices.SortFunc(files, func(a, b File) int { return comparePaths(a.Path, b.Path) })
		files = slices.CompactFunc(files, func(a, b File) bool { return a.Path == b.Path })
	}
	return files, hashChanged(ctx, files, known)
}

func vanished(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

type walker struct {
	ctx         context.Context
	filter      Filter
	recentAfter int64
	files       Files
}

func (w *walker) visit(path string, info fs.FileInfo, wanted bool) error {
	file := File{Path: path, Mode: info.Mode()}
	switch {
	case info.IsDir():
		return w.visitDir(file, wanted)
	case info.Mode().IsRegular():
		file.Size = info.Size()
	case info.Mode()&fs.ModeSymlink != 0:
		var err error
		if file.Link, err = os.Readlink(path); err != nil {
			return err
		}
	default:
		return nil // sockets, pipes and devices hold no content
	}
	file.ModTime, file.ChangeTime = info.ModTime().UnixNano(), changeTime(info)
	file.Recent = max(file.ModTime, file.ChangeTime) > w.recentAfter
	w.files = append(w.files, file)
	return nil
}

// visitDir keeps an unwanted folder only if something below it is wanted.
func (w *walker) visitDir(dir File, wanted bool) error {
	if err := w.ctx.Err(); err != nil {
		return err
	}
	entries, err := os.ReadDir(dir.Path)
	if dir.Closed = errors.Is(err, fs.ErrPermission); err != nil && !dir.Closed {
		return err
	}
	at := len(w.files)
	w.files = append(w.files, dir)
	for _, entry := range entries {
		path := filepath.Join(dir.Path, entry.Name())
		ignored := w.filter.Ignores(path)
		if ignored && (!entry.IsDir() || w.filter.SkipsDir(path)) {
			continue
		}
		info, err := entry.Info()
		if err == nil {
			err = w.visit(path, info, !ignored)
		}
		if err != nil && !vanished(err) {
			return err
		}
	}
	if !wanted && len(w.files) == at+1 {
		w.files = w.files[:at]
	}
	return nil
}

func hashChanged(ctx context.Context, files, known Files) error {
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0) * 2)
	for old, file := range pairs(known, files) {
		switch {
		case file == nil || !file.Mode.IsRegular() || ctx.Err() != nil:
		case old != nil && old.Hash != 0 && !old.Recent && old.sameStat(file):
			file.Hash = old.Hash
		default:
			group.Go(func() error { return panics.Catch(file.hash) })
		}
	}
	return errors.Join(group.Wait(), ctx.Err())
}

var buffers = sync.Pool{New: func() any { return new([64 << 10]byte) }}

func (f *File) hash() error {
	r, err := os.Open(f.Path)
	if vanished(err) || errors.Is(err, fs.ErrPermission) {
		return nil // the build fails on it only if it needs the file
	}
	if err != nil {
		return err
	}
	defer func() { _ = r.Close() }()
	buffer := buffers.Get().(*[64 << 10]byte)
	defer buffers.Put(buffer)
	digest := xxhash.New()
	if _, err := io.CopyBuffer(digest, struct{ io.Reader }{r}, buffer[:]); err != nil {
		return fmt.Errorf("read %s: %w", f.Path, err)
	}
	f.Hash = digest.Sum64() | 1
	return nil
}

// comparePaths orders as a walk does: "a/b" comes before "a.txt".
func comparePaths(a, b string) int {
	for i := range min(len(a), len(b)) {
		switch {
		case a[i] == b[i]:
		case a[i] == filepath.Separator:
			return -1
		case b[i] == filepath.Separator:
			return 1
		default:
			return strings.Compare(a[i:i+1], b[i:i+1])
		}
	}
	return len(a) - len(b)
}
