// Package modelcache fetches models into a folder that all projects share.
//
// Each source has an entry: a folder with a record, and a subfolder for each version that was
// fetched. Bytes arrive in its "partial" folder, and reach a version only when all of its files
// have been checked. Two locks lie beside it: one for whoever fetches, and a shared one that
// daemons hold against pruning. Lock files are never removed, since that would race.
package modelcache

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

const (
	recordName = "entry.json"
	// recordFormat is the format version of a record. One that has none has this one.
	recordFormat = 1
	lockRetry    = 50 * time.Millisecond
)

// Protocol is a way to list and fetch files.
type Protocol string

// The protocols.
const (
	Huggingface Protocol = "huggingface"
	ModelScope  Protocol = "modelscope"
	URL         Protocol = "url"
	S3          Protocol = "s3"
	GCS         Protocol = "gcs"
	OSS         Protocol = "oss"
)

// Source is a file or a set of files, somewhere else.
type Source struct {
	Protocol Protocol
	// Location is a hub's OWNER/REPOSITORY, a URL, or BUCKET/KEY.
	Location string
	Revision string
	// File, if set, names the only file. The result is then that file and not a folder.
	File string
	// Allow and Ignore are globs in which * crosses slashes.
	Allow, Ignore []string
}

// String leaves out the parts of a URL that may be secret.
func (s Source) String() string {
	if s.Protocol == URL {
		return shown(s.Location)
	}
	text := string(s.Protocol) + "://" + s.Location
	if s.Revision != "" {
		text += "@" + s.Revision
		if s.File != "" {
			text += "/" + s.File
		}
	}
	return text
}

func digest(parts ...any) string {
	text, _ := json.Marshal(parts) // they are strings, numbers and structs of those
	return fmt.Sprintf("%x", sha256.Sum256(text))[:16]
}

// Cache is a folder of entries.
type Cache struct {
	Dir string
	// Getenv reads tokens and the addresses of hubs.
	Getenv func(name string) string
}

// Model is a complete file or folder.
type Model struct{ Path, Version string }

// record describes the latest complete version of an entry.
type record struct {
	Format          int
	Source, Version string
	Files           []file
}

// file is one file as listed, and then as fetched.
type file struct {
	Path string
	// Size is -1 while unknown. SHA256 may be unknown until the file has been fetched.
	Size   int64
	SHA256 string
	// ID is any other name that the listing has for this content.
	ID string
	// Validator is the ETag or date that the content came with.
	Validator string

	url string
}

func (c Cache) entry(s Source) string { return filepath.Join(c.Dir, digest(s)) }

func readRecord(entry string) (r record) {
	if text, err := os.ReadFile(filepath.Join(entry, recordName)); err != nil || json.Unmarshal(text, &r) != nil || r.Format > recordFormat {
		return record{}
	}
	return r
}

// place returns where a recorded file is, and whether it is still whole.
func (r record) place(entry string, f file) (string, bool) {
	name := filepath.Join(entry, r.Version, filepath.FromSlash(f.Path))
	info, err := os.Stat(name)
	return name, err == nil && info.Size() == f.Size
}

// Lookup returns the model if all of it is in the cache. It uses no network.
func (c Cache) Lookup(s Source) (Model, bool) {
	entry := c.entry(s)
	r := readRecord(entry)
	for _, f := range r.Files {
		if _, whole := r.place(entry, f); !whole {
			return Model{}, false
		}
	}
	if len(r.Files) == 0 {
		return Model{}, false
	}
	return Model{Path: filepath.Join(entry, r.Version, filepath.FromSlash(s.File)), Version: r.Version}, true
}

// Hold keeps Prune from the source's entry until release is called or the process ends.
func (c Cache) Hold(ctx context.Context, s Source) (release func(), err error) {
	if err := os.MkdirAll(c.Dir, 0o755); err != nil {
		return nil, onDisk(err)
	}
	lock := flock.New(c.entry(s) + ".held")
	if _, err := lock.TryRLockContext(ctx, lockRetry); err != nil {
		return nil, onDisk(err)
	}
	return func() { _ = lock.Unlock() }, nil
}

// Entry is what Prune found of one source.
type Entry struct {
	// Source is empty if no download of it ever ended.
	Source string
	Bytes  int64
	Held   bool
}

// Prune removes the entries that no process holds, unless dryRun is set, and returns all that it found.
func (c Cache) Prune(dryRun bool) (entries []Entry, err error) {
	found, err := os.ReadDir(c.Dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, item := range found {
		if !item.IsDir() {
			continue
		}
		dir := filepath.Join(c.Dir, item.Name())
		lock := flock.New(dir + ".held")
		free, err := lock.TryLock()
		entries = append(entries, Entry{Source: readRecord(dir).Source, Bytes: sizeOf(dir), Held: !free})
		if free && !dryRun {
			err = os.RemoveAll(dir)
		}
		if err = errors.Join(err, lock.Unlock()); err != nil {
			return entries, err
		}
	}
	return entries, nil
}

func sizeOf(dir string) (total int64) {
	_ = filepath.WalkDir(dir, func(_ string, item fs.DirEntry, err error) error {
		if err == nil && !item.IsDir() {
			if info, err := item.Info(); err == nil {
				total += info.Size()
			}
		}
		return nil
	})
	return total
}

// commit moves checked files from their partial places into a version, and then records it.
func commit(entry string, r record, partials []string) error {
	for i, f := range r.Files {
		target, whole := r.place(entry, f)
		if whole && partials[i] == target {
			continue
		}
		if err := os.MkdirAll(filepath.Dir(target), 0o755); err != nil {
			return err
		}
		if err := os.Remove(target); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		// A link, since an unchanged file still belongs to the last version.
		if os.Link(partials[i], target) != nil {
			if err := os.Rename(partials[i], target); err != nil {
				return err
			}
		}
	}
	text, _ := json.Marshal(r)
	draft := filepath.Join(entry, partialDir, recordName)
	if err := os.WriteFile(draft, text, 0o644); err != nil {
		return err
	}
	if err := os.Rename(draft, filepath.Join(entry, recordName)); err != nil {
		return err
	}
	return os.RemoveAll(filepath.Join(entry, partialDir))
}

func isSafe(name string) bool {
	return filepath.IsLocal(name) && path.Clean(name) == name && name != "."
}
