package tui

import (
	"math"
	"slices"
	"strings"

	"github.com/gdamore/tcell/v2"
)

// A binding is something that a key does. The help, the palette and the footer are made from these.
type binding struct {
	section string
	keys    []string
	help    string
	run     func(*ui)
	// when is nil for a key that always applies.
	when func(*ui) bool
}

func (b binding) applies(u *ui) bool { return b.when == nil || b.when(u) }

// The sections of the help. The palette leaves out the first.
const (
	moveSection    = "Move"
	viewSection    = "Look"
	logSection     = "Logs"
	actSection     = "Act"
	generalSection = "General"
)

const (
	farAway = math.MaxInt32
	// sideStep is how many cells one key scrolls unwrapped lines.
	sideStep = 16
)

func bindings() []binding {
	var all []binding
	var section string
	var when func(*ui) bool
	bind := func(keys, help string, run func(*ui)) {
		all = append(all, binding{section, strings.Fields(keys), help, run, when})
	}

	section = moveSection
	bind("j down", "Down", func(u *ui) { u.move(1) })
	bind("k up", "Up", func(u *ui) { u.move(-1) })
	bind("h left", "Fold, or scroll left", func(u *ui) { u.sideways(-1) })
	bind("l right", "Unfold, or scroll right", func(u *ui) { u.sideways(1) })
	bind("g home", "Top", func(u *ui) { u.move(-farAway) })
	bind("G end", "Bottom", func(u *ui) { u.move(farAway) })
	bind("pgdn ctrl-f", "Page down", func(u *ui) { u.move(u.pageRows()) })
	bind("pgup ctrl-b", "Page up", func(u *ui) { u.move(-u.pageRows()) })
	bind("ctrl-d", "Scroll the pane down", func(u *ui) { u.scrollPane(u.paneRows() / 2) })
	bind("ctrl-u", "Scroll the pane up", func(u *ui) { u.scrollPane(-u.paneRows() / 2) })
	bind("enter", "Open", (*ui).open)
	bind("esc", "Clear, or go back", (*ui).back)
	bind("tab", "Next tab", func(u *ui) { u.showTab(u.tab + 1) })
	bind("shift-tab", "Previous tab", func(u *ui) { u.showTab(u.tab - 1) })

	section = viewSection
	bind("1", "Show logs", func(u *ui) { u.showTab(logsTab) })
	bind("2 p", "Show pods, or nodes", func(u *ui) { u.showTab(podsTab) })
	bind("3 i", "Why it updated, or waits", func(u *ui) { u.showTab(whyTab) })
	bind("4 y", "Show YAML", func(u *ui) { u.showTab(yamlTab) })
	bind("O", "Show any API object", (*ui).pickObject)
	bind("a", "Go to all resources", func(u *ui) { u.selectRow(0) })
	bind("!", "Go to the next failure", (*ui).nextFailure)
	bind("/", "Search the pane", (*ui).askSearch)
	when = func(u *ui) bool { return u.search != nil }
	bind("n", "Next match", func(u *ui) { u.findMatch(false) })
	bind("N", "Previous match", func(u *ui) { u.findMatch(true) })

	section, when = logSection, nil
	bind("e", "Jump to the last error", (*ui).findError)
	when = func(u *ui) bool { return u.tab == logsTab }
	bind("space", "Pause or follow", func(u *ui) { u.log.togglePause() })
	bind("f", "Filter by regexp", (*ui).askFilter)
	bind("L", "Filter by level", (*ui).cycleLevel)
	bind("S", "Filter by source", (*ui).cycleSource)
	bind("w", "Wrap lines, or not", func(u *ui) { u.log.wrap, u.log.shift = !u.log.wrap, 0 })
	bind("T", "Show timestamps, or not", func(u *ui) { u.log.timestamps = !u.log.timestamps })
	bind("J", "Show JSON raw, or readable", func(u *ui) { u.log.readableJSON = !u.log.readableJSON })
	bind("W", "Save the log to a file", (*ui).askSave)

	section, when = actSection, nil
	bind("t r", "Trigger an update", (*ui).trigger)
	bind("c", "Cancel the update", (*ui).cancel)
	bind("d", "Disable or enable", (*ui).toggleEnabled)
	bind("m", "Manual or automatic updates", (*ui).toggleTriggerMode)
	bind("b", "Press a button", (*ui).pickButton)
	bind("o", "Open a link", (*ui).pickLink)
	bind("s", "Open a shell", (*ui).openShell)
	bind("A", "Edit Tiltfile arguments", (*ui).askArgs)

	section = generalSection
	bind(":", "Command palette", (*ui).openPalette)
	bind("?", "Help", (*ui).openHelp)
	bind("M", "Free or capture the mouse", (*ui).toggleMouse)
	bind("ctrl-l", "Redraw the screen", func(u *ui) { u.screen.Sync() })
	bind("q ctrl-c", "Quit", (*ui).leave)
	return all
}

// keyName returns a key's character, or a lower-case name such as "enter" or "ctrl-d".
func keyName(event *tcell.EventKey) string {
	switch {
	case event.Key() == tcell.KeyBacktab:
		return "shift-tab"
	case event.Key() != tcell.KeyRune:
		return strings.ToLower(tcell.KeyNames[event.Key()])
	case event.Modifiers()&tcell.ModCtrl != 0:
		return "ctrl-" + string(event.Rune())
	case event.Rune() == ' ':
		return "space"
	}
	return string(event.Rune())
}

func (u *ui) paneRows() int {
	if u.tab == logsTab {
		return u.log.height
	}
	return u.pager.height
}

func (u *ui) pageRows() int {
	if u.zoomed {
		return max(1, u.paneRows()-1)
	}
	return u.table.inSight
}

func (u *ui) move(rows int) {
	switch {
	case !u.zoomed:
		u.selectRow(u.table.index + min(rows, len(u.table.rows)))
	case u.tab != logsTab:
		u.pager.move(min(rows, len(u.pager.rows)))
	case rows == farAway:
		u.log.follow()
	case rows == -farAway:
		u.log.jump(0)
	default:
		u.log.scroll(rows)
	}
}

func (u *ui) sideways(direction int) {
	if !u.zoomed {
		u.fold(direction < 0)
	} else if u.tab == logsTab && !u.log.wrap {
		u.log.shift = max(0, min(u.log.shift+direction*sideStep, maxShown))
	}
}

// open goes one level deeper: into the pane, then into the log of a pod or container.
func (u *ui) open() {
	if at := u.pager.chosen; u.zoomed && u.tab == podsTab && at.pod != "" {
		u.showTab(logsTab)
		u.log.place = at
		u.log.follow()
	}
	u.zoomed = true
}

// backStep returns what Esc would do now, and a word for it.
func (u *ui) backStep() (step func(), label string) {
	onLog := u.tab == logsTab
	switch {
	case u.search != nil:
		return func() { u.search, u.log.marked, u.log.hunt, u.pager.marked = nil, 0, nil, 0 }, "clear"
	case onLog && u.filtered():
		return u.clearFilters, "clear"
	case onLog && u.log.place.pod != "":
		return func() {
			u.showTab(podsTab)
			u.pager.chosen, u.log.place = u.log.place, place{}
			u.log.follow()
		}, "back"
	case u.zoomed:
		return func() { u.zoomed = false }, "back"
	case onLog && u.log.paused:
		return u.log.follow, ""
	}
	return func() { u.showTab(logsTab) }, ""
}

func (u *ui) back() {
	step, _ := u.backStep()
	step()
}

func (u *ui) leave() { u.quit() }

func (u *ui) toggleMouse() {
	if u.setMouse(!u.mouse); u.mouse {
		u.tell("The mouse clicks and scrolls.")
	} else {
		u.tell("The mouse selects text. M captures it again.")
	}
}

// hints lists the keys that matter now, most useful first.
func (u *ui) hints() (hints []hint) {
	offer := func(applies bool, key, label string) {
		if applies {
			at := slices.IndexFunc(u.keys, func(b binding) bool { return slices.Contains(b.keys, key) })
			hints = append(hints, hint{key, label, u.keys[at].run})
		}
	}
	r, onLog, onPod := u.table.current().resource(), u.tab == logsTab, u.tab == podsTab && u.pager.chosen.pod != ""
	_, backLabel := u.backStep()
	offer(backLabel != "", "esc", backLabel)
	offer(u.search != nil, "n", "next")
	offer(u.search != nil, "N", "previous")
	offer(onLog && u.log.paused, "space", "follow")
	offer(!u.zoomed, "enter", "open")
	offer(u.zoomed && onPod, "enter", "logs")
	offer(u.zoomed && onPod, "s", "shell")
	offer(u.tab == yamlTab, "O", "any object")
	if r != nil && !u.zoomed {
		offer(r.Status.Current != nil, "c", "cancel")
		offer(r.Status.Current == nil && !r.Status.Disabled, "t", "trigger")
		offer(r.Status.Disabled, "d", "enable")
		offer(len(r.Status.Links) > 0, "o", "link")
	}
	offer(!u.zoomed && len(u.buttons()) > 0, "b", "buttons")
	offer(!u.zoomed && (r == nil || !failing(r)) && slices.ContainsFunc(u.state.Resources, failing), "!", "failure")
	offer(u.search == nil, "/", "search")
	offer(onLog && !u.log.paused && u.zoomed, "space", "pause")
	offer(onLog, "e", "error")
	offer(onLog, "f", "filter")
	offer(r != nil && u.zoomed && !r.Status.Disabled, "t", "trigger")
	offer(r != nil && !u.zoomed && !r.Status.Disabled, "s", "shell")
	offer(r != nil && !u.zoomed && !r.Status.Disabled && canDisable(r), "d", "disable")
	offer(onLog, "L", "level")
	offer(onLog && u.zoomed, "S", "source")
	offer(onLog, "w", "wrap")
	offer(onLog && u.zoomed, "T", "times")
	offer(onLog && u.zoomed, "W", "save")
	return hints
}
