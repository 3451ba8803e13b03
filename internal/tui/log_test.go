package tui

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gdamore/tcell/v2"

	"github.com/joust-dev/joust/internal/logs"
)

// onAPI returns a stage whose whole screen is the log of api.
func onAPI(t *testing.T) *stage {
	s := newStage(t, 80, 24, shop())
	s.press("j j j enter")
	return s
}

func numbered(from, to int) string {
	var lines []string
	for i := from; i <= to; i++ {
		lines = append(lines, fmt.Sprintf("line %d.", i))
	}
	return strings.Join(lines, "\n")
}

func TestPauseHoldsTheViewUntilFollowing(t *testing.T) {
	s := onAPI(t)
	s.write("api", logs.Info, numbered(1, 3))
	s.want("line 3.", "following")
	s.press("space")
	s.write("api", logs.Info, numbered(4, 5000))
	s.want("line 1.", "line 3.", "!line 4.", "paused")
	s.press("space")
	s.want("line 4981.", "line 5000.", "!line 4980.", "following")
}

func TestScrollingVisitsEveryLineInBoundedMemory(t *testing.T) {
	s := onAPI(t)
	s.write("api", logs.Info, numbered(1, 1500))
	s.press("g")
	for top := 1; top+19 < 1500; top += 19 {
		s.want(fmt.Sprintf("─\n line %d.\n", top))
		s.press("pgdn")
		if held := len(s.log.window.entries); held > 4*windowLines {
			t.Fatalf("the window holds %d lines", held)
		}
	}
	s.want("line 1500.", "paused")
	s.press("j")
	s.want("following")
	s.press("k k")
	s.want("line 1479.", "!line 1478.", "!line 1499.", "paused")
}

func TestWrappedLinesScrollByRow(t *testing.T) {
	s := onAPI(t)
	s.write("api", logs.Info, "first\nstart"+strings.Repeat("x", 79*40)+"needle"+strings.Repeat("y", 79*40)+"end")
	s.want("yend", "!needle")
	s.press("/")
	s.enter("needle")
	s.want("xneedley", "!start")
	s.press("g j")
	s.want("─\n▌startx", "!first")
	s.press("w")
	s.want(" first\n▌startx", "xxx…\n")
	s.press("l")
	s.want("!start")
}

func TestSearchGoesBothWaysAndWrapsRound(t *testing.T) {
	s := onAPI(t)
	s.write("api", logs.Info, "old Ne\x1b[31medle\n"+numbered(1, 3000)+"\nmiddle needle\n"+numbered(1, 3000)+"\nnew needle")
	s.write("db", logs.Info, "foreign needle")
	s.press("/")
	s.enter("needle")
	s.want("▌new needle")
	s.press("N")
	s.want("▌middle needle")
	s.press("N")
	s.want("▌old Needle")
	for x := len(" old "); x < len(" old Needle"); x++ {
		if _, style, _ := s.sim.Get(x, 3); style != s.theme.currentMatch {
			t.Errorf("column %d of a match that changes colour halfway is not highlighted", x)
		}
	}
	s.press("N")
	s.want("▌new needle", "Wrapped round")
	s.press("n n")
	s.want("▌middle needle")
	s.press("/")
	s.enter("NEEDLE")
	s.want(`No match for "NEEDLE"`)
}

func TestFiltersAndTheLastError(t *testing.T) {
	s := onAPI(t)
	s.write("api", logs.Info, "error: by its words\n"+numbered(1, 40)+"\n0 errors")
	s.write("api", logs.Error, "by its level")
	s.write("api", logs.Debug, "chatter")
	s.write("api", logs.Info, numbered(41, 4000))
	s.press("e")
	s.want("▌by its level", "!chatter")
	s.press("e")
	s.want("▌error: by its words")
	s.press("G L")
	s.want("warn+", "by its level", "!line")
	s.press("esc f")
	s.enter("(")
	s.want("missing closing )")
	s.enter(`7|9)\.9|^line 12\.`)
	s.want(" line 12.\n\n")
	s.press("S")
	s.want("build", "No line passes")
	s.press("esc")
	s.want("line 4000.")
}

func TestAwkwardTextStaysInItsPane(t *testing.T) {
	s := onAPI(t)
	for _, text := range []string{
		"\x1b[2J\x1b[1;1H\x1b]0;title\a\x1b]52;c;aGk=\a", "bad \xff\xfe bytes", strings.Repeat("世", 200),
		strings.Repeat("x", 5<<20), strings.Repeat("\u0301", 5000), strings.Repeat("\t", 300), "👨‍👩‍👧‍👦 🇳🇴",
	} {
		s.write("api", logs.Info, text)
		s.write("api", logs.Info, `[red]markup["region"][-] `+"\x1b[31mcolour")
		for range 2 {
			rows := strings.Split(s.text(), "\n")
			if !strings.Contains(rows[0], "joust") || !strings.Contains(rows[2], "Logs") || !strings.Contains(rows[23], "quit") {
				t.Fatalf("the layout broke:\n%s", s.text())
			}
			s.want(`[red]markup["region"][-] colour`, "!\x1b", "!title")
			s.press("w")
		}
	}
	if s.styleAt("markup") != s.theme.text || s.styleAt("colour") != paletteStyle(1) {
		t.Error("markup must be plain, and ANSI colour kept")
	}
}

func TestNoColorLeavesNoColour(t *testing.T) {
	s := newStage(t, 80, 24, shop())
	s.theme = colorlessTheme()
	s.write("api", logs.Error, "\x1b[31;44mred on blue")
	s.want("red on blue", "✗ worker", "✓ api")
	for _, c := range s.screen.cells {
		if fg, bg, _ := c.style.Decompose(); fg != tcell.ColorDefault || bg != tcell.ColorDefault {
			t.Fatalf("%q has a colour", c.text)
		}
	}
}
