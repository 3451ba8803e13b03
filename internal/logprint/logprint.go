// Package logprint writes log lines as text, each behind its resource's name.
package logprint

import (
	"bufio"
	"io"
	"iter"
	"strings"

	"github.com/joust-dev/joust/internal/logs"
	"github.com/joust-dev/joust/internal/termtext"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

const nameWidth = 13

// Options shape the output.
type Options struct {
	// Color keeps the lines' own colours, and adds them to warnings and errors.
	Color bool
	// NoNames leaves out the resource's name.
	NoNames bool
}

// Printer is not safe for concurrent use.
type Printer struct {
	options  Options
	out      *bufio.Writer
	resource string // whose prefix is cached
	prefix   string
}

// New returns a printer to w.
func New(w io.Writer, options Options) *Printer {
	return &Printer{options: options, out: bufio.NewWriterSize(w, 64<<10)}
}

// Print writes the lines, with nothing in them that could control a terminal, and flushes.
func (p *Printer) Print(lines iter.Seq[logs.Line]) error {
	for line := range lines {
		if name := line.Span.Resource; name != p.resource {
			p.resource, p.prefix = name, p.prefixOf(name)
		}
		// The writer keeps its first error for Flush.
		_, _ = p.out.WriteString(p.prefix)
		_, _ = p.out.WriteString(p.text(line))
		_ = p.out.WriteByte('\n')
	}
	return p.out.Flush()
}

func (p *Printer) text(line logs.Line) string {
	switch {
	case !p.options.Color:
		return termtext.Plain(line.Text)
	case line.Level == logs.Error:
		return termtext.Style{Fg: termtext.Red}.Render(termtext.Plain(line.Text))
	case line.Level == logs.Warn:
		return termtext.Style{Fg: termtext.Yellow}.Render(termtext.Plain(line.Text))
	default:
		return termtext.Styled(line.Text)
	}
}

func (p *Printer) prefixOf(resource string) string {
	if p.options.NoNames || resource == "" || resource == tiltv1.MainTiltfileName {
		return ""
	}
	name := termtext.Truncate(termtext.Plain(resource), nameWidth)
	return strings.Repeat(" ", max(nameWidth-termtext.Width(name), 0)) + name + " │ "
}
