//go:build linux

package inside

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"

	"github.com/joust-dev/joust/internal/agent/protocol"
)

// destination confines an entry to its root: os.Root refuses every path and link that leads out.
type destination struct {
	*os.Root
	name string
}

func open(entry protocol.Entry) (destination, error) {
	root, name := string(entry.Root), string(entry.Path)
	if !path.IsAbs(root) || path.Clean(name) != name || path.IsAbs(name) || name == ".." || strings.HasPrefix(name, "../") {
		return destination{}, errors.New("the path leaves its destination")
	}
	opened, err := os.OpenRoot(root)
	return destination{opened, name}, err
}

func explain(verb string, entry protocol.Entry, err error) error {
	if err == nil {
		return nil
	}
	if cause := errors.Unwrap(err); cause != nil {
		err = cause // its path may be a temporary name
	}
	if errors.Is(err, fs.ErrPermission) {
		err = fmt.Errorf("%w for user %d", err, os.Getuid())
	}
	return fmt.Errorf("cannot %s %s: %w", verb, path.Join(string(entry.Root), string(entry.Path)), err)
}

func absent(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) }

func remove(entry protocol.Entry) error {
	d, err := open(entry)
	if err == nil {
		defer func() { _ = d.Close() }()
		// The root may be a mount, or hold what the image or the program put there.
		if d.name != "." && (!entry.KeepFolder || !isFolder(path.Join(string(entry.Root), d.name))) {
			err = d.RemoveAll(d.name)
		}
	}
	if absent(err) {
		return nil
	}
	return explain("delete", entry, err)
}

func isFolder(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.IsDir()
}

func write(entry protocol.Entry, content io.Reader) error {
	d, err := open(entry)
	if errors.Is(err, fs.ErrNotExist) {
		if err = os.MkdirAll(string(entry.Root), 0o755); err == nil {
			d, err = open(entry)
		}
	}
	if err != nil {
		return explain("write", entry, err)
	}
	defer func() { _ = d.Close() }()
	if entry.Mode.IsDir() {
		if err = d.makeFolder(d.name); err == nil && d.name != "." {
			_ = d.Chmod(d.name, entry.Mode.Perm()) // it may be another user's, and writable all the same
		}
	} else if err = d.makeFolder(path.Dir(d.name)); err == nil {
		err = d.replace(entry, content)
	}
	return explain("write", entry, err)
}

// makeFolder is MkdirAll that also replaces a file in its way.
func (d destination) makeFolder(name string) error {
	info, err := d.Stat(name)
	switch {
	case err == nil && info.IsDir():
		return nil
	case err != nil && !absent(err) || name == ".":
		return err
	}
	if err := d.makeFolder(path.Dir(name)); err != nil {
		return err
	}
	_ = d.Remove(name)
	if err := d.Mkdir(name, 0o755); err != nil {
		return err
	}
	d.inheritOwner(name, path.Dir(name))
	return nil
}

// inheritOwner keeps files writable for a program that gives up root after it starts.
func (d destination) inheritOwner(name string, models ...string) {
	if os.Getuid() != 0 {
		return
	}
	for _, model := range models {
		if info, err := d.Lstat(model); err == nil {
			stat := info.Sys().(*syscall.Stat_t)
			_ = d.Lchown(name, int(stat.Uid), int(stat.Gid))
			return
		}
	}
}

// replace swaps the new entry in, so that no reader sees half of it and a running program can be replaced.
func (d destination) replace(entry protocol.Entry, content io.Reader) error {
	isLink := entry.Mode&fs.ModeSymlink != 0
	temporary := path.Join(path.Dir(d.name), fmt.Sprintf(".joust-%d~", os.Getpid()))
	_ = d.Remove(temporary)
	defer func() { _ = d.Remove(temporary) }()
	var err error
	if isLink {
		err = d.Symlink(string(entry.Link), temporary)
	} else if file, createErr := d.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600); createErr != nil {
		return d.overwrite(entry, content, createErr)
	} else {
		_, err = io.Copy(file, content)
		err = cmp.Or(err, file.Chmod(entry.Mode.Perm()), file.Close())
	}
	if err != nil {
		return err
	}
	d.inheritOwner(temporary, d.name, path.Dir(d.name))
	if info, err := d.Lstat(d.name); err == nil && info.IsDir() && d.name != "." {
		if err := d.RemoveAll(d.name); err != nil {
			return err
		}
	}
	renameErr := d.Rename(temporary, d.name)
	if renameErr == nil || isLink {
		return renameErr
	}
	file, err := d.Open(temporary)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	return d.overwrite(entry, file, renameErr)
}

// overwrite serves a file that can be written but not replaced: a mount of its own, or one in a closed folder.
func (d destination) overwrite(entry protocol.Entry, content io.Reader, whyNotReplaced error) error {
	file, err := d.OpenFile(d.name, os.O_WRONLY|os.O_TRUNC|syscall.O_NONBLOCK, 0)
	if err != nil {
		return whyNotReplaced
	}
	_ = file.Chmod(entry.Mode.Perm())
	_, err = io.Copy(file, content)
	return cmp.Or(err, file.Close())
}
