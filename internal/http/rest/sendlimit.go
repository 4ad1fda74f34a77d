package rest

import (
	"runtime"
	"time"
)

// A sendLimit holds a slot for each of one server's watches that is sending.
//
// When a write wakes many watches, a few send at a time and the others queue. What is written meanwhile joins
// their events, and a flush costs as much as several events. Other requests, too, find only those few ahead of them.
type sendLimit chan struct{}

func newSendLimit() sendLimit { return make(sendLimit, 2*runtime.GOMAXPROCS(0)) }

const (
	// longestSend is when a watch is taken to be waiting for its client, and its slot goes to the next.
	longestSend = 5 * time.Millisecond
	// longestWait is when a watch sends without a slot.
	longestWait = 100 * time.Millisecond
)

// A limitedSender is one watch's use of the limit.
type limitedSender struct {
	limit sendLimit
	// slow says that the last send outlasted its slot, so the next takes none.
	slow bool
	// patience ends a wait for a slot, and expiry its use. They are made when first needed, and used again.
	patience, expiry *time.Timer
}

func (s *limitedSender) run(send func() error) error {
	if !s.slow && s.acquire() {
		if s.expiry == nil {
			s.expiry = time.AfterFunc(longestSend, s.limit.release)
		} else {
			s.expiry.Reset(longestSend)
		}
		defer func() {
			if s.expiry.Stop() {
				s.limit.release()
			}
		}()
	}
	began := time.Now()
	err := send()
	s.slow = time.Since(began) > longestSend
	return err
}

func (s *limitedSender) acquire() bool {
	select {
	case s.limit <- struct{}{}:
		return true // without setting a timer
	default:
	}
	if s.patience == nil {
		s.patience = time.NewTimer(longestWait)
	} else {
		s.patience.Reset(longestWait)
	}
	defer s.patience.Stop()
	select {
	case s.limit <- struct{}{}:
		return true
	case <-s.patience.C:
		return false
	}
}

func (l sendLimit) release() { <-l }
