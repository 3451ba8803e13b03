package tui

import (
	"bytes"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gdamore/tcell/v2"

	"github.com/joust-dev/joust/internal/logs"
	"github.com/joust-dev/joust/internal/termtext"
	"github.com/joust-dev/joust/internal/view"
)

func TestAFailureOutOfSightShowsItsCause(t *testing.T) {
	state := crowd(300)
	state.Resources = append(state.Resources, shop().Resource("worker"))
	s := newStage(t, 80, 24, state)
	s.press("G")
	s.want("service-299", "✗ worker  container worker exited with code 1")
	s.press("!")
	s.want("▌✗ worker", "└ container worker exited")
	s.press("h")
	s.want("▌▸ backend", "└ worker: container worker exited")
}

func TestSelectionFollowsItsResource(t *testing.T) {
	s := newStage(t, 80, 24, shop())
	s.press(":")
	s.enter("db")
	s.want("▌✓ db")
	next := shop()
	next.Resources = slices.Delete(next.Resources, 1, 3)
	next.Resource("db").Labels = []string{"storage"}
	s.setState(next)
	s.want("▌✓ db", "▾ storage")
	s.setState(&view.State{})
	s.want("▌  All resources")
}

func TestClusterTroubleIsABanner(t *testing.T) {
	state := shop()
	state.Clusters[0].Error = "the API server does not answer"
	newStage(t, 80, 24, state).want("✗ kind-dev", "✗ the API server does not answer")
}

func TestAnyKeysAtAnySize(t *testing.T) {
	keys := strings.Fields("j k h l g G pgup pgdn enter esc esc tab 1 2 3 a ! e space L S w T J ? ctrl-d ctrl-u")
	random := rand.New(rand.NewPCG(1, 2))
	state := shop()
	state.Resource("api").Name = "名前\x1b[2J[red]" + strings.Repeat("長", 60)
	s := newStage(t, 80, 24, state)
	s.write("worker", logs.Info, numbered(1, 100)+"\n"+strings.Repeat("世界\t", 100))
	s.keys = slices.DeleteFunc(s.keys, func(b binding) bool { return b.keys[0] == "tab" }) // the YAML tab needs a daemon
	for range 1500 {
		if random.IntN(5) == 0 {
			s.sim.SetSize(1+random.IntN(120), 1+random.IntN(30))
		}
		s.press(keys[random.IntN(len(keys))])
		if slices.ContainsFunc(s.screen.cells, func(c cell) bool { return strings.ContainsAny(c.text, "\x1b\t") }) {
			t.Fatal("a control character reached the screen")
		}
	}
}

// recordingTTY is a terminal of 160x50 that types nothing and keeps what it is sent.
type recordingTTY struct {
	bytes.Buffer
	drained chan struct{}
}

func (r *recordingTTY) Read([]byte) (int, error) { <-r.drained; return 0, io.EOF }
func (r *recordingTTY) Drain() error             { close(r.drained); return nil }
func (r *recordingTTY) Start() error             { return nil }
func (r *recordingTTY) Stop() error              { return nil }
func (r *recordingTTY) Close() error             { return nil }
func (r *recordingTTY) NotifyResize(func())      {}
func (r *recordingTTY) WindowSize() (tcell.WindowSize, error) {
	return tcell.WindowSize{Width: 160, Height: 50}, nil
}

func TestIdleDrawsOnlyTheClock(t *testing.T) {
	t.Setenv("LC_ALL", "C.UTF-8")
	t.Setenv("TERM", "xterm-256color")
	tty := &recordingTTY{drained: make(chan struct{})}
	screen, err := tcell.NewTerminfoScreenFromTty(tty)
	if err != nil {
		t.Fatal(err)
	}
	if err := screen.Init(); err != nil {
		t.Fatal(err)
	}
	defer screen.Fini()
	s := newStage(t, 160, 50, crowd(300))
	s.screen.Screen = screen
	s.write("service-001", logs.Info, numbered(1, 100))
	s.draw()
	if s.wish.after != time.Minute {
		t.Errorf("the next draw is due in %v, not at the next minute", s.wish.after)
	}
	tty.Reset()
	s.clock = func() time.Time { return noon.Add(time.Minute) }
	s.draw()
	if sent := termtext.Plain(strings.ReplaceAll(tty.String(), "\r", "")); sent != "1" {
		t.Errorf("a minute later it sent %q, not just the clock's last digit", sent)
	}
}

func TestChooseTheme(t *testing.T) {
	for _, c := range []struct {
		env, answer string
		want        *theme
	}{
		{"", "\x1b]11;rgb:ffff/fafa/f0f0\x1b\\\x1b[?62c", lightTheme()},
		{"COLORFGBG=0;15", "\x1b]11;rgb:1e/1e/2e\a", darkTheme()},
		{"COLORFGBG=0;default;15", "\x1b[?62c", lightTheme()},
		{"", "", terminalTheme()},
		{"JOUST_THEME=dark", "\x1b]11;rgb:ffff/ffff/ffff\a", darkTheme()},
		{"NO_COLOR=1", "", colorlessTheme()},
		{"JOUST_THEME=pink", "", nil},
	} {
		name, value, _ := strings.Cut(c.env, "=")
		got, err := chooseTheme(func(key string) string { return map[string]string{name: value}[key] }, func() string { return c.answer })
		if (err != nil) != (c.want == nil) || err == nil && got.accent != c.want.accent {
			t.Errorf("%s with answer %q: got %v, %v", c.env, c.answer, got, err)
		}
	}
}
