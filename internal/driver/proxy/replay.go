package proxy

import (
	"io"
	"net/http"
	"sync"
)

const maxReplay = 1 << 20

// replay streams a request body and remembers its first MiB for another try.
// The source is read in a goroutine, so that closing a reader always unblocks it.
// A nil *replay is a request with no body.
type replay struct {
	source io.Reader
	chunk  []byte

	mu      sync.Mutex
	changed sync.Cond
	kept    []byte
	dropped int // bytes before kept
	err     error
	filling bool
	current *replayReader
}

func newReplay(body io.Reader) *replay {
	if body == nil || body == http.NoBody {
		return nil
	}
	r := &replay{source: body, chunk: make([]byte, 32<<10)}
	r.changed.L = &r.mu
	return r
}

// reader returns the body from its start.
func (r *replay) reader() io.ReadCloser {
	if r == nil {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.current = &replayReader{replay: r}
	return r.current
}

// rewindIf cuts off the current reader, if the body can be sent again and wanted agrees.
func (r *replay) rewindIf(wanted func() bool) bool {
	if r == nil {
		return wanted()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.dropped+len(r.kept) > maxReplay || !wanted() {
		return false
	}
	r.current = nil
	r.changed.Broadcast()
	return true
}

func (r *replay) fill() {
	n, err := r.source.Read(r.chunk)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.kept, r.err, r.filling = append(r.kept, r.chunk[:n]...), err, false
	r.changed.Broadcast()
}

type replayReader struct {
	replay *replay
	offset int
}

func (rr *replayReader) Read(p []byte) (int, error) {
	r := rr.replay
	r.mu.Lock()
	defer r.mu.Unlock()
	for r.current == rr {
		if unread := r.kept[rr.offset-r.dropped:]; len(unread) > 0 {
			n := copy(p, unread)
			rr.offset += n
			return n, nil
		}
		if r.err != nil {
			return 0, r.err
		}
		if rr.offset > maxReplay {
			r.kept, r.dropped = r.kept[:0], rr.offset
		}
		if !r.filling {
			r.filling = true
			go r.fill()
		}
		r.changed.Wait()
	}
	return 0, io.ErrClosedPipe
}

func (rr *replayReader) Close() error {
	r := rr.replay
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.current == rr {
		r.current = nil
		r.changed.Broadcast()
	}
	return nil
}
