package objects

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	_ "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

func summary(targets []Target, err error) string {
	if err != nil {
		return err.Error()
	}
	var names []string
	for _, t := range targets {
		names = append(names, t.Kind.Name+"/"+t.Name)
	}
	return strings.Join(names, " ")
}

func TestTargetsFromArguments(t *testing.T) {
	for args, want := range map[string]string{
		"cmds,FW":                  "Cmd/ FileWatch/",
		"cm,cmd.tilt.dev a b":      "ConfigMap/a ConfigMap/b Cmd/a Cmd/b",
		"filewatches/local:a kd/b": "FileWatch/local:a KubernetesDiscovery/b",
		"cmd/":                     "a name is empty: write TYPE NAME... or TYPE/NAME...",
	} {
		q := Query{Args: strings.Fields(args)}
		if got := summary(q.Targets(t.Context())); got != want {
			t.Errorf("%s: got %q, want %q", args, got, want)
		}
	}
}

func TestTargetsFromAFolder(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"a.yaml", "notes.txt", "sub/b.json"} {
		text := fmt.Sprintf(`{"apiVersion": "tilt.dev/v1alpha1", "kind": "ConfigMap", "metadata": {"name": %q}}`, filepath.Base(name))
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for recursive, want := range map[bool]string{false: "ConfigMap/a.yaml", true: "ConfigMap/a.yaml ConfigMap/b.json"} {
		q := Query{Files: []string{dir}, Recursive: recursive}
		if got := summary(q.Targets(t.Context())); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestGoals(t *testing.T) {
	obj := &Object{Object: map[string]any{"status": map[string]any{"pid": int64(12345678), "conditions": []any{
		map[string]any{"type": "Ready", "status": "False"}, map[string]any{"type": "UpToDate", "status": "True"},
	}}}}
	for text, want := range map[string]string{
		"condition=uptodate":              "true",
		"condition=Ready":                 "false",
		"condition=Ready=false":           "true",
		"jsonpath={.status.pid}=12345678": "true",
		"jsonpath=status.pid":             "true",
		"jsonpath={.status.absent}":       "false",
		`jsonpath={.status.conditions[?(@.type=="Ready")].status}='False'`: "true",
		"jsonpath={.status.conditions[*].status}=True":                     "matches 2 values",
		"jsonpath={.status}=x": "cannot be compared",
		"ready":                "is not one of",
	} {
		holds := false
		goal, err := ParseGoal([]string{text})
		if err == nil {
			holds, err = goal.holds(obj)
		}
		if got := fmt.Sprint(holds); err == nil && got != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, %v; want %s", text, holds, err, want)
		}
	}
}
