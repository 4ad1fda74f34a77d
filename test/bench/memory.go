package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"time"
)

// A footprint is the resident bytes of a side, and those of them that are anonymous: all but the pages of programs and mapped files.
type footprint struct{ resident, anonymous float64 }

func (s *server) memory(field string) (total float64) {
	for _, pid := range s.pids() {
		used, err := procBytes(fmt.Sprintf("/proc/%d/status", pid), field)
		s.check(err)
		total += used
	}
	return total
}

// restingMemory returns the footprint after a pause.
func (s *server) restingMemory() footprint {
	s.pause(s.span(3 * time.Second))
	if s.memory("RssAnon") > 256<<20 {
		s.pause(s.span(7 * time.Second)) // a large heap is given back later
	}
	return footprint{s.memory("VmRSS"), s.memory("RssAnon")}
}

// peakMemory returns the largest footprint during some work. The kernel keeps no peak of anonymous memory, so that is sampled.
func (s *server) peakMemory(work func()) footprint {
	const resetPeak = "5"
	for _, pid := range s.pids() {
		s.check(os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", pid), []byte(resetPeak), 0))
	}
	var anonymous float64
	var sampler sync.WaitGroup
	done := make(chan struct{})
	sampler.Go(func() {
		for working := true; working; {
			select {
			case <-done:
				working = false
			case <-time.After(20 * time.Millisecond):
			}
			anonymous = max(anonymous, s.memory("RssAnon"))
		}
	})
	work()
	close(done)
	sampler.Wait()
	return footprint{s.memory("VmHWM"), anonymous}
}

// sizes returns a footprint's two rows.
func (s *server) sizes(label string, used footprint) []figure {
	return []figure{s.size(label, used.resident), s.size("anonymous "+label, used.anonymous)}
}

// sizesOfEach returns the two rows of how much a footprint has grown for each of some things.
func (s *server) sizesOfEach(label string, before, after footprint, count int) []figure {
	return []figure{
		s.report(figure{label, (after.resident - before.resident) / float64(count), smallSize}, ""),
		s.report(figure{"anonymous " + label, (after.anonymous - before.anonymous) / float64(count), smallSize}, ""),
	}
}

// disk returns the space that the data directory takes, which leaves out the holes in its files.
func (s *server) disk() float64 {
	said, err := exec.CommandContext(s.ctx, "du", "-sk", filepath.Join(s.home, "data")).Output()
	var kibibytes float64
	if err == nil {
		_, err = fmt.Sscan(string(said), &kibibytes)
	}
	s.check(err)
	return kibibytes * 1024
}
