package watch

import "time"

const (
	minQuiet = 3 * time.Millisecond
	maxQuiet = 200 * time.Millisecond
	// halfSavedQuiet applies while a file is empty or gone, as it is for a
	// moment when an editor truncates it or moves it aside before writing.
	halfSavedQuiet = 50 * time.Millisecond
	maxDelay       = 3 * time.Second
)

// fate is what became of a path.
type fate struct {
	born  bool // it did not exist before
	gone  bool
	empty bool
}

func (f fate) halfSaved() bool { return f.gone || f.empty }

// batch gathers paths until events pause. The pause that it demands grows with
// the burst, so one save goes out at once and a branch switch in one piece.
type batch struct {
	paths       map[string]fate
	halfSaved   int
	first, last time.Time
}

func (b *batch) touch(now time.Time) {
	if b.first.IsZero() {
		b.first = now
	}
	if now.After(b.last) {
		b.last = now
	}
}

func (b *batch) add(path string, f fate) {
	if before, ok := b.paths[path]; ok {
		f.born = before.born
		if before.halfSaved() {
			b.halfSaved--
		}
	}
	if f.born && f.gone { // the temporary file of an atomic save
		delete(b.paths, path)
		return
	}
	if b.paths == nil {
		b.paths = map[string]fate{}
	}
	b.paths[path] = f
	if f.halfSaved() {
		b.halfSaved++
	}
}

func (b *batch) due() time.Time {
	burst := b.last.Sub(b.first)
	quiet := min(minQuiet+burst/2, maxQuiet)
	if b.halfSaved > 0 {
		quiet = max(quiet, halfSavedQuiet)
	}
	return b.first.Add(min(burst+quiet, maxDelay))
}

func (b *batch) settled(now time.Time) bool { return !now.Before(b.due()) }
