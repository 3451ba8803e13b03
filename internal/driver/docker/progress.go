package docker

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/joust-dev/joust/internal/imageref"
)

const (
	// tailLines of a failing step's output go into the error.
	tailLines = 10
	// maxPartial bounds a line that never ends, such as a progress bar.
	maxPartial = 16 << 10
)

// Stage is one step of a build.
type Stage struct {
	Name              string
	Cached            bool
	Started, Finished time.Time
	Error             string
}

// Position reads the 2 and 5 in a name such as "[build 2/5] RUN make".
func (s Stage) Position() (position, of int, numbered bool) {
	label, _, _ := strings.Cut(s.Name, "]")
	_, err := fmt.Sscanf(label[strings.LastIndexAny(label, "[ ")+1:], "%d/%d", &position, &of)
	return position, of, err == nil
}

type step struct {
	Stage
	id        string
	announced bool
	partial   []byte
	tail      []string
}

// quiet steps are the builder's own chores, shown only if they fail or take long.
func (s *step) quiet() bool {
	return strings.HasPrefix(s.Name, "[internal]") || strings.HasPrefix(s.Name, "[auth]") || s.Name == "exporting to image"
}

// progress prints steps that may run at the same time as readable lines, and remembers enough to explain a failure.
type progress struct {
	log      io.Writer
	onStages func([]Stage)
	steps    []*step
	speaking *step // whose name was printed last
}

func (p *progress) printf(format string, args ...any) {
	_, _ = fmt.Fprintf(p.log, format, args...) // a log that fails does not stop a build
}

func (p *progress) find(id string) *step {
	if at := slices.IndexFunc(p.steps, func(s *step) bool { return s.id == id }); at >= 0 {
		return p.steps[at]
	}
	return nil
}

// start notes a step; at is zero for one that is only planned.
func (p *progress) start(id, name string, at time.Time) {
	s := p.find(id)
	if s == nil {
		s = &step{id: id, Stage: Stage{Name: name}}
		p.steps = append(p.steps, s)
	}
	if !at.IsZero() && s.Started.IsZero() {
		s.Started = at
		if !s.quiet() {
			p.announce(s, "")
			p.report()
		}
	}
}

func (p *progress) announce(s *step, note string) {
	p.printf("%s%s\n", s.Name, note)
	s.announced, p.speaking = true, s
}

func (p *progress) output(id string, text []byte) {
	s := p.find(id)
	if s == nil {
		p.printf("%s", text)
		return
	}
	s.partial = append(s.partial, text...)
	for {
		line, rest, ended := bytes.Cut(s.partial, []byte("\n"))
		if !ended && len(line) < maxPartial {
			return
		}
		p.line(s, string(line))
		s.partial = rest
	}
}

func (p *progress) line(s *step, text string) {
	if p.speaking != s {
		p.announce(s, "")
	}
	p.printf("    %s\n", text)
	s.tail = append(s.tail[max(0, len(s.tail)+1-tailLines):], text)
}

func (p *progress) endLine(s *step) {
	if len(s.partial) > 0 {
		p.line(s, string(s.partial))
		s.partial = nil
	}
}

func (p *progress) flush() {
	for _, s := range p.steps {
		p.endLine(s)
	}
}

func (p *progress) finish(id string, at time.Time, cached bool, failure string) {
	s := p.find(id)
	if s == nil || !s.Finished.IsZero() && failure == s.Error {
		return
	}
	p.endLine(s)
	s.Finished, s.Cached, s.Error = at, cached, failure
	if s.Started.IsZero() {
		s.Started = at
	}
	took := at.Sub(s.Started)
	note := fmt.Sprintf("done in %.1fs", took.Seconds())
	switch {
	case failure != "":
		note = "failed"
	case s.quiet() && took < time.Second:
		return
	case cached:
		note = "cached"
	}
	if p.speaking == s {
		p.printf("    (%s)\n", note)
	} else {
		p.announce(s, " ("+note+")")
	}
	p.report()
}

func (p *progress) report() {
	if p.onStages == nil {
		return
	}
	var stages []Stage
	for _, s := range p.steps {
		if s.announced {
			stages = append(stages, s.Stage)
		}
	}
	p.onStages(stages)
}

// explain names the step that failed and adds its last lines.
func (p *progress) explain(err error) error {
	for _, s := range p.steps {
		if s.Error == "" || strings.Contains(s.Error, "context canceled") {
			continue // stopped because another step failed
		}
		failure := fmt.Errorf("build step %s failed: %s", s.Name, shortCause(s.Error))
		if image := fetchedBy(s.Name); image != "" && unanswered(s.Error) {
			ref, _ := imageref.Parse(image) // the classic builder leaves variables in it
			return outage{failure, ref}
		}
		return errors.Join(failure, lastLines(s.tail))
	}
	return fmt.Errorf("build failed: %w", err)
}

// shortCause drops the command from the builder's message, since the step's name has it.
func shortCause(message string) string {
	for _, marker := range []string{"exit code: ", "returned a non-zero code: "} {
		if at := strings.LastIndex(message, marker); at >= 0 {
			return "exit code " + message[at+len(marker):]
		}
	}
	return message
}

func lastLines(tail []string) error {
	if len(tail) == 0 {
		return nil
	}
	return errors.New(strings.Join(tail, "\n"))
}
