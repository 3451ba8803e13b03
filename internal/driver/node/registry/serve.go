package registry

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"time"
)

const maxManifestSize = 4 << 20

// route splits a path into repository, kind and reference. What it matches is safe in a file's name.
var route = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^/v2/([a-z0-9][a-z0-9._/-]{0,254})/(blobs/uploads|blobs|manifests|tags)/(sha256:[0-9a-f]{64}|\w[\w.-]{0,127}|)$`)
})

// failure is an error in the protocol's own form.
type failure struct {
	status  int
	Code    string `json:"code"`
	Message string `json:"message"`
}

func (f *failure) Error() string { return f.Message }

func invalid(code, message string) error { return &failure{http.StatusBadRequest, code, message} }
func unknown(code, what string) error {
	return &failure{http.StatusNotFound, code, "this registry has no " + what}
}

func (r *Registry) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	w.Header().Set("Docker-Distribution-API-Version", "registry/2.0")
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Security-Policy", "sandbox") // a manifest's media type is its sender's choice
	if err := r.serve(w, req); err != nil {
		f := &failure{http.StatusInternalServerError, "UNKNOWN", err.Error()}
		errors.As(err, &f)
		w.WriteHeader(f.status)
		_ = json.NewEncoder(w).Encode(map[string][]*failure{"errors": {f}})
	}
}

func (r *Registry) serve(w http.ResponseWriter, req *http.Request) error {
	// A browser runs as its user, and names the page in every request that could write.
	if req.Header.Get("Origin") != "" {
		return &failure{http.StatusForbidden, "DENIED", "this registry does not serve web pages"}
	}
	if strings.TrimSuffix(req.URL.Path, "/") == "/v2" {
		return nil
	}
	match := route().FindStringSubmatch(req.URL.Path)
	if match == nil {
		return unknown("NAME_UNKNOWN", "such path")
	}
	repository, reference := match[1], match[3]
	switch action := strings.Replace(req.Method, http.MethodHead, http.MethodGet, 1) + " " + match[2]; {
	case action == "POST blobs/uploads":
		return r.startUpload(w, req, repository)
	case reference == "":
	case action == "PATCH blobs/uploads", action == "PUT blobs/uploads", action == "GET blobs/uploads":
		upload, err := os.OpenFile(r.path(uploads, reference), os.O_RDWR|os.O_APPEND, 0)
		if err != nil {
			return unknown("BLOB_UPLOAD_UNKNOWN", "such upload")
		}
		return r.receive(w, req, repository, upload)
	case action == "GET blobs":
		if !r.send(w, req, strings.TrimPrefix(reference, "sha256:"), "application/octet-stream") {
			return unknown("BLOB_UNKNOWN", "blob "+reference)
		}
		return nil
	case action == "GET manifests":
		r.use(r.namePath(repository, reference))
		sum := r.resolve(repository, reference)
		if mediaType, err := os.ReadFile(r.path(mediaTypes, sum)); err != nil || !r.send(w, req, sum, string(mediaType)) {
			return unknown("MANIFEST_UNKNOWN", "image "+repository+":"+reference)
		}
		return nil
	case action == "PUT manifests":
		return r.receiveManifest(w, req, repository, reference)
	case action == "GET tags":
		return r.listTags(w, repository)
	}
	return &failure{http.StatusMethodNotAllowed, "UNSUPPORTED", "this registry only pulls, pushes and lists tags"}
}

// send reports whether there is such a blob.
func (r *Registry) send(w http.ResponseWriter, req *http.Request, sum, mediaType string) bool {
	if !r.use(r.path(blobs, sum)) {
		return false
	}
	blob, err := os.Open(r.path(blobs, sum))
	if err != nil {
		return false
	}
	defer func() { _ = blob.Close() }()
	w.Header().Set("Content-Type", mediaType)
	w.Header().Set("Docker-Content-Digest", "sha256:"+sum)
	http.ServeContent(w, req, "", time.Time{}, blob)
	return true
}

func created(w http.ResponseWriter, repository, kind, digest string) {
	w.Header().Set("Location", "/v2/"+repository+"/"+kind+"/"+digest)
	w.Header().Set("Docker-Content-Digest", digest)
	w.WriteHeader(http.StatusCreated)
}

// startUpload ignores a request to mount a blob: all repositories share them, as the sender's HEAD has shown it.
func (r *Registry) startUpload(w http.ResponseWriter, req *http.Request, repository string) error {
	upload, err := r.newUpload()
	if err != nil {
		return err
	}
	return r.receive(w, req, repository, upload)
}

// receive adds the request's body to an upload, which ends with the request that names its digest.
func (r *Registry) receive(w http.ResponseWriter, req *http.Request, repository string, upload *os.File) error {
	defer func() { _ = upload.Close() }()
	size, err := upload.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	if from, _, ok := strings.Cut(req.Header.Get("Content-Range"), "-"); ok && from != fmt.Sprint(size) {
		return &failure{http.StatusRequestedRangeNotSatisfiable, "BLOB_UPLOAD_INVALID", fmt.Sprintf("the upload goes on at byte %d", size)}
	}
	added, err := io.Copy(upload, req.Body)
	if err != nil {
		return err
	}
	if digest := req.URL.Query().Get("digest"); digest != "" || req.Method == http.MethodPut {
		if err := r.finish(upload, digest); err != nil {
			return err
		}
		created(w, repository, "blobs", digest)
		return nil
	}
	id := filepath.Base(upload.Name())
	w.Header().Set("Location", "/v2/"+repository+"/blobs/uploads/"+id)
	w.Header().Set("Docker-Upload-UUID", id)
	w.Header().Set("Range", fmt.Sprintf("0-%d", max(size+added-1, 0)))
	if req.Method == http.MethodGet {
		w.WriteHeader(http.StatusNoContent)
	} else {
		w.WriteHeader(http.StatusAccepted)
	}
	return nil
}

func (r *Registry) receiveManifest(w http.ResponseWriter, req *http.Request, repository, reference string) error {
	manifest, err := io.ReadAll(http.MaxBytesReader(w, req.Body, maxManifestSize))
	if err != nil {
		return invalid("MANIFEST_INVALID", err.Error())
	}
	mediaType := cmp.Or(req.Header.Get("Content-Type"), "application/vnd.oci.image.manifest.v1+json")
	if err := r.putManifest(repository, reference, mediaType, manifest); err != nil {
		return err
	}
	created(w, repository, "manifests", digestOf(manifest).String())
	return nil
}

func (r *Registry) listTags(w http.ResponseWriter, repository string) error {
	entries, err := os.ReadDir(r.namePath(repository, ""))
	if err != nil {
		return unknown("NAME_UNKNOWN", "repository "+repository)
	}
	list := struct {
		Name string   `json:"name"`
		Tags []string `json:"tags"`
	}{Name: repository}
	for _, entry := range entries {
		if entry.Name()[0] != '@' {
			list.Tags = append(list.Tags, entry.Name())
		}
	}
	return json.NewEncoder(w).Encode(list)
}
