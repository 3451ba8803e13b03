package kube

import (
	"context"
	"time"

	"github.com/joust-dev/joust/internal/manifest"
)

// namespaceTimeout allows for a namesake that is still being deleted.
const namespaceTimeout = 2 * time.Minute

// NamespaceRef names a Namespace.
func NamespaceRef(name string) Ref { return Ref{APIVersion: "v1", Kind: "Namespace", Name: name} }

// EnsureNamespace makes a Namespace, unless it exists.
func (c *Client) EnsureNamespace(ctx context.Context, name string) error {
	ctx, cancel := context.WithTimeout(ctx, namespaceTimeout)
	defer cancel()
	ref := NamespaceRef(name)
	if live, err := c.Get(ctx, ref); err != nil || live != nil && live.GetDeletionTimestamp() == nil {
		return err
	}
	var namespace manifest.Object
	namespace.SetAPIVersion(ref.APIVersion)
	namespace.SetKind(ref.Kind)
	namespace.SetName(name)
	namespace.Stamp()
	_, err := c.Apply(ctx, []*manifest.Object{&namespace}, ApplyOptions{Timeout: namespaceTimeout, Warn: func(*manifest.Object, string) {}})
	return err
}
