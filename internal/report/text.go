package report

import (
	"fmt"
	"strings"

	"github.com/joust-dev/joust/internal/termtext"
	"github.com/joust-dev/joust/internal/view"
)

const maxDetailWidth = 80

// Text is the table of resources, then the cause of each failure.
func (s *Status) Text(color bool) string {
	rows := [][]string{{"RESOURCE", "TYPE", "STATUS", "DETAIL"}}
	for _, r := range s.Resources {
		detail := termtext.Truncate(termtext.Plain(r.Detail), maxDetailWidth)
		detail = strings.TrimSpace(detail + "  " + termtext.Plain(strings.Join(r.Links, " ")))
		kind := r.Type
		if r.Cluster != "" {
			kind += " on " + termtext.Plain(r.Cluster)
		}
		rows = append(rows, []string{termtext.Plain(r.Name), kind, paint(r.Health, color), detail})
	}
	return Table(rows) + s.failures()
}

// failures is a paragraph for each failed resource.
func (s *Status) failures() string {
	var text strings.Builder
	for _, r := range s.Resources {
		if f := r.Failure; f != nil {
			where := f.Stage
			if f.Step != "" {
				where += ", step " + f.Step
			}
			fmt.Fprintf(&text, "\n%s (%s): %s\n", r.Name, where, strings.ReplaceAll(f.Message, "\n", "\n  "))
			for _, line := range f.Output {
				fmt.Fprintf(&text, "  │ %s\n", line)
			}
		}
	}
	return termtext.Block(text.String(), false)
}

func paint(health string, color bool) string {
	var style termtext.Style
	switch view.Health(health) {
	case view.HealthOK:
		style.Fg = termtext.Green
	case view.HealthError:
		style.Fg = termtext.Red
	case view.HealthPending, view.HealthUpdating:
		style.Fg = termtext.Yellow
	default:
		color = false
	}
	if !color {
		return health
	}
	return style.Render(health)
}

// Table lines up rows of equal length by the width that a terminal gives them.
func Table(rows [][]string) string {
	widths := make([]int, len(rows[0]))
	width := func(cell string) int { return termtext.Width(termtext.Plain(cell)) }
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], width(cell))
		}
	}
	var text strings.Builder
	for _, row := range rows {
		var line strings.Builder
		for i, cell := range row {
			line.WriteString(cell + strings.Repeat(" ", widths[i]-width(cell)+2))
		}
		text.WriteString(strings.TrimRight(line.String(), " ") + "\n")
	}
	return text.String()
}

// Summary is the one line that a live project needs, with the manual resources that are behind.
func (s *Status) Summary() string {
	var behind []string
	for _, r := range s.Resources {
		if len(r.PendingFiles) > 0 {
			behind = append(behind, termtext.Plain(r.Name))
		}
	}
	if len(behind) == 0 {
		return "Live.\n"
	}
	return "Live, except for changes that wait for a trigger in " + strings.Join(behind, ", ") + ".\n"
}
