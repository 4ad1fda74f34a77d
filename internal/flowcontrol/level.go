package flowcontrol

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"time"

	"k8s.io/apiserver/pkg/util/shufflesharding"

	"github.com/keelson/keelson/internal/request"
)

// Controller.mu guards all that is in this file.

// A level is a priority level's seats and queues. It outlives changes to its limits.
type level struct {
	name string
	limits

	inUse, running, waiting int
	// queues has only those with requests in them, waiting or running.
	queues map[int]*queue
	// clock is the service of the queue that went last. A queue that was idle starts from it, and gets no credit.
	clock time.Duration

	// tickets is a list of the requests that wait or run, the newest first. The counts are since the level was made.
	tickets                                   *Ticket
	dispatched, rejected, timedOut, cancelled int
}

func (l *level) enlist(t *Ticket) {
	t.next, l.tickets = l.tickets, t
	if t.next != nil {
		t.next.previous = t
	}
}

func (l *level) delist(t *Ticket) {
	if t.previous != nil {
		t.previous.next = t.next
	} else {
		l.tickets = t.next
	}
	if t.next != nil {
		t.next.previous = t.previous
	}
	t.previous, t.next = nil, nil
}

type limits struct {
	exempt, deleted bool
	// nominal seats are the level's own. It may lend lendable of them, and borrow up to borrowable.
	nominal, lendable, borrowable int
	// dealer is nil if the level rejects what it cannot seat.
	dealer                  *shufflesharding.Dealer
	queueCount, queueLength int
}

type queue struct {
	number  int
	waiters []*waiter
	running int
	// service is seats times time, as used so far.
	service time.Duration
}

// A place is the seats that one request has or wants.
type place struct {
	level *level
	seats int
	// queue and since are set if the request had to wait.
	queue *queue
	since time.Time
}

type waiter struct {
	place
	seated chan struct{}
}

// expectedService is what a request is charged until it has ended, so that a queue cannot start many at once for nothing.
const expectedService = 3 * time.Millisecond

// seat gives a request its seats, or returns its place in a queue, or the reason to turn it away.
func (c *Controller) seat(p *place, s *schema, r *request.Request) (*waiter, error) {
	l := p.level
	// No request is so wide that a few of them fill the level.
	p.seats = min(p.seats, max(1, l.nominal*15/100))
	if l.waiting == 0 && c.fits(p) {
		l.inUse, l.running = l.inUse+p.seats, l.running+1
		l.dispatched++
		return nil, nil
	}
	if l.dealer == nil {
		return nil, ErrNoSeat
	}
	q := l.shortestQueue(sha256.Sum256([]byte(s.name + "\x00" + s.distinguish(r))))
	if len(q.waiters) >= l.queueLength {
		return nil, ErrQueueFull
	}
	if len(q.waiters) == 0 {
		q.service = max(q.service, l.clock)
	}
	w := &waiter{place{level: l, seats: p.seats, queue: q}, make(chan struct{})}
	q.waiters, l.queues[q.number] = append(q.waiters, w), q
	l.waiting++
	c.backlogged[l] = true
	c.dispatch()
	return w, nil
}

// fits reports whether a request's level has seats for it, of its own or borrowed.
func (c *Controller) fits(p *place) bool {
	l := p.level
	wanted := l.inUse + p.seats - l.nominal
	if l.exempt || wanted <= 0 {
		return true
	}
	if wanted > l.borrowable {
		return false
	}
	for _, other := range c.levels {
		if other != l && !other.exempt {
			wanted += max(0, other.inUse-other.nominal)
		}
		if other != l && other.waiting == 0 {
			wanted -= max(0, min(other.lendable, other.nominal-other.inUse))
		}
	}
	return wanted <= 0
}

// shortestQueue chooses within a flow's hand. Two flows seldom have the same hand, so one seldom blocks the other.
func (l *level) shortestQueue(flow [sha256.Size]byte) (shortest *queue) {
	l.dealer.Deal(binary.LittleEndian.Uint64(flow[:]), func(number int) {
		q := l.queues[number]
		if q == nil {
			q = &queue{number: number}
		}
		if shortest == nil || len(q.waiters)+q.running < len(shortest.waiters)+shortest.running {
			shortest = q
		}
	})
	return shortest
}

// dispatch seats as many waiting requests as it can.
func (c *Controller) dispatch() {
	for l := range c.backlogged {
		for l.waiting > 0 {
			var next *queue
			for _, q := range l.queues {
				if len(q.waiters) > 0 && (next == nil || q.service < next.service) {
					next = q
				}
			}
			w := next.waiters[0]
			if !c.fits(&w.place) {
				break
			}
			next.waiters, w.since = next.waiters[1:], time.Now()
			l.waiting, l.inUse, l.running, l.clock = l.waiting-1, l.inUse+w.seats, l.running+1, next.service
			l.dispatched++
			next.running++
			next.service += expectedService * time.Duration(w.seats)
			close(w.seated)
		}
		if l.waiting == 0 {
			delete(c.backlogged, l)
		}
	}
}

// leave takes a request out of its queue, and reports whether it was still there.
func (w *waiter) leave() bool {
	i := slices.Index(w.queue.waiters, w)
	if i < 0 {
		return false
	}
	w.queue.waiters = slices.Delete(w.queue.waiters, i, i+1)
	w.level.waiting--
	w.dropIdleQueue()
	return true
}

func (p *place) vacate() {
	p.level.inUse, p.level.running = p.level.inUse-p.seats, p.level.running-1
	if p.queue != nil {
		p.queue.running--
		p.queue.service += (time.Since(p.since) - expectedService) * time.Duration(p.seats)
		p.dropIdleQueue()
	}
}

func (p *place) dropIdleQueue() {
	if len(p.queue.waiters) == 0 && p.queue.running == 0 {
		delete(p.level.queues, p.queue.number)
	}
}
