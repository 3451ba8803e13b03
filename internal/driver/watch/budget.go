package watch

import (
	"os"
	"sync"
)

// kqueueDescriptors is well below the 10,240 open files that macOS allows a process.
const kqueueDescriptors = 3000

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

func (b *budget) release(dir string) {
	if b == nil {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.left += b.costs[dir]
	delete(b.costs, dir)
}
