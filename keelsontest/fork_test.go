package keelsontest_test

import (
	"fmt"
	"runtime"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/keelsontest"
)

func TestForkIsIndependent(t *testing.T) {
	t.Parallel()
	origin, err := keelsontest.New(shop)
	check(t, err)
	defer origin.Close()
	fork, holder := origin.Fork(t), tokenConfig(t, origin)
	holder.Host = fork.Config().Host
	refused(t, open(t, holder, "v1", "pods", "shop").find("till"), "system:serviceaccount:default:default")
	refused(t, widgets(t, fork).create(widget("small", 0)), "greater than or equal to 1")

	check(t, widgets(t, origin).create(widget("later", 1)))
	refused(t, widgets(t, fork).find("later"), "not found")

	watch, err := widgets(t, origin).Watch(t.Context(), metav1.ListOptions{ResourceVersion: widgets(t, origin).get("later").GetResourceVersion()})
	check(t, err)
	defer watch.Stop()
	definitions := open(t, fork.Config(), "apiextensions.k8s.io/v1", "customresourcedefinitions", "")
	doomed, err := widgets(t, fork).Watch(t.Context(), metav1.ListOptions{})
	check(t, err)
	check(t, definitions.remove("widgets.example.com"))
	for range doomed.ResultChan() { // until the definition's end ends it
	}
	eventually(t, func() bool { return definitions.find("widgets.example.com") != nil })
	check(t, widgets(t, origin).remove("later"))
	if event := <-watch.ResultChan(); event.Type != "DELETED" || event.Object.(metav1.Object).GetName() != "later" {
		t.Errorf("the origin's watch got %v", event)
	}

	check(t, origin.Close())
	check(t, widgets(t, origin.Fork(t).Fork(t)).find("first"))
}

func TestServersShareNoState(t *testing.T) {
	t.Parallel()
	one, other := keelsontest.Start(t, keelsontest.Options{}), keelsontest.Start(t, keelsontest.Options{})
	identity := func(env *keelsontest.Env) [2]string {
		trust := open(t, env.Config(), "v1", "configmaps", "kube-public").get("kube-root-ca.crt")
		return [2]string{string(open(t, env.Config(), "v1", "namespaces", "").get("kube-system").GetUID()), fmt.Sprint(trust.Object["data"])}
	}
	if a, b := identity(one), identity(other); a[0] == b[0] || a[1] == b[1] {
		t.Errorf("two servers share %v and %v", a, b)
	}
	roles := func(env *keelsontest.Env) collection {
		return open(t, env.Config(), "rbac.authorization.k8s.io/v1", "clusterroles", "")
	}
	check(t, roles(one).remove("view"))
	check(t, roles(other).find("view"))
	check(t, roles(keelsontest.Start(t, keelsontest.Options{})).find("view"))

	config := one.Config()
	config.Host, config.CAData = other.Config().Host, other.Config().CAData
	if err := open(t, config, "v1", "namespaces", "").find("default"); err == nil {
		t.Error("one server's administrator is let into another")
	}
}

func eventually(t *testing.T, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			stacks := make([]byte, 64<<10)
			t.Fatalf("gave up waiting:\n%s", stacks[:runtime.Stack(stacks, true)])
		}
	}
}

// This test is not parallel, so that it can count goroutines. It is the one to run with -race.
func TestHundredsAtOnce(t *testing.T) {
	const servers = 200
	before := runtime.NumGoroutine()
	t.Run("all", func(t *testing.T) {
		origin := keelsontest.Start(t, shop)
		var written, done sync.WaitGroup
		written.Add(servers)
		// All run at once in the end. Were they all to start at once too, a busy machine would let handshakes time out.
		starting := make(chan struct{}, 16)
		for i := range servers {
			done.Go(func() {
				t.Run(fmt.Sprint(i), func(t *testing.T) {
					starting <- struct{}{}
					arrive := sync.OnceFunc(func() {
						<-starting
						written.Done()
					})
					defer arrive()
					start := origin.Fork
					if i%8 == 0 {
						start = func(t testing.TB) *keelsontest.Env { return keelsontest.Start(t, shop) }
					}
					env := start(t)
					own := widgets(t, env)
					watch, err := own.Watch(t.Context(), metav1.ListOptions{})
					check(t, err)
					defer watch.Stop()
					check(t, open(t, env.Config(), "v1", "pods", "shop").find("till")) // which caches a shared entry's JSON
					check(t, own.remove("first"))
					check(t, own.create(widget("own", int64(i+1))))
					arrive()
					written.Wait()
					list, err := own.List(t.Context(), metav1.ListOptions{})
					check(t, err)
					if len(list.Items) != 1 || list.Items[0].Object["size"] != int64(i+1) {
						t.Errorf("server %d has %v", i, list.Items)
					}
				})
			})
		}
		done.Wait()
		check(t, widgets(t, origin).find("first"))
	})
	eventually(t, func() bool { return runtime.NumGoroutine() <= before })
}
