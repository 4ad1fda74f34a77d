package controllertest

import (
	"runtime"
	"slices"
	"testing"
)

const small, steps = 100, 15

// ExpectFlat requires that a step, with all that it makes the controllers do, allocates about as much among
// ten times as many objects. Whatever lists or decodes objects allocates, so that counts work without a clock.
// prepare fills a cluster to a size, and returns the step. No other test may run in parallel.
func ExpectFlat(t *testing.T, register func(*Cluster), prepare func(c *Cluster, size int) (step func(n int))) {
	if few, many := stepCosts(t, register, prepare); many > few*3/2 {
		t.Error("the cost grows with the objects")
	}
}

// ExpectNoDecoding is ExpectFlat for a step that may go through a list of the objects, but must not decode or copy them.
func ExpectNoDecoding(t *testing.T, register func(*Cluster), prepare func(c *Cluster, size int) (step func(n int))) {
	const bytesEach = 100
	if few, many := stepCosts(t, register, prepare); many > few+9*small*bytesEach {
		t.Errorf("each object adds more than %d bytes to the cost", bytesEach)
	}
}

func stepCosts(t *testing.T, register func(*Cluster), prepare func(c *Cluster, size int) (step func(n int))) (few, many uint64) {
	if testing.Short() {
		t.Skip("make race passes -short, since the race detector makes pools drop buffers at random")
	}
	cost := func(size int) uint64 {
		c := Start(t, register)
		step := prepare(c, size)
		var costs []uint64
		for n := range steps {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			step(n)
			_ = c.TrySettle() // some cases keep an object stuck
			runtime.ReadMemStats(&after)
			costs = append(costs, after.TotalAlloc-before.TotalAlloc)
		}
		// A retry that falls due during a step only ever adds to it, so a low rank is steadier than the median.
		slices.Sort(costs)
		return costs[steps/5]
	}
	few, many = cost(small), cost(10*small)
	t.Logf("a step allocates %d bytes among %d objects, and %d among %d", few, small, many, 10*small)
	return few, many
}
