package kube

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
)

// The kubelet serves a log from a whole second, and a stream may be cut at any byte.
func TestLogCursorGivesEachLineOnce(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		var stamps []time.Time
		var want strings.Builder
		clock := time.Unix(1_700_000_000, 0)
		for i := range 60 {
			clock = clock.Add([]time.Duration{0, time.Microsecond, 300 * time.Millisecond, 3 * time.Second}[random.IntN(4)])
			stamps = append(stamps, clock.Add(-time.Duration(random.IntN(2))*time.Millisecond)) // stderr lags a little
			fmt.Fprintf(&want, "line %d\n", i)
		}
		var cursor logCursor
		var got bytes.Buffer
		for attempt := range 12 {
			from := cursor.rewind()
			var stream string
			for i, stamp := range stamps {
				if !stamp.Before(from) {
					stream += fmt.Sprintf("%s line %d\n", stamp.UTC().Format(time.RFC3339Nano), i)
				}
			}
			if attempt < 10 {
				stream = stream[:random.IntN(min(len(stream), 600)+1)]
			}
			if err := cursor.copy(&got, strings.NewReader(stream), false, func() {}); err != nil {
				t.Fatalf("seed %d: %v", seed, err)
			}
		}
		if got.String() != want.String() {
			t.Fatalf("seed %d: got\n%s", seed, got.String())
		}
	}
}

func TestLogCursorEdges(t *testing.T) {
	const stamp = "2024-01-01T00:00:00.5Z "
	for name, c := range map[string]struct {
		stream   string
		finished bool
		since    time.Time
		want     string
		fails    bool
	}{
		"last words with no newline":   {stream: stamp + "a\n" + stamp + "b", finished: true, want: "a\nb\n"},
		"the end of a long line first": {stream: "its last piece\n" + stamp + "a\n", want: "a\n"},
		"empty line":                   {stream: stamp + "\n", want: "\n"},
		"the kubelet's own failure":    {stream: stamp + "a\nunable to retrieve container logs", want: "a\n", fails: true},
		"earlier in the same second":   {stream: stamp + "a\n", since: time.Date(2024, 1, 1, 0, 0, 0, 6e8, time.UTC)},
	} {
		var got bytes.Buffer
		cursor := logCursor{since: c.since}
		err := cursor.copy(&got, strings.NewReader(c.stream), c.finished, func() {})
		if got.String() != c.want || (err != nil) != c.fails {
			t.Errorf("%s: got %q, %v", name, got.String(), err)
		}
	}
	var got bytes.Buffer
	long := stamp + strings.Repeat("x", 3*maxLogLine) + "\n" + stamp + "after\n"
	if err := new(logCursor).copy(&got, strings.NewReader(long), false, func() {}); err != nil ||
		got.Len() > 2*maxLogLine || !strings.HasSuffix(got.String(), "x\nafter\n") {
		t.Errorf("a long line gave %d bytes and %v", got.Len(), err)
	}
}
