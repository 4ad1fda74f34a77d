// Package shared has what the parts of a simulated cluster have in common: queues
// that work on one server at a time, Events, and the decoding and reading of Pods.
package shared

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/controllers/workqueue"
	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/resource"
)

// A Cluster is what the parts register with. Its manager's rules for handlers and sync functions hold for them.
type Cluster struct {
	*workqueue.Manager

	// election is nil unless other servers share the store.
	election    *election
	events      *eventWriter
	podHandlers []func(workqueue.Key, *corev1.Pod)
}

// NewCluster returns a cluster that has no parts yet.
func NewCluster(m *workqueue.Manager) *Cluster {
	c := &Cluster{Manager: m, events: newEventWriter(m)}
	if m.Registry.IsReplica() {
		c.election = newElection(m)
	}
	WatchObjects(c, func(key workqueue.Key, pod *corev1.Pod) {
		for _, handler := range c.podHandlers {
			handler(key, pod)
		}
	})
	return c
}

// Now returns the time on the server's clock, in the whole seconds that an object can hold.
func (c *Cluster) Now() metav1.Time { return metav1.NewTime(c.Registry.Now().Truncate(time.Second)) }

// WatchPods is WatchObjects for Pods. Each write is decoded once for all handlers, so they must not change the Pod.
func (c *Cluster) WatchPods(handler func(key workqueue.Key, pod *corev1.Pod)) {
	c.podHandlers = append(c.podHandlers, handler)
}

// WatchObjects has a handler told of each write to a built-in resource. The object has no managedFields,
// and is nil if it has been deleted. A write that cannot be read is passed over.
func WatchObjects[T resource.Object](c *Cluster, handler func(key workqueue.Key, obj T)) {
	objects := client.For[T](c.Registry)
	c.Watch(objects.Resource(), func(key workqueue.Key, change registry.Change) {
		if change.Entry == nil {
			var none T
			handler(key, none)
			return
		}
		if obj, err := objects.Decode(context.Background(), change.Entry); err == nil {
			obj.SetManagedFields(nil)
			handler(key, obj)
		}
	})
}

// ControllerClient returns a client that writes as one of kube-controller-manager's service accounts.
func ControllerClient[T resource.Object](c *Cluster, account string) client.Client[T] {
	return client.For[T](c.Registry).WithFieldManager("kube-controller-manager").As(account)
}

// Edit changes the latest version of an object that was seen, and no successor of the same name.
func Edit[T resource.Object](ctx context.Context, objects client.Client[T], seen metav1.Object, change func(latest T)) error {
	_, err := objects.Edit(ctx, seen.GetNamespace(), seen.GetName(), func(latest T) error {
		if latest.GetUID() != seen.GetUID() {
			return apierrors.NewNotFound(objects.Resource().GroupResource(), seen.GetName())
		}
		change(latest)
		return nil
	})
	return err
}

// Update changes the very version that was seen, or else fails with a conflict. It returns the new version.
func Update[T resource.Object](ctx context.Context, objects client.Client[T], seen metav1.Object, change func(obj T)) (T, error) {
	return objects.Update(ctx, seen.GetNamespace(), seen.GetName(), func(latest T) error {
		if latest.GetResourceVersion() != seen.GetResourceVersion() {
			return apierrors.NewConflict(objects.Resource().GroupResource(), seen.GetName(), errors.New("the object has been modified"))
		}
		change(latest)
		return nil
	})
}

// Delete deletes an object that was seen, and no successor of the same name. It is no error if that is gone.
func Delete[T resource.Object](ctx context.Context, objects client.Client[T], seen metav1.Object, options metav1.DeleteOptions) error {
	options.Preconditions = metav1.NewUIDPreconditions(string(seen.GetUID()))
	return client.IgnoreLostRace(objects.Delete(ctx, seen.GetNamespace(), seen.GetName(), options))
}

// NamespaceIsGoing reports whether a create failed because its namespace is being deleted, which is no news and no reason to try again.
func NamespaceIsGoing(err error) bool {
	return apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause)
}
