package rest

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// These tests run on synctest's clock, which moves only when every goroutine waits.

func TestFewWatchesSendAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shared := make(chan struct{}, 2)
		var mu sync.Mutex
		var sending, most, sent int
		var watches sync.WaitGroup
		for range 10 {
			watches.Go(func() {
				_ = (&limitedSender{limit: shared}).run(func() error {
					mu.Lock()
					sending++
					most = max(most, sending)
					mu.Unlock()
					time.Sleep(longestSend / 2)
					mu.Lock()
					defer mu.Unlock()
					sending, sent = sending-1, sent+1
					return nil
				})
			})
		}
		watches.Wait()
		if most != 2 || sent != 10 || len(shared) != 0 {
			t.Errorf("%d sent, %d at once, and %d slots are still held; want 10, 2 and 0", sent, most, len(shared))
		}
	})
}

func TestStalledWatchesKeepNoSlot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shared, clientReads := make(chan struct{}, 1), make(chan struct{})
		stalled := &limitedSender{limit: shared}
		go func() { _ = stalled.run(func() error { <-clientReads; return nil }) }()
		time.Sleep(2 * longestSend)
		if len(shared) != 0 {
			t.Error("a stalled watch keeps its slot")
		}
		close(clientReads)
		synctest.Wait()
		for _, want := range []int{0, 1} {
			_ = stalled.run(func() error {
				if len(shared) != want {
					t.Errorf("%d slots are held, want %d: a watch takes none after a slow send, and one after a quick one", len(shared), want)
				}
				return nil
			})
		}
	})
}

func TestAWatchSendsWhenNoSlotComes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shared, sent := make(chan struct{}, 1), false
		shared <- struct{}{}
		_ = (&limitedSender{limit: shared}).run(func() error { sent = true; return nil })
		if !sent || len(shared) != 1 {
			t.Errorf("sent: %v, and %d slots are held; want true, and the other's one", sent, len(shared))
		}
	})
}
