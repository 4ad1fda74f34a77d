package main

import (
	"context"
	"fmt"
	"io"
	"math"
	"net/http"
	"slices"
	"sync"
	"time"
)

const (
	// The first two are a kubelet's defaults. The third makes 20 new Pods a second on 5,000 nodes.
	leasePeriod       = 10 * time.Second
	nodeStatusPeriod  = 5 * time.Minute
	replacementPeriod = 250 * time.Second

	steadySpan = 15 * time.Second
	// bearable is Kubernetes' objective for the 99th percentile of a request about one object.
	bearable = time.Second
)

const (
	renewLease = "renew a Lease"
	reportNode = "patch a node's status"
	newPod     = "create a Pod"
	bindPod    = "bind a Pod"
	deliverPod = "from a binding to its kubelet's watch"
	reportPod  = "patch a Pod's status"
	removePod  = "delete a Pod"
)

var steadyKinds = []string{renewLease, reportNode, newPod, bindPod, deliverPod, reportPod, removePod}

// steadyState raises kube-apiserver's number of nodes until it no longer bears them. It then measures keelson at the
// last number that kube-apiserver bore, and at the full one.
func (b *bench) steadyState(ctx context.Context) (table, error) {
	const steps = 4
	full := steps * b.count(5000/steps)
	withKubelets := *b
	withKubelets.kubelets = full
	var columns []column
	sizes := map[side][]int{embedded: {full}, onEtcd: {full}}
	for step := range steps {
		sizes[reference] = append(sizes[reference], (step+1)*full/steps)
	}
	for _, which := range b.available(reference, embedded, onEtcd) {
		err := withKubelets.with(ctx, which, func(s *server) {
			c := s.newCluster()
			for _, nodes := range sizes[which] {
				c.growTo(nodes)
				figures, borne := c.measure()
				if which == reference && borne {
					columns = nil // only the largest that it bears is shown
					sizes[embedded] = slices.Compact([]int{nodes, full})
				}
				columns = append(columns, column{fmt.Sprintf("%s, %s nodes", which, whole(float64(nodes))), figures})
				if which == reference && !borne {
					return
				}
			}
		})
		if err != nil {
			return nil, err
		}
	}
	return inColumns(columns), nil
}

// A cluster is a server and its kubelets.
type cluster struct {
	*server
	nodes []*kubelet
}

func (s *server) newCluster() *cluster {
	s.prepare()
	s.await(s.user, call{path: "/api/v1/namespaces/kube-node-lease"})
	// These are the watches of the controller manager and the scheduler that the load reaches.
	for _, path := range []string{leasesPath, "/api/v1/nodes", "/api/v1/nodes", "/api/v1/pods", "/api/v1/pods"} {
		go func() {
			// kube-apiserver cuts off a watch that falls behind, and its client opens another.
			for ; s.ctx.Err() == nil; s.pause(100 * time.Millisecond) {
				response, err := s.user.open(s.ctx, call{path: path + watchFromNow, accept: asProtobuf})
				if isClientError(err) {
					s.fail(err)
				}
				if err == nil {
					_, _ = io.Copy(io.Discard, response.Body)
					_ = response.Body.Close()
				}
			}
		}()
	}
	return &cluster{server: s}
}

// growTo adds nodes, each with a Lease, a Pod and a watch.
func (c *cluster) growTo(nodes int) {
	c.say("  growing to %s nodes", whole(float64(nodes)))
	first := len(c.nodes)
	c.nodes = append(c.nodes, make([]*kubelet, nodes-first)...)
	c.parallel(2*usualClients, first, upTo(nodes-first), func(n int) error {
		k, err := c.register(n)
		if err != nil {
			return err
		}
		c.nodes[n], k.pod = k, news()
		if err := c.user.do(c.ctx, createPodOn(k.pod, k.name)); err != nil {
			return err
		}
		return k.watchPods(c.ctx)
	})
	c.awaitRest(5 * time.Second)
}

func createPodOn(name, node string) call {
	q := post(podsPath, `{"apiVersion":"v1","kind":"Pod","metadata":{"name":%q,"labels":{"app":"web"}},"spec":{"nodeName":%q,%s}}`, name, node, containers)
	q.accept, q.text = asProtobuf, name
	return q
}

// measure runs the steady load. Each request is sent when it is due, however many are still open, and is timed from then.
func (c *cluster) measure() (figures []figure, borne bool) {
	span := c.span(steadySpan)
	ctx, cancel := context.WithTimeout(c.ctx, span+leasePeriod)
	defer cancel()
	taken := &timings{server: c.server, spans: map[string][]time.Duration{}}
	var work sync.WaitGroup
	began, cpuBefore := time.Now(), c.cpu()
	// The nodes take turns, evenly spread over the period.
	every := func(period time.Duration, act func(k *kubelet, due time.Time)) {
		work.Go(func() {
			gap := period / time.Duration(len(c.nodes))
			for turn := 0; time.Duration(turn)*gap < span && ctx.Err() == nil; turn++ {
				due := began.Add(time.Duration(turn) * gap)
				c.pause(time.Until(due))
				work.Go(func() { act(c.nodes[turn%len(c.nodes)], due) })
			}
		})
	}
	every(leasePeriod, func(k *kubelet, due time.Time) { taken.add(renewLease, due, k.renew(ctx)) })
	every(nodeStatusPeriod, func(k *kubelet, due time.Time) { taken.add(reportNode, due, k.reportStatus(ctx)) })
	every(replacementPeriod, func(k *kubelet, due time.Time) { c.replacePod(ctx, k, due, taken) })
	work.Wait()
	cores := (c.cpu() - cpuBefore).Seconds() / time.Since(began).Seconds()

	borne = taken.borne()
	for _, kind := range steadyKinds {
		slow := percentile(taken.spans[kind], 0.99)
		figures = append(figures, c.report(figure{kind, slow, seconds}, fmt.Sprintf("at the 99th percentile of %d", len(taken.spans[kind]))))
	}
	figures = append(figures,
		c.number("requests that failed", taken.failures),
		c.report(figure{"the load is borne", 0, always(map[bool]string{true: "yes", false: "no"}[borne])}, ""),
		c.report(figure{"cores in use", cores, hundredths}, ""),
	)
	return append(figures, c.sizes("memory", footprint{c.memory("VmRSS"), c.memory("RssAnon")})...), borne
}

// replacePod does what a rolling update does to one Pod, in the roles of the controller, the scheduler and the kubelet.
func (c *cluster) replacePod(ctx context.Context, k *kubelet, due time.Time, taken *timings) {
	old, name := k.pod, news()
	k.pod = name
	next := &arrival{name, make(chan time.Time, 1)}
	k.awaited.Store(next)
	if !taken.add(newPod, due, c.user.do(ctx, createPodOn(name, ""))) {
		return
	}
	bound := time.Now()
	binding := post(podsPath+"/"+name+"/binding", `{"metadata":{"name":%q},"target":{"kind":"Node","name":%q}}`, name, k.name)
	if !taken.add(bindPod, bound, c.user.do(ctx, binding)) {
		return
	}
	select {
	case seen := <-next.seen:
		taken.record(deliverPod, seen.Sub(bound), nil)
	case <-ctx.Done():
		taken.add(deliverPod, bound, ctx.Err())
		return
	}
	starting := `{"status":{"startTime":%q,"hostIP":%q,"conditions":[{"type":"Ready","status":"False","reason":"ContainersNotReady"}]}}`
	running := []container{{"web", "example.com/shop/web:2.14.1"}, {"proxy", "example.com/shop/proxy:1.8.0"}}
	for _, step := range []struct {
		kind string
		from client
		call call
	}{
		{reportPod, k.client, patchOf(podsPath+"/"+name+"/status", starting, timestamp(time.Now()), nodeAddress(k.number))},
		{reportPod, k.client, patchRunning(podsPath+"/"+name, k.number, k.number, running)},
		{removePod, c.user, call{method: http.MethodDelete, path: podsPath + "/" + old}},
		{removePod, k.client, call{method: http.MethodDelete, path: podsPath + "/" + old + "?gracePeriodSeconds=0"}},
	} {
		step.call.accept = asProtobuf
		began := time.Now()
		if !taken.add(step.kind, began, step.from.do(ctx, step.call)) {
			return
		}
	}
}

// timings are how long the requests of each kind took.
type timings struct {
	server   *server
	mutex    sync.Mutex
	spans    map[string][]time.Duration
	failures int
}

// add records a request that has just ended, and reports whether it succeeded.
func (t *timings) add(kind string, began time.Time, err error) bool {
	t.record(kind, time.Since(began), err)
	return err == nil
}

// record counts the errors that too much load can cause. A request that is refused as wrong fails the workload.
func (t *timings) record(kind string, span time.Duration, err error) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.spans[kind] = append(t.spans[kind], span)
	if err == nil {
		return
	}
	if t.failures == 0 {
		t.server.say("  the first failure is to %s: %v", kind, err)
	}
	// After a write that failed and yet was made, the next one of that object has a conflict.
	if t.failures == 0 && isClientError(err) {
		t.server.fail(err)
	}
	t.failures++
}

// borne reports whether no request failed, and each kind was quick enough.
func (t *timings) borne() bool {
	tooSlow := func(kind string) bool { return percentile(t.spans[kind], 0.99) > bearable.Seconds() }
	return t.failures == 0 && !slices.ContainsFunc(steadyKinds, tooSlow)
}

// percentile returns, in seconds, the shortest of the spans that the given share of them does not exceed.
func percentile(spans []time.Duration, share float64) float64 {
	if len(spans) == 0 {
		return math.NaN()
	}
	slices.Sort(spans)
	return spans[int(math.Ceil(share*float64(len(spans))))-1].Seconds()
}
