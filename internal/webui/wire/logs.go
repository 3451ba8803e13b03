package wire

import (
	"fmt"
	"time"

	"github.com/joust-dev/joust/internal/logs"
)

// LogBatch is a list of lines that says only once what neighbours share.
type LogBatch struct {
	Spans []logs.SpanInfo `json:"spans,omitempty"`
	Runs  []LogRun        `json:"runs,omitempty"`
}

// LogRun is consecutive lines of one write.
type LogRun struct {
	// Seq is that of the first line.
	Seq uint64 `json:"seq"`
	// Span is an index into the batch's spans.
	Span    int        `json:"span"`
	Time    time.Time  `json:"time"`
	Level   logs.Level `json:"level"`
	Own     bool       `json:"own,omitempty"`
	Dropped int        `json:"dropped,omitempty"`
	Texts   []string   `json:"texts"`
}

// Pack makes a batch of lines.
func Pack(lines []logs.Line) LogBatch {
	var batch LogBatch
	spans := map[logs.SpanInfo]int{}
	for i, line := range lines {
		if i > 0 && continues(lines[i-1], line) {
			run := &batch.Runs[len(batch.Runs)-1]
			run.Texts = append(run.Texts, line.Text)
			continue
		}
		span, known := spans[*line.Span]
		if !known {
			span = len(batch.Spans)
			spans[*line.Span] = span
			batch.Spans = append(batch.Spans, *line.Span)
		}
		batch.Runs = append(batch.Runs, LogRun{
			Seq: line.Seq, Span: span, Time: line.Time, Level: line.Level, Own: line.Own, Dropped: line.Dropped, Texts: []string{line.Text},
		})
	}
	return batch
}

func continues(last, next logs.Line) bool {
	return next.Seq == last.Seq+1 && next.Span == last.Span && next.Level == last.Level && next.Own == last.Own &&
		next.Time.Equal(last.Time) && next.Dropped == 0 && last.Dropped == 0
}

// Unpack returns the batch's lines.
func (b LogBatch) Unpack() ([]logs.Line, error) {
	var lines []logs.Line
	for _, run := range b.Runs {
		if run.Span < 0 || run.Span >= len(b.Spans) {
			return nil, fmt.Errorf("log line %d names span %d of %d", run.Seq, run.Span, len(b.Spans))
		}
		for i, text := range run.Texts {
			lines = append(lines, logs.Line{
				Seq: run.Seq + uint64(i), Time: run.Time, Level: run.Level, Text: text, Span: &b.Spans[run.Span], Own: run.Own, Dropped: run.Dropped,
			})
		}
	}
	return lines, nil
}
