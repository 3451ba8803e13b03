// Package registry is a cluster's image registry: the pull and push parts of the OCI
// distribution protocol, on a folder. go-containerregistry's server keeps manifests and
// whole uploads in memory, so it can neither outlive its process nor take a large layer.
//
// The folder holds blobs/HEX (manifests too), types/HEX (a manifest's media type),
// names/REPOSITORY/REFERENCE (a manifest's HEX) and uploads/ID. A file's time is that of its last use.
package registry

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

const blobs, mediaTypes, names, uploads = "blobs", "types", "names", "uploads"

// Registry is an http.Handler. It has no accounts: whoever reaches it may push.
type Registry struct {
	dir string
	// collecting keeps Collect from removing what a request has just been told is there.
	collecting sync.RWMutex
}

// Open returns the registry in a folder, which it makes if it is missing.
func Open(dir string) (*Registry, error) {
	for _, part := range []string{blobs, mediaTypes, names, uploads} {
		if err := os.MkdirAll(filepath.Join(dir, part), 0o700); err != nil {
			return nil, err
		}
	}
	return &Registry{dir: dir}, nil
}

func (r *Registry) path(parts ...string) string { return filepath.Join(r.dir, filepath.Join(parts...)) }

// namePath is the file of a tag or a digest. Neither + nor @ can be in a name.
func (r *Registry) namePath(repository, reference string) string {
	return r.path(names, strings.ReplaceAll(repository, "/", "+"), strings.Replace(reference, "sha256:", "@", 1))
}

// use marks a file as used now, and reports whether it exists.
func (r *Registry) use(path string) bool {
	r.collecting.RLock()
	defer r.collecting.RUnlock()
	return os.Chtimes(path, time.Time{}, time.Now()) == nil
}

func digestOf(data []byte) v1.Hash {
	sum := sha256.Sum256(data)
	return v1.Hash{Algorithm: "sha256", Hex: hex.EncodeToString(sum[:])}
}

// place moves a finished upload to its path, where a loss of power cannot leave it in part.
func (r *Registry) place(upload *os.File, path string) error {
	if err := errors.Join(upload.Sync(), upload.Close()); err != nil {
		return err
	}
	r.collecting.RLock()
	defer r.collecting.RUnlock()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return os.Rename(upload.Name(), path)
}

func (r *Registry) write(path string, data []byte) error {
	if old, err := os.ReadFile(path); err == nil && string(old) == string(data) && r.use(path) {
		return nil
	}
	upload, err := r.newUpload()
	if err != nil {
		return err
	}
	if _, err := upload.Write(data); err != nil {
		return errors.Join(err, upload.Close())
	}
	return r.place(upload, path)
}

func (r *Registry) newUpload() (*os.File, error) {
	return os.OpenFile(r.path(uploads, rand.Text()), os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
}

// finish makes a blob of an upload that has the digest which its sender gave.
func (r *Registry) finish(upload *os.File, digest string) error {
	if _, err := upload.Seek(0, io.SeekStart); err != nil {
		return err
	}
	got, _, err := v1.SHA256(upload)
	if err != nil {
		return err
	}
	if got.String() != digest {
		_ = os.Remove(upload.Name())
		return invalid("DIGEST_INVALID", fmt.Sprintf("the upload's digest is %s, not %q", got, digest))
	}
	return r.place(upload, r.path(blobs, got.Hex))
}

// parts lists what a manifest or an index needs of this registry.
func parts(manifest []byte) (needed []string, err error) {
	var refers struct {
		Config            v1.Descriptor
		Layers, Manifests []v1.Descriptor
	}
	err = json.Unmarshal(manifest, &refers)
	for _, part := range append(append(refers.Layers, refers.Manifests...), refers.Config) {
		if part.Digest.Hex != "" && len(part.URLs) == 0 {
			needed = append(needed, part.Digest.Hex)
		}
	}
	return needed, err
}

func (r *Registry) putManifest(repository, reference, mediaType string, manifest []byte) error {
	digest := digestOf(manifest)
	if strings.Contains(reference, ":") && reference != digest.String() {
		return invalid("DIGEST_INVALID", "the manifest's digest is "+digest.String())
	}
	needed, err := parts(manifest)
	if err != nil {
		return invalid("MANIFEST_INVALID", err.Error())
	}
	for _, part := range needed {
		if !r.use(r.path(blobs, part)) {
			return invalid("MANIFEST_BLOB_UNKNOWN", "sha256:"+part+" has not been pushed")
		}
	}
	if err := errors.Join(r.write(r.path(blobs, digest.Hex), manifest), r.write(r.path(mediaTypes, digest.Hex), []byte(mediaType))); err != nil {
		return err
	}
	return r.write(r.namePath(repository, reference), []byte(digest.Hex))
}

// resolve returns the HEX of the manifest that a tag or a digest names, or "".
func (r *Registry) resolve(repository, reference string) string {
	if sum, ok := strings.CutPrefix(reference, "sha256:"); ok {
		return sum
	}
	sum, _ := os.ReadFile(r.namePath(repository, reference))
	return string(sum)
}

// Add stores an image of one layer, which is a plain tar archive.
func (r *Registry) Add(repository, tag string, config v1.ConfigFile, layer []byte) error {
	config.RootFS = v1.RootFS{Type: "layers", DiffIDs: []v1.Hash{digestOf(layer)}}
	settings, err := json.Marshal(config)
	store := func(kind types.MediaType, data []byte) v1.Descriptor {
		digest := digestOf(data)
		err = errors.Join(err, r.write(r.path(blobs, digest.Hex), data))
		return v1.Descriptor{MediaType: kind, Size: int64(len(data)), Digest: digest}
	}
	image := v1.Manifest{SchemaVersion: 2, MediaType: types.OCIManifestSchema1,
		Config: store(types.OCIConfigJSON, settings), Layers: []v1.Descriptor{store(types.OCIUncompressedLayer, layer)}}
	if err != nil {
		return err
	}
	manifest, err := json.Marshal(image)
	if err != nil {
		return err
	}
	return r.putManifest(repository, tag, string(image.MediaType), manifest)
}
