package docker

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/tonistiigi/fsutil"
	"github.com/tonistiigi/fsutil/types"

	"github.com/joust-dev/joust/internal/buildcontext"
)

const (
	dockerfileName = "Dockerfile"
	separator      = string(filepath.Separator)
)

// contextFS serves a scanned context to the engine, owned by root.
type contextFS struct {
	dir   string
	files buildcontext.Files
	// open is nil to read from the disk.
	open func(name string) string
}

// dockerfileFS holds the Dockerfile. Its own ignore file keeps the engine from
// applying a .dockerignore to a context that has been filtered already.
func dockerfileFS(text string) contextFS {
	contents := map[string]string{dockerfileName: text, dockerfileName + ".dockerignore": "# filtered by the client\n"}
	result := contextFS{dir: "memory", open: func(name string) string { return contents[name] }}
	for _, name := range []string{dockerfileName, dockerfileName + ".dockerignore"} {
		result.files = append(result.files, buildcontext.File{
			Path: filepath.Join(result.dir, name), Mode: 0o644, Size: int64(len(contents[name])),
			ModTime: time.Now().UnixNano(), Hash: xxhash.Sum64String(contents[name]),
		})
	}
	return result
}

func (c contextFS) Open(name string) (io.ReadCloser, error) {
	if c.open != nil {
		return io.NopCloser(strings.NewReader(c.open(name))), nil
	}
	file, err := os.Open(filepath.Join(c.dir, name))
	if errors.Is(err, fs.ErrPermission) {
		// The sender turns a file that does not open into an empty one, but reports one that cannot be read.
		reader, writer := io.Pipe()
		return reader, writer.CloseWithError(err)
	}
	return file, err
}

// Walk visits target and what is below it, as filepath.WalkDir does, with paths relative to the context.
func (c contextFS) Walk(ctx context.Context, target string, visit fs.WalkDirFunc) error {
	root := strings.TrimSuffix(c.dir, separator) + separator
	start := filepath.Join(c.dir, target)
	below := strings.TrimSuffix(start, separator) + separator
	skipped := "\x00"
	for _, file := range c.files.From(start) {
		if file.Path != start && !strings.HasPrefix(file.Path, below) {
			break
		}
		name, inside := strings.CutPrefix(file.Path, root)
		if !inside || name == "" || strings.HasPrefix(file.Path, skipped) {
			continue
		}
		entry := &fsutil.DirEntryInfo{Stat: stat(name, file)}
		err := visit(name, entry, nil)
		if err == nil && file.Closed {
			err = visit(name, entry, &fs.PathError{Op: "open", Path: file.Path, Err: fs.ErrPermission})
		}
		switch {
		case errors.Is(err, fs.SkipDir) && file.Mode.IsDir():
			skipped = file.Path + separator
		case errors.Is(err, fs.SkipDir):
			skipped = strings.TrimSuffix(filepath.Dir(file.Path), separator) + separator
		case errors.Is(err, fs.SkipAll):
			return nil
		case err != nil:
			return err
		}
	}
	return ctx.Err()
}

func stat(name string, file buildcontext.File) *types.Stat {
	mode := file.Mode
	if runtime.GOOS == "windows" {
		mode = mode&^fs.ModePerm | mode&0o755 | 0o111 // as the docker command does, since Windows has no execute bit
	}
	// The engine fetches a file again only if its size or time differs. With the
	// hash in the last digits of the time, it also sees an edit that keeps both.
	const grain = int64(time.Millisecond)
	modTime := file.ModTime - file.ModTime%grain + int64(file.Hash%uint64(grain))
	return &types.Stat{Path: name, Mode: uint32(mode), Size: file.Size, ModTime: modTime, Linkname: file.Link}
}
