//go:build !linux

package main

import "context"

// tendProcessors leaves the runtime its processors, since only Linux tells how idle the machine is.
func tendProcessors(context.Context) {}
