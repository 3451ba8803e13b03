package kube

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// clientOf returns a client of a server of the test's own, as the user that this YAML describes.
func clientOf(t *testing.T, user string, handler http.HandlerFunc) *Client {
	t.Helper()
	server := httptest.NewTLSServer(handler)
	t.Cleanup(server.Close)
	path := filepath.Join(t.TempDir(), "config")
	text := fmt.Sprintf(`{apiVersion: v1, kind: Config, current-context: a, contexts: [{name: a, context: {cluster: a, user: a}}],
clusters: [{name: a, cluster: {server: %q, insecure-skip-tls-verify: true}}], users: [{name: a, user: {%s}}]}`, server.URL, user)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	config, err := LoadConfigFile(path, "")
	if err != nil {
		t.Fatal(err)
	}
	client, err := NewClient(config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { client.Disconnect(context.Canceled) })
	return client
}

func pluginRunning(t *testing.T, script string) string {
	if runtime.GOOS == "windows" {
		t.Skip("it needs sh")
	}
	return fmt.Sprintf("exec: {apiVersion: client.authentication.k8s.io/v1beta1, provideClusterInfo: true, command: sh, args: [-c, %q]}", script)
}

func TestExpiredCredentialsAreRenewedBeforeUse(t *testing.T) {
	t.Parallel()
	script := `case $KUBERNETES_EXEC_INFO in *'"server":"https://127.0.0.1'*) ;; *) exit 1;; esac
		echo "{\"status\": {\"token\": \"run-$$\", \"expirationTimestamp\": \"2001-01-01T00:00:00Z\"}}"`
	client := clientOf(t, pluginRunning(t, script), func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprintf(w, `{"gitVersion": %q}`, r.Header.Get("Authorization"))
	})
	for seen := map[string]bool{}; len(seen) < 2; time.Sleep(20 * time.Millisecond) {
		token, err := client.Version(t.Context())
		if seen[token] = true; err != nil || !strings.HasPrefix(token, "Bearer run-") {
			t.Fatalf("the server got %q: %v", token, err)
		}
	}
}

func TestHungPluginIsQuotedAndBlocksNobody(t *testing.T) {
	t.Parallel()
	client := clientOf(t, pluginRunning(t, "echo enter the code ABCD >&2; exec sleep 600"), http.NotFound)
	for said := ""; !strings.Contains(said, "enter the code ABCD"); {
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		_, err := client.Version(ctx)
		if cancel(); !NeedsLogin(err) {
			t.Fatalf("got %v", err)
		}
		said = err.Error()
	}
}

func TestLoadBalancerWithNoServerIsAnOutage(t *testing.T) {
	t.Parallel()
	client := clientOf(t, "token: a", func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "<html>", http.StatusBadGateway) })
	if _, err := client.Version(t.Context()); !IsUnreachable(err) || client.Doubts() == 0 {
		t.Errorf("got %v", err)
	}
}

func TestExecThatHangsWhileItOpensCanBeCancelled(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	client := clientOf(t, "token: a", func(_ http.ResponseWriter, r *http.Request) {
		cancel()
		<-r.Context().Done()
	})
	if _, err := client.Exec(ctx, Exec{Namespace: "a", Pod: "a", Args: []string{"true"}}); err == nil {
		t.Error("it succeeded")
	}
}

// The status that would tell of the restart has not arrived, so the reader still asks for the running container.
func TestLogKeepsTheLastWordsOfARunThatEndedUnseen(t *testing.T) {
	t.Parallel()
	const one, two, three = "2024-01-01T00:00:01Z one\n", "2024-01-01T00:00:05Z two\n", "2024-01-01T00:00:09Z three\n"
	var restarted atomic.Bool
	client := clientOf(t, "token: a", func(w http.ResponseWriter, r *http.Request) {
		switch {
		case !restarted.Swap(true):
			_, _ = fmt.Fprint(w, one)
		case r.URL.Query().Has("previous"):
			_, _ = fmt.Fprint(w, one+two)
		default:
			_, _ = fmt.Fprint(w, three)
		}
	})
	var got strings.Builder
	reader := client.NewLogReader("a", "a", "a", time.Time{})
	for range 2 {
		if err := reader.Read(t.Context(), RunningRun, &got); err != nil {
			t.Fatal(err)
		}
	}
	if got.String() != "one\ntwo\nthree\n" {
		t.Errorf("got %q", got.String())
	}
}

func TestLogOfAClusterWhoseClockIsBehind(t *testing.T) {
	t.Parallel()
	start := time.Now()
	client := clientOf(t, "token: a", func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/version" {
			w.Header().Set("Date", time.Now().Add(-5*time.Hour).UTC().Format(http.TimeFormat))
			_, _ = fmt.Fprint(w, "{}")
			return
		}
		_, _ = fmt.Fprintf(w, "%s old\n%s new\n", start.Add(-6*time.Hour).Format(time.RFC3339), start.Add(-4*time.Hour).Format(time.RFC3339))
	})
	var got strings.Builder
	_, err := client.Version(t.Context())
	if err == nil {
		err = client.NewLogReader("a", "a", "a", start).Read(t.Context(), RunningRun, &got)
	}
	if err != nil || got.String() != "new\n" {
		t.Errorf("got %q, %v", got.String(), err)
	}
}
