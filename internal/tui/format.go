package tui

import (
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/joust-dev/joust/internal/view"
)

// symbol tells the states of health apart without colour, too.
func (t *theme) symbol(health view.Health) span {
	switch health {
	case view.HealthError:
		return span{"✗", t.bad}
	case view.HealthUpdating:
		return span{"◐", t.accent}
	case view.HealthPending:
		return span{"○", t.busy}
	case view.HealthOK:
		return span{"✓", t.good}
	case view.HealthDisabled:
		return span{"⊘", t.faint}
	}
	return span{"·", t.faint}
}

// bar draws a share from 0 to 1.
func (t *theme) bar(share float64, width int) line {
	full := max(0, min(width, int(share*float64(width)+0.4)))
	return line{{strings.Repeat("━", full), t.accent}, {strings.Repeat("─", width-full), t.rule}}
}

// took shows how long something ran, in at most six cells.
func took(d time.Duration) string {
	switch {
	case d < time.Second:
		return fmt.Sprintf("%dms", max(0, d.Milliseconds()))
	case d < time.Minute:
		return fmt.Sprintf("%.1fs", d.Truncate(100*time.Millisecond).Seconds())
	}
	return duration.HumanDuration(d)
}

// since returns the time from start to now in whole seconds, and keeps it up to date on screen.
func (u *ui) since(start time.Time) string {
	d := max(0, u.now.Sub(start))
	u.redrawWithin(time.Second - d%time.Second)
	return duration.HumanDuration(d)
}

// age is since for what may be old. After a minute it moves only with the clock.
func (u *ui) age(start time.Time) string {
	switch d := u.now.Sub(start); {
	case start.IsZero():
		return ""
	case d >= time.Minute:
		return duration.ShortHumanDuration(d)
	}
	return u.since(start)
}

// timeOfDay shows t in the zone of the UI's clock.
func (u *ui) timeOfDay(t time.Time) string { return t.In(u.now.Location()).Format(time.TimeOnly) }

// shortPaths drops the project's folder from the paths in text.
func (u *ui) shortPaths(text string) string {
	dir, _ := filepath.Split(u.state.Project.Tiltfile)
	if len(dir) < 2 {
		return text
	}
	return strings.ReplaceAll(text, dir, "")
}

func shortURL(url string) string { return strings.TrimSuffix(strings.TrimPrefix(url, "http://"), "/") }
