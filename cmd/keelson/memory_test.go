package main

import "testing"

func TestHeadroomFollowsTheHeapAndTheLoad(t *testing.T) {
	const mb = 1 << 20
	for name, c := range map[string]struct {
		heap        heap
		perSecond   uint64
		wantPercent int
	}{
		"a new process":            {heap{}, 0, 400},
		"small and quiet":          {heap{live: 8 * mb}, 0, 200},
		"small, in a burst":        {heap{live: 8 * mb}, 100 * mb, 475},
		"small, in a flood":        {heap{live: 8 * mb}, 1000 * mb, 1600},
		"small, with many stacks":  {heap{live: 30 * mb, roots: 30 * mb}, 100 * mb, 100},
		"large, with few pointers": {heap{live: 1000 * mb, withPointers: 50 * mb}, 100 * mb, 25},
		"large, with many":         {heap{live: 1000 * mb, withPointers: 600 * mb}, 100 * mb, 60},
	} {
		if got := c.heap.collectAt(c.perSecond); got != c.wantPercent {
			t.Errorf("%s: GOGC is %d, want %d", name, got, c.wantPercent)
		}
	}
}

func TestWhatAPauseDoesToAHeap(t *testing.T) {
	const mb = 1 << 20
	for name, c := range map[string]struct {
		live, allocated uint64
		quiet           int
		trim, collect   bool
	}{
		"small, much garbage":                 {100 * mb, 60 * mb, restTicks, true, false},
		"small, little garbage":               {100 * mb, 20 * mb, restTicks, false, false},
		"small, little garbage, a long rest":  {100 * mb, 20 * mb, longRestTicks, true, false},
		"large, much garbage":                 {1000 * mb, 600 * mb, restTicks, false, true},
		"large, little garbage":               {1000 * mb, 100 * mb, restTicks, false, false},
		"large, little garbage, a long rest":  {1000 * mb, 100 * mb, largeRestTicks, true, false},
		"large, next to nothing, a long rest": {1000 * mb, 20 * mb, largeRestTicks, false, false},
	} {
		h := heap{live: c.live}
		if trim, collect := h.worthTrimming(c.allocated, c.quiet), h.worthCollecting(c.allocated); trim != c.trim || collect != c.collect {
			t.Errorf("%s: trimmed %v and collected %v, want %v and %v", name, trim, collect, c.trim, c.collect)
		}
	}
}
