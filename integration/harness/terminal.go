package harness

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// A Terminal is a tmux server of its own, with one pane.
//
// Wait for the screen before each key whose meaning depends on it. After Escape that is a must:
// a key that follows it at once reads as Alt and that key.
type Terminal struct {
	project *Project
	dir     string
}

// tmuxConfig lets programs set the clipboard, so that a test can see whether one has.
const tmuxConfig = `set -g status off
set -g set-clipboard on
set -g default-terminal tmux-256color
set -g history-limit 100000
`

// paneScript records the terminal's modes and the program's process id, and stays to show how it ended.
const paneScript = `dir=$1; shift
stty -g >"$dir/modes"
trap : INT
sh -c 'echo $$ >"$0/pid.new" && mv "$0/pid.new" "$0/pid" && exec "$@"' "$dir" "$@"
code=$?
: >"$dir/ended"
echo "[exit code $code]"
exec sleep 3600
`

// Terminal runs joust in a terminal of that size, until the test ends. A failed test shows the screen.
func (p *Project) Terminal(width, height int, args ...string) *Terminal {
	p.T.Helper()
	return p.TerminalWith(width, height, append([]string{Binary}, args...)...)
}

// TerminalWith is Terminal for any command.
func (p *Project) TerminalWith(width, height int, command ...string) *Terminal {
	p.T.Helper()
	NeedProgram(p.T, "tmux")
	dir, err := os.MkdirTemp(p.scratch, "tmux")
	p.must(err)
	term := &Terminal{project: p, dir: dir}
	script, config := filepath.Join(dir, "pane.sh"), filepath.Join(dir, "tmux.conf")
	p.must(os.WriteFile(script, []byte(paneScript), 0o600))
	p.must(os.WriteFile(config, []byte(tmuxConfig), 0o600))
	term.Tmux(append([]string{"-f", config, "new-session", "-d", "-x", strconv.Itoa(width), "-y", strconv.Itoa(height),
		"sh", script, dir}, command...)...)
	p.T.Cleanup(func() {
		defer term.Tmux("kill-server")
		if p.T.Failed() {
			p.T.Logf("the screen of %s:\n%s", strings.Join(command, " "), term.Screen())
		}
		if !term.ended() {
			term.Signal(syscall.SIGTERM)
			Eventually(p.T, "the terminal's program to end", term.ended)
		}
	})
	Eventually(p.T, "the terminal's program to start", func() bool { return exists(filepath.Join(dir, "pid")) })
	return term
}

func (term *Terminal) ended() bool { return exists(filepath.Join(term.dir, "ended")) }

// Tmux runs a tmux command on this terminal's server, and returns its output.
func (term *Terminal) Tmux(args ...string) string {
	p := term.project
	p.T.Helper()
	cmd := p.Command("tmux", append([]string{"-u", "-L", "joust"}, args...)...)
	cmd.Env = append(slices.Clone(cmd.Env), "TMUX_TMPDIR="+term.dir, "LC_ALL=C.UTF-8", "SHELL=/bin/sh", "COLORFGBG=")
	return p.Output(cmd)
}

// Signal sends a signal to the program.
func (term *Terminal) Signal(signal os.Signal) {
	term.project.T.Helper()
	text, err := os.ReadFile(filepath.Join(term.dir, "pid"))
	term.project.must(err)
	pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
	term.project.must(err)
	if process, err := os.FindProcess(pid); err == nil {
		_ = process.Signal(signal) // it may just have ended
	}
}

// Screen returns the text on screen.
func (term *Terminal) Screen() string { return term.Tmux("capture-pane", "-p") }

// StyledScreen returns it with the escape sequences of its colours.
func (term *Terminal) StyledScreen() string { return term.Tmux("capture-pane", "-p", "-e") }

// Await waits until one screen matches every regular expression, or with a leading "!" does not.
// In them, ^ and $ match at each row.
func (term *Terminal) Await(patterns ...string) *Terminal {
	term.project.T.Helper()
	Eventually(term.project.T, fmt.Sprintf("the screen to match %q", patterns), func() bool {
		screen := term.Screen()
		return !slices.ContainsFunc(patterns, func(pattern string) bool {
			pattern, absent := strings.CutPrefix(pattern, "!")
			return regexp.MustCompile("(?m)"+pattern).MatchString(screen) == absent
		})
	})
	return term
}

// Press sends keys by their tmux names, such as "j", "Enter" or "C-c".
func (term *Terminal) Press(keys ...string) *Terminal {
	term.project.T.Helper()
	term.Tmux(append([]string{"send-keys", "--"}, keys...)...)
	return term
}

// Type sends text, one key a character. tmux would take a semicolon at its end for its own.
func (term *Terminal) Type(text string) *Terminal {
	term.project.T.Helper()
	term.Tmux("send-keys", "-l", "--", text)
	return term
}

// Click presses the left button on some text that stays where it is.
func (term *Terminal) Click(text string) *Terminal {
	term.project.T.Helper()
	at := term.locate(text)
	return term.Type("\x1b[<0;" + at + "M\x1b[<0;" + at + "m")
}

// WheelUp turns the wheel one notch over some text that stays where it is.
func (term *Terminal) WheelUp(text string) *Terminal {
	term.project.T.Helper()
	return term.Type("\x1b[<64;" + term.locate(text) + "M")
}

// locate waits for text, which must have no wide character to its left, and returns its "COLUMN;ROW".
func (term *Terminal) locate(text string) string {
	term.project.T.Helper()
	var before string
	Eventually(term.project.T, strconv.Quote(text)+" on screen", func() (found bool) {
		before, _, found = strings.Cut(term.Screen(), text)
		return found
	})
	rows := strings.Split(before, "\n")
	return fmt.Sprintf("%d;%d", len([]rune(rows[len(rows)-1]))+1, len(rows))
}

// AwaitRestored waits until the program has ended and the terminal is as it was before.
func (term *Terminal) AwaitRestored() *Terminal {
	p := term.project
	p.T.Helper()
	Eventually(p.T, "the program to end", term.ended)
	before, err := os.ReadFile(filepath.Join(term.dir, "modes"))
	p.must(err)
	tty := strings.TrimSpace(term.Tmux("display-message", "-p", "#{pane_tty}"))
	Eventually(p.T, "the terminal to be restored", func() bool {
		flags := term.Tmux("display-message", "-p", "#{alternate_on} #{mouse_any_flag} #{cursor_flag} #{wrap_flag}")
		return flags == "0 0 1 1\n" && p.Output(p.Command("sh", "-c", `stty -g <"$0"`, tty)) == string(before)
	})
	return term
}
