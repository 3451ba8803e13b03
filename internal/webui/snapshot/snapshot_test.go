package snapshot

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/joust-dev/joust/internal/logs"
	"github.com/joust-dev/joust/internal/view"
	"github.com/joust-dev/joust/internal/webui/wire"
)

func TestScrubSeesThroughEscapes(t *testing.T) {
	const password = `pa"ss\<word>`
	secrets := logs.New()
	secrets.AddSecrets(logs.Secret{Name: "db", Key: "password", Value: password}, logs.Secret{Name: "db", Key: "pin", Value: "12345"})
	const moment = "2026-01-02T03:04:05.123456Z"
	data, err := json.Marshal(map[string]any{"error": "login with " + password + " failed", "path": `ends\`, "pid": 12345, "time": moment})
	if err != nil {
		t.Fatal(err)
	}
	var got map[string]any
	if err := json.Unmarshal(Scrub(data, secrets), &got); err != nil {
		t.Fatal(err)
	}
	want := map[string]any{"error": "login with [redacted secret db:password] failed", "path": `ends\`, "pid": 12345.0, "time": moment}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestPageOfTiltSnapshot(t *testing.T) {
	page, err := Page([]byte(`{"createdAt": "2026-01-02T03:04:05Z", "view": {
		"uiSession": {"status": {"tiltfileKey": "/src/shop/Tiltfile"}},
		"uiResources": [null, {"metadata": {"name": "api"}, "status": {
			"localResourceInfo": {"pid": "7"}, "updateStatus": "error", "specs": [{"type": "k8s"}], "buildHistory": [{"error": "no space"}]}}],
		"logList": {"spans": {"build:1": {"manifestName": "api"}, "": {}}, "segments": [
			{"spanId": "build:1", "text": "one </scr"}, {"text": "between\n"}, {"spanId": "build:1", "text": "ipt>\ntwo\n"}]}}}`))
	if err != nil {
		t.Fatal(err)
	}
	_, data, _ := strings.Cut(string(page), `id="snapshot">`)
	data, _, _ = strings.Cut(data, "</script>")
	var shown wire.Snapshot
	if err := json.Unmarshal([]byte(data), &shown); err != nil {
		t.Fatal(err)
	}
	api := shown.State.Resources[0]
	if shown.State.Project.Name != "shop" || api.Health != view.HealthError || api.Type != "kubernetes" || api.Status.Failure.Message != "no space" {
		t.Errorf("got %+v in %+v", api, shown.State.Project)
	}
	lines, err := shown.Logs.Unpack()
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, line := range lines {
		got = append(got, line.Span.Resource+"|"+line.Text)
	}
	if diff := cmp.Diff([]string{"api|one </script>", "|between", "api|two"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestPageNamesWhatIsWrongWithAFile(t *testing.T) {
	for data, want := range map[string]string{
		"":                  "not a snapshot's JSON",
		`{"view": {`:        "not a snapshot's JSON",
		`{"items": []}`:     `no "view"`,
		doctype + "\n<html": "open it in a browser",
	} {
		if _, err := Page([]byte(data)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", data, err, want)
		}
	}
}
