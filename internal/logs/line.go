package logs

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"
)

// Level is how grave a line is.
type Level string

// The levels, from least to most grave.
const (
	Debug Level = "debug"
	Info  Level = "info"
	Warn  Level = "warn"
	Error Level = "error"
)

// AtLeast reports whether l is as grave as floor. Every level is at least the empty one.
func (l Level) AtLeast(floor Level) bool { return l.rank() >= floor.rank() }

func (l Level) rank() int {
	switch l {
	case Info:
		return 1
	case Warn:
		return 2
	case Error:
		return 3
	default:
		return 0
	}
}

// ParseLevel reads a level by any of the names that logging libraries give it.
func ParseLevel(name string) (Level, error) {
	switch strings.ToLower(name) {
	case "trace", "debug", "verbose":
		return Debug, nil
	case "info", "information", "notice":
		return Info, nil
	case "warn", "warning":
		return Warn, nil
	case "err", "error", "fatal", "panic", "dpanic", "critical", "alert", "emergency":
		return Error, nil
	}
	return "", fmt.Errorf("unknown log level %q: use debug, info, warn or error", name)
}

// Source tells an update's output from that of what it started.
type Source string

// The sources.
const (
	Build   Source = "build"
	Runtime Source = "runtime"
)

// SpanInfo says where a run of lines came from.
type SpanInfo struct {
	// ID is unique to one update, process or container.
	ID string `json:"id"`
	// Resource is empty for the daemon's own lines.
	Resource string `json:"resource"`
	// Source defaults to Runtime.
	Source    Source `json:"source"`
	Pod       string `json:"pod,omitempty"`
	Container string `json:"container,omitempty"`
	// Prefix, such as "[sidecar] ", is put before the text of each line.
	Prefix string `json:"-"`
}

// Line is one line of valid UTF-8, with no line ending. It may hold terminal escapes.
type Line struct {
	// Seq rises by one with each line of a Store, from 1.
	Seq   uint64    `json:"seq"`
	Time  time.Time `json:"time"`
	Level Level     `json:"level"`
	Text  string    `json:"text"`
	Span  *SpanInfo `json:"span"`
	// Own marks a line that joust wrote, and not a program that it runs.
	Own bool `json:"own,omitempty"`
	// Dropped marks a notice that stands for that many lines which are no longer kept.
	Dropped int `json:"dropped,omitempty"`
}

// statedLevel returns the level that a JSON line states, else Info.
func statedLevel(text string) Level {
	if !strings.HasSuffix(text, "}") {
		return Info
	}
	if strings.HasPrefix(text, "[") { // a container's prefix
		_, text, _ = strings.Cut(text, "] ")
	}
	if !strings.HasPrefix(text, "{") {
		return Info
	}
	var fields struct {
		Level, Lvl, Severity, Levelname json.RawMessage
		ECS                             json.RawMessage `json:"log.level"`
	}
	if json.Unmarshal([]byte(text), &fields) != nil {
		return Info
	}
	for _, raw := range []json.RawMessage{fields.Level, fields.Lvl, fields.Severity, fields.Levelname, fields.ECS} {
		if len(raw) == 0 {
			continue
		}
		switch name := strings.Trim(string(raw), `"`); name {
		case "10", "20": // pino and bunyan count in tens
			return Debug
		case "40":
			return Warn
		case "50", "60":
			return Error
		default:
			if level, err := ParseLevel(name); err == nil {
				return level
			}
		}
	}
	return Info
}
