package kube

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"time"
)

const (
	// maxLogLine bounds the memory for one line; the rest of a longer one is dropped.
	maxLogLine = 1 << 20
	// logSilence is how long a stream may say nothing before it is opened again. Kubelets
	// can go on following a file that has been rotated away, and reopening loses nothing.
	logSilence = 30 * time.Second
)

// ErrLogSilent ends a read that has had nothing for a while. Read again.
var ErrLogSilent = errors.New("the log has been silent")

// LogReader reads one container's log, across reconnections and restarts, giving each line once.
type LogReader struct {
	client                    *Client
	namespace, pod, container string
	cursor                    logCursor
	// interrupted is set once a stream has ended for any reason but its silence.
	interrupted bool
}

// NewLogReader starts at since, by our clock, or, if that is zero, at the beginning.
func (c *Client) NewLogReader(namespace, pod, container string, since time.Time) *LogReader {
	if !since.IsZero() {
		since = since.Add(-time.Duration(c.clockLag.Load()))
	}
	return &LogReader{client: c, namespace: namespace, pod: pod, container: container, cursor: logCursor{since: since}}
}

// LogRun says which run of a container to read.
type LogRun int

// The runs that the kubelet can serve.
const (
	RunningRun  LogRun = iota // followed until it ends
	FinishedRun               // the latest, which has ended
	PreviousRun
)

// Read writes the lines of run that are new to w, whole lines at a time.
func (r *LogReader) Read(ctx context.Context, run LogRun, w io.Writer) error {
	// The kubelet serves whichever run is current, and the pod's status may not show yet that this
	// is a new one. Its lines would move the cursor past the last words of the old. Mostly there is none.
	if r.interrupted && run != PreviousRun {
		if err := r.read(ctx, PreviousRun, w); IsOutage(err) {
			return err
		}
	}
	err := r.read(ctx, run, w)
	r.interrupted = run != PreviousRun && !errors.Is(err, ErrLogSilent)
	return err
}

func (r *LogReader) read(ctx context.Context, run LogRun, w io.Writer) error {
	query := url.Values{"container": {r.container}, "timestamps": {"true"}}
	switch run {
	case RunningRun:
		query.Set("follow", "true")
	case PreviousRun:
		query.Set("previous", "true")
	}
	if from := r.cursor.rewind(); !from.IsZero() {
		query.Set("sinceTime", from.UTC().Format(time.RFC3339))
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(logSilence, func() { cancel(ErrLogSilent) })
	defer silence.Stop()
	body, err := r.client.open(ctx, request{path: podsIn(r.namespace).path(r.pod, "log"), query: query, accept: "*/*"})
	if err == nil {
		err = r.cursor.copy(w, body, run != RunningRun, func() { silence.Reset(logSilence) })
		_ = body.Close()
	}
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// logCursor knows which lines have been given. The API resumes only at a whole
// second, and stdout's and stderr's timestamps interleave out of order, so it
// goes back over the last two seconds and counts off the lines seen in them.
type logCursor struct {
	since  time.Time
	newest time.Time
	counts [2]int // lines seen in newest's second, and in the one before
	skip   int    // of those, how many the current stream has yet to repeat
}

// rewind prepares for a new stream and returns where that must start.
func (c *logCursor) rewind() time.Time {
	if c.newest.IsZero() {
		return c.since
	}
	c.skip = c.counts[0] + c.counts[1]
	return time.Unix(c.newest.Unix()-1, 0)
}

// admit reports whether the next line of the stream is new.
func (c *logCursor) admit(stamp time.Time) bool {
	if stamp.Before(c.since) {
		return false
	}
	if c.skip > 0 && !stamp.After(c.newest) {
		c.skip--
		return false
	}
	c.skip = 0
	switch ahead := stamp.Unix() - c.newest.Unix(); {
	case ahead > 1:
		c.counts = [2]int{1, 0}
	case ahead == 1:
		c.counts = [2]int{1, c.counts[0]}
	case ahead >= -1:
		c.counts[-ahead]++
	}
	if stamp.After(c.newest) {
		c.newest = stamp
	}
	return true
}

// copy passes on the new lines of a stream. A last line with no newline counts only
// when the run has finished: otherwise the stream may have been cut in the middle of it.
func (c *logCursor) copy(w io.Writer, stream io.Reader, finished bool, alive func()) error {
	reader := bufio.NewReaderSize(stream, 16<<10)
	var line, batch []byte
	for first := true; ; {
		piece, err := reader.ReadSlice('\n')
		if len(line) < maxLogLine {
			line = append(line, piece...)
		}
		if err == nil || errors.Is(err, io.EOF) && len(line) > 0 {
			stamp, text, _ := bytes.Cut(bytes.TrimSuffix(line, []byte("\n")), []byte(" "))
			at, stampErr := time.Parse(time.RFC3339Nano, string(stamp))
			switch whole := err == nil || finished; {
			case stampErr != nil && first && err == nil:
				// The runtime stores a long line in pieces, and the stream has started after its first.
			case stampErr != nil && (whole || line[0] < '0' || line[0] > '9'):
				// The kubelet reports its own failures in the stream.
				err = fmt.Errorf("%.300s", bytes.TrimSpace(line))
			case stampErr == nil && whole && c.admit(at):
				batch = append(append(batch, text...), '\n')
			}
			line, first = line[:0], false
		}
		ended := err != nil && !errors.Is(err, bufio.ErrBufferFull)
		if unread, _ := reader.Peek(reader.Buffered()); ended || bytes.IndexByte(unread, '\n') < 0 {
			alive()
			if len(batch) > 0 {
				if _, err := w.Write(batch); err != nil {
					return err
				}
				batch = batch[:0]
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if ended {
			return err
		}
	}
}
