package system

import (
	"context"
	"strconv"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/apis/apiextensions"
	"github.com/keelson/keelson/internal/apis/extensions/crd"
	"github.com/keelson/keelson/internal/controllers/workqueue"
	"github.com/keelson/keelson/internal/encoding/codec"
	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/resource"
)

// A definitionController does what a write to a CustomResourceDefinition leaves
// undone: it deletes the objects of deleted definitions, hands on the names that
// they held, and finishes whatever a crash or another server left half done.
type definitionController struct {
	manager                                    *workqueue.Manager
	catalog                                    *crd.Catalog
	definitions                                client.Client[apiextensions.Definition]
	definitionQueue, groupQueue, instanceQueue *workqueue.Queue

	// The manager's lock guards the rest.
	// unsettled files under their groups the definitions that lack a name which they ask for.
	unsettled workqueue.Index[string]
	// draining has, by collection, the key of each deleted definition whose objects have been queued.
	draining map[string]workqueue.Key
}

// RegisterDefinitions adds the controller of a catalog's definitions.
func RegisterDefinitions(m *workqueue.Manager, catalog *crd.Catalog) {
	c := &definitionController{manager: m, catalog: catalog, definitions: client.For[apiextensions.Definition](m.Registry)}
	c.definitionQueue = m.NewQueue("crd", c.syncDefinition)
	c.groupQueue = m.NewQueue("crd-names", c.syncGroup)
	c.instanceQueue = m.NewQueue("crd-finalizer", c.syncInstance)
	m.OnReset(func() { c.unsettled, c.draining = workqueue.Index[string]{}, map[string]workqueue.Key{} })
	m.Watch(c.definitions.Resource(), c.observeDefinition)
	m.WatchAll(c.observeInstance)
}

func (c *definitionController) observeDefinition(key workqueue.Key, change registry.Change) {
	plural, group, _ := strings.Cut(key.Name, ".")
	c.unsettled.Delete(group, key)
	c.definitionQueue.Add(key)
	if change.Entry == nil {
		delete(c.draining, group+"/"+plural)
	} else if !c.settled(change.Entry) {
		c.unsettled.Insert(group, key)
	}
	// A definition in a protected group also has a condition that follows its annotation.
	if c.unsettled[group] != nil || apihelpers.IsProtectedCommunityGroup(group) && !c.inherited(change.Entry) {
		c.groupQueue.Add(workqueue.Key{Name: group})
	}
}

// settled reports whether a definition is established, under all the names that it asks for.
func (c *definitionController) settled(entry *resource.Entry) bool {
	outline, err := apiextensions.OutlineOf(c.definitions, entry)
	return err == nil && outline.Settled()
}

func (c *definitionController) inherited(entry *resource.Entry) bool {
	if entry == nil {
		return false
	}
	outline, err := apiextensions.OutlineOf(c.definitions, entry)
	return err == nil && c.catalog.ReconciledBeforeFork(outline)
}

func (c *definitionController) observeInstance(key workqueue.Key, change registry.Change) {
	definition, found := c.draining[key.Collection]
	switch {
	case !found:
	case change.Entry == nil:
		c.definitionQueue.Add(definition)
	case change.Prev == nil: // created through another server, just before the definition was marked
		c.instanceQueue.Add(key)
	}
}

func (c *definitionController) syncGroup(ctx context.Context, key workqueue.Key) error {
	// A write in progress settles its own definition.
	if err := c.manager.Registry.AwaitClusterWrites(ctx, c.definitions.Resource()); err != nil {
		return err
	}
	needed := apihelpers.IsProtectedCommunityGroup(key.Name)
	c.manager.Current(func() { needed = needed || c.unsettled[key.Name] != nil })
	if !needed {
		return nil
	}
	return apiextensions.ReconcileNames(ctx, c.manager.Registry, key.Name)
}

// outline returns nil if there is no such definition.
func (c *definitionController) outline(name string) (*apiextensions.Outline, error) {
	entry := c.definitions.Entry("", name)
	if entry == nil {
		return nil, nil
	}
	return apiextensions.OutlineOf(c.definitions, entry)
}

func (c *definitionController) syncDefinition(ctx context.Context, key workqueue.Key) error {
	c.catalog.Refresh()
	outline, err := c.outline(key.Name)
	if err != nil || outline == nil || c.catalog.ReconciledBeforeFork(outline) {
		return err
	}
	if awaitsCleanup(outline) {
		return c.finalize(ctx, key, outline)
	}
	// Validation lets no schema stop being structural, and the server that stored one from before v1 has marked it.
	if outline.Spec.PreserveUnknownFields || apihelpers.IsCRDConditionTrue(outline.Definition, apiextensionsv1.NonStructuralSchema) {
		return apiextensions.FlagNonStructural(ctx, c.manager.Registry, outline.Name)
	}
	return nil
}

func awaitsCleanup(outline *apiextensions.Outline) bool {
	return outline.DeletionTimestamp != nil && apihelpers.CRDHasFinalizer(outline.Definition, apiextensionsv1.CustomResourceCleanupFinalizer)
}

// finalize queues a deleted definition's objects, once, and lets go of it when they are gone.
func (c *definitionController) finalize(ctx context.Context, key workqueue.Key, outline *apiextensions.Outline) error {
	if c.catalog.OverlapsBuiltIn(outline) {
		return c.report(ctx, outline, apiextensionsv1.ConditionFalse, "OverlappingBuiltInResource", "instances overlap with built-in resources in storage")
	}
	if !apihelpers.IsCRDConditionTrue(outline.Definition, apiextensionsv1.Established) {
		return c.report(ctx, outline, apiextensionsv1.ConditionFalse, "NeverEstablished", "resource was never established")
	}
	r := c.catalog.Instances(outline)
	if r == nil {
		return nil // it has changed since it was read, which queues it again
	}
	instances, collection := client.Of[resource.Object](c.manager.Registry, r), r.Storage.Collection
	var queued bool
	c.manager.Current(func() { _, queued = c.draining[collection] })
	if !queued {
		err := c.report(ctx, outline, apiextensionsv1.ConditionTrue, "InstanceDeletionInProgress", "CustomResource deletion is in progress")
		if err != nil {
			return err
		}
		c.catalog.AwaitCreates(outline)
		c.manager.Current(func() {
			// If it has gone meanwhile, a mark would be taken for its successor's.
			if c.catalog.Instances(outline) != nil {
				c.draining[collection] = key
			}
		})
		for _, entry := range instances.Entries("", nil) {
			c.instanceQueue.Add(workqueue.KeyOf(collection, entry))
		}
	}
	if instances.Count() > 0 {
		return nil
	}
	// Another server may have stored an object that has not arrived here yet.
	if err := c.manager.Registry.Barrier(ctx); err != nil {
		return err
	}
	if instances.Count() > 0 {
		return nil
	}
	return c.report(ctx, outline, apiextensionsv1.ConditionFalse, "InstanceDeletionCompleted", "removed all instances")
}

// report sets the Terminating condition. With the status False, it also lets go of the definition.
func (c *definitionController) report(ctx context.Context, outline *apiextensions.Outline, status apiextensionsv1.ConditionStatus, reason, message string) error {
	_, err := c.definitions.Subresource("status").Edit(ctx, "", outline.Name, func(d apiextensions.Definition) error {
		d.UID = outline.UID // so that a successor is left alone
		apiextensions.SetCondition(d, c.manager.Registry.Now(), apiextensions.Condition{
			Type: apiextensionsv1.Terminating, Status: status, Reason: reason, Message: message,
		})
		if status == apiextensionsv1.ConditionFalse {
			apihelpers.CRDRemoveFinalizer(d, apiextensionsv1.CustomResourceCleanupFinalizer)
		}
		return nil
	})
	return err
}

func (c *definitionController) syncInstance(ctx context.Context, key workqueue.Key) error {
	group, plural, _ := strings.Cut(key.Collection, "/")
	name := plural + "." + group
	outline, err := c.outline(name)
	if err != nil || outline == nil || !awaitsCleanup(outline) {
		return err
	}
	r := c.catalog.Instances(outline)
	if r == nil {
		return nil
	}
	instances := client.Of[resource.Object](c.manager.Registry, r).SkipAdmission()
	entry := instances.Entry(key.Namespace, key.Name)
	if entry == nil || codec.HasDeletionTimestamp(entry.Data()) {
		return nil
	}
	// The definition is read again after the object, which its version pins: one of a successor is safe.
	if c.catalog.Instances(outline) == nil {
		return nil
	}
	err = instances.Delete(ctx, key.Namespace, key.Name, *metav1.NewRVDeletionPrecondition(strconv.FormatInt(entry.Revision, 10)))
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
