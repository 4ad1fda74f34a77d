package system

import (
	"context"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	registrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"

	"github.com/keelson/keelson/internal/apis/apiextensions"
	"github.com/keelson/keelson/internal/apis/apiregistration"
	"github.com/keelson/keelson/internal/controllers/workqueue"
	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/resource"
)

// An apiServiceController gives each group version of custom resources an APIService, and removes those that are left over.
// It leaves the spec of one that has no ManagedLabel alone, and corrects those of the built-in resources only at the start.
type apiServiceController struct {
	registry    *registry.Registry
	services    client.Client[apiregistration.APIService]
	definitions client.Client[apiextensions.Definition]
	queue       *workqueue.Queue
	// startRevision is the last write before the controller started.
	startRevision int64
}

// RegisterAPIServices adds the controller of the APIServices that this server serves itself.
func RegisterAPIServices(m *workqueue.Manager) {
	c := &apiServiceController{
		registry: m.Registry, startRevision: m.Registry.Revision(),
		services: client.For[apiregistration.APIService](m.Registry), definitions: client.For[apiextensions.Definition](m.Registry),
	}
	c.queue = m.NewQueue("local-apiservice", c.sync)
	m.Watch(c.services.Resource(), func(key workqueue.Key, _ registry.Change) { c.queue.Add(key) })
	m.Watch(c.definitions.Resource(), func(_ workqueue.Key, change registry.Change) {
		c.queueVersions(change.Prev)
		c.queueVersions(change.Entry)
	})
}

func (c *apiServiceController) queueVersions(definition *resource.Entry) {
	if definition == nil {
		return
	}
	outline, err := apiextensions.OutlineOf(c.definitions, definition)
	if err != nil {
		return // it is not served, and the catalog logs why
	}
	for _, version := range outline.Spec.Versions {
		name := apiregistration.NameOf(schema.GroupVersion{Group: outline.Spec.Group, Version: version.Name})
		c.queue.Add(workqueue.Key{Collection: c.services.Resource().Storage.Collection, Name: name})
	}
}

func (c *apiServiceController) sync(ctx context.Context, key workqueue.Key) error {
	version, group, _ := strings.Cut(key.Name, ".")
	gv := schema.GroupVersion{Group: group, Version: version}
	if gv == registrationv1.SchemeGroupVersion {
		return nil
	}
	err := c.reconcile(ctx, gv, c.services.Entry("", key.Name))
	// Losing a race means that there has been a change, which queues the key again.
	return client.IgnoreLostRace(err)
}

// reconcile makes at most one write, which brings the key back for the next. entry is nil if there is no APIService.
func (c *apiServiceController) reconcile(ctx context.Context, gv schema.GroupVersion, entry *resource.Entry) error {
	served := c.registry.Version(gv) != nil
	if entry == nil {
		if !served || c.registry.BuiltIn().Version(gv) != nil {
			return nil
		}
		_, err := c.services.Create(ctx, apiregistration.NewLocal(gv, apiregistration.ManagedAlways))
		return err
	}
	seen, err := c.services.DecodeCached(entry)
	if err != nil {
		return err
	}
	label := seen.Labels[apiregistration.ManagedLabel]
	managed := label == apiregistration.ManagedAlways || label == apiregistration.ManagedOnStart && entry.Revision <= c.startRevision
	switch {
	case c.registry.IsReplica() && c.registry.IsOfLaterRelease(gv) && label == apiregistration.ManagedOnStart:
		// A replica of that release may be serving it, and would not make it again.
	case managed && !served:
		err = c.services.Delete(ctx, "", seen.Name, *metav1.NewPreconditionDeleteOptions(string(seen.UID)))
	case managed && (seen.Spec.Service != nil || apiregistration.PriorityIn(seen) != apiregistration.PriorityOf(gv)):
		_, err = c.services.Edit(ctx, "", seen.Name, func(s apiregistration.APIService) error {
			s.ResourceVersion, s.Spec = seen.ResourceVersion, apiregistration.NewLocal(gv, "").Spec
			return nil
		})
	case seen.Spec.Service == nil && !apiregistration.Publishes(seen, apiregistration.Local()):
		_, err = c.services.Subresource("status").Edit(ctx, "", seen.Name, func(s apiregistration.APIService) error {
			s.ResourceVersion = seen.ResourceVersion
			apiregistration.SetAvailable(s, c.registry.Now(), apiregistration.Local())
			return nil
		})
	}
	return err
}
