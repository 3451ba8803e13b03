package node

import (
	"context"
	"errors"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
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

func (d *namespaces) log(_ context.Context, name, program string) string {
	path := d.path(name, "output")
	if program != "" {
		path = d.path(name, "storage", "log", program+".log")
	}
	log, _ := os.ReadFile(path)
	return lastLines(log)
}

func (d *namespaces) release(context.Context) error { return os.RemoveAll(d.path()) }
