package node

import (
	"archive/tar"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// layer maps each path in an image to the file of this machine that goes there.
type layer map[string]string

// addSupport adds what the programs read, and the libraries that they and self load.
func addSupport(ctx context.Context, files layer, self string) error {
	for _, pattern := range []string{"/usr/lib*/xtables/*", "/usr/lib/*/xtables/*", "/etc/ssl/certs/ca-certificates.crt", "/etc/protocols"} {
		found, _ := filepath.Glob(pattern)
		for _, path := range found {
			files[path] = path
		}
	}
	// ldd fails for the files that load nothing, and still lists the others' libraries.
	listing, err := exec.CommandContext(ctx, "ldd", slices.AppendSeq([]string{self}, maps.Values(files))...).Output()
	if len(listing) == 0 || ctx.Err() != nil {
		return fmt.Errorf("listing the libraries of the node's programs with ldd: %w", errors.Join(err, ctx.Err()))
	}
	for line := range strings.Lines(string(listing)) {
		if fields := strings.Fields(line); strings.HasPrefix(line, "\t") && len(fields) >= 2 && filepath.IsAbs(fields[len(fields)-2]) {
			library := fields[len(fields)-2] // the last field is its address
			files[filepath.Clean(library)] = library
		}
	}
	return nil
}

// writeImage writes an image as `docker save` would, reading each file once.
func writeImage(w io.Writer, name string, config v1.ConfigFile, layers ...layer) error {
	archive := tar.NewWriter(w)
	entry := struct {
		Config           string
		RepoTags, Layers []string
	}{Config: "config.json", RepoTags: []string{name}}
	config.RootFS.Type = "layers"
	for i, files := range layers {
		// A layer's size must be told before its bytes, so a first pass only counts.
		var size counter
		if err := files.write(&size, func(string) (io.ReadCloser, error) { return io.NopCloser(&size), nil }); err != nil {
			return err
		}
		entry.Layers = append(entry.Layers, fmt.Sprintf("layer%d.tar", i))
		if err := archive.WriteHeader(&tar.Header{Name: entry.Layers[i], Mode: 0o644, Size: int64(size)}); err != nil {
			return err
		}
		sum := sha256.New()
		if err := files.write(io.MultiWriter(archive, sum), func(path string) (io.ReadCloser, error) { return os.Open(path) }); err != nil {
			return err
		}
		config.RootFS.DiffIDs = append(config.RootFS.DiffIDs, v1.Hash{Algorithm: "sha256", Hex: hex.EncodeToString(sum.Sum(nil))})
	}
	settings, err := json.Marshal(config)
	manifest, _ := json.Marshal(entry)
	return errors.Join(err, addFile(archive, entry.Config, 0o644, settings),
		addFile(archive, "manifest.json", 0o644, fmt.Appendf(nil, "[%s]", manifest)), archive.Close())
}

// counter counts what is written to it, and has any number of meaningless bytes to read.
type counter int64

func (c *counter) Write(p []byte) (int, error) { *c += counter(len(p)); return len(p), nil }
func (c *counter) Read(p []byte) (int, error)  { return len(p), nil }

// write gives the same bytes for the same files, so that the engine knows a layer again.
func (files layer) write(w io.Writer, open func(path string) (io.ReadCloser, error)) error {
	archive := tar.NewWriter(w)
	err := errors.Join(addFile(archive, "etc/passwd", 0o644, []byte("root:x:0:0::/:/bin/sh\n")), addFile(archive, "etc/group", 0o644, []byte("root:x:0:\n")),
		archive.WriteHeader(&tar.Header{Name: "var/run", Typeflag: tar.TypeSymlink, Linkname: "/run"}))
	if err != nil {
		return err
	}
	for _, target := range slices.Sorted(maps.Keys(files)) {
		info, err := os.Stat(files[target])
		if err != nil {
			return err
		}
		if err := archive.WriteHeader(&tar.Header{Name: target[1:], Mode: 0o755, Size: info.Size()}); err != nil {
			return err
		}
		content, err := open(files[target])
		if err != nil {
			return err
		}
		_, err = io.CopyN(archive, content, info.Size())
		if err := errors.Join(err, content.Close()); err != nil {
			return err
		}
	}
	return archive.Close()
}

func addFile(archive *tar.Writer, name string, mode int64, content []byte) error {
	if err := archive.WriteHeader(&tar.Header{Name: name, Mode: mode, Size: int64(len(content))}); err != nil {
		return err
	}
	_, err := archive.Write(content)
	return err
}
