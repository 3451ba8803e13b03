// Package extrepo puts repositories of extensions on disk. Its cache is Tilt's, so
// either tool can work offline with what the other has fetched.
package extrepo

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/joust-dev/joust/internal/driver/process"
	"github.com/joust-dev/joust/internal/hostpath"
	"github.com/joust-dev/joust/internal/usererr"
)

// DefaultURL is where ext:// looks unless a Tiltfile declares the repository "default".
const DefaultURL = "https://github.com/tilt-dev/tilt-extensions"

// updatePatience is how long a silent network may delay a start that has a cached copy.
const updatePatience = 15 * time.Second

// Checkout is a repository on disk.
type Checkout struct {
	Path string
	// Commit and FetchedAt are empty for a folder that is used in place.
	Commit    string
	FetchedAt time.Time
	// Stale says why the copy could not be brought up to date.
	Stale string
}

// Cache fetches each repository at most once.
type Cache struct {
	runner *process.Runner
	// turn guards the folders and fetched. It is a channel so that waiting for it can be cancelled.
	turn    chan struct{}
	fetched map[string]pinned // by folder
}

type pinned struct {
	ref string
	Checkout
}

// NewCache returns a cache that runs Git through runner.
func NewCache(runner *process.Runner) *Cache {
	return &Cache{runner: runner, turn: make(chan struct{}, 1), fetched: map[string]pinned{}}
}

// Get returns the repository at address, at ref or else its default branch.
func (c *Cache) Get(ctx context.Context, address, ref string) (Checkout, error) {
	if path, ok := strings.CutPrefix(address, "file://"); ok {
		return inPlace(path, ref)
	}
	dir, err := cacheDir(address)
	if err != nil {
		return Checkout{}, err
	}
	if strings.HasPrefix(ref, "-") {
		return Checkout{}, fmt.Errorf("%q is not a branch, tag or commit", ref)
	}
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
		return Checkout{}, context.Cause(ctx)
	}
	if known, ok := c.fetched[dir]; ok && known.ref == ref && hostpath.Exists(dir) {
		return known.Checkout, nil
	}
	checkout, err := c.fetch(ctx, address, ref, dir)
	if err = cmp.Or(context.Cause(ctx), err); err != nil {
		return Checkout{}, err
	}
	c.fetched[dir] = pinned{ref, checkout}
	return checkout, nil
}

func inPlace(path, ref string) (Checkout, error) {
	if ref != "" {
		return Checkout{}, errors.New("a file:// repository is used in place, so it cannot have a ref")
	}
	if info, err := os.Stat(path); err != nil || !info.IsDir() || !filepath.IsAbs(path) {
		return Checkout{}, fmt.Errorf("file://%s is not the absolute path of a folder", path)
	}
	return Checkout{Path: filepath.Clean(path)}, nil
}

func cacheDir(address string) (string, error) {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" || strings.Trim(u.Path, "/") == "" || strings.Contains(u.Host+u.Path, "..") {
		return "", fmt.Errorf("%q is not the address of a Git repository", address)
	}
	data := os.Getenv("XDG_DATA_HOME")
	if !filepath.IsAbs(data) {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", err
		}
		data = filepath.Join(home, ".local", "share")
		switch runtime.GOOS {
		case "darwin":
			data = filepath.Join(home, "Library", "Application Support")
		case "windows":
			data = cmp.Or(os.Getenv("LOCALAPPDATA"), data)
		}
	}
	return filepath.Join(data, "tilt-dev", "tilt_modules", strings.ReplaceAll(u.Host, ":", "_"), filepath.FromSlash(u.Path)), nil
}

func (c *Cache) fetch(ctx context.Context, address, ref, dir string) (Checkout, error) {
	checkout := Checkout{Path: dir}
	switch {
	case !hostpath.Exists(dir):
		if err := c.clone(ctx, address, dir); err != nil {
			return checkout, &usererr.Error{What: "cannot fetch the extensions at " + redacted(address), Cause: err,
				Next: fmt.Sprintf("Check the address and the network, or put a copy in %s.", dir)}
		}
		checkout.FetchedAt = time.Now()
	case !hostpath.Exists(filepath.Join(dir, ".git")):
		checkout.Stale = "the copy is not a Git checkout"
		return checkout, nil
	case ref == "" || !c.isFixed(ctx, dir, ref):
		patient, cancel := context.WithTimeoutCause(ctx, updatePatience, errors.New("the server does not answer"))
		defer cancel()
		if _, err := c.git(patient, dir, "fetch", "--quiet", "--tags", "origin"); err != nil {
			checkout.Stale = err.Error()
		} else {
			checkout.FetchedAt = time.Now()
		}
	}
	if err := c.moveTo(ctx, dir, ref); err != nil && ref != "" {
		return checkout, fmt.Errorf("cannot check out %q of %s: %w", ref, redacted(address), err)
	} else if err != nil {
		checkout.Stale = cmp.Or(checkout.Stale, err.Error())
	}
	checkout.Commit, _ = c.git(ctx, dir, "rev-parse", "HEAD") // only a note for readers
	return checkout, nil
}

func redacted(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return address
	}
	u.User = nil
	return u.String()
}

// clone works beside dir and then renames, so that no half of a copy is ever taken for one.
func (c *Cache) clone(ctx context.Context, address, dir string) error {
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return err
	}
	scratch, err := os.MkdirTemp(filepath.Dir(dir), ".clone-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	if _, err := c.git(ctx, scratch, "clone", "--quiet", "--recurse-submodules", "--", address, "repo"); err != nil {
		return err
	}
	if err := os.Rename(filepath.Join(scratch, "repo"), dir); err != nil && !hostpath.Exists(dir) {
		return err
	}
	return nil
}

// isFixed reports whether ref is a tag or commit that is already here. A branch may have moved.
func (c *Cache) isFixed(ctx context.Context, dir, ref string) bool {
	return c.resolves(ctx, dir, ref) && !c.resolves(ctx, dir, "origin/"+ref)
}

func (c *Cache) resolves(ctx context.Context, dir, ref string) bool {
	_, err := c.git(ctx, dir, "rev-parse", "--quiet", "--verify", ref+"^{commit}")
	return err == nil
}

// moveTo never discards edits that a user has made to the copy.
func (c *Cache) moveTo(ctx context.Context, dir, ref string) error {
	if ref == "" || ref == "HEAD" {
		head, err := c.git(ctx, dir, "symbolic-ref", "--short", "refs/remotes/origin/HEAD")
		if err != nil {
			return err
		}
		ref = strings.TrimPrefix(head, "origin/")
	}
	_, err := c.git(ctx, dir, "checkout", "--quiet", ref, "--")
	if err == nil && c.resolves(ctx, dir, "origin/"+ref) {
		_, err = c.git(ctx, dir, "merge", "--quiet", "--ff-only", "origin/"+ref)
	}
	return err
}

func (c *Cache) git(ctx context.Context, dir string, args ...string) (string, error) {
	var stderr bytes.Buffer
	out, err := c.runner.Output(ctx, process.Command{
		Args: append([]string{"git"}, args...), Dir: dir, Env: []string{"GIT_TERMINAL_PROMPT=0"}, Stderr: &stderr,
	})
	if said := strings.TrimSpace(stderr.String()); err != nil && said != "" {
		err = errors.New(said)
	}
	return strings.TrimSpace(string(out)), err
}

// Tiltfile returns the path of the extension at path below subpath in the checkout.
func (c Checkout) Tiltfile(subpath, path string) (string, error) {
	inside := filepath.Join(subpath, path, "Tiltfile")
	if !filepath.IsLocal(strings.TrimLeft(inside, `/\`)) {
		return "", fmt.Errorf("the path %q leads out of its repository", filepath.Join(subpath, path))
	}
	file := filepath.Join(c.Path, inside)
	if hostpath.Exists(file) {
		return file, nil
	}
	var names []string
	entries, _ := os.ReadDir(filepath.Dir(filepath.Dir(file))) // only for the hint
	for _, entry := range entries {
		if entry.IsDir() && entry.Name() != filepath.Base(path) {
			names = append(names, entry.Name())
		}
	}
	return "", fmt.Errorf("no extension %q%s: there is no %s", path, usererr.DidYouMean(filepath.Base(path), names), file)
}
