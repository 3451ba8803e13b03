package filewatch

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

func TestEventsStayFewAndInOrder(t *testing.T) {
	var status tiltv1.FileWatchStatus
	now := time.Unix(100, 0)
	for range 2 * maxEvents {
		before := status.LastEventTime
		now = now.Add(-time.Second)
		if addEvent(&status, now, []string{"a"}); !before.Before(&status.LastEventTime) {
			t.Fatal("an event is no later than the one before")
		}
	}
	if len(status.FileEvents) != maxEvents {
		t.Errorf("%d events are kept", len(status.FileEvents))
	}
	addEvent(&status, now, make([]string, 5000))
	if newest := status.FileEvents[len(status.FileEvents)-1]; len(newest.SeenFiles) != 5000 {
		t.Error("the newest event was cut")
	}
	if addEvent(&status, now, []string{"a"}); len(status.FileEvents) != 1 {
		t.Errorf("a big old event is kept: %d events", len(status.FileEvents))
	}
}

func TestMalformedIgnoreListLeavesTheOthersWorking(t *testing.T) {
	dir := t.TempDir()
	spec, err := specOf(&tiltv1.FileWatch{Spec: tiltv1.FileWatchSpec{
		WatchedPaths: []string{dir},
		Ignores:      []tiltv1.IgnoreDef{{BasePath: dir, Patterns: []string{"[open"}}, {BasePath: dir, Patterns: []string{"gen"}}},
	}})
	if err == nil || !strings.Contains(err.Error(), "[open") || !spec.Ignore.Ignores(filepath.Join(dir, "gen")) {
		t.Errorf("got %v", err)
	}
}
