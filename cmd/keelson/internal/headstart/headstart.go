// Package headstart keeps the garbage collector out of the program's start, a fifth of which it would take.
// It imports so little that it is initialized before the libraries are.
package headstart

import (
	"os"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
)

// percent puts the first collection at a heap of 32 MB.
const percent = 800

var (
	usual int
	ended sync.Once
	// extended says that the first collection does not end the head start.
	extended atomic.Bool
)

// bytesPerSample is four times Go's default for the heap's profile. A sample walks a deep stack, and at the default that is 3% of a write.
const bytesPerSample = 2 << 20

func init() {
	if runtime.MemProfileRate == bytesPerSample/4 { // unless GODEBUG has set it
		runtime.MemProfileRate = bytesPerSample
	}
	if os.Getenv("GOGC") != "" {
		ended.Do(func() {})
		return
	}
	usual = debug.SetGCPercent(percent)
	runtime.AddCleanup(new([64]byte), func(struct{}) {
		if !extended.Load() {
			End()
		}
	}, struct{}{})
}

// Extend has the head start last until End. It is for loading a data directory, which leaves
// little garbage: collections would find nothing, and take a third of the time.
func Extend() { extended.Store(true) }

// End gives the collector its usual setting back, unless the first collection has done so.
func End() { ended.Do(func() { debug.SetGCPercent(usual) }) }
