package termtext

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
)

var plainCases = []struct{ name, in, want string }{
	{"ordinary", "GET /a\t200 世界", "GET /a\t200 世界"},
	{"colour", "\x1b[1;31mred\x1b[0m text", "red text"},
	{"cursor", "a\x1b[2J\x1b[10;10H\x1b[?25l\x1bMb\x1b7\b\x1b(0", "ab"},
	{"title", "a\x1b]0;new\ab\x1b]2;new\x1b\\c\x1bknew\x1b\\", "abc"},
	{"clipboard", "a\x1b]52;c;aGk=\ab", "ab"},
	{"hyperlink", "\x1b]8;;http://a\x1b\\docs\x1b]8;;\x1b\\", "docs"},
	{"unfinished title", "a\x1b]0;rest of the line", "a0;rest of the line"},
	{"unfinished sequence", "a\x1b[3", "a"},
	{"eight-bit controls", "a\u009b2J\u009d\u202eb", "a2Jb"},
	{"invalid UTF-8", "a\xffb\xe4\xb8", "a\uFFFDb\uFFFD\uFFFD"},
	{"progress bar", "10%\r50%\r\x1b[K100%\r", "100%"},
	{"newlines", "one\r\ntwo\nthree", "one two three"},
}

func TestPlain(t *testing.T) {
	for _, c := range plainCases {
		if got := Plain(c.in); got != c.want {
			t.Errorf("%s: Plain(%q) = %q, want %q", c.name, c.in, got, c.want)
		}
	}
}

func TestStyledKeepsOnlyStyles(t *testing.T) {
	for in, want := range map[string]string{
		"\x1b[31mred":                        "\x1b[31mred\x1b[0m",
		"\x1b[1;92ma\x1b[22mb\x1b[mc":        "\x1b[1;92ma\x1b[0m\x1b[92mb\x1b[0mc",
		"\x1b[38;5;208;48;2;1;2;3;4mx":       "\x1b[4;38;5;208;48;2;1;2;3mx\x1b[0m",
		"\x1b[38:2::1:2:3mx":                 "\x1b[38;2;1;2;3mx\x1b[0m",
		"\x1b[8;5mvisible\x1b[2J":            "visible",
		"\x1b[>4;2mx":                        "x",
		"\x1b[38;5;99999999999999999999999m": "",
	} {
		if got := Styled(in); got != want {
			t.Errorf("Styled(%q) = %q, want %q", in, got, want)
		}
	}
}

func TestBlockKeepsLines(t *testing.T) {
	if got, want := Block("\x1b[31ma\r\nb\x1b[H\n", false), "a\nb\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

// Each of these would take hours if parsing were quadratic.
func TestHugeLines(t *testing.T) {
	for _, unit := range []string{"x", "\x1b]", "\xff", "a\r", "\x1b]0"} {
		got := Plain(strings.Repeat(unit, 1<<20) + "end")
		if !strings.HasSuffix(got, "end") {
			t.Errorf("a line of %q lost its end", unit)
		}
	}
}

func TestTruncateAndPad(t *testing.T) {
	for _, c := range []struct {
		in    string
		width int
		want  string
	}{
		{"abc", 3, "abc"}, {"abcd", 3, "ab…"}, {"ab", 4, "ab  "}, {"abc", 0, ""},
		{"世界世界", 4, "世… "}, {"世界", 4, "世界"}, {"e\u0301e\u0301", 2, "e\u0301e\u0301"},
	} {
		if got := Pad(c.in, c.width); got != c.want {
			t.Errorf("Pad(%q, %d) = %q, want %q", c.in, c.width, got, c.want)
		}
	}
}

func TestReadableJSON(t *testing.T) {
	for in, want := range map[string]string{
		`{"time":"12:00","level":"warn","msg":"slow","ms":12,"path":"/a b"}`: `WARN  slow  ms=12 path="/a b" time=12:00`,
		`{"level":50,"message":"a\u001b[2Jb","err":{"code": 1}}`:             `ERROR ab  err={"code":1}`,
		`{"msg":"only"}`:           `only`,
		`{"b":"\u001b]0;t","a":1}`: `b="\x1b]0;t" a=1`,
	} {
		got, ok := ReadableJSON(in)
		if !ok || Join(got) != want {
			t.Errorf("ReadableJSON(%s) = %q, %v; want %q", in, Join(got), ok, want)
		}
	}
	for _, in := range []string{"", "{}", "[1]", `{"a":1} {"b":2}`, `{"a":}`, "{a}"} {
		if _, ok := ReadableJSON(in); ok {
			t.Errorf("ReadableJSON(%q) claimed a record", in)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, c := range plainCases {
		f.Add(c.in)
	}
	f.Add(`{"level":"\u001b","msg":"\u009b","\u0007":"\n"}`)
	f.Fuzz(func(t *testing.T, line string) {
		record, _ := ReadableJSON(line)
		for _, text := range []string{Plain(line), Join(record)} {
			if !utf8.ValidString(text) || strings.ContainsFunc(text, func(r rune) bool { return r != '\t' && unicode.IsControl(r) }) {
				t.Fatalf("%q became %q", line, text)
			}
		}
		if diff := cmp.Diff(Parse(line), Parse(Styled(line))); diff != "" {
			t.Fatalf("Styled(%q) does not parse back:\n%s", line, diff)
		}
	})
}
