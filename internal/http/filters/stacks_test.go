package filters

import (
	"context"
	"net/http"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// synctest fails the test if a stack outlives the pool.
func TestAStackPoolIsBoundedAndEndsWithItsServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		running, stop := context.WithCancel(t.Context())
		pool := newStackPool(running, func(x *exchange) {
			time.Sleep(time.Second)
			if x.unparsed != nil {
				panic(x.unparsed)
			}
			x.w.bytes++
		})
		serve := func() {
			var x exchange
			pool.run(&x)
			if x.w.bytes != 1 {
				t.Errorf("a request is handled %d times", x.w.bytes)
			}
		}
		var requests sync.WaitGroup
		for range 2 * maxIdleStacks {
			requests.Go(serve)
		}
		requests.Wait()
		if len(pool.idle) != maxIdleStacks {
			t.Errorf("%d stacks are kept, want %d", len(pool.idle), maxIdleStacks)
		}

		requests.Go(func() {
			defer func() {
				if cause := recover(); cause != any(http.ErrAbortHandler) {
					t.Errorf("the caller gets the panic %v", cause)
				}
			}()
			pool.run(&exchange{unparsed: http.ErrAbortHandler})
		})
		requests.Wait()
		requests.Go(serve)
		synctest.Wait()
		stop()
		requests.Wait()
		serve()
	})
}
