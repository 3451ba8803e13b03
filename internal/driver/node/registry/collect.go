package registry

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// keptNames is how many of a repository's last used tags stay, and as many of the manifests pushed with no tag.
const keptNames = 10

// Collect removes old images, and the blobs that only they need. It spares whatever was used since
// the given time, as the parts of a push in progress were, and the images in inUse, whatever host they name.
func (r *Registry) Collect(inUse []string, since time.Time) error {
	r.collecting.Lock()
	defer r.collecting.Unlock()
	c := collection{Registry: r, since: since, needed: map[string]bool{}}
	held := map[string]bool{}
	for _, image := range inUse {
		_, image, _ = strings.Cut(image, "/")
		image, digest, pinned := strings.Cut(image, "@sha256:")
		repository, tag, _ := strings.Cut(image, ":")
		held[r.namePath(repository, cmp.Or(tag, "latest"))] = true
		if pinned {
			c.mark(filepath.Base(digest))
		}
	}
	for _, repository := range c.list(names) {
		c.thin(filepath.Join(names, repository.Name()), held)
	}
	if c.err != nil {
		return c.err // what is needed is not known
	}
	for _, folder := range []string{mediaTypes, blobs, uploads} {
		for _, file := range c.list(folder) {
			if !c.needed[file.Name()] && file.ModTime().Before(since) {
				c.note(os.Remove(r.path(folder, file.Name())))
			}
		}
	}
	return c.err
}

type collection struct {
	*Registry
	since  time.Time
	needed map[string]bool
	err    error
}

func (c *collection) note(err error) {
	if !errors.Is(err, fs.ErrNotExist) {
		c.err = errors.Join(c.err, err)
	}
}

// list returns a folder's files, the last used first.
func (c *collection) list(folder string) (files []fs.FileInfo) {
	entries, err := os.ReadDir(c.path(folder))
	c.note(err)
	for _, entry := range entries {
		info, err := entry.Info()
		if c.note(err); err == nil {
			files = append(files, info)
		}
	}
	slices.SortStableFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	return files
}

// thin removes a repository's old names, and marks what the others need.
func (c *collection) thin(folder string, held map[string]bool) {
	var tags, digests int
	for _, name := range c.list(folder) {
		path, count := c.path(folder, name.Name()), &tags
		if name.Name()[0] == '@' {
			count = &digests
		}
		if *count++; *count > keptNames && name.ModTime().Before(c.since) && !held[path] {
			c.note(os.Remove(path))
			continue
		}
		sum, err := os.ReadFile(path)
		c.note(err)
		c.mark(string(sum))
	}
}

func (c *collection) mark(sum string) {
	if c.needed[sum] || sum == "" {
		return
	}
	c.needed[sum] = true
	if _, err := os.Stat(c.path(mediaTypes, sum)); err != nil {
		c.note(err)
		return // a layer or a configuration
	}
	manifest, err := os.ReadFile(c.path(blobs, sum))
	c.note(err)
	needed, _ := parts(manifest) // it was checked when it was pushed
	for _, part := range needed {
		c.mark(part)
	}
}
