package rest

import (
	"runtime"
	"time"
)

// When a write wakes many watches, a few send at a time and the others queue. What is written meanwhile joins
// their events, and a flush costs as much as several events. Other requests, too, find only those few ahead of them.
var turns = make(chan struct{}, 4*runtime.GOMAXPROCS(0))

const (
	// longestTurn is when a sender is taken to be waiting for its client, and its turn goes to the next.
	longestTurn = 5 * time.Millisecond
	// longestWait is when a watch sends without a turn.
	longestWait = 100 * time.Millisecond
)

// A turnTaker is one watch's place among those that share turns.
type turnTaker struct {
	turns chan struct{}
	// slow says that the last send outlasted a turn, so the next takes none.
	slow bool
}

func (t *turnTaker) inTurn(send func() error) error {
	if !t.slow && t.await() {
		expiry := time.AfterFunc(longestTurn, t.pass)
		defer func() {
			if expiry.Stop() {
				t.pass()
			}
		}()
	}
	began := time.Now()
	err := send()
	t.slow = time.Since(began) > longestTurn
	return err
}

func (t *turnTaker) await() bool {
	select {
	case t.turns <- struct{}{}:
		return true
	default:
	}
	select {
	case t.turns <- struct{}{}:
		return true
	case <-time.After(longestWait):
		return false
	}
}

func (t *turnTaker) pass() { <-t.turns }
