package etcd_test

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/auth/pki"
	"github.com/keelson/keelson/test/harness"
)

// A call reads a register, or swaps its value if it is as expected. Each value is written once.
type call struct{ key, expect, swapTo string }

type outcome struct {
	value            string
	swapped, unknown bool
}

func registers() porcupine.Model {
	return porcupine.Model{
		Partition: func(history []porcupine.Operation) (parts [][]porcupine.Operation) {
			byKey := map[string][]porcupine.Operation{}
			for _, operation := range history {
				key := operation.Input.(call).key
				byKey[key] = append(byKey[key], operation)
			}
			for _, part := range byKey {
				parts = append(parts, part)
			}
			return parts
		},
		Init: func() any { return "" },
		Step: func(state, input, output any) (bool, any) {
			switch in, out := input.(call), output.(outcome); {
			case in.swapTo == "":
				return out.value == state, state
			case in.expect == state:
				// A swap of unknown outcome never returns, so it can be placed last if it was not made.
				return out.swapped || out.unknown, in.swapTo
			default:
				return !out.swapped, state
			}
		},
	}
}

// A load is clients that work on a few registers through either replica.
type load struct {
	replicas     [2]replica
	keys         []string
	clock, swaps atomic.Int64
	// live is how many of the replicas a load balancer would still choose from.
	live atomic.Int32

	mu      sync.Mutex
	history []porcupine.Operation
	// acknowledged holds the versions that the swaps were given.
	acknowledged []string
}

func (l *load) pick(turn int) replica { return l.replicas[turn%int(l.live.Load())] }

func (l *load) note(began int64, in call, out outcome) {
	ended := l.clock.Add(1)
	if out.unknown {
		ended = math.MaxInt64
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.history = append(l.history, porcupine.Operation{Input: in, Call: began, Output: out, Return: ended})
}

func (l *load) step(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	key, began := l.keys[rand.IntN(len(l.keys))], l.clock.Add(1)
	through := l.pick(rand.Int()).configMaps()
	register, err := through.Get(ctx, key, metav1.GetOptions{})
	if err != nil {
		time.Sleep(10 * time.Millisecond)
		return
	}
	l.note(began, call{key: key}, outcome{value: register.Data["value"]})

	began = l.clock.Add(1)
	swap := call{key, register.Data["value"], fmt.Sprint(began)}
	register.Data = map[string]string{"value": swap.swapTo}
	if register, err = through.Update(ctx, register, metav1.UpdateOptions{}); err == nil {
		l.mu.Lock()
		l.acknowledged = append(l.acknowledged, register.ResourceVersion)
		l.mu.Unlock()
		l.swaps.Add(1)
	}
	l.note(began, swap, outcome{swapped: err == nil, unknown: err != nil && !apierrors.IsConflict(err)})
}

func (l *load) awaitProgress(t *testing.T) {
	t.Helper()
	goal := l.swaps.Load() + 150
	harness.Eventually(t, func() error {
		if done := l.swaps.Load(); done < goal {
			return fmt.Errorf("%d of %d swaps", done, goal)
		}
		return nil
	})
}

// storedHistory returns a function that reads every written version back from the server's history, which must have all the acknowledged ones.
func (l *load) storedHistory(t *testing.T) func(from, end string) []string {
	return func(from, _ string) []string {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		written := l.observe(ctx, from, 0)
		for _, version := range l.acknowledged {
			if !slices.Contains(written, version) {
				t.Errorf("the history lacks the acknowledged version %s", version)
			}
		}
		return written
	}
}

// observe returns the versions that a client sees until the object "end", moving to the other replica whenever its watch breaks.
func (l *load) observe(ctx context.Context, from string, turn int) (seen []string) {
	for ; ctx.Err() == nil; turn++ {
		watcher, err := l.pick(turn).configMaps().Watch(ctx, metav1.ListOptions{ResourceVersion: from})
		if err != nil {
			time.Sleep(10 * time.Millisecond)
			continue
		}
		for event := range watcher.ResultChan() {
			register, isObject := event.Object.(*corev1.ConfigMap)
			if !isObject {
				break
			}
			from, seen = register.ResourceVersion, append(seen, register.ResourceVersion)
			if register.Name == "end" {
				watcher.Stop()
				return seen
			}
		}
		watcher.Stop()
	}
	return seen
}

// start sets clients and watchers to work. finish stops them, checks their history, and expects
// each watcher to have seen the versions that written lists, after from and up to end.
func (l *load) start(t *testing.T) (finish func(written func(from, end string) []string)) {
	var from string
	l.keys = []string{"a", "b", "c", "d"}
	for _, key := range l.keys {
		from = l.replicas[0].create(t, key).ResourceVersion
	}
	var clients, watchers sync.WaitGroup
	watching, stopWatching := context.WithTimeout(t.Context(), 5*time.Minute)
	t.Cleanup(stopWatching)
	var seen [4][]string
	for i := range seen {
		watchers.Go(func() { seen[i] = l.observe(watching, from, i) })
	}
	working, stopWork := context.WithCancel(t.Context())
	for range 8 {
		clients.Go(func() {
			for working.Err() == nil {
				l.step(t.Context())
			}
		})
	}
	return func(written func(from, end string) []string) {
		stopWork()
		clients.Wait()
		end := l.replicas[0].create(t, "end").ResourceVersion
		watchers.Wait()
		if verdict := porcupine.CheckOperationsTimeout(registers(), l.history, time.Minute); verdict != porcupine.Ok {
			t.Errorf("the history of %d operations is not linearizable: %s", len(l.history), verdict)
		}
		want := written(from, end)
		for i, got := range seen {
			if difference := cmp.Diff(want, got); difference != "" {
				t.Errorf("watcher %d (-written +seen):\n%s", i, difference)
			}
		}
		t.Logf("%d operations, %d events", len(l.history), len(want))
	}
}

func number(version string) int64 {
	n, _ := strconv.ParseInt(version, 10, 64)
	return n
}

func TestMemoryIsLinearizableAndWatchesHaveNoGap(t *testing.T) {
	t.Parallel()
	l := &load{replicas: [2]replica{start(t, nil)}}
	l.live.Store(1)
	finish := l.start(t)
	for range 3 {
		l.awaitProgress(t)
	}
	finish(func(_, end string) []string {
		return append(slices.SortedFunc(slices.Values(l.acknowledged), func(a, b string) int { return int(number(a) - number(b)) }), end)
	})
}

func TestEmbeddedIsLinearizableAndWatchesHaveNoGapAcrossRestarts(t *testing.T) {
	t.Parallel()
	store, _ := onDisk(t)
	ca, err := pki.NewCA("restarts")
	harness.Must(t, err)
	serving, err := ca.IssueServer("127.0.0.1")
	harness.Must(t, err)
	store = append(store, "--tls-cert-file="+harness.File(t, "crt", serving.CertPEM), "--tls-private-key-file="+harness.File(t, "key", serving.KeyPEM))
	running := start(t, store)
	front := newLink(t, strings.TrimPrefix(running.URL, "https://"))
	l := &load{replicas: [2]replica{clientOf(&harness.Server{URL: "https://" + front.address, CA: ca.CertPEM})}}
	l.live.Store(1)
	finish := l.start(t)
	for range 2 {
		l.awaitProgress(t)
		front.setDown(true) // first, so that some writes are made and never answered
		harness.Must(t, running.Stop())
		running = start(t, store)
		front.redirect(strings.TrimPrefix(running.URL, "https://"))
	}
	l.awaitProgress(t)
	finish(l.storedHistory(t))
}

func TestModelRefusesAStaleRead(t *testing.T) {
	if porcupine.CheckOperations(registers(), []porcupine.Operation{
		{Call: 1, Input: call{key: "a", swapTo: "new"}, Output: outcome{swapped: true}, Return: 2},
		{Call: 3, Input: call{key: "a"}, Output: outcome{value: ""}, Return: 4},
	}) {
		t.Error("the model accepts a read that misses a finished write")
	}
}
