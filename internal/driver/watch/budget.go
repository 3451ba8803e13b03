package watch

import (
	"os"
	"path/filepath"
	"sync"
)

// overdraft is how many descriptors past the cap the watched folders may grow by.
const overdraft = 1000

// budget caps the descriptors of kqueue, which holds one for each entry of a
// watched folder. Folders past the cap are polled. A nil budget has no cap.
type budget struct {
	mu    sync.Mutex
	left  int
	costs map[string]int
}

func newBudget(descriptors int) *budget {
	return &budget{left: descriptors, costs: map[string]int{}}
}

func (b *budget) reserve(dir string) bool {
	if b == nil {
		return true
	}
	entries, _ := os.ReadDir(dir) // adding the watch reports the error
	for _, entry := range entries {
		if entry.Type() == os.ModeSymlink && dangles(filepath.Join(dir, entry.Name())) {
			return false
		}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	cost := 1 + len(entries)
	if cost > b.left {
		return false
	}
	b.left -= cost
	b.costs[dir] += cost
	return true
}

// follow counts an entry that has come to a watched folder or gone from it,
// and reports whether the folder can stay with kqueue.
func (b *budget) follow(path string, came bool) bool {
	if b == nil {
		return true
	}
	if came && dangles(path) {
		return false
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	switch dir := filepath.Dir(path); {
	case came && b.costs[dir] > 0:
		b.costs[dir]++
		b.left--
	case !came && b.costs[dir] > 1:
		b.costs[dir]--
		b.left++
	}
	return b.left >= -overdraft
}

// dangles reports whether path is a link to nothing. fsnotify's search of a
// folder for new entries ends at one, so such a folder has to be polled.
func dangles(path string) bool {
	_, missing := os.Stat(path)
	_, notLink := os.Readlink(path)
	return missing != nil && notLink == nil
}

func (b *budget) release(dir string) {
	if b == nil {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.left += b.costs[dir]
	delete(b.costs, dir)
}
