package main

import (
	"runtime/debug"
	"time"
)

// trimAfterStart gives back the memory that only starting needed. It is the command's to do, not the library's.
func trimAfterStart() {
	time.AfterFunc(time.Second, func() {
		debug.FreeOSMemory()
		releaseStartupPages()
	})
}
