// Package nodefiles prepares the folders that pods mount from a node, and copies files there.
package nodefiles

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
)

// Open lets every user write to a folder.
func Open(dir string) error { return os.Chmod(dir, 0o777) }

// Empty removes what a folder holds, and opens it.
func Empty(dir string) error {
	entries, err := os.ReadDir(dir)
	errs := []error{err, Open(dir)}
	for _, entry := range entries {
		errs = append(errs, os.RemoveAll(filepath.Join(dir, entry.Name())))
	}
	return errors.Join(errs...)
}

// Walk visits root and, if it is a folder, what it holds. Names start with root's own.
// Links to files are followed, as a model cache is made of them.
func Walk(root string, visit func(name, file string, info fs.FileInfo) error) error {
	resolved, err := filepath.EvalSymlinks(root)
	if err != nil {
		return err
	}
	return filepath.WalkDir(resolved, func(file string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := os.Stat(file)
		if err != nil || !info.Mode().IsRegular() && !entry.IsDir() {
			return nil // a broken link, a link to a folder, or a socket
		}
		return visit(path.Join(filepath.Base(root), filepath.ToSlash(file[len(resolved):])), file, info)
	})
}

// Pack writes root for Unpack: a line for each entry, then a file's bytes. It is not tar
// because the agent, which goes into every live-updated image, must stay small.
func Pack(w io.Writer, root string) error {
	err := Walk(root, func(name, file string, info fs.FileInfo) error {
		size := info.Size()
		if info.IsDir() {
			size = -1
		}
		if _, err := fmt.Fprintf(w, "%q %o %d\n", name, info.Mode().Perm(), size); err != nil || info.IsDir() {
			return err
		}
		source, err := os.Open(file)
		if err != nil {
			return err
		}
		defer func() { _ = source.Close() }()
		_, err = io.CopyN(w, source, size)
		return err
	})
	if err == nil {
		_, err = io.WriteString(w, "\n")
	}
	return err
}

// Unpack makes dir from what Pack wrote, readable by all. It appears whole or not at all.
func Unpack(r io.Reader, dir string) error {
	partial := dir + ".partial"
	if err := errors.Join(os.RemoveAll(partial), os.MkdirAll(partial, 0o755)); err != nil {
		return err
	}
	for in := bufio.NewReader(r); ; {
		line, err := in.ReadString('\n')
		if err != nil {
			return fmt.Errorf("the copy was cut short: %w", err)
		} else if line == "\n" {
			return os.Rename(partial, dir)
		}
		var name string
		var mode uint32
		var size int64
		if _, err := fmt.Sscanf(line, "%q %o %d", &name, &mode, &size); err != nil || !filepath.IsLocal(name) {
			return fmt.Errorf("bad entry %q", line)
		}
		if err := unpackEntry(in, filepath.Join(partial, name), fs.FileMode(mode), size); err != nil {
			return err
		}
	}
}

func unpackEntry(in io.Reader, file string, mode fs.FileMode, size int64) error {
	if size < 0 {
		return os.MkdirAll(file, 0o755)
	}
	perm := fs.FileMode(0o644)
	if mode&0o100 != 0 {
		perm = 0o755
	}
	out, err := os.OpenFile(file, os.O_CREATE|os.O_WRONLY, perm)
	if err != nil {
		return err
	}
	_, err = io.CopyN(out, in, size)
	return errors.Join(err, out.Close())
}
