package tui

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/gdamore/tcell/v2"

	"github.com/joust-dev/joust/internal/termtext"
	"github.com/joust-dev/joust/internal/usererr"
)

// A theme leaves the terminal's own background and text colour in place.
type theme struct {
	text, strong, faint, rule    tcell.Style
	accent, good, busy, bad, url tcell.Style
	match, currentMatch          tcell.Style
	// band is the background of selected rows and input fields. Without one, they are reversed.
	band tcell.Color
	// names tell resources apart in merged logs.
	names []tcell.Style
	// colorless also drops the colours of log text.
	colorless bool
}

func paletteStyle(index int) tcell.Style {
	return tcell.StyleDefault.Foreground(tcell.PaletteColor(index))
}

func newTheme(faint, rule tcell.Style, accent, good, busy, bad int, names ...int) *theme {
	t := &theme{
		strong: tcell.StyleDefault.Bold(true), faint: faint, rule: rule,
		accent: paletteStyle(accent), good: paletteStyle(good), busy: paletteStyle(busy), bad: paletteStyle(bad),
		url: paletteStyle(accent), match: paletteStyle(busy).Reverse(true), currentMatch: paletteStyle(accent).Reverse(true).Bold(true),
	}
	for _, index := range names {
		t.names = append(t.names, paletteStyle(index))
	}
	return t
}

func darkTheme() *theme {
	t := newTheme(paletteStyle(246), paletteStyle(239), 111, 114, 179, 203, 110, 150, 182, 180, 116, 146)
	t.band = tcell.PaletteColor(237)
	return t
}

func lightTheme() *theme {
	t := newTheme(paletteStyle(242), paletteStyle(250), 26, 28, 130, 160, 25, 64, 90, 94, 30, 61)
	t.band = tcell.PaletteColor(254)
	return t
}

// terminalTheme uses only the colours that the user chose to suit the background.
func terminalTheme() *theme {
	dim := tcell.StyleDefault.Dim(true)
	return newTheme(dim, dim, 6, 2, 3, 1, 6, 2, 5, 4)
}

func colorlessTheme() *theme {
	plain := tcell.StyleDefault
	return &theme{
		strong: plain.Bold(true), faint: plain.Dim(true), rule: plain.Dim(true), bad: plain.Bold(true),
		match: plain.Reverse(true), currentMatch: plain.Reverse(true).Bold(true).Underline(true),
		names: []tcell.Style{plain}, colorless: true,
	}
}

// chooseTheme follows the user's wish, or else the terminal's background,
// which it asks for only if it must.
func chooseTheme(getenv func(string) string, ask func() string) (*theme, error) {
	if getenv("NO_COLOR") != "" {
		return colorlessTheme(), nil
	}
	name := getenv("JOUST_THEME")
	if name == "" {
		name = themeForBackground(ask(), getenv("COLORFGBG"))
	}
	switch name {
	case "dark":
		return darkTheme(), nil
	case "light":
		return lightTheme(), nil
	case "terminal":
		return terminalTheme(), nil
	}
	return nil, &usererr.Error{What: fmt.Sprintf("JOUST_THEME is %q, which is not a theme", name), Next: "Use dark, light or terminal, or unset it."}
}

// themeForBackground reads an answer such as "11;rgb:1e1e/1e1e/2e2e", or else COLORFGBG.
func themeForBackground(answer, colorFgBg string) string {
	_, rgb, _ := strings.Cut(answer, "]11;rgb:")
	if channels := strings.SplitN(rgb, "/", 3); len(channels) == 3 {
		brightness := 0.0
		for i, weight := range [...]float64{0.299, 0.587, 0.114} {
			level, _ := strconv.ParseUint(channels[i][:min(2, len(channels[i]))], 16, 8)
			brightness += weight * float64(level)
		}
		if brightness > 127 {
			return "light"
		}
		return "dark"
	}
	switch colorFgBg[strings.LastIndex(colorFgBg, ";")+1:] {
	case "7", "15":
		return "light"
	case "0", "8":
		return "dark"
	}
	return "terminal"
}

// banded returns style as it looks in a selected row.
func (t *theme) banded(style tcell.Style) tcell.Style {
	if t.band == tcell.ColorDefault {
		return t.text.Reverse(true)
	}
	return style.Background(t.band)
}

// name returns the colour that a name always has.
func (t *theme) name(name string) tcell.Style {
	var hash uint32
	for i := range len(name) {
		hash = hash*31 + uint32(name[i])
	}
	return t.names[hash%uint32(len(t.names))]
}

// logStyle lays the style that a program asked for over base.
func (t *theme) logStyle(base tcell.Style, s termtext.Style) tcell.Style {
	if s == (termtext.Style{}) {
		return base
	}
	if s.Fg != 0 && !t.colorless {
		base = base.Foreground(screenColor(s.Fg))
	}
	if s.Bg != 0 && !t.colorless {
		base = base.Background(screenColor(s.Bg))
	}
	has := func(attr termtext.Attrs) bool { return s.Attrs&attr != 0 }
	return base.Bold(has(termtext.Bold)).Dim(has(termtext.Dim)).Italic(has(termtext.Italic)).
		Underline(has(termtext.Underline)).Reverse(has(termtext.Reverse)).StrikeThrough(has(termtext.Strike))
}

func screenColor(c termtext.Color) tcell.Color {
	if rgb, ok := c.RGB(); ok {
		return tcell.NewHexColor(rgb)
	}
	index, _ := c.Palette()
	return tcell.PaletteColor(index)
}
