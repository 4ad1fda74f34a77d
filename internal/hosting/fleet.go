package hosting

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/keelson/keelson/internal/controllers/workqueue"
	"github.com/keelson/keelson/internal/controlplane"
	"github.com/keelson/keelson/internal/controlplane/background"
	"github.com/keelson/keelson/internal/host"
	"github.com/keelson/keelson/internal/http/rest"
	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/request"
	"github.com/keelson/keelson/internal/resource"
)

// A fleet is a host's clusters. It implements host.Tenants.
//
// A cluster that is asleep is only its object. One that is awake has a tenant, from before its directory is opened until after
// it is closed, and a name has at most one. Whoever finds a tenant that is closing, or outdated, waits for it to go and starts again.
type fleet struct {
	options Options
	shared  *controlplane.Shared
	// templates are what the clusters of a host for tests begin with.
	templates host.Templates

	// These are set once, by attach: the kind's hooks need the fleet before the host's API can be made of the kind.
	site     host.Site
	clusters client.Client[*Cluster]
	log      *slog.Logger
	tasks    *background.Group
	queue    *workqueue.Queue

	// uploads is held for reading while a part of a backup is written, so that no deletion leaves a directory behind.
	uploads sync.RWMutex

	mu      sync.RWMutex
	awake   map[string]*tenant
	stopped bool
	// reports has, by name, a status that the controller has yet to write.
	reports map[string]report
}

func newFleet(options Options) *fleet {
	return &fleet{options: options, shared: &controlplane.Shared{}, awake: map[string]*tenant{}, reports: map[string]report{}}
}

// attach is called once the host's own API exists, and before that serves anyone.
func (f *fleet) attach(site host.Site) host.Tenants {
	reg := site.Plane.Registry()
	f.site, f.log, f.tasks = site, site.Environment.Logger, background.NewGroup(context.Background())
	f.clusters = client.Of[*Cluster](reg, reg.Version(clusterKind().GroupVersion()).Resource("clusters")).WithFieldManager("keelson-host")
	f.startController()
	return f
}

func (f *fleet) directory(c *Cluster) string {
	return filepath.Join(f.options.Server.DataDir, "clusters", string(c.UID))
}

// find returns a cluster that is not being deleted, or nil, and its entry.
func (f *fleet) find(name string) (*Cluster, *resource.Entry) {
	entry := f.clusters.Entry("", name)
	if entry == nil {
		return nil, nil
	}
	c, err := f.clusters.Decode(context.Background(), entry)
	if err != nil || c.DeletionTimestamp != nil {
		return nil, nil
	}
	return c, entry
}

func errNotFound(name string) error {
	return apierrors.NewNotFound(schema.GroupResource{Group: Group, Resource: "clusters"}, name)
}

// Serve implements host.Tenants.
func (f *fleet) Serve(w http.ResponseWriter, r *http.Request) bool {
	below, found := strings.CutPrefix(r.URL.Path, Prefix)
	if !found {
		return false
	}
	name, _, _ := strings.Cut(below, "/")
	inner := request.WithoutPrefix(r, r.URL.Path[:len(Prefix)+len(name)])
	t, err := f.acquire(r.Context(), name)
	if err == nil {
		defer t.leave()
		err = t.serve(w, inner)
	}
	if err != nil {
		rest.SendError(w, &request.Request{Request: inner}, err)
	}
	return true
}

// acquire returns a cluster that is open, and stays so until the caller leaves it.
func (f *fleet) acquire(ctx context.Context, name string) (*tenant, error) {
	for {
		t, err := f.tenantOf(name)
		if err != nil {
			return nil, err
		}
		done := t.gone
		entered := t.enter()
		if entered {
			done = t.opened
		}
		select {
		case <-done:
		case <-ctx.Done():
			err = ctx.Err()
		}
		switch {
		case entered && err == nil && t.err == nil:
			return t, nil
		case entered:
			t.leave()
			if err == nil {
				err = t.err
			}
			return nil, err
		case err != nil:
			return nil, err
		}
	}
}

// tenantOf returns a name's tenant, which it makes if there is none, and retires if the object has changed too much.
func (f *fleet) tenantOf(name string) (*tenant, error) {
	f.mu.RLock()
	t := f.awake[name]
	f.mu.RUnlock()
	if t != nil && t.entry.Load() == f.clusters.Entry("", name) {
		return t, nil
	}
	c, entry := f.find(name)
	if c == nil {
		return nil, errNotFound(name)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	t = f.awake[name]
	switch {
	case t != nil && t.serves(c):
		t.entry.Store(entry)
	case t != nil:
		t.retire(nil)
	case f.stopped:
		return nil, apierrors.NewServiceUnavailable("the host is shutting down")
	case c.Status.Phase == Failed:
		return nil, apierrors.NewServiceUnavailable(fmt.Sprintf("the cluster %q could not be made: see its status", name))
	case !f.makeRoom():
		return nil, apierrors.NewTooManyRequests("as many clusters as the host allows are awake and in use", 1)
	default:
		t = newTenant(f, c, entry)
		f.awake[name] = t
		go t.run()
	}
	return t, nil
}

// serves reports whether a tenant is that of a cluster as it now is.
func (t *tenant) serves(c *Cluster) bool {
	now, then := c.Spec, t.cluster.Spec
	now.TTL, then.TTL = nil, nil
	sameBytes := now.Limits.bytes() == then.Limits.bytes()
	now.Limits.Bytes, then.Limits.Bytes = nil, nil
	return c.UID == t.cluster.UID && sameBytes && reflect.DeepEqual(now, then)
}

// makeRoom reports whether another cluster may wake, for which it may put one to sleep. The caller holds mu.
func (f *fleet) makeRoom() bool {
	if len(f.awake) < f.options.MaxAwake {
		return true
	}
	var idlest *tenant
	var oldest usage
	staying := 0
	for _, t := range f.awake {
		u := t.usage()
		if u.retiring {
			continue
		}
		staying++
		if u.users == 0 && (idlest == nil || u.last.Before(oldest.last)) {
			idlest, oldest = t, u
		}
	}
	if staying >= f.options.MaxAwake && idlest != nil {
		idlest.retire(nil)
	}
	return staying < f.options.MaxAwake || idlest != nil
}

// Stop implements host.Tenants.
func (f *fleet) Stop() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.stopped = true
	for _, t := range f.awake {
		t.retire(nil)
	}
}

// Close implements host.Tenants.
func (f *fleet) Close() error {
	f.tasks.Stop()
	f.tasks.Wait()
	f.mu.RLock()
	closing := slices.Collect(maps.Values(f.awake))
	f.mu.RUnlock()
	patience, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	var errs []error
	for _, t := range closing {
		select {
		case <-t.gone:
		case <-patience.Done():
			errs = append(errs, fmt.Errorf("the cluster %q has not stopped", t.cluster.Name))
		}
	}
	f.mu.RLock()
	unreported := slices.Collect(maps.Keys(f.reports))
	f.mu.RUnlock()
	var writing sync.WaitGroup
	for _, name := range unreported {
		writing.Go(func() { _ = f.writeReport(patience, name) }) // the next start corrects the phase
	}
	writing.Wait()
	return errors.Join(errs...)
}
