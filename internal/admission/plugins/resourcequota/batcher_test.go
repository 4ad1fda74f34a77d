package resourcequota

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/controllers/controllertest"
	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/resource"
)

// A crowd creates ConfigMaps in one namespace, while the first write of a quota's status is held up.
type crowd struct {
	*controllertest.Cluster
	enforcer     *enforcer
	statusWrites atomic.Int64
	// held is closed by the first of them, which then waits for release or for its context.
	held, release chan struct{}
}

func newCrowd(t *testing.T, limits map[string]int) *crowd {
	c := &crowd{Cluster: controllertest.Start(t, func(*controllertest.Cluster) {}), held: make(chan struct{}), release: make(chan struct{})}
	for name, limit := range limits {
		c.Create("resourcequotas a/" + name)
		c.Patch("resourcequotas a/"+name+" status", fmt.Sprintf(`{"status":{"hard":{"configmaps":"%d"},"used":{"configmaps":"0"}}}`, limit))
	}
	c.enforcer = &enforcer{quotas: client.For[*corev1.ResourceQuota](c.Manager.Registry)}
	c.Admit(func(a *resource.Attributes) error {
		if a.Resource.Subresource == "status" && c.statusWrites.Add(1) == 1 {
			close(c.held)
			select {
			case <-c.release:
			case <-a.Context.Done():
				return a.Context.Err()
			}
		}
		return c.enforcer.validate(a)
	})
	return c
}

// gather starts a leader, and returns once all the others wait behind it. The function that it returns counts the writes that succeed.
func (c *crowd) gather(leader context.Context, others int) (created func() int64) {
	var writers sync.WaitGroup
	var count atomic.Int64
	create := func(ctx context.Context, n int) {
		writers.Go(func() {
			obj := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "a", Name: fmt.Sprint("m", n)}}
			_, err := client.For[*corev1.ConfigMap](c.Manager.Registry).Create(ctx, obj)
			if err == nil {
				count.Add(1)
			} else if ctx.Err() == nil && !strings.Contains(err.Error(), "exceeded quota: small, requested: configmaps=1, used: configmaps=5, limited: configmaps=5") {
				c.Error(err)
			}
		})
	}
	create(leader, 0)
	<-c.held
	for n := range others {
		create(c.Context(), n+1)
	}
	for b, waiting := &c.enforcer.batcher, 0; waiting < others; time.Sleep(time.Millisecond) {
		b.mu.Lock()
		waiting = len(b.queues["a"].waiting)
		b.mu.Unlock()
	}
	return func() int64 {
		writers.Wait()
		if len(c.enforcer.batcher.queues) > 0 {
			c.Error("a queue is left")
		}
		return count.Load()
	}
}

func TestConcurrentWritesShareAnUpdate(t *testing.T) {
	c := newCrowd(t, map[string]int{"large": 100, "small": 5})
	created := c.gather(t.Context(), 20)
	close(c.release)
	if got, writes := created(), c.statusWrites.Load(); got != 5 || writes != 4 {
		t.Errorf("%d objects were created with %d updates, want 5 with two for each quota", got, writes)
	}
	c.Expect("resourcequotas a/small", `"used":{"configmaps":"5"}`)
	c.Expect("resourcequotas a/large", `"used":{"configmaps":"5"}`)
}

func TestLeaderThatGivesUpFailsNoOther(t *testing.T) {
	c := newCrowd(t, map[string]int{"small": 5})
	leader, giveUp := context.WithCancel(t.Context())
	created := c.gather(leader, 8)
	giveUp()
	if got := created(); got != 5 {
		t.Errorf("%d objects were created, want 5", got)
	}
	c.Expect("resourcequotas a/small", `"used":{"configmaps":"5"}`)
}
