package tui

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/gdamore/tcell/v2"
	"github.com/rivo/tview"

	"github.com/joust-dev/joust/internal/logs"
	"github.com/joust-dev/joust/internal/view"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

const (
	minWidth, minHeight = 40, 10
	noticeTime          = 5 * time.Second
	wheelRows           = 3
)

// A tab is one of the things that the pane below the table can show.
type tab int

const (
	logsTab tab = iota
	podsTab
	whyTab
	yamlTab
	tabCount
)

var tabNames = [tabCount]string{"Logs", "Pods", "Why", "YAML"}

// ui is the whole screen, as one tview primitive.
type ui struct {
	*tview.Box
	ctx     context.Context
	quit    context.CancelFunc
	app     *tview.Application
	screen  *frameScreen
	theme   *theme
	options Options
	clock   func() time.Time
	mail    mailbox
	keys    []binding

	backend view.Backend
	state   *view.State
	lost    error // why there is no daemon

	table  table
	log    logPane
	pager  pager
	object objectPane
	tab    tab
	// zoomed gives the pane the screen and the keys that move.
	zoomed bool
	search *regexp.Regexp
	// searchText is search as it was typed.
	searchText string
	dialog     dialog
	notice     span
	noticeEnds time.Time
	mouse      bool

	// Each draw sets these.
	now     time.Time
	wish    wish
	targets []target
	quoted  map[*joustv1.Failure]string // saves looking for last words twice
}

// A target is a part of the screen that answers the mouse.
type target struct {
	area  canvas
	click func()
	wheel func(rows int)
}

func newUI(ctx context.Context, screen tcell.Screen, theme *theme, options Options) *ui {
	u := &ui{
		Box: tview.NewBox(), screen: newFrameScreen(screen), theme: theme, options: options, clock: time.Now,
		mail: mailbox{bell: make(chan struct{}, 1), wishes: make(chan wish, 1)}, keys: bindings(),
		table: table{folded: map[string]bool{}},
		log:   logPane{store: logs.New(), level: options.Level, source: options.Source, wrap: true, readableJSON: true},
	}
	u.ctx, u.quit = context.WithCancel(ctx)
	u.setState(&view.State{})
	return u
}

func (u *ui) connect(backend view.Backend, store *logs.Store) {
	if u.lost != nil {
		u.tell("Reconnected.")
	}
	u.backend, u.lost, u.log.store = backend, nil, store
	u.log.follow()
}

func (u *ui) setState(state *view.State) {
	before := u.table.selected
	u.state = state
	u.table.build(state)
	if u.table.selected != before {
		u.selectionChanged()
	} else if scope := u.logScope(); !slices.Equal(scope, u.log.resources) {
		u.log.resources = scope
		u.log.refilter()
	}
}

// logScope names the resources whose lines belong to the selected row.
func (u *ui) logScope() []string {
	if row := u.table.current(); row.kind != allRow {
		return names(row.resources)
	}
	return u.options.Resources
}

func (u *ui) selectRow(index int) {
	if before := u.table.selected; u.table.moveTo(index) != before {
		u.selectionChanged()
	}
}

func (u *ui) selectionChanged() {
	u.log.resources, u.log.place = u.logScope(), place{}
	u.log.follow()
	u.pager, u.object = pager{}, objectPane{}
}

func (u *ui) showTab(t tab) {
	if t = (t + tabCount) % tabCount; t != u.tab {
		u.tab, u.pager, u.object = t, pager{}, objectPane{}
	}
}

func (u *ui) setMouse(on bool) {
	if u.mouse = on; on {
		u.screen.EnableMouse(tcell.MouseButtonEvents)
	} else {
		u.screen.DisableMouse()
	}
}

// tell shows a message in the footer, until the next key or for a few seconds.
func (u *ui) tell(format string, args ...any) {
	u.notice, u.noticeEnds = span{fmt.Sprintf(format, args...), u.theme.text}, u.clock().Add(noticeTime)
}

// complain shows an error in the footer until the next key.
func (u *ui) complain(err error) {
	u.notice, u.noticeEnds = span{"✗ " + err.Error(), u.theme.bad}, time.Time{}
}

// redrawWithin asks for another draw, for something on screen that will be out of date by then.
func (u *ui) redrawWithin(d time.Duration) { u.wish.after = min(u.wish.after, d) }

func (u *ui) onClick(area canvas, click func()) {
	u.targets = append(u.targets, target{area: area, click: click})
}

func (u *ui) onWheel(area canvas, wheel func(rows int)) {
	u.targets = append(u.targets, target{area: area, wheel: wheel})
}

// Draw implements tview.Primitive.
func (u *ui) Draw(tcell.Screen) {
	u.now, u.targets, u.quoted = u.clock(), u.targets[:0], map[*joustv1.Failure]string{}
	u.wish = wish{after: u.now.Truncate(time.Minute).Add(time.Minute).Sub(u.now)}
	defer u.publishWish()
	u.screen.HideCursor()
	c := canvas{screen: u.screen, width: u.screen.width, height: u.screen.height}
	if c.width < minWidth || c.height < minHeight {
		c.print(0, 0, span{fmt.Sprintf("joust needs %dx%d", minWidth, minHeight), u.theme.text})
		return
	}
	u.drawHeader(c.rows(0, 1))
	body := c.rows(1, c.height-2)
	y := u.drawBanner(body)
	y += u.drawTable(body.rows(y, body.height/2+1))
	pane := body.rows(y+1, body.height)
	u.onClick(pane, func() { u.zoomed = true })
	u.onWheel(pane, u.scrollPane)
	if u.tab == logsTab {
		u.drawLog(pane)
	} else {
		u.drawDocument(pane)
	}
	u.drawTabs(body.rows(y, 1))
	if u.dialog != nil {
		u.targets = u.targets[:0]
		u.dialog.draw(u, c)
	}
	u.drawFooter(c.rows(c.height-1, 1))
}

func (u *ui) scrollPane(rows int) {
	if u.tab == logsTab {
		u.log.scroll(rows)
	} else {
		u.pager.scroll(rows)
	}
}

// InputHandler implements tview.Primitive.
func (u *ui) InputHandler() func(*tcell.EventKey, func(tview.Primitive)) {
	return func(event *tcell.EventKey, _ func(tview.Primitive)) { u.handleKey(event) }
}

func (u *ui) handleKey(event *tcell.EventKey) {
	u.notice = span{}
	// A terminal reports Esc and a key that follows it at once as Alt and that key.
	if event.Modifiers()&tcell.ModAlt != 0 && u.dialog == nil {
		u.back()
	}
	switch name := keyName(event); {
	case u.dialog == nil:
		for _, b := range u.keys {
			if slices.Contains(b.keys, name) && b.applies(u) {
				b.run(u)
				return
			}
		}
	case name == "esc" || name == "ctrl-c":
		u.dialog = nil
	default:
		u.dialog.key(u, name, event)
	}
}

// PasteHandler implements tview.Primitive. Pasted text is never taken for keys.
func (u *ui) PasteHandler() func(string, func(tview.Primitive)) {
	return func(text string, _ func(tview.Primitive)) {
		if u.dialog != nil {
			u.dialog.paste(text)
		}
	}
}

// MouseHandler implements tview.Primitive.
func (u *ui) MouseHandler() func(tview.MouseAction, *tcell.EventMouse, func(tview.Primitive)) (bool, tview.Primitive) {
	return func(action tview.MouseAction, event *tcell.EventMouse, _ func(tview.Primitive)) (bool, tview.Primitive) {
		for _, t := range slices.Backward(u.targets) {
			switch {
			case !t.area.contains(event.Position()):
				continue
			case action == tview.MouseLeftDown && t.click != nil:
				t.click()
			case action == tview.MouseScrollUp && t.wheel != nil:
				t.wheel(-wheelRows)
			case action == tview.MouseScrollDown && t.wheel != nil:
				t.wheel(wheelRows)
			default:
				continue
			}
			return true, nil
		}
		return false, nil
	}
}

func names(resources []*view.Resource) []string {
	names := make([]string, len(resources))
	for i, r := range resources {
		names[i] = r.Name
	}
	return names
}
