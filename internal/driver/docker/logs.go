package docker

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/moby/moby/api/pkg/stdcopy"
	"github.com/moby/moby/client"

	"github.com/joust-dev/joust/internal/pace"
)

// LogCursor is how far a container's log has been read.
type LogCursor struct {
	// Since leaves out earlier lines.
	Since time.Time
	// Standard output and error are stamped apart, so only each one's own times are in order.
	streams [2]streamCursor
	// pastDamage has the next reading start at the end.
	pastDamage bool
}

// streamCursor passes on the stamped messages of one stream, except those that it has passed on before.
type streamCursor struct {
	last   time.Time
	atLast int // messages with that time

	out      io.Writer
	replayed int // of those, the ones seen again on this connection
	caughtUp bool
}

func (s *streamCursor) Write(message []byte) (int, error) {
	stamp, text, _ := bytes.Cut(message, []byte(" "))
	at, err := time.Parse(time.RFC3339Nano, string(stamp))
	switch {
	case err != nil:
		return s.out.Write(message) // the engine's own remark
	case !s.caughtUp && at.Before(s.last):
		return len(message), nil
	case !s.caughtUp && at.Equal(s.last) && s.replayed < s.atLast:
		s.replayed++
		return len(message), nil
	case at.Equal(s.last):
		s.atLast++
	default:
		s.last, s.atLast = at, 1
	}
	s.caughtUp = true
	_, err = s.out.Write(text)
	return len(message), err
}

// rewind readies the cursor for a new connection, and returns the time to read from.
func (c *LogCursor) rewind(out io.Writer) time.Time {
	since := c.Since
	for i := range c.streams {
		s := &c.streams[i]
		s.out, s.replayed, s.caughtUp = out, 0, false
		if overlap := s.last.Add(-time.Second); overlap.After(since) {
			since = overlap
		}
	}
	return since
}

// Logs copies a container's output to out, from the cursor on, until the container stops.
// Calls with the same cursor lose no line and repeat none.
func (c *Client) Logs(ctx context.Context, container Container, cursor *LogCursor, out io.Writer) error {
	for {
		before := cursor.position()
		err := c.stream(ctx, func(ctx context.Context, api *client.Client) error {
			return c.readLog(ctx, api, container, cursor, out)
		})
		damaged := errors.Is(err, errDamagedLog)
		if err != nil && !damaged {
			return err
		}
		// After a crash of the engine a line of its file may be torn, and every reading stops there.
		if cursor.pastDamage = damaged && cursor.position() == before; cursor.pastDamage {
			_, _ = fmt.Fprintf(out, "[some lines may be missing here: %v]\n", err)
		}
		// An engine also ends the stream when it shuts down but keeps its containers, and old ones at a rotation.
		if now, err := c.Container(ctx, container.ID); err != nil || now.Status != "running" {
			return err
		}
		if !pace.Sleep(ctx, 250*time.Millisecond) {
			return ctx.Err()
		}
	}
}

var errDamagedLog = errors.New("the engine cannot read its log")

func (c *LogCursor) position() [2]int64 {
	return [2]int64{c.streams[0].last.UnixNano(), c.streams[1].last.UnixNano()}
}

func (c *Client) readLog(ctx context.Context, api *client.Client, container Container, cursor *LogCursor, out io.Writer) error {
	options := client.ContainerLogsOptions{ShowStdout: true, ShowStderr: true, Timestamps: true, Follow: true}
	if since := cursor.rewind(out); !since.IsZero() {
		options.Since = since.Format(time.RFC3339Nano)
	}
	if cursor.pastDamage {
		options.Tail = "0"
	}
	body, err := api.ContainerLogs(ctx, container.ID, options)
	if err != nil {
		return c.explain(err)
	}
	defer func() { _ = body.Close() }()
	if container.TTY {
		err = copyLines(&cursor.streams[0], body)
	} else {
		_, err = stdcopy.StdCopy(&cursor.streams[0], &cursor.streams[1], body)
	}
	if err == nil || ctx.Err() != nil {
		return ctx.Err()
	}
	if complaint, ok := strings.CutPrefix(err.Error(), "error from daemon in stream: "); ok {
		return fmt.Errorf("%w: %s", errDamagedLog, strings.TrimSpace(complaint))
	}
	return c.unreachable(err)
}

// copyLines writes one line at a time. A terminal's log has no frames to say where messages end.
func copyLines(w io.Writer, r io.Reader) error {
	lines := bufio.NewReaderSize(r, 64<<10)
	for {
		line, err := lines.ReadSlice('\n')
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) && !errors.Is(err, io.EOF) {
			return err
		}
		if _, failure := w.Write(line); failure != nil || errors.Is(err, io.EOF) {
			return failure
		}
	}
}
