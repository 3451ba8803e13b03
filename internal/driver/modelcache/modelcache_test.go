package modelcache

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestEachProtocolFetchesAFolder(t *testing.T) {
	store := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" {
			t.Error("credentials followed a redirect to another host")
		}
		_, _ = io.WriteString(w, "data")
	}))
	defer store.Close()
	hub := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.RequestURI() {
		case "/api/models/o/r/tree/main?recursive=true":
			w.Header().Set("Link", `<?page=2>; rel="next"`)
			_, _ = io.WriteString(w, `[{"type": "directory", "path": "d"}, {"type": "file", "path": "d/skip.bin", "size": 4}]`)
		case "/api/models/o/r/tree/main?page=2":
			_, _ = io.WriteString(w, `[{"type": "file", "path": "d/a b", "size": 4}]`)
		case "/api/v1/models/o/r/repo/files?Revision=master&Recursive=true":
			_, _ = io.WriteString(w, `{"Data": {"Files": [{"Type": "blob", "Path": "d/a b", "Size": 4}]}}`)
		case "/o/?list-type=2&prefix=r%2F":
			_, _ = io.WriteString(w, `<ListBucketResult><Contents><Key>r/d/a b</Key><Size>4</Size></Contents></ListBucketResult>`)
		case "/o/r/resolve/main/d/a%20b", "/api/v1/models/o/r/repo?Revision=master&FilePath=d%2Fa+b", "/o/r/d/a%20b":
			http.Redirect(w, r, store.URL, http.StatusFound)
		default:
			http.NotFound(w, r)
		}
	}))
	defer hub.Close()
	env := map[string]string{"HF_ENDPOINT": hub.URL, "JOUST_MODELSCOPE_ENDPOINT": hub.URL, "AWS_ENDPOINT_URL": hub.URL, "HF_TOKEN": "t", "AWS_ACCESS_KEY_ID": "k"}
	cache := Cache{Dir: t.TempDir(), Getenv: func(name string) string { return env[name] }}
	for _, protocol := range []Protocol{Huggingface, ModelScope, S3} {
		source := Source{Protocol: protocol, Location: "o/r", Revision: "main", Ignore: []string{"*.b[i]n"}}
		for range 2 { // the second time it mends a damaged file
			model, err := cache.Fetch(t.Context(), source, Options{Tries: 1, Progress: func(_, _ int64) {}, Waiting: func(string) {}})
			name := filepath.Join(model.Path, "d", "a b")
			if text, _ := os.ReadFile(name); err != nil || string(text) != "data" {
				t.Fatalf("%s: got %q, %v", protocol, text, err)
			}
			if err := os.Truncate(name, 1); err != nil {
				t.Fatal(err)
			}
			if _, ok := cache.Lookup(source); ok {
				t.Errorf("%s: a cut file counts as cached", protocol)
			}
		}
	}
}

func TestAFileThatChangedStartsOver(t *testing.T) {
	requests := make(chan struct{}, 10)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests <- struct{}{}
		switch w.Header().Set("ETag", fmt.Sprintf(`"%d"`, len(requests))); len(requests) {
		case 1:
			w.WriteHeader(http.StatusTooManyRequests)
		case 2:
			w.Header().Set("Content-Length", "100")
			_, _ = io.WriteString(w, "old")
		default:
			http.ServeContent(w, r, "", time.Time{}, strings.NewReader("the new one"))
		}
	}))
	defer server.Close()
	model, err := Cache{Dir: t.TempDir()}.Fetch(t.Context(), Source{Protocol: URL, Location: server.URL + "/m?token=secret", File: "m"}, Options{
		Tries: 3, Progress: func(_, _ int64) {}, Waiting: func(why string) {
			if strings.Contains(why, "secret") {
				t.Errorf("the query shows in %q", why)
			}
		},
	})
	if text, _ := os.ReadFile(model.Path); err != nil || string(text) != "the new one" {
		t.Errorf("got %q, %v", text, err)
	}
}

func TestAFullDiskIsNamed(t *testing.T) {
	if got, _ := errors.AsType[*Failure](onDisk(&os.PathError{Op: "write", Path: "m", Err: syscall.ENOSPC})); got.Reason != DiskFull {
		t.Errorf("got %+v", got)
	}
}

// The keys and the signature are an example from S3's documentation.
func TestSignature(t *testing.T) {
	r := httptest.NewRequest(http.MethodGet, "https://examplebucket.s3.amazonaws.com/?max-keys=2&prefix=J", nil)
	signer{keyID: "example", secret: "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY", region: "us-east-1"}.sign(r, time.Date(2013, 5, 24, 0, 0, 0, 0, time.UTC))
	if got := r.Header.Get("Authorization"); !strings.HasSuffix(got, "Signature=34b48302e7b5fa45bde8084f4b7868a86f0a534bc59db6670ed5711ef69dc6f7") {
		t.Error(got)
	}
}

func TestARecordWithNoFormatOpensAndALaterOneDoesNot(t *testing.T) {
	cache, source := Cache{Dir: t.TempDir()}, Source{Protocol: URL, File: "m.gguf"}
	entry := cache.entry(source)
	if err := errors.Join(os.MkdirAll(filepath.Join(entry, "v"), 0o755), os.WriteFile(filepath.Join(entry, "v", "m.gguf"), []byte("data"), 0o644)); err != nil {
		t.Fatal(err)
	}
	for format, want := range map[string]bool{"": true, `"Format": 1,`: true, `"Format": 2,`: false} {
		text := `{` + format + `"Version": "v", "Files": [{"Path": "m.gguf", "Size": 4}]}`
		if err := os.WriteFile(filepath.Join(entry, recordName), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
		if _, cached := cache.Lookup(source); cached != want {
			t.Errorf("%s: cached is %t", text, cached)
		}
	}
}
