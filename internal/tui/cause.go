package tui

import (
	"slices"
	"strings"

	"github.com/joust-dev/joust/internal/report"
	"github.com/joust-dev/joust/internal/termtext"
	"github.com/joust-dev/joust/internal/view"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

// maxCause is more of a cause than any screen has room for.
const maxCause = 2000

// causeLines go under a failing resource, in three rows at most. A folded group speaks for its first failing member.
func (u *ui) causeLines(r row, width int) []line {
	at := -1
	if r.kind == resourceRow || r.kind == groupRow && u.table.folded[r.group] {
		at = slices.IndexFunc(r.resources, failing)
	}
	if at < 0 {
		return nil
	}
	headline, detail := u.cause(r.resources[at])
	if r.kind == groupRow {
		headline = r.resources[at].Name + ": " + headline
	}
	rows := line{{headline, u.theme.bad}}.wrapWords(width-causeIndent-1, 3)
	if len(rows) == 3 {
		rows = []line{rows[0], append(rows[1], rows[2]...)} // drawing cuts it short
	}
	if detail != "" {
		rows = append(rows, line{{detail, u.theme.text}})
	}
	return rows
}

// cause returns the first line of a failure's message, and its second or else the last words of what failed.
func (u *ui) cause(r *view.Resource) (headline, detail string) {
	message := r.Status.Failure.Message
	headline, detail, _ = strings.Cut(u.shortPaths(strings.TrimSpace(message[:min(len(message), maxCause)])), "\n")
	if detail, _, _ = strings.Cut(strings.TrimSpace(detail), "\n"); detail == "" {
		detail = u.lastWords(r)
	}
	return headline, strings.Join(strings.Fields(detail), " ")
}

// lastWords returns the last output of the command or container that failed.
func (u *ui) lastWords(r *view.Resource) string {
	failure := r.Status.Failure
	if words, known := u.quoted[failure]; known || failure.SpanID+failure.Pod+failure.Container == "" {
		return words
	}
	if failure.Stage != joustv1.StageRuntime && r.Type != joustv1.ResourceLocal {
		return "" // a build's or a deploy's error quotes what matters
	}
	const lookBack = 8
	scope, _ := report.FailureQuery(r).Filter() // only a pattern can be refused
	words := ""
	for _, l := range u.log.store.Tail(lookBack, 0, scope) {
		segments, _ := segmentsOf(l.Text[:min(len(l.Text), maxCause)], true)
		if text := strings.TrimSpace(termtext.Join(segments)); !l.Own && text != "" {
			words = text
		}
	}
	u.quoted[failure] = words
	return words
}
