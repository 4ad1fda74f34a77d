package main

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/keelson/keelson/cmd/keelson/internal/headstart"
)

const (
	tick = 200 * time.Millisecond
	// A server that allocates less than quietBytes in each of restTicks is at rest.
	quietBytes = 256 << 10
	restTicks  = 3
	// longRestTicks is when a pause has become more than a gap between bursts. A large heap has more to lose, and waits for largeRestTicks.
	longRestTicks, largeRestTicks = 15, 20
	// leastTrimmed is how much must have been allocated since the last trim.
	leastTrimmed = 16 << 20
	// leastHeadroom is the garbage that may always gather between two collections. In a burst, a heap may grow to burstHeap.
	leastHeadroom = 16 << 20
	burstHeap     = 46 << 20
	// What is allocated beyond floodRate in a second, as by many new CRDs, may gather too, up to floodHeadroom.
	floodRate, floodHeadroom = 256 << 20, 128 << 20
	// smallHeap is the size up to which a collection takes a few milliseconds.
	smallHeap = 32 << 20
	// largeHeap is the size from which the next burst would spend much of its time on getting back what a trim gave away.
	largeHeap = 256 << 20
)

// A heap is what the runtime says of its memory, in bytes.
type heap struct {
	// allocated counts from the start. The others are as of the last collection.
	allocated, live uint64
	// withPointers is a part of live, and roots are the stacks and the globals.
	withPointers, roots uint64
}

func readHeap() heap {
	samples := []metrics.Sample{
		{Name: "/gc/heap/allocs:bytes"}, {Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/heap:bytes"},
		{Name: "/gc/scan/stack:bytes"}, {Name: "/gc/scan/globals:bytes"},
	}
	metrics.Read(samples)
	at := func(i int) uint64 { return samples[i].Value.Uint64() }
	return heap{allocated: at(0), live: at(1), withPointers: at(2), roots: at(3) + at(4)}
}

// tendMemory gives the garbage collector headroom while the server is busy, and gives memory back
// when it rests, until ctx ends. It changes the whole process, so it is the command's to do, not the library's.
func tendMemory(ctx context.Context) {
	headstart.End()
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	var before, trimmedAt, collectedAt uint64
	var pages programPages
	for ticks, percent, quiet := 0, 0, 0; ; ticks++ {
		h := readHeap()
		wanted := h.collectAt((h.allocated - before) * uint64(time.Second/tick))
		if wanted != percent && os.Getenv("GOGC") == "" {
			percent = wanted
			debug.SetGCPercent(percent)
		}
		quiet++
		if h.allocated-before > quietBytes {
			quiet = 0
		}
		switch {
		case quiet >= restTicks && (trimmedAt == 0 || h.worthTrimming(h.allocated-trimmedAt, quiet)):
			if trimmedAt != 0 && h.live < smallHeap {
				runtime.GC() // pools give up their buffers only at a second collection
			}
			debug.FreeOSMemory()
			pages.release()
			trimmedAt, collectedAt = h.allocated, h.allocated
		case quiet == restTicks && h.worthCollecting(h.allocated-collectedAt):
			runtime.GC()
			collectedAt = h.allocated
		case ticks == 1:
			pages.release() // a server that is busy from its start has no more use for those of the start
		case quiet >= restTicks:
			pages.tidy()
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			before = h.allocated
		}
	}
}

// worthTrimming reports whether what has been allocated since the last trim calls for another, after some quiet ticks.
// A trim is a whole collection, so a heap is not trimmed for little garbage in each short pause, and a large one in none.
func (h heap) worthTrimming(allocated uint64, quiet int) bool {
	switch {
	case h.live >= largeHeap && quiet < largeRestTicks:
		return false
	case quiet >= longRestTicks:
		return allocated > max(leastTrimmed, h.live/16)
	}
	return allocated > max(leastTrimmed, h.live/2)
}

// worthCollecting reports whether a large heap is to be collected in a short pause, which spares the next burst that work.
func (h heap) worthCollecting(allocated uint64) bool {
	return h.live >= largeHeap && allocated > h.live/2
}

// collectAt returns the GOGC for a heap that allocates so many bytes a second. With Go's default, a small busy one spends a third
// of its time collecting, and a large one may waste half its memory: a collection's cost follows the bytes that hold pointers.
func (h heap) collectAt(perSecond uint64) int {
	const smallestGoal = 4 << 20 // which the runtime scales by GOGC
	beyondSmall := h.live - min(h.live, smallHeap)
	burst := min(perSecond, burstHeap-min(h.live, burstHeap))
	flood := min(floodHeadroom, perSecond-min(perSecond, floodRate))
	stacks := 2 * h.roots // those of thousands of watches cost more to scan than the heap does
	headroom := max(leastHeadroom, h.live/4, min(beyondSmall, h.withPointers)+stacks, burst, flood)
	const step = 5 // setting it stops the world, so small changes are let be
	return int(100*headroom/max(h.live+h.roots, smallestGoal)) / step * step
}
