package main

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// leastHeadroom is the garbage that may always gather between two collections. With
	// Go's default, a busy server with a small heap spends a third of its time collecting.
	leastHeadroom = 56 << 20
	// A server that allocates less than quietBytes in a tick is at rest.
	tick       = 500 * time.Millisecond
	quietBytes = 512 << 10
	// worthTrimming is how much must have been allocated since the last trim.
	worthTrimming = 16 << 20
)

// tendMemory gives the garbage collector headroom while the server is busy, and gives memory back
// when it rests, until ctx ends. It changes the whole process, so it is the command's to do, not the library's.
func tendMemory(ctx context.Context) {
	samples := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}, {Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/heap:bytes"}}
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	var before, trimmedAt uint64
	for percent := 0; ; {
		metrics.Read(samples)
		allocated, live, scanned := samples[0].Value.Uint64(), samples[1].Value.Uint64(), samples[2].Value.Uint64()
		// A collection's cost follows the memory that holds pointers, which stored objects do not.
		headroom := max(leastHeadroom, live/4, min(live, 2*scanned))
		if wanted := int(100 * headroom / max(live, 5<<20)); wanted != percent && os.Getenv("GOGC") == "" {
			percent = wanted
			debug.SetGCPercent(percent)
		}
		if allocated-before < quietBytes && (trimmedAt == 0 || allocated-trimmedAt > worthTrimming) {
			if debug.FreeOSMemory(); trimmedAt == 0 {
				releaseStartupPages()
			}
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
