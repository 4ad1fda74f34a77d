package main

import (
	"context"
	"os"
	"runtime"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// tendProcessors follows a processorPolicy until ctx ends, unless GOMAXPROCS is set.
// It changes the whole process, so it is the command's to do, not the library's.
func tendProcessors(ctx context.Context) {
	policy := processorPolicy{most: runtime.GOMAXPROCS(0)}
	if os.Getenv("GOMAXPROCS") != "" || policy.most == 1 {
		return
	}
	defer runtime.SetDefaultGOMAXPROCS()
	ticker := time.NewTicker(sampleEvery)
	defer ticker.Stop()
	// The machine is looked at only while the server works, so the first sample after a rest has no figure for it.
	const resting = 0.02
	at, spent, idled := time.Now(), processSeconds(), 0.0
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		since, spentBefore, idledBefore := at, spent, idled
		at, spent, idled = time.Now(), processSeconds(), 0
		seconds := at.Sub(since).Seconds()
		used, idle := (spent-spentBefore)/seconds, float64(policy.most)
		if used > resting {
			var err error
			if idled, err = idleSeconds(); err != nil {
				return
			}
			if idledBefore > 0 {
				idle = (idled - idledBefore) / seconds
			}
		}
		hadOne := policy.one
		switch one := policy.wantsOne(used, idle); {
		case one && !hadOne:
			runtime.GOMAXPROCS(1)
		case hadOne && !one:
			runtime.SetDefaultGOMAXPROCS()
		}
	}
}

func processSeconds() float64 {
	var spent unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &spent) // every Linux has this clock
	return time.Duration(spent.Nano()).Seconds()
}

// idleSeconds returns for how long the machine's cores have had nothing to run, in all.
func idleSeconds() (float64, error) {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return 0, err
	}
	stat, err := proc.Stat()
	return stat.CPUTotal.Idle + stat.CPUTotal.Iowait, err
}
