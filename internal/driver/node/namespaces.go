package node

import (
	"context"
	"errors"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"strings"

	"github.com/joust-dev/joust/internal/driver/node/box"
)

// namespaces holds each box as a first process in new Linux namespaces. A box's folder has
// its storage, its process's id and that process's output. The host's network is not touched.
type namespaces struct{ Cluster }

func (d *namespaces) path(parts ...string) string {
	return filepath.Join(d.Dir, "boxes", filepath.Join(parts...))
}

func (d *namespaces) network(context.Context) (netip.Prefix, error) { return d.Network.Masked(), nil }

func (d *namespaces) remove(ctx context.Context, name string) error {
	if err := d.stop(ctx, name); err != nil {
		return err
	}
	return os.RemoveAll(d.path(name))
}

func (d *namespaces) boxes(context.Context) (names []string, err error) {
	entries, err := os.ReadDir(d.path())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names, err
}

func (d *namespaces) output(_ context.Context, name string) []byte {
	data, _ := os.ReadFile(d.path(name, "output"))
	return data
}

// outside is the host's name of a file below box.Root.
func (d *namespaces) outside(name, path string) string {
	return d.path(name, "storage", strings.TrimPrefix(path, box.Root))
}

func (d *namespaces) read(_ context.Context, name, path string) []byte {
	data, _ := os.ReadFile(d.outside(name, path))
	return data
}

func (d *namespaces) rewrite(_ context.Context, name, path string, text []byte) error {
	return os.WriteFile(d.outside(name, path), text, 0o600)
}

func (d *namespaces) release(context.Context) error {
	return errors.Join(os.RemoveAll(d.path()), os.RemoveAll(filepath.Join(d.Dir, box.SharedStorage)))
}

// needsDoor is false, since the hub itself listens in the host's network.
func (d *namespaces) needsDoor(context.Context) (bool, error) { return false, nil }
