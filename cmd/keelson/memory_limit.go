package main

import (
	"math"
	"os"
	"runtime/debug"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// followContainerLimit gives the Go runtime the container's memory limit, unless GOMEMLIMIT sets one.
// The store's budget follows the runtime's limit, so this comes before the server starts.
func followContainerLimit() {
	if os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	limit, err := memlimit.FromCgroup()
	if err != nil || limit > math.MaxInt64 {
		return // there is no cgroup, or it has no limit
	}
	// The rest is for what the runtime does not count, such as the program's code and the mapped database.
	debug.SetMemoryLimit(int64(limit) / 10 * 9)
}
