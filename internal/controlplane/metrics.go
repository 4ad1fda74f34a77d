package controlplane

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/version"

	"github.com/keelson/keelson/internal/apis/admissionregistration"
	"github.com/keelson/keelson/internal/apis/apiregistration"
	"github.com/keelson/keelson/internal/config"
	"github.com/keelson/keelson/internal/flowcontrol"
	"github.com/keelson/keelson/internal/http/aggregator"
	"github.com/keelson/keelson/internal/observability/metrics"
	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/etcdformat"
	"github.com/keelson/keelson/internal/storage/bolt"
)

// metricsHandler serves /metrics, without the series of objects that have been deleted.
func (a *api) metricsHandler(cfg *config.Config, storage *Storage, flow *flowcontrol.Controller, aggregation *aggregator.Aggregator) http.Handler {
	state := metricsState(a.registry, flow, aggregation)
	state.Queues = a.controllers.Loads
	state.StorageBytes = func() map[string]int64 { return storage.sizes(cfg) }
	if s := a.backups; s != nil {
		state.Backups = func() (time.Time, int64) { return time.UnixMilli(s.LastSuccess.Load()), s.Failures.Load() }
	}
	scrape := a.metrics.Handler(state, cfg.DisabledMetrics)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		a.pruneMetrics()
		scrape.ServeHTTP(w, r)
	})
}

func metricsState(reg *registry.Registry, flow *flowcontrol.Controller, aggregation *aggregator.Aggregator) metrics.State {
	return metrics.State{
		Version: func() version.Info { return Version(reg.Level()) }, Available: aggregation.Availability, PriorityLevels: flow.Loads,
		Objects: func() map[schema.GroupResource]int {
			// Each collection counts once, under the first resource that serves it.
			counts, counted := map[schema.GroupResource]int{}, map[string]bool{}
			for _, res := range reg.Served().Resources() {
				if collection := res.Storage.Collection; res.Stored() && !counted[collection] {
					counts[res.GroupResource()], counted[collection] = reg.Count(res), true
				}
			}
			return counts
		},
	}
}

// sizes returns the size of each database that answers. Dashboards name the first "etcd-0", so it is that whichever store it is.
func (s *Storage) sizes(cfg *config.Config) map[string]int64 {
	sizes := map[string]int64{}
	switch cfg.Backend() {
	case config.MemoryStore:
		sizes["etcd-0"] = 0
	case config.EmbeddedStore:
		if file, err := os.Stat(filepath.Join(cfg.DataDir, bolt.FileName)); err == nil {
			sizes["etcd-0"] = file.Size()
		}
	}
	// A scrape matters most while etcd is away, and must not wait long for it.
	ctx, cancel := context.WithTimeout(s.tasks.Context(), time.Second)
	defer cancel()
	var mu sync.Mutex
	var asking sync.WaitGroup
	for i, cluster := range s.etcd {
		asking.Go(func() {
			if size, err := cluster.remote.Size(ctx); err == nil {
				mu.Lock()
				defer mu.Unlock()
				sizes["etcd-"+strconv.Itoa(i)] = size
			}
		})
	}
	asking.Wait()
	return sizes
}

// observeEtcd counts requests to etcd. Those about all collections, or about one that is not served, name no resource.
func observeEtcd(m *metrics.Metrics, format *etcdformat.Format) etcdObserver {
	return func(operation, collection string, took time.Duration, err error) {
		about, served := format.Resource(collection)
		if !served {
			about = schema.GroupResource{}
		}
		m.AskedEtcd(operation, about, took, err)
	}
}

// keepMetricsPruned bounds the series of a server that nobody scrapes, until ctx ends.
func (a *api) keepMetricsPruned(ctx context.Context) {
	ticker := time.NewTicker(time.Minute)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case now := <-ticker.C:
			a.pruneMetrics()
			a.load.Expire(now)
		}
	}
}

func (a *api) pruneMetrics() {
	reg := a.registry
	mutating := sync.OnceValue(func() sets.Set[string] {
		return webhookNames(reg, func(c *admissionregistrationv1.MutatingWebhookConfiguration) []admissionregistrationv1.MutatingWebhook {
			return c.Webhooks
		})
	})
	validating := sync.OnceValue(func() sets.Set[string] { return webhookNames(reg, admissionregistration.Widen) })
	a.metrics.Prune(func(owner metrics.Owner) bool {
		switch owner.Kind {
		case metrics.ResourceOwner:
			plural, name, _ := strings.Cut(owner.Name, ".")
			group := reg.Group(name)
			return group != nil && slices.ContainsFunc(group.Versions, func(v *resource.Version) bool { return v.Resource(plural) != nil })
		case metrics.APIServiceOwner:
			return client.For[apiregistration.APIService](reg).Entry("", owner.Name) != nil
		case metrics.FlowSchemaOwner:
			return client.For[*flowcontrolv1.FlowSchema](reg).Entry("", owner.Name) != nil
		case metrics.PriorityLevelOwner:
			return client.For[*flowcontrolv1.PriorityLevelConfiguration](reg).Entry("", owner.Name) != nil
		case metrics.MutatingWebhookOwner:
			return mutating().Has(owner.Name)
		case metrics.ValidatingWebhookOwner:
			return validating().Has(owner.Name)
		}
		return true
	})
}

func webhookNames[T resource.Object](reg *registry.Registry, hooksOf func(T) []admissionregistrationv1.MutatingWebhook) sets.Set[string] {
	configurations, names := client.For[T](reg), sets.New[string]()
	for _, entry := range configurations.Entries("", nil) {
		configuration, err := configurations.DecodeCached(entry)
		if err != nil {
			continue // its webhooks are not called
		}
		for _, hook := range hooksOf(configuration) {
			names.Insert(hook.Name)
		}
	}
	return names
}
