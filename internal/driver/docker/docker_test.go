package docker

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/moby/buildkit/session/secrets/secretsprovider"
	"github.com/moby/moby/api/types/registry"

	"github.com/joust-dev/joust/internal/imageref"
)

// configured returns an environment whose Docker folder holds these files.
func configured(t *testing.T, variables, files map[string]string) Environment {
	dir := t.TempDir()
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o755)); err != nil {
			t.Fatal(err)
		}
	}
	return func(name string) (string, bool) {
		if name == "DOCKER_CONFIG" {
			return dir, true
		}
		value, ok := variables[name]
		return value, ok
	}
}

func TestFindEndpoint(t *testing.T) {
	files := map[string]string{"config.json": "\ufeff" + `{"currentContext": "a"}`}
	for _, name := range []string{"a", "b"} {
		files[fmt.Sprintf("contexts/meta/%x/meta.json", sha256.Sum256([]byte(name)))] = `{"Endpoints": {"docker": {"Host": "unix:///` + name + `"}}}`
	}
	for want, variables := range map[string]map[string]string{
		"unix:///a":     nil,
		"unix:///b":     {"DOCKER_CONTEXT": "b"},
		"unix:///c":     {"DOCKER_CONTEXT": "b", "DOCKER_HOST": "unix:///c"},
		`context "old"`: {"DOCKER_CONTEXT": "old"},
	} {
		where, err := configured(t, variables, files).findEndpoint("")
		if got := fmt.Sprint(where.host, err); !strings.Contains(got, want) {
			t.Errorf("%v: got %s, want %s", variables, got, want)
		}
	}
}

func TestMissingEngineIsAnOutage(t *testing.T) {
	host := "unix://" + filepath.Join(t.TempDir(), "s")
	_, err := New(configured(t, map[string]string{"DOCKER_HOST": host}, nil)).Build(t.Context(), BuildOptions{})
	if !IsOutage(err) || !strings.Contains(err.Error(), host) || !strings.Contains(err.Error(), "Start Docker") {
		t.Errorf("got %v", err)
	}
}

func TestCredentials(t *testing.T) {
	env := configured(t, nil, map[string]string{
		"config.json": `{"auths": {"https://index.docker.io/v1/": {"auth": "bWU6cGE6c3M="}},
			"credHelpers": {"token.test": "fake", "none.test": "fake", "broken.test": "absent"}}`,
		"docker-credential-fake": `#!/bin/sh
			read -r server
			[ "$server" = token.test ] || { echo credentials not found in native keychain; exit 1; }
			echo '{"Username": "<token>", "Secret": "s"}'`,
	})
	t.Setenv("PATH", env.ConfigDir())
	for host, want := range map[string]registry.AuthConfig{
		"registry-1.docker.io": {ServerAddress: hubServer, Username: "me", Password: "pa:ss"},
		"token.test":           {ServerAddress: "token.test", IdentityToken: "s"},
		"none.test":            {ServerAddress: "none.test"},
		"other.test":           {ServerAddress: "other.test"},
	} {
		if got, err := env.credentials(t.Context(), host); err != nil || got != want {
			t.Errorf("%s: got %+v, %v", host, got, err)
		}
	}
	if _, err := env.credentials(t.Context(), "broken.test"); err == nil || !strings.Contains(err.Error(), "docker-credential-absent") {
		t.Errorf("a missing helper gave %v", err)
	}
}

func TestParseSecret(t *testing.T) {
	env := configured(t, map[string]string{"SET": "1"}, nil)
	for spec, want := range map[string]secretsprovider.Source{
		"id=a,src=file":       {ID: "a", FilePath: "/project/file"},
		"id=a":                {ID: "a", FilePath: "/project/a"},
		"id=SET":              {ID: "SET", Env: "SET"},
		"type=env,id=a,src=B": {ID: "a", Env: "B"},
	} {
		if got, err := env.parseSecret(spec, "/project"); err != nil || got != want {
			t.Errorf("%s: got %+v, %v", spec, got, err)
		}
	}
	for _, spec := range []string{"", "src=a", "id=a,path=b", "id=a,type=x"} {
		if _, err := env.parseSecret(spec, "/"); err == nil {
			t.Errorf("%q was accepted", spec)
		}
	}
}

func TestSSHArgs(t *testing.T) {
	args, err := sshArgs("ssh://me@box:22/run/d.sock")
	if got := strings.Join(args, " "); err != nil || !strings.HasSuffix(got, "-l me -p 22 -- box docker '--host=unix:///run/d.sock' system dial-stdio") {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestExplainPush(t *testing.T) {
	for _, c := range []struct {
		host, message, next string
		outage              bool
	}{
		{"docker.io", "denied: requested access to the resource is denied", "default_registry()", false},
		{"a.test", "unauthorized: authentication required", "docker login a.test", false},
		{"a.test", "http: server gave HTTP response to HTTPS client", "insecure-registries", false},
		{"a.test", "dial tcp: connect: connection refused", "is running", true},
	} {
		err := explainPush(imageref.Ref{Name: c.host + "/me/web", Tag: "t"}, errors.New(c.message))
		if !strings.Contains(err.Error(), c.message) || !strings.Contains(err.Error(), c.next) || IsOutage(err) != c.outage {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestProgressNamesTheFailingStep(t *testing.T) {
	var log strings.Builder
	p, at := &progress{log: &log}, time.Unix(1, 0)
	p.start("0", "[internal] load build context", at)
	p.finish("0", at, false, "")
	p.start("1", "[a 2/2] RUN slow", at)
	p.start("2", "[b 2/3] RUN make", at)
	p.output("2", []byte("first\nla"))
	p.output("1", []byte("other\n"))
	p.output("2", []byte("st"))
	p.finish("1", at, false, "context canceled")
	p.finish("2", at, false, `process "/bin/sh -c make" did not complete successfully: exit code: 2`)

	want := "[a 2/2] RUN slow\n[b 2/3] RUN make\n    first\n[a 2/2] RUN slow\n    other\n    (failed)\n[b 2/3] RUN make\n    last\n    (failed)\n"
	if diff := cmp.Diff(want, log.String()); diff != "" {
		t.Error(diff)
	}
	if got := p.explain(io.EOF).Error(); got != "build step [b 2/3] RUN make failed: exit code 2\nfirst\nlast" {
		t.Errorf("got %q", got)
	}
	if position, of, _ := p.find("2").Position(); position != 2 || of != 3 {
		t.Errorf("step %d of %d", position, of)
	}
}

func TestLogCursorRepeatsNothing(t *testing.T) {
	type message struct{ stream, second int }
	log := []message{{0, 1}, {0, 2}, {1, 1}, {0, 2}, {0, 2}, {1, 3}, {0, 3}}
	for cut := range len(log) + 1 {
		var out strings.Builder
		var cursor LogCursor
		for _, length := range []int{cut, cut, len(log)} {
			since := cursor.rewind(&out)
			for i, m := range log[:length] {
				if at := time.Unix(int64(m.second), 0); !at.Before(since) {
					_, _ = fmt.Fprintf(&cursor.streams[m.stream], "%s %d", at.Format(time.RFC3339Nano), i)
				}
			}
		}
		if out.String() != "0123456" {
			t.Errorf("cut after %d: got %s", cut, &out)
		}
	}
}

func TestOnlyAFailedFetchMakesABuildAnOutage(t *testing.T) {
	const refused = "dial tcp 127.0.0.1:5000: connect: connection refused"
	for output, image := range map[string]string{
		"Step 1/2 : FROM --platform=linux/arm64 r.test/base AS a\n" + refused:                           "r.test/base",
		"failed to solve: failed to resolve source metadata for r.test/base:1: " + refused:              "r.test/base:1",
		"Step 1/2 : FROM r.test/base\nStep 2/2 : RUN migrate\n" + refused:                               "",
		"#4 [1/2] FROM r.test/base\n" + refused + "\nprocess \"migrate\" did not complete successfully": "",
		"Step 1/2 : FROM r.test/base\nmanifest unknown":                                                 "",
	} {
		o, isOutage := errors.AsType[outage](BuildFailure(errors.New(output)))
		if isOutage != (image != "") || isOutage && o.image.String() != image {
			t.Errorf("%q gave %+v", output, o)
		}
	}
}

func TestLogGoesOnPastATornLine(t *testing.T) {
	frame := func(w io.Writer, stream byte, text string) {
		_, _ = w.Write(append([]byte{stream, 0, 0, 0, 0, 0, 0, byte(len(text))}, text...))
	}
	var ended atomic.Bool
	engine := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case strings.HasSuffix(r.URL.Path, "/json") && !ended.Load():
			_, _ = fmt.Fprint(w, `{"State": {"Status": "running"}}`)
		case !strings.HasSuffix(r.URL.Path, "/logs"):
			_, _ = fmt.Fprint(w, "{}")
		case r.URL.Query().Get("tail") == "0":
			frame(w, 1, "2024-01-01T00:00:09Z after\n")
			ended.Store(true)
		default:
			frame(w, 1, "2024-01-01T00:00:01Z before\n")
			frame(w, 3, "Error grabbing logs: invalid character")
		}
	}))
	defer engine.Close()
	var got strings.Builder
	client := New(configured(t, map[string]string{"DOCKER_HOST": "tcp://" + engine.Listener.Addr().String()}, nil))
	err := client.Logs(t.Context(), Container{ID: "a"}, &LogCursor{}, &got)
	if lines := strings.Split(got.String(), "\n"); err != nil || len(lines) != 4 || lines[0] != "before" || !strings.Contains(lines[1], "missing") || lines[2] != "after" {
		t.Errorf("got %q, %v", got.String(), err)
	}
}
