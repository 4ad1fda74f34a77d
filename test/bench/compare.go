package main

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"
)

// sideBySide returns the part that runs a workload on each side in turn.
func sideBySide(workload func(*server) []figure) func(*bench, context.Context) (table, error) {
	return func(b *bench, ctx context.Context) (table, error) {
		figures := map[side][]figure{}
		for _, which := range b.available(embedded, onEtcd, reference) {
			if err := b.with(ctx, which, func(s *server) { figures[which] = workload(s) }); err != nil {
				return nil, err
			}
		}
		return comparison(figures), nil
	}
}

func median(spans []time.Duration) time.Duration {
	slices.Sort(spans)
	return spans[len(spans)/2]
}

func measureStart(s *server) []figure {
	idle := s.sizes("memory when idle", s.restingMemory())
	s.api.kill()
	s.store.kill()
	starts := []time.Duration{s.startup}
	for range 2 {
		s.check(s.with(s.ctx, s.side, func(another *server) { starts = append(starts, another.startup) }))
	}
	return append([]figure{s.elapsed("time to start", median(starts))}, idle...)
}

// pods scales a number of Pods, to fill whole nodes.
func (b *bench) pods(atFullScale int) int { return podsPerNode * b.count(atFullScale/podsPerNode) }

// amongst turns calls' numbers into those of inUse objects, spread evenly over all that there are.
func amongst(inUse, all int, numbered func(int) call) func(int) call {
	return func(n int) call { return numbered(n % inUse * (all / inUse)) }
}

func listOfNode(n int) call {
	return call{path: fmt.Sprint("/api/v1/pods?fieldSelector=spec.nodeName%3Dnode-", n), text: mark, times: podsPerNode}
}

func listOfLabel(n int) call {
	return call{path: fmt.Sprint(podsPath, "?labelSelector=app%3Dapp-", n), text: mark, times: podsPerNode}
}

func measurePods(s *server) []figure {
	s.prepare()
	pods, inUse := s.pods(10_000), s.pods(1000)
	nodes, all := pods/podsPerNode, rounded(float64(pods))+" Pods"
	listAll := func(accept string, gzip bool) func(int) call {
		return func(int) call { return call{path: podsPath, accept: accept, gzip: gzip, text: mark, times: pods} }
	}
	asJSON := listAll("", false)
	figures := []figure{s.cost("create a Pod", load{call: createPod, warmUp: pods / 20, count: pods - pods/20})}
	figures = append(figures, s.sizes("memory with "+all, s.restingMemory())...)
	figures = append(figures,
		s.cost("get a Pod", load{call: amongst(inUse, pods, getPod), warmUp: inUse}),
		s.cost("list "+all+" as JSON", load{call: asJSON, clients: 2, warmUp: 1}),
		s.cost("list "+all+" as protobuf", load{call: listAll(asProtobuf, false), clients: 2, warmUp: 1}),
		s.cost("list "+all+" as gzipped JSON", load{call: listAll("", true), clients: 2}),
		s.cost("list 100 Pods by label", load{call: amongst(nodes, nodes, listOfLabel), clients: 8, warmUp: 8}),
		s.cost("list 100 Pods by node", load{call: amongst(nodes, nodes, listOfNode), clients: 8, warmUp: 8}),
	)
	peak := s.peakMemory(func() { s.parallel(20, 0, upTo(20), func(n int) error { return s.user.do(s.ctx, asJSON(n)) }) })
	figures = append(figures, s.sizes("peak memory in 20 whole lists at once", peak)...)
	figures = append(figures, s.elapsed("time to restart with "+all, s.restart()))
	s.await(s.user, getPod(0))
	s.pause(s.span(time.Second))
	return append(figures, s.cost("first whole list as JSON after a restart", load{call: asJSON, count: 1}))
}

func measureWrites(s *server) []figure {
	s.prepare()
	// First, because kube-apiserver delays writes for as long as their definition is under five seconds old.
	s.check(s.admin.do(s.ctx, createDefinition("bench.example.com", "Widget", widgetSpec)))
	s.await(s.user, call{path: widgetsPath})
	pods, deployments := s.pods(500), s.count(200)
	s.send(0, pods, createPod)
	return []figure{
		s.cost("patch a Pod's status", load{call: amongst(pods, pods, patchStatus), warmUp: pods}),
		s.cost("apply a change to a Deployment", load{call: amongst(deployments, deployments, applyDeployment), warmUp: deployments}),
		s.cost("create a custom resource", load{call: createWidget, warmUp: s.count(200)}),
		s.fanOut(pods),
	}
}

func (s *server) fanOut(firstPod int) figure {
	const watchers = 200
	writes := s.count(300)
	streams := s.watch(watchers, func(int) string { return "" })
	return s.metered("send an event to one of 200 watchers", func() int {
		var writer sync.WaitGroup
		defer writer.Wait()
		// With more writers, kube-apiserver may cut off watchers that share its cores.
		writer.Go(func() {
			s.parallel(4, firstPod, upTo(writes), func(n int) error { return s.user.do(s.ctx, createPod(n)) })
		})
		return writes * s.parallel(watchers, 0, upTo(watchers), func(n int) error {
			seen, err := countText(streams[n], mark, writes)
			if err == nil && seen != writes {
				return fmt.Errorf("a watcher got %d of %d events", seen, writes)
			}
			return err
		})
	})
}

func measureDefinitions(s *server) []figure {
	s.prepare()
	count := s.count(100)
	group := func(n int) string { return fmt.Sprintf("group%d.example.com", n/10) }
	definitions := make([]call, count)
	for n := range definitions {
		definitions[n] = createDefinition(group(n), fmt.Sprint("Kind", n), largeSpec(n))
	}
	began := time.Now()
	s.parallel(4, 0, upTo(count), func(n int) error { return s.user.do(s.ctx, definitions[n]) })
	for n := range count {
		s.await(s.user, call{path: fmt.Sprintf("/apis/%s/v1/kind%ds", group(n), n)})
	}
	for n := range count {
		if last := n%10 == 9 || n == count-1; last {
			s.await(s.user, call{path: "/openapi/v3/apis/" + group(n) + "/v1", text: fmt.Sprintf(`.v1.Kind%d"`, n)})
		}
	}
	served := s.elapsed(fmt.Sprintf("time to serve %d new CRDs", count), time.Since(began))
	return append([]figure{served}, s.sizes(fmt.Sprintf("memory with %d CRDs", count), s.restingMemory())...)
}
