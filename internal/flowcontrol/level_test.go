package flowcontrol

import (
	"errors"
	"slices"
	"testing"

	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/util/shufflesharding"

	"github.com/keelson/keelson/internal/request"
)

func ask(c *Controller, l *level, who string) (*place, *waiter, error) {
	byUser := &flowcontrolv1.FlowDistinguisherMethod{Type: flowcontrolv1.FlowDistinguisherMethodByUserType}
	p := &place{level: l, seats: 1}
	w, err := c.seat(p, &schema{spec: flowcontrolv1.FlowSchemaSpec{DistinguisherMethod: byUser}}, &request.Request{User: &user.DefaultInfo{Name: who}})
	return p, w, err
}

func TestQuietFlowOvertakesABacklog(t *testing.T) {
	const hand, length = 4, 50
	dealer, _ := shufflesharding.NewDealer(64, hand)
	l := &level{limits: limits{nominal: 1, dealer: dealer, queueLength: length}, queues: map[int]*queue{}}
	c := &Controller{backlogged: map[*level]bool{}, levels: map[string]*level{"": l}}
	running, _, _ := ask(c, l, "noisy")
	var waiters []*waiter
	for {
		_, w, err := ask(c, l, "noisy")
		if errors.Is(err, ErrQueueFull) {
			break
		}
		waiters = append(waiters, w)
	}
	_, quiet, err := ask(c, l, "quiet")
	if len(waiters) != hand*length || err != nil {
		t.Fatalf("the noisy flow queued %d, and the quiet one got %v", len(waiters), err)
	}
	waiters = append(waiters, quiet)
	for turn := 1; len(waiters) > 0; turn++ {
		running.vacate()
		c.dispatch()
		i := slices.IndexFunc(waiters, func(w *waiter) bool { return !w.since.IsZero() })
		if waiters[i] == quiet && turn > hand+1 {
			t.Errorf("the quiet flow had turn %d", turn)
		}
		running = &waiters[i].place
		running.since = running.since.Add(-expectedService) // as if it took that long
		waiters = slices.Delete(waiters, i, i+1)
	}
	running.vacate()
	if l.inUse != 0 || l.waiting != 0 || len(l.queues) != 0 {
		t.Errorf("at rest the level is %+v", l)
	}
}

func TestOnlyLendableSeatsAreBorrowed(t *testing.T) {
	busy, idle := &level{limits: limits{nominal: 2, borrowable: 100}}, &level{limits: limits{nominal: 10, lendable: 3}}
	c := &Controller{backlogged: map[*level]bool{}, levels: map[string]*level{"busy": busy, "idle": idle}}
	fill := func(l *level) {
		for _, _, err := ask(c, l, ""); err == nil; _, _, err = ask(c, l, "") {
		}
	}
	fill(busy)
	fill(idle)
	if busy.inUse != 5 || idle.inUse != 10 {
		t.Errorf("the borrower has %d seats, want 5; the lender has %d, want its own 10", busy.inUse, idle.inUse)
	}
}
