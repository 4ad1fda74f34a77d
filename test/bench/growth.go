package main

import (
	"context"
	"fmt"
	"slices"
	"time"
)

// growth measures one server at two sizes, the second ten times the first.
func (b *bench) growth(ctx context.Context) (table, error) {
	small, inUse := b.pods(10_000), b.pods(1000)
	var figures [][]figure
	err := b.with(ctx, embedded, func(s *server) {
		s.prepare()
		made := 0
		for _, pods := range []int{small, 10 * small} {
			b.say("  filling it with %s Pods", rounded(float64(pods)))
			last := small / 2
			s.parallel(4*usualClients, made, upTo(pods-last-made), func(n int) error { return s.user.do(s.ctx, createPod(n)) })
			made = pods
			lists := small / podsPerNode
			const stride = 7919 // a prime, so that each Pod has its turn, and not after its neighbour
			create := s.cost("create a Pod", load{call: func(n int) call { return createPod(pods - last + n) }, count: last})
			figures = append(figures, slices.Concat([]figure{create}, s.sizes("memory", s.restingMemory()), []figure{
				s.elapsed("time to restart", median([]time.Duration{s.restart(), s.restart(), s.restart()})),
				s.cost("first get of a Pod after a restart", load{call: func(n int) call { return getPod(n * stride % pods) }, count: small}),
				s.cost("get one of "+rounded(float64(inUse))+" Pods in use", load{call: amongst(inUse, pods, getPod), warmUp: inUse}),
				s.cost("list 100 Pods by node", load{call: amongst(lists, pods/podsPerNode, listOfNode), clients: 8, warmUp: lists}),
				s.cost("patch a Pod's status", load{call: amongst(inUse, pods, patchStatus), warmUp: inUse}),
			}))
		}
	})
	if err != nil {
		return nil, err
	}
	return change(rounded(float64(small))+" Pods", rounded(float64(10*small))+" Pods", figures[0], figures[1]), nil
}

// idleWatches measures a write without and with a watch for each of many other nodes.
func (b *bench) idleWatches(ctx context.Context) (table, error) {
	pods, watches := b.pods(1000), b.count(5000)
	var figures [2][]figure
	for i, count := range []int{0, watches} {
		err := b.with(ctx, embedded, func(s *server) {
			s.prepare()
			s.send(0, pods, createPod)
			s.watch(count, func(n int) string { return fmt.Sprint("spec.nodeName%3Dother-", n) })
			figures[i] = s.sizes("memory", s.restingMemory())
			figures[i] = append(figures[i], s.cost("patch a Pod's status", load{call: amongst(pods, pods, patchStatus), warmUp: pods, count: b.count(5000)}))
		})
		if err != nil {
			return nil, err
		}
	}
	return change("no watches", rounded(float64(watches))+" watches", figures[0], figures[1]), nil
}
