// Package headstart keeps the garbage collector out of the program's start, a fifth of which it would take.
// It imports so little that it is initialized before the libraries are.
package headstart

import (
	"os"
	"runtime"
	"runtime/debug"
	"sync"
)

// percent puts the first collection at a heap of 32 MB.
const percent = 800

var (
	usual int
	ended sync.Once
)

func init() {
	if os.Getenv("GOGC") != "" {
		ended.Do(func() {})
		return
	}
	usual = debug.SetGCPercent(percent)
	runtime.AddCleanup(new([64]byte), func(struct{}) { End() }, struct{}{})
}

// End gives the collector its usual setting back, unless the first collection has done so.
func End() { ended.Do(func() { debug.SetGCPercent(usual) }) }
