package tui

import (
	"github.com/gdamore/tcell/v2"

	"github.com/joust-dev/joust/internal/termtext"
)

// frameScreen gathers a frame and gives tcell each cell once, so that it sends only those that
// have changed. Left to itself, tview clears tcell's buffer, and every character is sent on each draw.
type frameScreen struct {
	tcell.Screen
	width, height int
	cells         []cell
}

// A cell with no text is the second half of a wide character.
type cell struct {
	text  string
	style tcell.Style
}

var blank = cell{text: " "}

// asciiFallbacks stand in for the UI's symbols where the locale is not UTF-8.
var asciiFallbacks = map[rune]string{
	'✓': "+", '✗': "x", '◐': "*", '○': "o", '⊘': "-", '●': "*", '▌': ">", '▾': "v", '▸': ">", '━': "=", '…': "~",
	'↻': "R", '–': "-", '‹': "<", '›': ">", '╭': "+", '╮': "+", '╰': "+", '╯': "+",
}

// newFrameScreen wraps a screen that is already initialised.
func newFrameScreen(screen tcell.Screen) *frameScreen {
	for symbol, fallback := range asciiFallbacks {
		screen.RegisterRuneFallback(symbol, fallback)
	}
	return &frameScreen{Screen: screen}
}

func (s *frameScreen) Init() error { return nil }

func (s *frameScreen) Clear() {
	s.width, s.height = s.Size()
	if len(s.cells) != s.width*s.height {
		s.cells = make([]cell, s.width*s.height)
	}
	for i := range s.cells {
		s.cells[i] = blank
	}
}

func (s *frameScreen) set(x, y int, text string, width int, style tcell.Style) {
	if x < 0 || y < 0 || x+width > s.width || y >= s.height || width < 1 {
		return
	}
	row := s.cells[y*s.width : (y+1)*s.width]
	// A wide character that loses one half loses the other.
	for left, broken := x-1, row[x].text == ""; broken; left-- {
		broken, row[left].text = row[left].text == "", " "
	}
	for right := x + width; right < len(row) && row[right].text == ""; right++ {
		row[right].text = " "
	}
	row[x] = cell{text, style}
	for i := 1; i < width; i++ {
		row[x+i] = cell{style: style}
	}
}

func (s *frameScreen) Put(x, y int, text string, style tcell.Style) (string, int) {
	char, rest, width := termtext.Next(text)
	if char == "\t" || termtext.Plain(char) != char {
		char, width = " ", 1
	}
	s.set(x, y, char, width, style)
	return rest, width
}

func (s *frameScreen) SetContent(x, y int, primary rune, combining []rune, style tcell.Style) {
	s.Put(x, y, string(primary)+string(combining), style)
}

func (s *frameScreen) Show() {
	for i, c := range s.cells {
		if c.text != "" {
			s.Screen.Put(i%s.width, i/s.width, c.text, c.style)
		}
	}
	s.Screen.Show()
}
