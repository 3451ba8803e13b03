package tiltview

import (
	"iter"
	"strings"
	"time"

	"github.com/joust-dev/joust/internal/logs"
)

// LogList is the lines between two checkpoints.
type LogList struct {
	Spans          map[string]Span `json:"spans"`
	Segments       []Segment       `json:"segments"`
	FromCheckpoint uint64          `json:"fromCheckpoint"`
	ToCheckpoint   uint64          `json:"toCheckpoint"`
	// Origins say more of each span. Tilt's clients refuse a field that they do not know.
	Origins map[string]logs.SpanInfo `json:"-"`
}

// Span says whose segments these are.
type Span struct {
	ManifestName string `json:"manifestName,omitempty"`
}

// Segment is a line with its line ending, or in Tilt's own lists a part of one.
type Segment struct {
	SpanID string    `json:"spanId,omitempty"`
	Time   time.Time `json:"time"`
	Text   string    `json:"text"`
	// Level is INFO, VERBOSE, DEBUG, WARN or ERROR.
	Level string `json:"level"`
	// Anchor marks the first line of a warning or an error.
	Anchor bool `json:"anchor,omitempty"`
}

func newLogList(lines iter.Seq[logs.Line], from, to uint64) LogList {
	list := LogList{Spans: map[string]Span{}, Segments: []Segment{}, FromCheckpoint: from, ToCheckpoint: to}
	list.Origins = map[string]logs.SpanInfo{}
	var last logs.Line
	for line := range lines {
		if span := line.Span; span != last.Span {
			list.Spans[span.ID], list.Origins[span.ID] = Span{ManifestName: span.Resource}, *span
		}
		sameMessage := line.Span == last.Span && line.Level == last.Level && line.Time.Equal(last.Time)
		list.Segments = append(list.Segments, Segment{
			SpanID: line.Span.ID, Time: line.Time, Text: line.Text + "\n", Level: strings.ToUpper(string(line.Level)),
			Anchor: line.Level.AtLeast(logs.Warn) && !sameMessage,
		})
		last = line
	}
	return list
}

// Lines puts the segments together, numbered from 1.
func (l *LogList) Lines() []logs.Line {
	var lines []logs.Line
	spans := map[string]*logs.SpanInfo{}
	unfinished := map[string]int{}
	for _, segment := range l.Segments {
		id := segment.SpanID
		if spans[id] == nil {
			spans[id] = l.spanInfo(id)
		}
		level, err := logs.ParseLevel(segment.Level)
		if err != nil {
			level = logs.Info
		}
		for piece := range strings.Lines(segment.Text) {
			at, open := unfinished[id]
			if !open {
				at = len(lines)
				lines = append(lines, logs.Line{Seq: uint64(at) + 1, Time: segment.Time, Level: level, Span: spans[id]})
			}
			text, finished := strings.CutSuffix(piece, "\n")
			lines[at].Text += text
			if unfinished[id] = at; finished {
				delete(unfinished, id)
			}
		}
	}
	return lines
}

func (l *LogList) spanInfo(id string) *logs.SpanInfo {
	if info, known := l.Origins[id]; known {
		return &info
	}
	info := &logs.SpanInfo{ID: id, Resource: l.Spans[id].ManifestName, Source: logs.Runtime}
	if strings.HasPrefix(id, "build:") || strings.HasPrefix(id, "tiltfile:") {
		info.Source = logs.Build
	}
	return info
}
