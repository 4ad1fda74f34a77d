package keelsontest_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/keelson/keelson/keelsontest"
)

// inBubble runs a test whose time is not the machine's, so that it can state how long things take.
func inBubble(t *testing.T, options keelsontest.Options, test func(*testing.T, *keelsontest.Env)) {
	t.Parallel()
	options.InMemory = true
	synctest.Test(t, func(t *testing.T) { test(t, keelsontest.Start(t, options)) })
}

func (c collection) watch(version string) <-chan watch.Event {
	w, err := c.Watch(c.t.Context(), metav1.ListOptions{ResourceVersion: version})
	check(c.t, err)
	c.t.Cleanup(w.Stop)
	return w.ResultChan()
}

func TestFaultsAreCounted(t *testing.T) {
	t.Parallel()
	env, w := keelsontest.Start(t, keelsontest.Options{}), &witness{TB: t}
	byName, early := keelsontest.Fault{Match: keelsontest.Match{Name: "a"}, Code: 500}, keelsontest.Fault{Match: keelsontest.Match{Resource: "widgets"}, Code: 500}
	env.Inject(w, byName)
	env.Inject(w, keelsontest.Fault{Match: keelsontest.Match{Resource: "secretz"}, Code: 500})
	env.Inject(w, early)
	env.Apply(t, shop.CRDs...)
	refused(t, configMaps(t, env).create(named("a")), "injected")
	refused(t, configMaps(t, env).find("a"), "injected")
	w.end()
	if hits := env.Hits(t, byName); hits != 2 || env.Hits(t, early) != 0 {
		t.Errorf("%d hits, want 2", hits)
	}
	if len(w.logs) != 1 || !strings.Contains(w.logs[0], `never fired: {"match":{"resource":"widgets"}`) {
		t.Errorf("logged %q", w.logs)
	}
	if len(w.errors) != 1 || !strings.Contains(w.errors[0], `did you mean "secrets"?`) {
		t.Errorf("failed with %q", w.errors)
	}
	refused(t, failureOf(t, func(t testing.TB) { env.Hits(t, keelsontest.Fault{Code: 501}) }), "not injected")
}

func TestLostResponses(t *testing.T) {
	t.Parallel()
	env := keelsontest.Start(t, keelsontest.Options{})
	for name, code := range map[string]int{"broken": 0, "timed-out": http.StatusGatewayTimeout} {
		match := keelsontest.Match{Verbs: []string{"create"}, Name: name}
		env.Inject(t, keelsontest.Fault{Match: match, LoseResponse: true, Code: code, Times: 1})
		if err := configMaps(t, env).create(named(name)); err == nil || apierrors.IsTimeout(err) != (code != 0) {
			t.Errorf("%s: got %v", name, err)
		}
		refused(t, configMaps(t, env).create(named(name)), "already exists")
		if r := env.Requests(match)[0]; r.Code != code || !r.Changed || !r.Injected {
			t.Errorf("recorded %#v", r)
		}
	}
}

func TestRetryAfter(t *testing.T) {
	inBubble(t, keelsontest.Options{}, func(t *testing.T, env *keelsontest.Env) {
		env.Inject(t, keelsontest.Fault{Code: http.StatusTooManyRequests, RetryAfter: 6500 * time.Millisecond, Times: 2})
		began := time.Now()
		check(t, configMaps(t, env).create(named("a")))
		if took := time.Since(began).Round(time.Second); took != 14*time.Second {
			t.Errorf("the client waited for %v, want twice 7s", took)
		}
	})
}

func TestLaggingWatch(t *testing.T) {
	inBubble(t, keelsontest.Options{}, func(t *testing.T, env *keelsontest.Env) {
		secrets := open(t, env.Config(), "v1", "secrets", "default")
		events := secrets.watch("")
		lift := env.Inject(t, keelsontest.Fault{Match: keelsontest.Match{Resource: "secrets"}, Lag: time.Minute})
		arrives := func(events <-chan watch.Event, want time.Duration) {
			t.Helper()
			began := time.Now()
			if event := <-events; event.Type != watch.Added || time.Since(began).Round(time.Second) != want {
				t.Errorf("got %q after %v, want it after %v", event.Type, time.Since(began), want)
			}
		}
		check(t, secrets.create(named("a")))
		check(t, secrets.find("a"))
		arrives(secrets.watch(""), 0)
		arrives(events, time.Minute)
		check(t, secrets.create(named("b")))
		time.AfterFunc(10*time.Second, lift)
		arrives(events, 10*time.Second)
	})
}

func TestOutageAndRestart(t *testing.T) {
	t.Parallel()
	env := keelsontest.Start(t, keelsontest.Options{})
	maps := configMaps(t, env)
	check(t, maps.create(named("a")))
	version := maps.get("a").GetResourceVersion()
	ends := func(events <-chan watch.Event) {
		for event := range events {
			if event.Type != watch.Error {
				t.Errorf("a broken watch got %v", event)
			}
		}
	}
	events := maps.watch(version)
	end := env.Outage(t)
	ends(events)
	if err := maps.create(named("lost")); err == nil || apierrors.ReasonForError(err) != "" {
		t.Errorf("during the outage a create gives %v", err)
	}
	end()
	refused(t, maps.find("lost"), "not found")
	events = maps.watch(version)
	check(t, maps.remove("a"))
	if event := <-events; event.Type != watch.Deleted {
		t.Errorf("a resumed watch got %v", event)
	}

	check(t, maps.create(named("b")))
	<-events
	env.Restart()
	ends(events)
	check(t, maps.find("b"))
	refused(t, apierrors.FromObject((<-maps.watch(version)).Object), "too old resource version")
}

func TestSeedRepeatsRandomFaults(t *testing.T) {
	inBubble(t, keelsontest.Options{}, func(t *testing.T, origin *keelsontest.Env) {
		run := func(seed int64, order func([]int)) (outcomes []string, logs []string) {
			env, w := origin.Fork(t), &witness{TB: t}
			defer w.end()
			env.Inject(w, keelsontest.Fault{Probability: 0.5, Seed: seed})
			maps, numbers := configMaps(t, env), make([]int, 60)
			for i := range numbers {
				numbers[i] = i
			}
			order(numbers)
			for _, i := range numbers {
				_ = maps.create(named(fmt.Sprint("m", i)))
			}
			for _, r := range env.Requests(keelsontest.Match{}) {
				if r.Injected {
					outcomes = append(outcomes, r.String())
				}
			}
			slices.Sort(outcomes)
			return outcomes, w.logs
		}
		first, logs := run(0, slices.Sort)
		var seed int64
		_, err := fmt.Sscanf(logs[0], "keelsontest: to repeat these random faults, set KEELSON_SEED=%d", &seed)
		check(t, err)
		if again, _ := run(seed, slices.Reverse); !slices.Equal(first, again) || len(first) < 5 || len(first) > 55 {
			t.Errorf("the seed %d gave %q, and then %q", seed, first, again)
		}
		if other, _ := run(seed+1, slices.Sort); slices.Equal(first, other) {
			t.Error("another seed gives the same faults")
		}
	})
}

func TestAwaitQuiet(t *testing.T) {
	inBubble(t, keelsontest.Options{}, func(t *testing.T, env *keelsontest.Env) {
		maps, leases := configMaps(t, env), open(t, env.Config(), "coordination.k8s.io/v1", "leases", "default")
		maps.watch("")
		every := func(pause time.Duration, times int, do func(int)) {
			for i := 0; i < times && t.Context().Err() == nil; i++ {
				do(i)
				select {
				case <-time.After(pause):
				case <-t.Context().Done():
				}
			}
		}
		go every(200*time.Millisecond, 1e6, func(int) { _ = leases.find("leader") })
		go every(200*time.Millisecond, 10, func(i int) { _ = maps.create(named(fmt.Sprint("m", i))) })
		env.Inject(t, keelsontest.Fault{Match: keelsontest.Match{Name: "m5"}, Delay: 5 * time.Second})
		env.AwaitQuiet(t, 0)
		check(t, maps.find("m9"))

		go every(time.Second, 1e6, func(int) { _ = maps.find("hot") })
		refused(t, failureOf(t, func(t testing.TB) { env.AwaitQuiet(t, 2*time.Second) }), "get configmaps default/hot")
	})
}

// flag: write-latency pod-deletion-pause
func TestPaceOfWrites(t *testing.T) {
	options := shop
	options.WriteLatency, options.Flags = time.Second, []string{"--pod-deletion-pause=3s"}
	inBubble(t, options, func(t *testing.T, env *keelsontest.Env) {
		pods := open(t, env.Config(), "v1", "pods", "shop")
		events, began := pods.watch(pods.get("till").GetResourceVersion()), time.Now()
		removed := make(chan error)
		go func() { removed <- pods.remove("till") }()
		var got []string
		for range 2 {
			event := <-events
			got = append(got, fmt.Sprint(event.Type, " ", time.Since(began).Round(time.Second)))
		}
		check(t, <-removed)
		if want := []string{"MODIFIED 1s", "DELETED 4s"}; !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

func TestDeletedPodIsSeenTerminating(t *testing.T) {
	inBubble(t, shop, func(t *testing.T, env *keelsontest.Env) {
		pods := open(t, env.Config(), "v1", "pods", "shop")
		events, removed := pods.watch(pods.get("till").GetResourceVersion()), make(chan error)
		go func() { removed <- pods.remove("till") }()
		<-events
		if pods.get("till").GetDeletionTimestamp() == nil {
			t.Error("the Pod is not terminating")
		}
		check(t, <-removed)
	})
}
