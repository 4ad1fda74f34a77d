package main

import (
	"context"
	"math"
	"slices"
	"strconv"
	"sync/atomic"
	"time"
)

// A dataset fills a server with objects of one sort.
type dataset struct {
	heading string
	side    side
	// prepare makes what the objects need, which is not counted. It returns the function that writes them.
	prepare func(s *server) (fill func() stored)
}

// stored says how to read the objects of a dataset.
type stored struct {
	count int
	get   func(n int) call
	// lists have some or all of the objects, each once.
	lists []call
}

const mostListed = 10_000

// listOf returns the list of a collection's first objects, of which it has count.
func listOf(path string, count int) []call {
	count = min(count, mostListed)
	return []call{{path: path + "?limit=" + strconv.Itoa(count), text: mark, times: count}}
}

func (b *bench) storedPods(ctx context.Context) (table, error) {
	datasets := []dataset{
		{"Pods of one template", embedded, likePods(b.count(b.likePods))},
		{"running Pods", embedded, runningPods(b.count(b.runningPods))},
	}
	if b.etcd != "" {
		datasets = append(datasets, dataset{"Pods of one template, on etcd", onEtcd, likePods(b.count(b.etcdPods))})
	}
	return b.storage(ctx, datasets)
}

func (b *bench) storedOthers(ctx context.Context) (table, error) {
	datasets := []dataset{{"random Secrets", embedded, randomSecrets(b.count(20_000))}}
	if b.manifests != "" {
		manifests, err := readManifests(b.manifests)
		if err != nil {
			return nil, err
		}
		datasets = append(datasets,
			dataset{"manifests, once", embedded, manifestsOnce(manifests)},
			dataset{"manifests, copied", embedded, manifestsCopied(manifests, b.count(30))},
		)
	}
	return b.storage(ctx, datasets)
}

func (b *bench) storage(ctx context.Context, datasets []dataset) (table, error) {
	var columns []column
	for _, d := range datasets {
		b.say("  %s", d.heading)
		if err := b.with(ctx, d.side, func(s *server) { columns = append(columns, column{d.heading, measureStorage(s, d)}) }); err != nil {
			return nil, err
		}
	}
	return inColumns(columns), nil
}

func measureStorage(s *server, d dataset) []figure {
	s.withoutEtcd = true
	s.prepare()
	fill := d.prepare(s)
	disk := s.disk
	if s.side == onEtcd {
		disk = math.NaN
	}
	before, diskBefore := s.restingMemory(), disk()
	var objects stored
	write := s.metered("CPU to write one", func() int {
		objects = fill()
		return objects.count
	})
	if s.ctx.Err() != nil {
		return nil
	}
	s.awaitRest(time.Minute)
	after := s.restingMemory()
	memory := append(s.sizes("memory", after), s.sizesOfEach("memory for each", before, after, objects.count)...)
	onDisk := s.report(figure{"disk for each", (disk() - diskBefore) / float64(objects.count), smallSize}, "")

	restart := []figure{s.elapsed("time to restart", s.restart()), s.elapsed("CPU to restart", s.cpu())}
	restart = append(restart, s.sizes("memory after a restart", s.restingMemory())...)
	size, gets := s.coldAndHotGets(objects)
	s.restart()
	s.awaitRest(time.Minute)
	return slices.Concat([]figure{s.number("objects", objects.count), size}, memory, []figure{onDisk}, restart, []figure{write}, gets, s.coldAndHotLists(objects))
}

// coldAndHotGets reads objects for the first time since the start, and then some of them again and again.
func (s *server) coldAndHotGets(objects stored) (size figure, costs []figure) {
	sample, inUse := min(objects.count, s.count(5000)), min(objects.count, s.count(1000))
	var total atomic.Int64
	cold := s.metered("CPU for a cold get", func() int {
		return s.parallel(0, 0, upTo(sample), func(n int) error {
			answer, err := s.user.fetch(s.ctx, objects.get(n*objects.count/sample))
			total.Add(int64(len(answer)))
			return err
		})
	})
	hot := s.cost("CPU for a hot get", load{call: amongst(inUse, objects.count, objects.get), warmUp: 2 * inUse, count: s.count(5000)})
	return s.report(figure{"mean size as JSON", float64(total.Load()) / float64(sample), smallSize}, ""), []figure{cold, hot}
}

// coldAndHotLists returns the cost for each object of the first list since the start, and of those after the second.
func (s *server) coldAndHotLists(objects stored) []figure {
	list := func() (listed int) {
		for _, q := range objects.lists {
			s.check(s.user.do(s.ctx, q))
			listed += q.times
		}
		return listed
	}
	cold := s.metered("CPU for each in a cold list", list)
	list()
	hot := s.metered("CPU for each in a hot list", func() (listed int) {
		for began := time.Now(); s.ctx.Err() == nil && (listed == 0 || time.Since(began) < s.span(time.Second)); {
			listed += list()
		}
		return listed
	})
	return []figure{cold, hot}
}
