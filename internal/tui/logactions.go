package tui

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/joust-dev/joust/internal/logprint"
	"github.com/joust-dev/joust/internal/logs"
	"github.com/joust-dev/joust/internal/termtext"
	"github.com/joust-dev/joust/internal/view"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// A hunt is a search through the log that may take several draws. It wraps round once.
type hunt struct {
	wanted  func(logs.Line) bool
	back    bool
	at      uint64 // the last line looked at
	wrapped bool
	// notFound is what to say if there is no such line.
	notFound string
}

// startHunt looks on from the marked line if that is in sight, else from the edge of the view.
func (p *logPane) startHunt(h hunt) {
	switch {
	case p.paused && p.marked >= p.top.seq && p.marked <= p.bottom && p.marked != 0:
		h.at = p.marked
	case !p.paused && h.back:
		h.at = p.store.Last() + 1
	case h.back:
		h.at = p.bottom + 1
	default:
		h.at = max(p.top.seq, 1) - 1
	}
	p.hunt = &h
}

func (u *ui) continueHunt(b *budget) {
	p := &u.log
	for h := p.hunt; h != nil && !b.spent; h = p.hunt {
		var lines iter.Seq[logs.Line]
		if h.back {
			lines = p.store.Before(h.at, p.window.scope)
		} else {
			lines, _ = p.store.After(h.at, p.window.scope)
		}
		for l := range b.within(lines) {
			if h.at = l.Seq; p.window.passes(l) && h.wanted(l) {
				p.jump(l.Seq)
				p.hunt, p.marked, p.reveal = nil, l.Seq, true
				if h.wrapped {
					u.tell("Wrapped round to the other end of the log.")
				}
				return
			}
		}
		switch {
		case b.spent:
		case h.wrapped:
			p.hunt = nil
			u.tell("%s", h.notFound)
		default:
			h.wrapped, h.at = true, 0 // which is the start to After and the end to Before
		}
	}
}

func (u *ui) askSearch() {
	u.ask("/", "", func(text string) error {
		u.search, u.searchText, u.log.marked = nil, text, 0
		if text == "" {
			return nil
		}
		pattern := regexp.QuoteMeta(text)
		if text == strings.ToLower(text) {
			pattern = "(?i)" + pattern
		}
		var err error
		if u.search, err = regexp.Compile(pattern); err == nil {
			u.findMatch(u.tab == logsTab) // in a log, the newest matters most
		}
		return err
	})
}

func (u *ui) findMatch(back bool) {
	search, readable := u.search, u.log.readableJSON
	notFound := fmt.Sprintf("No match for %q.", u.searchText)
	if u.tab != logsTab {
		if !u.pager.find(search, back) {
			u.tell("%s", notFound)
		}
		return
	}
	u.log.startHunt(hunt{back: back, notFound: notFound, wanted: func(l logs.Line) bool {
		segments, _ := segmentsOf(l.Text, readable && len(l.Text) <= maxShown)
		return search.MatchString(termtext.Join(segments))
	}})
}

// findError jumps to the last error, and to the one before when pressed again.
func (u *ui) findError() {
	u.showTab(logsTab)
	if u.log.marked == 0 {
		u.log.follow()
	}
	// Most programs give their lines no level, so their words count too.
	words := regexp.MustCompile(`\b(?:(?i:error|fatal|panic)\b[:\]!\[]|(?:ERROR|FATAL|FAIL|FAILED|Traceback)\b)|level=(?:error|fatal)`)
	u.log.startHunt(hunt{back: true, notFound: "No error in this log.", wanted: func(l logs.Line) bool {
		return l.Level == logs.Error || words.MatchString(termtext.Plain(l.Text))
	}})
}

func (u *ui) askFilter() {
	current := ""
	if u.log.grep != nil {
		current = u.log.grep.String()
	}
	u.ask("Show lines that match: ", current, func(text string) error {
		grep, err := regexp.Compile(text)
		if err != nil {
			return err
		}
		if u.log.grep = grep; text == "" {
			u.log.grep = nil
		}
		u.log.follow()
		return nil
	})
}

// after returns the item of a cycle that follows current.
func after[T comparable](current T, cycle ...T) T {
	return cycle[(slices.Index(cycle, current)+1)%len(cycle)]
}

func (u *ui) cycleLevel() {
	u.log.level = after(u.log.level, logs.Warn, logs.Error, logs.Debug, logs.Info)
	u.log.refilter()
}

func (u *ui) cycleSource() {
	u.log.source = after(u.log.source, "", logs.Build, logs.Runtime)
	u.log.refilter()
}

func (u *ui) filtered() bool {
	return u.log.grep != nil || u.log.level != u.options.Level || u.log.source != u.options.Source
}

func (u *ui) clearFilters() {
	u.log.grep, u.log.level, u.log.source = nil, u.options.Level, u.options.Source
	u.log.refilter()
}

// askSave writes every line that the filters pass, whole and without colour. It overwrites nothing.
func (u *ui) askSave() {
	row, window := u.table.current(), u.log.window
	title := strings.Trim(strings.ReplaceAll(tiltv1.SanitizeName(termtext.Plain(row.title())), " ", "-"), "()")
	suggestion := filepath.Join(os.TempDir(), title+u.clock().Format("-20060102-150405.log"))
	u.ask("Save to: ", suggestion, func(path string) error {
		if rest, inHome := strings.CutPrefix(path, "~/"); inHome {
			home, err := os.UserHomeDir()
			if err != nil {
				return err
			}
			path = filepath.Join(home, rest)
		}
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if errors.Is(err, fs.ErrExist) {
			return errors.New("that file exists: choose another name")
		} else if err != nil {
			return err
		}
		u.act("Saved the log to "+path, func(context.Context, view.Backend) error {
			lines, _ := window.store.After(0, window.scope)
			err := logprint.New(file, logprint.Options{NoNames: row.kind == resourceRow}).Print(func(yield func(logs.Line) bool) {
				lines(func(l logs.Line) bool { return !window.passes(l) || yield(l) })
			})
			return errors.Join(err, file.Close())
		})
		return nil
	})
}
