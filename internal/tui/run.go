// Package tui is the terminal UI. It knows the daemon only as a view.Backend.
//
// tview runs the event loop and the input fields. The table and the log draw
// themselves, since tview's own would hold every row and read users' text as
// markup. All of ui belongs to tview's goroutine; others reach it through post.
// Each key, with its help and palette entry, is one row of the table in keys.go.
package tui

import (
	"context"
	"os"
	"sync"
	"time"

	"github.com/gdamore/tcell/v2"
	"github.com/rivo/tview"
	"golang.org/x/term"

	"github.com/joust-dev/joust/internal/logs"
	"github.com/joust-dev/joust/internal/pace"
	"github.com/joust-dev/joust/internal/usererr"
	"github.com/joust-dev/joust/internal/view"
)

const (
	// frame is the least time between two draws that no key asked for.
	frame          = 2 * view.Frame
	reconnectEvery = 500 * time.Millisecond
)

// Options shape one run of the UI.
type Options struct {
	// Reconnect finds the daemon again after it was lost. It is nil when the daemon is in this process.
	Reconnect func() (view.Backend, error)
	// Level and Source are the log's first filters. Resources, if any, are all that the merged log shows.
	Level     logs.Level
	Source    logs.Source
	Resources []string
}

// Usable reports whether this process has a terminal to itself that the UI can be drawn on.
func Usable() bool {
	return term.IsTerminal(int(os.Stdin.Fd())) && term.IsTerminal(int(os.Stdout.Fd())) && os.Getenv("TERM") != "dumb" && inForeground()
}

// Run shows the UI until its user leaves or ctx ends, and restores the terminal.
func Run(ctx context.Context, backend view.Backend, options Options) error {
	theme, err := chooseTheme(os.Getenv, askBackground)
	if err != nil {
		return err
	}
	defer guardTerminal()()
	screen, err := tcell.NewScreen()
	if err == nil {
		err = screen.Init()
	}
	if err != nil {
		return &usererr.Error{What: "cannot draw on this terminal", Cause: err, Next: "Check $TERM, or use `joust up --stream` or `joust logs`."}
	}
	newUI(ctx, screen, theme, options).run(backend)
	return nil
}

func (u *ui) run(backend view.Backend) {
	defer u.quit()
	u.app = tview.NewApplication().SetScreen(u.screen).EnablePaste(true).SetRoot(u, true)
	// A copy of the event keeps tview from acting on Ctrl-C itself.
	u.app.SetInputCapture(func(event *tcell.EventKey) *tcell.EventKey { copied := *event; return &copied })
	u.setMouse(true)
	u.backend = backend
	go u.watch(backend)
	go u.pump()
	_ = u.app.Run() // it fails only when the terminal has closed, which is a way to leave
}

// A wish says what should bring on the next draw, besides input and posts.
type wish struct {
	after time.Duration
	logs  <-chan struct{}
}

// mailbox carries work to tview's goroutine. Senders never wait.
type mailbox struct {
	mu     sync.Mutex
	posted []func()
	state  *view.State // only the latest matters
	bell   chan struct{}
	wishes chan wish
}

func (m *mailbox) send(fill func()) {
	m.mu.Lock()
	fill()
	m.mu.Unlock()
	pace.Signal(m.bell)
}

// post runs change on the UI's goroutine, before the next draw.
func (u *ui) post(change func()) {
	u.mail.send(func() { u.mail.posted = append(u.mail.posted, change) })
}

func (u *ui) readMail() {
	u.mail.mu.Lock()
	posted, state := u.mail.posted, u.mail.state
	u.mail.posted, u.mail.state = nil, nil
	u.mail.mu.Unlock()
	if state != nil {
		u.setState(state)
	}
	for _, change := range posted {
		change()
	}
}

// publishWish ends each draw.
func (u *ui) publishWish() {
	select {
	case <-u.mail.wishes:
	default:
	}
	u.mail.wishes <- u.wish
}

// pump asks for a draw when there is something new, and at most once a frame.
func (u *ui) pump() {
	defer u.app.QueueUpdate(u.app.Stop)
	timer := time.NewTimer(time.Hour)
	defer timer.Stop()
	var current wish
	for u.ctx.Err() == nil {
		select {
		case <-u.ctx.Done():
			return
		case current = <-u.mail.wishes:
			timer.Reset(current.after)
			continue
		case <-u.mail.bell:
		case <-current.logs:
		case <-timer.C:
		}
		next := time.After(frame)
		u.app.QueueUpdateDraw(u.readMail)
		current = wish{}
		<-next
	}
}

// watch feeds the UI from the daemon, and from its successors.
func (u *ui) watch(backend view.Backend) {
	for {
		lost := u.watchOnce(backend)
		if u.ctx.Err() != nil || u.options.Reconnect == nil {
			u.quit()
			return
		}
		u.post(func() { u.lost = lost })
		if !pace.Sleep(u.ctx, reconnectEvery) {
			return
		}
		if next, err := u.options.Reconnect(); err == nil {
			backend = next
		}
	}
}

// watchOnce returns why it lost the daemon. The log is taken anew on each connection, so no line shows twice.
func (u *ui) watchOnce(backend view.Backend) error {
	ctx, cancel := context.WithCancel(u.ctx)
	defer cancel()
	connected := false
	err := backend.Watch(ctx, func(state *view.State) {
		u.mail.send(func() { u.mail.state = state })
		if !connected {
			connected = true
			store := backend.Logs(ctx)
			u.post(func() { u.connect(backend, store) })
		}
	})
	if err == nil {
		return context.Canceled
	}
	return err
}
