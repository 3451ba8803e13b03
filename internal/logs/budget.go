package logs

import "fmt"

const (
	resourceBudget = 4 << 20
	totalBudget    = 64 << 20
	// pinnedBudget is the part of a resource's budget that pinned chunks may hold.
	pinnedBudget = 1 << 20
)

// keepWithinBudget trims the shelf that has just grown, then the fullest one if all together are too big.
func (s *Store) keepWithinBudget(grown *shelf) {
	if grown.size > resourceBudget {
		s.size -= grown.trim()
	}
	if s.size > totalBudget {
		fullest := grown
		for _, sh := range s.shelves {
			if sh.size > fullest.size {
				fullest = sh
			}
		}
		s.size -= fullest.trim()
	}
}

// trim drops about the oldest quarter of the shelf, marks each gap, and returns the bytes freed.
func (sh *shelf) trim() int {
	pinned := 0
	for _, c := range sh.chunks {
		if c.pinned {
			pinned += c.size()
		}
	}
	before := sh.size
	kept := make([]*chunk, 0, len(sh.chunks))
	var gap *chunk
	closeGap := func() {
		if gap != nil {
			gap.text = fmt.Sprintf("… %d lines dropped to stay within the log's budget …", gap.dropped)
			kept, gap = append(kept, gap), nil
			sh.size += kept[len(kept)-1].size()
		}
	}
	for i, c := range sh.chunks {
		if sh.size <= before*3/4 {
			closeGap()
			kept = append(kept, sh.chunks[i:]...)
			break
		}
		if c.pinned {
			if pinned <= min(pinnedBudget, before/2) {
				closeGap()
				kept = append(kept, c)
				continue
			}
			pinned -= c.size()
		}
		lines := c.dropped
		if lines == 0 {
			lines = int(c.last-c.first) + 1
		}
		if gap != nil {
			lines += gap.dropped
		}
		gap = &chunk{first: c.last, last: c.last, time: c.time, span: c.span, level: Warn, own: true, dropped: lines}
		sh.size -= c.size()
	}
	closeGap()
	sh.chunks = kept
	return before - sh.size
}
