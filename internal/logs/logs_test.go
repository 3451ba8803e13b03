package logs

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/joust-dev/joust/internal/proptest"
)

func texts(s *Store, f Filter) (all []string) {
	lines, _ := s.After(0, f)
	for line := range lines {
		all = append(all, line.Text)
	}
	return all
}

func expect(t *testing.T, got []string, want ...string) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

// However output is cut into writes, and whenever the writer pauses, no secret shows and no other text is lost.
func cutAnywhere(t *rapid.T) {
	words := rapid.SliceOf(rapid.SampledFrom([]string{"a", " ", "\n", "é", "世", "hunter2", "hunt"})).Draw(t, "words")
	text := strings.Join(words, "")
	s := New()
	s.AddSecrets(Secret{"db", "password", "hunter2"})
	span := s.Span(SpanInfo{Resource: "r"})
	for rest := text; rest != ""; {
		n := rapid.IntRange(1, len(rest)).Draw(t, "cut")
		_, _ = span.Write([]byte(rest[:n]))
		if rest = rest[n:]; rapid.Bool().Draw(t, "pause") {
			span.mu.Lock()
			span.emitPartial("")
			span.mu.Unlock()
		}
	}
	span.Flush()
	want := strings.NewReplacer("hunter2", "[redacted secret db:password]", "\n", "").Replace(text)
	if got := strings.Join(texts(s, Filter{}), ""); got != want {
		t.Fatalf("got %q, want %q", got, want)
	}
}

func TestCutAnywhere(t *testing.T) { rapid.Check(t, cutAnywhere) }
func FuzzCutAnywhere(f *testing.F) { proptest.Fuzz(f, cutAnywhere) }

// Any bytes, cut anywhere, give the same lines of valid UTF-8, with all of their ASCII text.
func anyBytes(t *rapid.T) {
	data := rapid.SliceOf(rapid.OneOf(rapid.Byte(), rapid.SampledFrom([]byte("\n\r\xe2\x82\xac")))).Draw(t, "data")
	whole, cut := New(), New()
	spans := []*Span{whole.Span(SpanInfo{}), cut.Span(SpanInfo{})}
	spans[0].take("", data) // unlike Write, it sets no timer
	for piece := range slices.Chunk(data, rapid.IntRange(1, 5).Draw(t, "size")) {
		spans[1].take("", piece)
	}
	spans[0].Flush()
	spans[1].Flush()
	got := strings.Join(texts(cut, Filter{}), "\n")
	ascii := func(text string) string {
		return strings.Map(func(r rune) rune {
			if r >= utf8.RuneSelf || r == '\r' || r == '\n' {
				return -1
			}
			return r
		}, text)
	}
	if want := strings.Join(texts(whole, Filter{}), "\n"); got != want || !utf8.ValidString(got) || ascii(got) != ascii(string(data)) {
		t.Fatalf("got %q in pieces and %q whole", got, want)
	}
}

func TestAnyBytes(t *testing.T) { rapid.Check(t, anyBytes) }
func FuzzAnyBytes(f *testing.F) { proptest.Fuzz(f, anyBytes) }

func TestCursorsAgreeInBothDirections(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := New()
		var want []string
		for range rapid.IntRange(1, 20).Draw(t, "writes") {
			from := len(want)
			for range rapid.IntRange(1, 3).Draw(t, "lines") {
				want = append(want, fmt.Sprint(len(want)+1))
			}
			s.Span(SpanInfo{Resource: rapid.StringMatching("[abc]").Draw(t, "resource")}).Infof("%s", strings.Join(want[from:], "\n"))
		}
		cursor := rapid.IntRange(0, len(want)).Draw(t, "cursor")
		after, end := s.After(uint64(cursor), Filter{})
		var got []string
		for _, line := range slices.AppendSeq(s.Tail(len(want), uint64(cursor)+1, Filter{}), after) {
			if got = append(got, line.Text); fmt.Sprint(line.Seq) != line.Text {
				t.Fatalf("line %s has Seq %d", line.Text, line.Seq)
			}
		}
		if !slices.Equal(got, want) || end != uint64(len(want)) {
			t.Fatalf("got %v up to %d", got, end)
		}
	})
}

func TestLinesAreCleaned(t *testing.T) {
	s := New()
	span := s.Span(SpanInfo{Prefix: "[c] "})
	fmt.Fprint(span, "dos\r\nbad \xff byte\n\nlast")
	span.Flush()
	expect(t, texts(s, Filter{}), "[c] dos", "[c] bad \uFFFD byte", "[c] ", "[c] last")
}

func TestAHugeLineIsCutAndSparesItsNeighbours(t *testing.T) {
	text := "before\nstart" + strings.Repeat("x", 2*resourceBudget) + "\nafter\n"
	for _, write := range []func(*Span){func(sp *Span) { fmt.Fprint(sp, text) }, func(sp *Span) { sp.Infof("%s", text) }} {
		s := New()
		write(s.Span(SpanInfo{}))
		got := texts(s, Filter{})
		if len(got) != 4 || got[0] != "before" || !strings.HasPrefix(got[1], "startx") || !strings.Contains(got[2], "dropped") || got[3] != "after" {
			t.Errorf("got %.40q", got)
		}
	}
}

func TestAPromptShowsWithoutItsLineEnding(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := New()
		span := s.Span(SpanInfo{})
		fmt.Fprint(span, "Continue? ")
		<-s.Changed(0)
		fmt.Fprint(span, "\nnext\n")
		expect(t, texts(s, Filter{}), "Continue? ", "next")
	})
}

func TestSecretsAreScrubbedFromStoredLines(t *testing.T) {
	s := New()
	s.Span(SpanInfo{}).Infof("secret c2VjcmV0 line two abcd")
	s.AddSecrets(Secret{"a", "k", "secret"}, Secret{"b", "pem", "line one\nline two"}, Secret{"c", "short", "abcd"})
	s.AddSecrets(Secret{"d", "k", "another"})
	expect(t, texts(s, Filter{}), "[redacted secret a:k] [redacted secret a:k] [redacted secret b:pem] abcd")
}

func TestJSONLinesStateTheirLevel(t *testing.T) {
	s := New()
	fmt.Fprint(s.Span(SpanInfo{}), `{"level":"info"}`+"\n"+`{"severity":"WARNING"}`+"\n"+`{"level":50}`+"\nerror in plain text\n")
	expect(t, texts(s, Filter{Level: Warn}), `{"severity":"WARNING"}`, `{"level":50}`)
}

const noise = "a line of noise that is about sixty-four bytes long, all told.\n"

func flood(span *Span, bytes int) (lines int) {
	block := strings.Repeat(noise, 1000)
	for ; lines*len(noise) < bytes; lines += 1000 {
		fmt.Fprint(span, block)
	}
	return lines
}

func TestAFloodKeepsQuietLinesAndTheFirstFailure(t *testing.T) {
	s := New()
	s.Span(SpanInfo{Resource: "quiet"}).Infof("hello")
	noisy := s.Span(SpanInfo{Resource: "noisy", Source: Build})
	written := flood(noisy, resourceBudget) + 1
	fmt.Fprintln(noisy, "--- FAIL: TestFirst")
	written += flood(noisy, 3*resourceBudget)

	expect(t, texts(s, Filter{Resources: []string{"quiet"}}), "hello")
	if !slices.Contains(texts(s, Filter{}), "--- FAIL: TestFirst") {
		t.Error("the first failure was dropped")
	}
	if size := s.shelves["noisy"].size; size > resourceBudget {
		t.Errorf("it holds %d bytes", size)
	}
	counted := 0
	lines, _ := s.After(0, Filter{Resources: []string{"noisy"}})
	for line := range lines {
		counted += max(line.Dropped, 1)
	}
	if counted != written {
		t.Errorf("%d lines are kept or marked as dropped, of %d", counted, written)
	}
}

func TestLandmarksOutliveALongRun(t *testing.T) {
	for _, source := range []Source{Build, Runtime} {
		s := New()
		span := s.Span(SpanInfo{Source: source})
		span.Infof("Running cmd: test || echo FAIL")
		fmt.Fprintln(span, "the start")
		for range 20 {
			fmt.Fprintln(span, "ERROR that a passing test provokes")
			flood(span, 100<<10)
		}
		fmt.Fprintln(span, "got 1, want 2")
		fmt.Fprintln(span, "--- FAIL: TestFirst")
		fmt.Fprintln(span, "more about it")
		for range 100 {
			flood(span, 100<<10)
			fmt.Fprintln(span, "--- FAIL: TestLater")
		}
		for _, want := range []string{"the start", "got 1, want 2", "--- FAIL: TestFirst", "more about it"} {
			if len(texts(s, Filter{Match: func(text string) bool { return text == want }})) != 1 {
				t.Errorf("%s: %q was dropped", source, want)
			}
		}
	}
}

func TestAllResourcesShareOneBudget(t *testing.T) {
	s := New()
	s.Span(SpanInfo{Resource: "quiet"}).Infof("hello")
	for i := range 2 * totalBudget / resourceBudget {
		flood(s.Span(SpanInfo{Resource: fmt.Sprint(i)}), resourceBudget*3/4)
	}
	expect(t, texts(s, Filter{Resources: []string{"quiet"}}), "hello")
	if s.Size() > totalBudget {
		t.Errorf("it holds %d bytes", s.Size())
	}
}

func TestASlowFollowerLosesNothingAndAStalledOneStopsNobody(t *testing.T) {
	for pause, loses := range map[time.Duration]bool{stallTime / 2: false, time.Hour: true} {
		synctest.Test(t, func(t *testing.T) {
			s := New()
			ctx, cancel := context.WithCancel(t.Context())
			seen, done := 0, make(chan struct{})
			go func() {
				defer close(done)
				s.Follow(ctx, Filter{}, func(lines iter.Seq[Line]) {
					time.Sleep(pause)
					seen += len(slices.Collect(lines))
				})
			}()
			synctest.Wait()
			start := time.Now()
			written := flood(s.Span(SpanInfo{}), 3*resourceBudget)
			if waited := time.Since(start); waited > time.Minute {
				t.Errorf("the writer waited %v", waited)
			}
			cancel()
			<-done
			if (seen < written) != loses {
				t.Errorf("a follower that pauses for %v saw %d of %d lines", pause, seen, written)
			}
		})
	}
}

func BenchmarkWrite(b *testing.B) {
	span, block := New().Span(SpanInfo{}), []byte(strings.Repeat(noise, 1000))
	b.SetBytes(int64(len(block)))
	for b.Loop() {
		_, _ = span.Write(block)
	}
}

func TestLinesSayWhoWroteThem(t *testing.T) {
	s, copied := New(), New()
	span := s.Span(SpanInfo{})
	span.Infof("Running cmd: make")
	_, _ = span.Write([]byte("Running cmd: cc\n"))
	lines := s.Tail(2, 0, Filter{})
	lines[1].Time = lines[0].Time // nothing else now tells the two apart
	copied.Import(lines)
	if got := copied.Tail(2, 0, Filter{}); len(got) != 2 || !got[0].Own || got[1].Own {
		t.Errorf("got %+v, want joust's line and then the program's", got)
	}
}
