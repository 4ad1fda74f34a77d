package keelsontest_test

import (
	"context"
	"errors"
	"net/http"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/keelson/keelson/keelsontest"
)

func TestFaults(t *testing.T) {
	t.Parallel()
	env := keelsontest.Start(t, keelsontest.Options{})
	maps := configMaps(t, env)
	env.Inject(t, keelsontest.Fault{Match: keelsontest.Match{Verbs: []string{"create"}, Resource: "configmaps"}, Code: 500, Times: 2})
	check(t, open(t, env.Config(), "v1", "secrets", "default").create(named("a")))
	refused(t, maps.create(named("a")), "injected")
	refused(t, maps.create(named("a")), "injected")
	check(t, maps.create(named("a")))

	lift := env.Inject(t, keelsontest.Fault{Match: keelsontest.Match{User: "bob"}, Code: http.StatusConflict})
	bob := open(t, env.ConfigFor(t, "bob", "system:masters"), "v1", "configmaps", "default")
	if _, err := bob.Update(t.Context(), maps.get("a"), metav1.UpdateOptions{}); !apierrors.IsConflict(err) {
		t.Errorf("got %v, want a conflict", err)
	}
	lift()
	check(t, bob.find("a"))

	lift = env.Inject(t, keelsontest.Fault{Match: keelsontest.Match{Name: "a"}, Delay: time.Hour})
	brief, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	held := make(chan error)
	go func() { held <- maps.find("a") }()
	if _, err := maps.Get(brief, "a", metav1.GetOptions{}); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a delayed get gives %v", err)
	}
	lift()
	check(t, <-held)

	for want, fault := range map[string]keelsontest.Fault{
		"would do nothing": {},
		"from 400 to 599":  {Code: 200},
		`has "PUT"`:        {Code: 500, Match: keelsontest.Match{Verbs: []string{"PUT"}}},
		"a plural":         {Code: 500, Match: keelsontest.Match{Resource: "Pod"}},
	} {
		refused(t, failureOf(t, func(t testing.TB) { env.Inject(t, fault) }), want)
	}
}

func TestDropAndCompact(t *testing.T) {
	t.Parallel()
	env := keelsontest.Start(t, keelsontest.Options{})
	maps := configMaps(t, env)
	latest := func() string {
		list, err := maps.List(t.Context(), metav1.ListOptions{})
		check(t, err)
		return list.GetResourceVersion()
	}
	watchFrom := func(version string) <-chan watch.Event {
		w, err := maps.Watch(t.Context(), metav1.ListOptions{ResourceVersion: version})
		check(t, err)
		t.Cleanup(w.Stop)
		return w.ResultChan()
	}
	version := latest()
	events := watchFrom(version)
	env.DropWatches()
	check(t, maps.create(named("a")))
	if event, open := <-events; open {
		t.Errorf("a dropped watch got %v", event)
	}
	if event := <-watchFrom(version); event.Type != watch.Added {
		t.Errorf("a resumed watch got %v", event)
	}

	version = latest()
	env.Compact()
	refused(t, apierrors.FromObject((<-watchFrom(version)).Object), "too old resource version")
	events = watchFrom(latest())
	check(t, maps.create(named("b")))
	if event := <-events; event.Type != watch.Added {
		t.Errorf("a watch after a new list got %v", event)
	}
	env.Settle(t)
}
