package hosting

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/keelson/keelson/internal/controllers/workqueue"
	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/storage/bolt"
	"github.com/keelson/keelson/internal/storage/durable"
)

// backupTimeout is how long after its creation a cluster waits for its backup.
const backupTimeout = time.Hour

// A report is a change to the status of the cluster with a UID.
type report struct {
	uid    types.UID
	change func(*ClusterStatus)
}

// keyOf gives each cluster a lane of its own, so that none waits for another.
func keyOf(name string) workqueue.Key { return workqueue.Key{Namespace: name} }

func (f *fleet) startController() {
	manager := workqueue.NewManager(f.tasks.Context(), f.site.Plane.Registry(), f.log)
	timers, startRevision := map[string]*workqueue.Timer{}, manager.Registry.Revision()
	f.queue = manager.NewQueue("cluster", func(ctx context.Context, key workqueue.Key) error {
		due, err := f.sync(ctx, key.Namespace, startRevision)
		manager.Current(func() {
			timers[key.Namespace].Stop()
			delete(timers, key.Namespace)
			if !due.IsZero() {
				timers[key.Namespace] = manager.After(due, func() { f.queue.Add(key) })
			}
		})
		return err
	})
	manager.Watch(f.clusters.Resource(), func(key workqueue.Key, _ registry.Change) { f.queue.Add(keyOf(key.Name)) })
	f.tasks.Go(func(context.Context) { manager.Run(0) })
}

// report has the controller change a cluster's status, so that no request waits for that. It replaces any earlier report.
func (f *fleet) report(c *Cluster, change func(*ClusterStatus)) {
	f.mu.Lock()
	f.reports[c.Name] = report{c.UID, change}
	f.mu.Unlock()
	f.queue.Add(keyOf(c.Name))
}

func (f *fleet) writeReport(ctx context.Context, name string) error {
	f.mu.Lock()
	pending, found := f.reports[name]
	delete(f.reports, name)
	f.mu.Unlock()
	if !found {
		return nil
	}
	_, err := f.clusters.Subresource("status").Update(ctx, "", name, func(c *Cluster) error {
		if c.UID == pending.uid {
			pending.change(&c.Status)
		}
		return nil
	})
	if err == nil || apierrors.IsNotFound(err) {
		return nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if _, newer := f.reports[name]; !newer {
		f.reports[name] = pending
	}
	return err
}

// sync brings a cluster in line with its object, and returns when it must be looked at again, if ever.
// An object that has not been written since startRevision is as an earlier process left it.
func (f *fleet) sync(ctx context.Context, name string, startRevision int64) (due time.Time, _ error) {
	errReport := f.writeReport(ctx, name)
	f.mu.RLock()
	t := f.awake[name]
	f.mu.RUnlock()
	entry := f.clusters.Entry("", name)
	if entry == nil {
		if t != nil {
			t.retire(nil) // someone has removed the finalizer, and so keeps the directory
		}
		return due, nil
	}
	c, err := f.clusters.Decode(ctx, entry)
	if err != nil {
		return due, err
	}
	if c.DeletionTimestamp != nil {
		return due, f.remove(ctx, c)
	}
	if t != nil && !t.serves(c) {
		t.retire(nil)
	}

	due, _ = c.expires()
	awaitsBackup := c.Spec.FromBackup && c.Status.Phase == "" && !f.hasDatabase(c)
	if limit := c.CreationTimestamp.Add(backupTimeout); awaitsBackup && (due.IsZero() || limit.Before(due)) {
		due = limit
	}
	inherited := entry.Revision <= startRevision
	switch {
	case !due.IsZero() && f.options.Now().After(due), awaitsBackup && inherited:
		return time.Time{}, f.clusters.Delete(ctx, "", name, *metav1.NewPreconditionDeleteOptions(string(c.UID)))
	case c.Status.Phase == "" && !awaitsBackup:
		opened, err := f.acquire(ctx, name)
		if err != nil {
			return due, err
		}
		opened.leave()
	case c.Status.Phase == Awake && inherited && t == nil:
		f.reportAsleep(c)
	}
	return due, errReport
}

// reportAsleep corrects what a killed host has left, unless the cluster has woken since.
func (f *fleet) reportAsleep(c *Cluster) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if _, reported := f.reports[c.Name]; !reported && f.awake[c.Name] == nil {
		f.reports[c.Name] = report{c.UID, func(s *ClusterStatus) { s.Phase = Asleep }}
		f.queue.Add(keyOf(c.Name))
	}
}

func (f *fleet) hasDatabase(c *Cluster) bool {
	_, err := os.Stat(filepath.Join(f.directory(c), bolt.FileName))
	return !errors.Is(err, os.ErrNotExist)
}

// remove deletes the directory of a cluster that is being deleted, and lets its object go.
func (f *fleet) remove(ctx context.Context, c *Cluster) error {
	if !slices.Contains(c.Finalizers, finalizer) {
		return nil
	}
	f.mu.RLock()
	t := f.awake[c.Name]
	f.mu.RUnlock()
	if t != nil {
		t.retire(nil)
		select {
		case <-t.gone:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	if c.Spec.FromBackup {
		f.uploads.Lock()
		defer f.uploads.Unlock()
	}
	if err := os.RemoveAll(f.directory(c)); err != nil {
		return err
	}
	if err := durable.SyncDirectory(filepath.Dir(f.directory(c))); err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	_, err := f.clusters.Edit(ctx, "", c.Name, func(current *Cluster) error {
		if current.UID == c.UID {
			current.Finalizers = slices.DeleteFunc(current.Finalizers, func(name string) bool { return name == finalizer })
		}
		return nil
	})
	return err
}
