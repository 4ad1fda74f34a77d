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

func TestALargeHeapIsTrimmedForLittleOnlyAfterALongRest(t *testing.T) {
	const mb = 1 << 20
	large := heap{live: 1000 * mb}
	for _, c := range []struct {
		allocated uint64
		quiet     int
		want      bool
	}{{600 * mb, restTicks, true}, {100 * mb, restTicks, false}, {100 * mb, longRestTicks, true}, {20 * mb, longRestTicks, false}} {
		if got := large.worthTrimming(c.allocated, c.quiet); got != c.want {
			t.Errorf("after %d MB and %d quiet ticks, a trim is worth it: %v, want %v", c.allocated/mb, c.quiet, got, c.want)
		}
	}
}
