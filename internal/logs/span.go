package logs

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"
	"sync"
	"time"
	"unicode/utf8"
)

const (
	// maxLine is the length at which a line is cut, so that it cannot evict its neighbours.
	maxLine  = 1 << 20
	maxChunk = 32 << 10
	// partialDelay is how long text with no line ending, such as a prompt, waits for the rest.
	partialDelay = time.Second
	// pinnedAfterFailure is how much of an update's output is pinned, from its first failure on.
	pinnedAfterFailure = 64 << 10
)

// Span writes the lines of one update, process or container. It is safe for concurrent use.
type Span struct {
	store *Store
	info  *SpanInfo

	mu      sync.Mutex
	partial []byte
	cut     bool // the rest of the present line is dropped
	timer   *time.Timer
	failed  bool
	pinned  int
}

// Span returns a writer of lines. It costs nothing until written to, and needs no closing but a Flush.
func (s *Store) Span(info SpanInfo) *Span {
	info.Source = cmp.Or(info.Source, Runtime)
	return &Span{store: s, info: &info}
}

// Info says whose lines these are.
func (sp *Span) Info() SpanInfo { return *sp.info }

// Write takes a program's output, in pieces of any size. It never fails.
func (sp *Span) Write(p []byte) (int, error) {
	sp.mu.Lock()
	defer sp.mu.Unlock()
	for rest := p; len(rest) > 0; {
		piece := rest[:min(len(rest), maxChunk)]
		rest = rest[len(piece):]
		if sp.cut {
			var ended bool
			_, piece, ended = bytes.Cut(piece, []byte{'\n'})
			sp.cut = !ended
		}
		sp.store.keepPace()
		if end := bytes.LastIndexByte(piece, '\n'); end >= 0 {
			sp.emit("", string(sp.partial)+string(piece[:end]))
			sp.partial, piece = nil, piece[end+1:]
		}
		sp.partial = append(sp.partial, piece...)
		if len(sp.partial) >= maxLine {
			sp.emitPartial()
			sp.emit(Warn, "… the rest of that line is dropped: it is over 1 MiB long …")
			sp.partial, sp.cut = nil, true
		}
	}
	switch {
	case len(sp.partial) == 0:
		if sp.timer != nil {
			sp.timer.Stop()
		}
	case sp.timer == nil:
		sp.timer = time.AfterFunc(partialDelay, func() {
			sp.mu.Lock()
			defer sp.mu.Unlock()
			sp.emitPartial()
		})
	default:
		sp.timer.Reset(partialDelay)
	}
	return len(p), nil
}

// emitPartial makes a line of the unfinished one, but for an end that may yet become a secret or a character.
func (sp *Span) emitPartial() {
	text := sp.store.Scrub(string(sp.partial))
	end := len(text) - sp.store.secrets.unfinished(text)
	for start := max(end-utf8.UTFMax+1, 0); start < end; start++ {
		if !utf8.FullRuneInString(text[start:end]) {
			end = start
		}
	}
	if end > 0 {
		sp.emit("", text[:end])
	}
	sp.partial = []byte(text[end:])
}

// Flush ends an unfinished line. Call it when the program has ended.
func (sp *Span) Flush() {
	sp.mu.Lock()
	defer sp.mu.Unlock()
	sp.flush()
}

func (sp *Span) flush() {
	if len(sp.partial) > 0 {
		sp.emit("", string(sp.partial))
		sp.partial = nil
	}
}

// Debugf logs a message that front ends show only on request.
func (sp *Span) Debugf(format string, args ...any) { sp.logf(Debug, format, args...) }

// Infof logs a message of the daemon's own, of one or more lines.
func (sp *Span) Infof(format string, args ...any) { sp.logf(Info, format, args...) }

// Warnf logs a warning.
func (sp *Span) Warnf(format string, args ...any) { sp.logf(Warn, format, args...) }

// Errorf logs an error.
func (sp *Span) Errorf(format string, args ...any) { sp.logf(Error, format, args...) }

func (sp *Span) logf(level Level, format string, args ...any) {
	sp.mu.Lock()
	defer sp.mu.Unlock()
	sp.flush()
	sp.emit(level, strings.TrimSuffix(fmt.Sprintf(format, args...), "\n"))
}

func (sp *Span) emit(level Level, text string) {
	text = strings.ToValidUTF8(sp.store.Scrub(text), "\uFFFD")
	if strings.IndexByte(text, '\r') >= 0 {
		text = strings.TrimSuffix(strings.ReplaceAll(text, "\r\n", "\n"), "\r")
	}
	if prefix := sp.info.Prefix; prefix != "" {
		text = prefix + strings.ReplaceAll(text, "\n", "\n"+prefix)
	}
	sp.store.add(&chunk{time: time.Now(), span: sp.info, level: level, own: level != "", text: text, pinned: sp.pins(text)})
}

// pins reports whether text belongs to the first failure of an update, which a long test run must not push out.
func (sp *Span) pins(text string) bool {
	if sp.info.Source != Build || sp.pinned >= pinnedAfterFailure {
		return false
	}
	sp.failed = sp.failed || mentionsFailure(text)
	if sp.failed {
		sp.pinned += len(text) + chunkOverhead
	}
	return sp.failed
}

func mentionsFailure(text string) bool {
	for _, word := range []string{"FAIL", "ERROR", "rror:", "panic:", "Traceback", "not ok ", "✕", "✗"} {
		if strings.Contains(text, word) {
			return true
		}
	}
	return false
}
