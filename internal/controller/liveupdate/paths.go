package liveupdate

import (
	"context"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/joust-dev/joust/internal/agent"
	"github.com/joust-dev/joust/internal/hostpath"
	"github.com/joust-dev/joust/internal/ignore"
	"github.com/joust-dev/joust/internal/imagebuild"
	"github.com/joust-dev/joust/internal/store"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

func localPath(spec *tiltv1.LiveUpdateSpec, name string) string {
	return hostpath.Resolve(spec.BasePath, name)
}

func shortPath(spec *tiltv1.LiveUpdateSpec, file string) string {
	if relative, err := filepath.Rel(spec.BasePath, file); err == nil {
		return relative
	}
	return file
}

func underAny(spec *tiltv1.LiveUpdateSpec, roots []string, file string) bool {
	return slices.ContainsFunc(roots, func(root string) bool { return ignore.Within(localPath(spec, root), file) })
}

func isFolder(file string) bool {
	info, err := os.Stat(file)
	return err == nil && info.IsDir()
}

// whyNotSyncable names a file that only a build can carry, or is empty.
func whyNotSyncable(spec *tiltv1.LiveUpdateSpec, files []string) string {
	for _, file := range files {
		if underAny(spec, spec.StopPaths, file) {
			return shortPath(spec, file) + " matches fall_back_on()"
		}
		if _, ok := destination(spec, file); !ok && (!leadsToSync(spec, file) || !isFolder(file)) {
			return "no sync() covers " + shortPath(spec, file)
		}
	}
	return ""
}

func leadsToSync(spec *tiltv1.LiveUpdateSpec, folder string) bool {
	return slices.ContainsFunc(spec.Syncs, func(s tiltv1.LiveUpdateSync) bool { return ignore.Within(folder, localPath(spec, s.LocalPath)) })
}

// destination maps a local path by the first sync that covers it.
func destination(spec *tiltv1.LiveUpdateSpec, file string) (agent.File, bool) {
	for _, sync := range spec.Syncs {
		source, root := localPath(spec, sync.LocalPath), path.Clean(sync.ContainerPath)
		if !ignore.Within(source, file) {
			continue
		}
		relative, _ := filepath.Rel(source, file)
		f := agent.File{Local: file, IsSource: file == source, Root: root, Path: filepath.ToSlash(relative)}
		switch {
		case file != source || isFolder(source):
		case strings.HasSuffix(sync.ContainerPath, "/"):
			f.Path = filepath.Base(file)
		default:
			f.Root, f.Path = path.Dir(root), path.Base(root)
		}
		return f, true
	}
	return agent.File{}, false
}

// expand adds the content of each folder that is listed without any, as when it was moved into place.
func expand(ctx context.Context, r store.Reader, spec *tiltv1.LiveUpdateSpec, files []string) []string {
	parents := map[string]bool{}
	for _, file := range files {
		parents[filepath.Dir(file)] = true
	}
	var folders []string
	for _, file := range files {
		if info, err := os.Lstat(file); err == nil && info.IsDir() && !parents[file] {
			folders = append(folders, file)
		}
	}
	return slices.DeleteFunc(append(slices.Clone(files), contentOf(ctx, r, spec, folders)...), func(file string) bool {
		_, ok := destination(spec, file)
		return !ok
	})
}

// contentOf lists what lies under roots and is watched by one of the sources.
func contentOf(ctx context.Context, r store.Reader, spec *tiltv1.LiveUpdateSpec, roots []string) (files []string) {
	if len(roots) == 0 {
		return nil
	}
	for _, source := range spec.Sources {
		watch := store.Get[tiltv1.FileWatch](r, source.FileWatch)
		if watch == nil {
			continue
		}
		// A folder that cannot be read is reported when it is sent.
		found, _ := imagebuild.Sources{Paths: roots, Ignores: watch.Spec.Ignores}.Scan(ctx, nil)
		for _, f := range found {
			if !ignore.IsEditorLitter(f.Path) && underAny(spec, watch.Spec.WatchedPaths, f.Path) {
				files = append(files, f.Path)
			}
		}
	}
	return files
}

func allSynced(ctx context.Context, r store.Reader, spec *tiltv1.LiveUpdateSpec) []string {
	var roots []string
	for _, sync := range spec.Syncs {
		roots = append(roots, localPath(spec, sync.LocalPath))
	}
	return contentOf(ctx, r, spec, roots)
}

// fingerprint stands for a path's present content. It is never empty, even for one that is absent.
func fingerprint(file string) string {
	info, err := os.Lstat(file)
	if err != nil {
		return "absent"
	}
	hash := xxhash.New()
	link, _ := os.Readlink(file)
	_, _ = fmt.Fprint(hash, info.Mode(), link)
	if target, err := os.Stat(file); err == nil && target.Mode().IsRegular() {
		if content, err := os.Open(file); err == nil {
			_, _ = io.Copy(hash, content)
			_ = content.Close()
		}
	}
	return fmt.Sprintf("%x", hash.Sum64())
}
