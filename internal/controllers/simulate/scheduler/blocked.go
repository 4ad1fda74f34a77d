package scheduler

import (
	"cmp"

	"github.com/google/btree"

	"github.com/keelson/keelson/internal/controllers/workqueue"
)

// A crowd is blocked Pods that are alike. Only the first is tried again, and the next only once that has a node.
type crowd struct {
	members *btree.BTreeG[*candidate]
	why     string
}

// newLine returns an empty set of Pods, in the order of priority and arrival.
func newLine() *btree.BTreeG[*candidate] {
	return btree.NewG(16, func(a, b *candidate) bool {
		return cmp.Or(cmp.Compare(b.priority, a.priority), cmp.Compare(a.arrival, b.arrival)) < 0
	})
}

// block adds a Pod to its crowd, and has those written whose reason is news.
func (s *scheduler) block(c *candidate, why string) {
	kind := c.dependence()
	if s.blocked[kind] == nil {
		s.blocked[kind] = map[string]*crowd{}
	}
	if s.blocked[kind][c.likeness()] == nil {
		s.blocked[kind][c.likeness()] = &crowd{members: newLine()}
	}
	tell := func(member *candidate) bool {
		if member.why != why {
			member.why = why
			s.publish.Add(member.key)
		}
		return true
	}
	alike := s.blocked[kind][c.likeness()]
	if alike.why != why {
		alike.why = why
		alike.members.Ascend(tell)
	}
	alike.members.ReplaceOrInsert(c)
	tell(c)
}

// leaveCrowd takes a Pod out of its crowd, if it is in one.
func (s *scheduler) leaveCrowd(c *candidate) {
	crowds := s.blocked[c.dependence()]
	if len(crowds) == 0 || crowds[c.likeness()] == nil {
		return
	}
	members := crowds[c.likeness()].members
	members.Delete(c)
	if members.Len() == 0 {
		delete(crowds, c.likeness())
	}
}

// callNext gives the turn of a Pod that has left the line to the first of those like it that are blocked.
func (s *scheduler) callNext(after *candidate) {
	if crowds := s.blocked[after.dependence()]; len(crowds) > 0 && crowds[after.likeness()] != nil {
		s.callFirst(crowds[after.likeness()])
		s.decide.Add(workqueue.Key{})
	}
}

func (s *scheduler) callFirst(alike *crowd) {
	first, _ := alike.members.Min() // no crowd is empty
	s.leaveCrowd(first)
	s.line.ReplaceOrInsert(first)
}

// unblock puts in line again the first Pod of each crowd that depends on any of some things that have changed, and counts them.
func (s *scheduler) unblock(what dependence) (count int) {
	for kind, crowds := range s.blocked {
		if kind&what&s.retry == 0 {
			continue
		}
		count += len(crowds)
		for _, alike := range crowds {
			s.callFirst(alike)
		}
	}
	s.retry &^= what
	return count
}
