package metrics

import (
	"sync/atomic"
	"time"
)

// inFlight counts requests in progress, and remembers the recent peaks with no background work.
type inFlight struct {
	current atomic.Int64
	// peaks has those of the last even and odd seconds: the second in the high half, and the peak in the low one.
	peaks [2]atomic.Uint64
}

func (f *inFlight) enter(now time.Time) { f.note(now, f.current.Add(1)) }

func (f *inFlight) leave(now time.Time) { f.note(now, f.current.Add(-1)+1) }

func (f *inFlight) note(now time.Time, count int64) {
	second := uint64(now.Unix())
	slot, peak := &f.peaks[second%2], second<<32|uint64(count)
	for {
		known := slot.Load()
		if known>>32 == peak>>32 && known >= peak || slot.CompareAndSwap(known, peak) {
			return
		}
	}
}

// peak returns the most that were in progress in this second or the one before.
func (f *inFlight) peak(now time.Time) int64 {
	most := f.current.Load()
	for i := range f.peaks {
		known := f.peaks[i].Load()
		if uint32(now.Unix())-uint32(known>>32) <= 1 {
			most = max(most, int64(uint32(known)))
		}
	}
	return most
}
