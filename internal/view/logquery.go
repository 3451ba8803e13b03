package view

import (
	"context"
	"regexp"

	"github.com/joust-dev/joust/internal/logs"
	"github.com/joust-dev/joust/internal/termtext"
	"github.com/joust-dev/joust/internal/usererr"
)

// A batch of lines is passed on once it is this big.
const (
	batchLines = 2000
	batchBytes = 256 << 10
)

// Filter returns the log store's form of the query. Grep sees a line's text without its colours.
func (q LogQuery) Filter() (logs.Filter, error) {
	f := logs.Filter{
		Resources: q.Resources, Span: q.Span, Source: q.Source, Pod: q.Pod, Container: q.Container, Level: q.Level, Since: q.Since,
	}
	if q.Grep != "" {
		pattern, err := regexp.Compile(q.Grep)
		if err != nil {
			return f, &usererr.Error{What: "cannot filter the log", Cause: err, Next: `Put \ before a character to match it as it is.`}
		}
		f.Match = func(text string) bool { return pattern.MatchString(termtext.Plain(text)) }
	}
	return f, nil
}

// Read passes the lines of from that q selects to take, in batches, oldest first.
func (q LogQuery) Read(ctx context.Context, from *logs.Store, take func([]logs.Line) error) error {
	filter, err := q.Filter()
	if err != nil {
		return err
	}
	cursor := q.After
	if q.Tail != nil {
		cursor = max(cursor, tailCursor(from, *q.Tail, filter))
	}
	for {
		lines, end := from.After(cursor, filter)
		var batch []logs.Line
		size := 0
		for line := range lines {
			batch, size = append(batch, line), size+len(line.Text)
			if len(batch) >= batchLines || size >= batchBytes {
				if err := take(batch); err != nil {
					return err
				}
				batch, size = nil, 0
			}
		}
		if len(batch) > 0 {
			if err := take(batch); err != nil {
				return err
			}
		}
		if !q.Follow {
			return nil
		}
		if cursor = end; ctx.Err() != nil {
			return context.Cause(ctx)
		}
		select {
		case <-from.Changed(cursor):
		case <-ctx.Done(): // one more round, for the daemon's last words
		}
	}
}

// tailCursor returns the cursor after which come the last n lines that pass the filter.
func tailCursor(from *logs.Store, n int, filter logs.Filter) uint64 {
	cursor := from.Last()
	for line := range from.Before(cursor+1, filter) {
		if n--; n < 0 {
			break
		}
		cursor = line.Seq - 1
	}
	return cursor
}
