package registry

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"
)

type served struct {
	*Registry
	t    *testing.T
	host string
}

func serve(t *testing.T, dir string) served {
	r, err := Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(r)
	t.Cleanup(server.Close)
	return served{r, t, server.Listener.Addr().String()}
}

func (s served) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s served) ref(image string) name.Reference {
	ref, err := name.ParseReference(s.host + "/" + image)
	s.must(err)
	return ref
}

// whole returns nil if every part of an image can be pulled.
func (s served) whole(image string) error {
	pulled, err := remote.Image(s.ref(image))
	if err != nil {
		return err
	}
	return validate.Image(pulled)
}

func TestImagesOutliveTheProcess(t *testing.T) {
	dir := t.TempDir()
	first := serve(t, dir)
	index, err := random.Index(1000, 2, 2)
	first.must(err)
	first.must(remote.WriteIndex(first.ref("team/blobs/app:v1"), index))

	second := serve(t, dir)
	second.must(second.Collect(nil, time.Now().Add(time.Hour)))
	pulled, err := remote.Index(second.ref("team/blobs/app:v1"))
	second.must(err)
	second.must(validate.Index(pulled))
	if tags, err := remote.List(second.ref("team/blobs/app").Context()); !slices.Equal(tags, []string{"v1"}) {
		t.Errorf("the tags are %v (%v)", tags, err)
	}
}

func TestCollectKeepsTheLastUsedAndThoseInUse(t *testing.T) {
	s := serve(t, t.TempDir())
	var digests []v1.Hash
	for i := range keptNames + 4 {
		image, err := random.Image(100, 1)
		s.must(err)
		tag := fmt.Sprint("v", i)
		s.must(remote.Write(s.ref("app:"+tag), image))
		s.must(os.Chtimes(s.namePath("app", tag), time.Time{}, time.Unix(int64(1000+i), 0)))
		digest, err := image.Digest()
		s.must(err)
		digests = append(digests, digest)
	}
	s.must(s.Collect(nil, time.Unix(1000, 0)))
	s.must(s.whole("app:v0")) // it was used recently enough, and now is the last used

	s.must(s.Collect([]string{"localhost:1/app:v1", "localhost:1/app@" + digests[2].String(), "busybox"}, time.Now().Add(time.Hour)))
	for _, kept := range []string{"app:v0", "app:v1", "app@" + digests[2].String(), "app:v5", "app:v13"} {
		s.must(s.whole(kept))
	}
	for _, gone := range []string{"app:v2", "app:v3", "app:v4", "app@" + digests[3].String()} {
		if s.whole(gone) == nil {
			t.Errorf("%s is still there", gone)
		}
	}
	const filesOfAnImage = 3
	if left, _ := os.ReadDir(s.path(blobs)); len(left) != (keptNames+2)*filesOfAnImage {
		t.Errorf("%d blobs are left", len(left))
	}
}

func TestBadRequestsAreNamed(t *testing.T) {
	s := serve(t, t.TempDir())
	absent := digestOf([]byte("absent")).String()
	for _, c := range []struct{ method, path, body, origin, want string }{
		{"POST", "/v2/app/blobs/uploads/?digest=" + absent, "other", "", "DIGEST_INVALID"},
		{"GET", "/v2/app/blobs/" + absent, "", "", "BLOB_UNKNOWN"},
		{"PATCH", "/v2/app/blobs/uploads/none", "", "", "BLOB_UPLOAD_UNKNOWN"},
		{"PUT", "/v2/app/manifests/v1", "not JSON", "", "MANIFEST_INVALID"},
		{"PUT", "/v2/app/manifests/v1", `{"layers": [{"digest": "` + absent + `"}]}`, "", "MANIFEST_BLOB_UNKNOWN"},
		{"PUT", "/v2/app/manifests/" + absent, "{}", "", "DIGEST_INVALID"},
		{"PUT", "/v2/app/manifests/..", "{}", "", "NAME_UNKNOWN"},
		{"PUT", "/v2/app/manifests/v1", "{}", "http://page.test", "DENIED"},
		{"GET", "/v2/app/manifests/v1", "", "", "MANIFEST_UNKNOWN"},
		{"DELETE", "/v2/app/manifests/v1", "", "", "UNSUPPORTED"},
	} {
		request := httptest.NewRequest(c.method, c.path, strings.NewReader(c.body))
		request.Header.Set("Origin", c.origin)
		reply := httptest.NewRecorder()
		s.ServeHTTP(reply, request)
		if body, _ := io.ReadAll(reply.Body); reply.Code < http.StatusBadRequest || !strings.Contains(string(body), `"`+c.want+`"`) {
			t.Errorf("%s %s gave %d %s, want %s", c.method, c.path, reply.Code, body, c.want)
		}
	}
}
