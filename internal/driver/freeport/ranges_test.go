package freeport

import "testing"

func TestNoTwoUsesShareAPort(t *testing.T) {
	const firstNodePort = 30000
	end := 0
	for _, r := range []Range{Hubs, Endpoints, Isolated, claimed} {
		if r.At(0) < end {
			t.Errorf("%v begins before the previous range ends at %d", r, end)
		}
		end = r.At(r.Count-1) + 1
	}
	if end > firstNodePort {
		t.Errorf("the ranges end at %d, among the node ports", end)
	}
}
