package main

import "time"

// A processorPolicy says when the server is to run on one processor, and not on all that it may use.
//
// A request passes through several goroutines, which Go spreads over idle cores. Its data follows them from cache to cache,
// and that can cost a third of its CPU time. So a steady load that seems to fit in one core is kept on one.
// A server that is quiet has all, so that a burst waits for nothing, and one that outgrows its core gets all back.
type processorPolicy struct {
	// most is how many processors the server may use.
	most int
	one  bool
	// saturated counts the last samples in which one core was full and another was free, and quiet those with little load.
	saturated, quiet int
	// After one core has been too little, pause is the number of samples until the next try, and backoff the last such pause.
	pause, backoff int
}

const (
	sampleEvery = 100 * time.Millisecond
	// These are in cores. A load of fitsInOne on several cores usually takes less than one on one.
	quietLoad, saturatedLoad, fitsInOne = 0.25, 0.9, 1.2
	// spareCore is how much must be idle for another processor to get anything done.
	spareCore = 0.6
	// These are in samples.
	saturatedSamples, quietSamples, firstBackoff, longestBackoff = 2, 50, 10, 600
)

// wantsOne takes a sample, of how many cores the server has used and how many the machine has left idle.
func (p *processorPolicy) wantsOne(used, idle float64) bool {
	p.saturated, p.quiet = countIf(used > saturatedLoad && idle >= spareCore, p.saturated), countIf(used < quietLoad, p.quiet)
	p.pause = max(0, p.pause-1)
	// On a full machine the server gets less than it needs, and its share follows its threads. With two cores, one is a fair share.
	crowded := idle < spareCore && p.most > 2
	switch {
	case p.quiet >= quietSamples:
		p.one, p.backoff = false, 0
	case p.one && (crowded || p.saturated >= saturatedSamples):
		p.backoff = min(max(2*p.backoff, firstBackoff), longestBackoff)
		p.one, p.pause = false, p.backoff
	case !p.one && (p.pause == 0 || idle < spareCore/2) && !crowded && used >= quietLoad && used < fitsInOne:
		p.one, p.saturated = true, 0
	}
	return p.one
}

func countIf(holds bool, count int) int {
	if holds {
		return count + 1
	}
	return 0
}
