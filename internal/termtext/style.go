package termtext

import (
	"strconv"
	"strings"
)

// A Color is the terminal's default (zero), a palette entry or an RGB value.
type Color uint32

const (
	paletteColor Color = 1 << 24
	rgbColor     Color = 1 << 25
)

// The palette entries that every terminal has, in its user's own shades.
const (
	Red Color = paletteColor + 1 + iota
	Green
	Yellow
	Blue
	Magenta
	Cyan
)

// Palette returns the colour's index in the 256-colour palette, if it has one.
func (c Color) Palette() (index int, ok bool) { return int(c & 0xff), c&paletteColor != 0 }

// RGB returns the colour as 0xRRGGBB, if it was given that way.
func (c Color) RGB() (rgb int32, ok bool) { return int32(c & 0xffffff), c&rgbColor != 0 }

// Attrs is a set of emphases. Blinking and concealing are not honoured.
type Attrs uint8

// The emphases that a Style can carry.
const (
	Bold Attrs = 1 << iota
	Dim
	Italic
	Underline
	Reverse
	Strike
)

var attrCodes = [...]struct {
	attr    Attrs
	on, off int
}{{Bold, 1, 22}, {Dim, 2, 22}, {Italic, 3, 23}, {Underline, 4, 24}, {Reverse, 7, 27}, {Strike, 9, 29}}

// A Style is the look of a Segment. The zero Style is the terminal's default.
type Style struct {
	Fg, Bg Color
	Attrs  Attrs
}

// Render wraps text, which must already be safe, in the style's escape sequences.
func (s Style) Render(text string) string { return string(s.appendText(nil, text)) }

func (s Style) appendText(out []byte, text string) []byte {
	if s == (Style{}) {
		return append(out, text...)
	}
	out = append(out, "\x1b["...)
	for _, a := range attrCodes {
		if s.Attrs&a.attr != 0 {
			out = appendCodes(out, a.on)
		}
	}
	out = s.Bg.appendCodes(s.Fg.appendCodes(out, 30), 40)
	out[len(out)-1] = 'm'
	return append(append(out, text...), "\x1b[0m"...)
}

// appendCodes appends the colour's parameters; base is 30 for text and 40 for background.
func (c Color) appendCodes(out []byte, base int) []byte {
	if rgb, ok := c.RGB(); ok {
		return appendCodes(out, base+8, 2, int(rgb>>16), int(rgb>>8&0xff), int(rgb&0xff))
	}
	switch index, ok := c.Palette(); {
	case !ok:
		return out
	case index < 8:
		return appendCodes(out, base+index)
	case index < 16:
		return appendCodes(out, base+60+index-8)
	default:
		return appendCodes(out, base+8, 5, index)
	}
}

func appendCodes(out []byte, codes ...int) []byte {
	for _, code := range codes {
		out = append(strconv.AppendInt(out, int64(code), 10), ';')
	}
	return out
}

// apply returns the style after an SGR sequence with these parameters.
func (s Style) apply(params string) Style {
	if strings.Trim(params, "0123456789;:") != "" {
		return s // a private sequence that happens to end in m
	}
	for fields := strings.Split(params, ";"); len(fields) > 0; {
		head, sub, hasSub := strings.Cut(fields[0], ":")
		fields = fields[1:]
		code, _ := strconv.Atoi(head) // an empty parameter means 0
		switch {
		case code == 38 || code == 48 || code == 58:
			var color Color
			if hasSub {
				color = subColor(strings.Split(sub, ":"))
			} else {
				color, fields = extendedColor(fields)
			}
			s = s.withExtended(code, color)
		case code == 4 && sub == "0":
			s.Attrs &^= Underline
		default:
			s = s.with(code)
		}
	}
	return s
}

func (s Style) with(code int) Style {
	switch {
	case code == 0:
		return Style{}
	case code >= 30 && code <= 37:
		s.Fg = paletteColor + Color(code-30)
	case code >= 40 && code <= 47:
		s.Bg = paletteColor + Color(code-40)
	case code >= 90 && code <= 97:
		s.Fg = paletteColor + Color(code-90+8)
	case code >= 100 && code <= 107:
		s.Bg = paletteColor + Color(code-100+8)
	case code == 39:
		s.Fg = 0
	case code == 49:
		s.Bg = 0
	}
	for _, a := range attrCodes {
		switch code {
		case a.on:
			s.Attrs |= a.attr
		case a.off:
			s.Attrs &^= a.attr
		}
	}
	return s
}

func (s Style) withExtended(code int, color Color) Style {
	switch code {
	case 38:
		s.Fg = color
	case 48:
		s.Bg = color
	}
	return s
}

// extendedColor reads "5;N" or "2;R;G;B" and returns the fields after it.
func extendedColor(fields []string) (Color, []string) {
	switch {
	case len(fields) >= 2 && fields[0] == "5":
		return paletteColor | channel(fields[1]), fields[2:]
	case len(fields) >= 4 && fields[0] == "2":
		return rgbColor | channel(fields[1])<<16 | channel(fields[2])<<8 | channel(fields[3]), fields[4:]
	}
	return 0, nil
}

// subColor reads the colon form, in which RGB may follow a colour space.
func subColor(fields []string) Color {
	if len(fields) >= 5 {
		fields = append(fields[:1], fields[2:]...)
	}
	color, _ := extendedColor(fields)
	return color
}

func channel(field string) Color {
	n, _ := strconv.Atoi(field) // digits only; too many of them saturate
	return Color(min(n, 255))
}
