// Command terminal-picture turns a screen from `tmux capture-pane -e` into a web page, cell for cell.
package main

import (
	"fmt"
	"html"
	"io"
	"log"
	"os"
	"strings"

	"github.com/joust-dev/joust/internal/termtext"
)

const (
	foreground, background = "#d8dee9", "#1b1e25"

	page = `<!doctype html><meta charset="utf-8"><style>
body { margin: 12px; background: %s; font: 15px/20px "DejaVu Sans Mono", monospace; white-space: pre }
span { display: inline-block; vertical-align: top; height: 20px }
</style><body>%s`
	cellWidth = 9
)

var basicColors = [8]string{"#1b1e25", "#ef6b73", "#8fd08a", "#e3c078", "#7aa7f0", "#c79bf0", "#6fcfdb", "#d8dee9"}

func main() {
	screen, err := io.ReadAll(os.Stdin)
	if err != nil {
		log.Fatal(err)
	}
	// tmux lets a style run on from one row to the next, so the screen is parsed as one line.
	const rowEnd = "\ue000"
	var body strings.Builder
	for _, segment := range termtext.Parse(strings.ReplaceAll(string(screen), "\n", rowEnd)) {
		for rest := segment.Text; rest != ""; {
			var char string
			var width int
			if char, rest, width = termtext.Next(rest); char == rowEnd {
				body.WriteString("\n")
				continue
			}
			fmt.Fprintf(&body, `<span style="width:%dpx;%s">%s</span>`, width*cellWidth, css(segment.Style), html.EscapeString(char))
		}
	}
	fmt.Printf(page, background, body.String())
}

func css(style termtext.Style) string {
	fg, bg := color(style.Fg, foreground), color(style.Bg, background)
	if style.Attrs&termtext.Reverse != 0 {
		fg, bg = bg, fg
	}
	rules := "color:" + fg + ";background:" + bg
	if style.Attrs&termtext.Bold != 0 {
		rules += ";font-weight:bold"
	}
	if style.Attrs&termtext.Dim != 0 {
		rules += ";opacity:.6"
	}
	if style.Attrs&termtext.Underline != 0 {
		rules += ";text-decoration:underline"
	}
	return rules
}

// color follows xterm's palette beyond the basic colours: a cube, then greys.
func color(c termtext.Color, otherwise string) string {
	if rgb, ok := c.RGB(); ok {
		return fmt.Sprintf("#%06x", rgb)
	}
	switch index, ok := c.Palette(); {
	case !ok:
		return otherwise
	case index < 16:
		return basicColors[index%8]
	case index < 232:
		levels := [6]int{0, 95, 135, 175, 215, 255}
		return fmt.Sprintf("#%02x%02x%02x", levels[(index-16)/36], levels[(index-16)/6%6], levels[(index-16)%6])
	default:
		return fmt.Sprintf("#%06x", (8+10*(index-232))*0x010101)
	}
}
