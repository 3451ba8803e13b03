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
)

// Span writes the lines of one update, process or container. It is safe for concurrent use.
type Span struct {
	store *Store
	info  *SpanInfo

	mu        sync.Mutex
	partial   []byte
	cut       bool // the rest of the present line is dropped
	shown     bool // the present line has been emitted before its end came
	timer     *time.Timer
	landmarks landmarks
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
	sp.take("", p)
	switch {
	case len(sp.partial) == 0:
		if sp.timer != nil {
			sp.timer.Stop()
		}
	case sp.timer == nil:
		sp.timer = time.AfterFunc(partialDelay, func() {
			sp.mu.Lock()
			defer sp.mu.Unlock()
			sp.emitPartial("")
		})
	default:
		sp.timer.Reset(partialDelay)
	}
	return len(p), nil
}

// take emits the whole lines of p, in chunks that are small enough to be evicted one by one.
func (sp *Span) take(level Level, p []byte) {
	for rest := p; len(rest) > 0; {
		piece := rest[:min(len(rest), maxChunk)]
		rest = rest[len(piece):]
		if sp.cut {
			var ended bool
			_, piece, ended = bytes.Cut(piece, []byte{'\n'})
			sp.cut = !ended
		}
		if sp.shown {
			piece, sp.shown = bytes.TrimPrefix(bytes.TrimPrefix(piece, []byte{'\r'}), []byte{'\n'}), false
		}
		sp.store.keepPace()
		if end := bytes.LastIndexByte(piece, '\n'); end >= 0 {
			sp.emit(level, string(sp.partial)+string(piece[:end]))
			sp.partial, piece = nil, piece[end+1:]
		}
		sp.partial = append(sp.partial, piece...)
		if len(sp.partial) >= maxLine {
			sp.emitPartial(level)
			sp.emit(Warn, "… the rest of that line is dropped: it is over 1 MiB long …")
			sp.partial, sp.cut, sp.shown = nil, true, false
		}
	}
}

// emitPartial makes a line of the unfinished one, but for an end that may yet become a secret or a character.
func (sp *Span) emitPartial(level Level) {
	text := sp.store.Scrub(string(sp.partial))
	end := len(text) - sp.store.secrets.unfinished(text)
	for start := max(end-utf8.UTFMax+1, 0); start < end; start++ {
		if !utf8.FullRuneInString(text[start:end]) {
			end = start
		}
	}
	if end > 0 {
		sp.emit(level, text[:end])
		sp.shown = end == len(text)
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
	text := strings.TrimSuffix(fmt.Sprintf(format, args...), "\n")
	if len(text) <= maxChunk {
		sp.emit(level, text)
		return
	}
	cut := sp.cut
	sp.cut, sp.shown = false, false
	sp.take(level, []byte(text+"\n"))
	sp.cut = cut
}

func (sp *Span) emit(level Level, text string) {
	known := sp.store.secrets.masks.Load()
	text = strings.ToValidUTF8(sp.store.Scrub(text), "\uFFFD")
	if strings.IndexByte(text, '\r') >= 0 {
		text = strings.TrimSuffix(strings.ReplaceAll(text, "\r\n", "\n"), "\r")
	}
	if prefix := sp.info.Prefix; prefix != "" {
		text = prefix + strings.ReplaceAll(text, "\n", "\n"+prefix)
	}
	c := &chunk{time: time.Now(), span: sp.info, level: level, own: level != "", text: text}
	sp.store.add(c, known)
	sp.pin(c)
}
