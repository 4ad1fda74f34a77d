package main

import (
	"context"
	"slices"
	"sync"
	"time"
)

const leaseSpan = 3 * time.Second

// leases finds the most Lease writes a second that each side sustains, and what one writer gets by itself.
func (b *bench) leases(ctx context.Context) (table, error) {
	crowds := []int{b.count(16), b.count(64), b.count(256)}
	withKubelets := *b
	withKubelets.kubelets = slices.Max(crowds)
	var columns []column
	for _, which := range b.available(reference, embedded, onEtcd) {
		err := withKubelets.with(ctx, which, func(s *server) { columns = append(columns, column{string(which), measureLeases(s, crowds)}) })
		if err != nil {
			return nil, err
		}
	}
	return inColumns(columns), nil
}

func measureLeases(s *server, crowds []int) []figure {
	s.await(s.admin, call{path: "/api/v1/namespaces/kube-node-lease"})
	kubelets := make([]*kubelet, s.kubelets)
	s.parallel(0, 0, upTo(len(kubelets)), func(n int) (err error) {
		kubelets[n], err = s.register(n)
		return err
	})
	s.renewFor(s.span(time.Second), kubelets) // to warm up
	var best renewals
	for _, writers := range crowds {
		if run := s.renewFor(s.span(leaseSpan), kubelets[:writers]); run.rate > best.rate {
			best = run
		}
	}
	lone := s.renewFor(s.span(leaseSpan), kubelets[:1])
	return []figure{
		s.report(figure{"most writes a second", best.rate, whole}, ""),
		s.number("writers at that rate", best.writers),
		s.report(figure{"99th percentile of their latency", percentile(best.spans, 0.99), seconds}, ""),
		s.report(figure{"CPU for each of their writes", best.cpu, seconds}, ""),
		s.report(figure{"a lone writer's writes a second", lone.rate, whole}, ""),
		s.report(figure{"median of its latency", percentile(lone.spans, 0.5), seconds}, ""),
		s.report(figure{"99th percentile of its latency", percentile(lone.spans, 0.99), seconds}, ""),
		s.report(figure{"CPU for each of its writes", lone.cpu, seconds}, ""),
	}
}

type renewals struct {
	writers   int
	rate, cpu float64
	spans     []time.Duration
}

// renewFor has each kubelet renew its Lease again as soon as it has an answer.
func (s *server) renewFor(span time.Duration, kubelets []*kubelet) renewals {
	spans := make([][]time.Duration, len(kubelets))
	var writers sync.WaitGroup
	began, cpuBefore := time.Now(), s.cpu()
	for i, k := range kubelets {
		writers.Go(func() {
			for s.ctx.Err() == nil && (spans[i] == nil || time.Since(began) < span) {
				sent := time.Now()
				s.check(k.renew(s.ctx))
				spans[i] = append(spans[i], time.Since(sent))
			}
		})
	}
	writers.Wait()
	all := slices.Concat(spans...)
	run := renewals{len(kubelets), float64(len(all)) / time.Since(began).Seconds(), (s.cpu() - cpuBefore).Seconds() / float64(len(all)), all}
	s.say("  %-16s %d writers: %s a second", s.side, run.writers, whole(run.rate))
	return run
}
