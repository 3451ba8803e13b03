package liveupdate

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

func TestMapping(t *testing.T) {
	spec := &tiltv1.LiveUpdateSpec{
		BasePath:  t.TempDir(),
		StopPaths: []string{"app/src/schema"},
		Syncs: []tiltv1.LiveUpdateSync{
			{LocalPath: "app/src/assets", ContainerPath: "/static"},
			{LocalPath: "app/src", ContainerPath: "/app/"},
			{LocalPath: "named.conf", ContainerPath: "/etc/other.conf"},
			{LocalPath: "kept.conf", ContainerPath: "/etc/"},
		},
	}
	if err := os.MkdirAll(filepath.Join(spec.BasePath, "app", "src"), 0o755); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{
		"app/src":                "/app .",
		"app/src/a/b.py":         "/app a/b.py",
		"app/src/assets/x.css":   "/static x.css",
		"named.conf":             "/etc other.conf",
		"kept.conf":              "/etc kept.conf",
		"app":                    "",
		"app/src-old/a.py":       "no sync() covers",
		"app/src/schema/one.sql": "matches fall_back_on()",
	} {
		file := filepath.Join(spec.BasePath, name)
		got := whyNotSyncable(spec, []string{file})
		if f, ok := destination(spec, file); ok && got == "" {
			got = f.Root + " " + f.Path
		}
		if !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}
