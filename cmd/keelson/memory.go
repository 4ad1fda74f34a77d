package main

import (
	"context"
	"os"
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
	// worthTrimming is how much must have been allocated since the last trim, or a sixteenth of a heap that takes long to collect.
	worthTrimming = 16 << 20
	// leastHeadroom is the garbage that may always gather between two collections. In a burst, a heap may grow to burstHeap.
	leastHeadroom = 32 << 20
	burstHeap     = 64 << 20
)

// tendMemory gives the garbage collector headroom while the server is busy, and gives memory back
// when it rests, until ctx ends. It changes the whole process, so it is the command's to do, not the library's.
func tendMemory(ctx context.Context) {
	headstart.End()
	samples := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}, {Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/heap:bytes"}}
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	var before, trimmedAt uint64
	for percent, quiet := 0, 0; ; {
		metrics.Read(samples)
		allocated, live := samples[0].Value.Uint64(), samples[1].Value.Uint64()
		wanted := collectAt(live, samples[2].Value.Uint64(), (allocated-before)*uint64(time.Second/tick))
		if wanted != percent && os.Getenv("GOGC") == "" {
			percent = wanted
			debug.SetGCPercent(percent)
		}
		quiet++
		if allocated-before > quietBytes {
			quiet = 0
		}
		if quiet >= restTicks && (trimmedAt == 0 || allocated-trimmedAt > max(worthTrimming, live/16)) {
			debug.FreeOSMemory()
			releaseProgramPages()
			trimmedAt = allocated
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			before = allocated
		}
	}
}

// collectAt returns the GOGC for a heap. With Go's default, a small busy one spends a third of its time
// collecting, and a large one wastes half its memory: a collection's cost follows the bytes that hold pointers, and stored objects hold none.
func collectAt(live, withPointers, perSecond uint64) int {
	const smallestGoal = 4 << 20 // which the runtime scales by GOGC
	headroom := max(leastHeadroom, live/4, min(live, 2*withPointers), min(perSecond, burstHeap-min(live, burstHeap)))
	const step = 5 // setting it stops the world, so small changes are let be
	return int(100*headroom/max(live, smallestGoal)) / step * step
}
