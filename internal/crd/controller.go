package crd

import (
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/kinds/apiextensions"
	"github.com/keelson/keelson/internal/registry"
)

const retryAfter = time.Second

// Run does what a write to a definition leaves undone, until ctx ends: it
// deletes the objects of deleted definitions, hands on the names that they
// held, and finishes whatever a crash or another server left half done.
// It has no state but the store's.
func (c *Catalog) Run(ctx context.Context) {
	for ctx.Err() == nil {
		c.registry.AwaitWrites() // each of which settles its own definition
		since := c.registry.Store().Revision()
		awaited, err := c.sync(ctx)
		patience := time.Duration(0)
		if err != nil && ctx.Err() == nil {
			c.log.Warn("a CustomResourceDefinition is not settled yet", "error", err)
			patience = retryAfter
		}
		c.registry.AwaitChange(ctx, since, patience, append(awaited, c.definitions.Resource())...)
	}
}

// sync returns the resources whose objects it is waiting to see gone.
func (c *Catalog) sync(ctx context.Context) (awaited []*registry.Resource, err error) {
	current := c.edition() // which also retires the rows of what has changed
	outlines, err := apiextensions.Outlines(c.registry, "")
	errs := []error{err}
	settled := map[string]bool{}
	for _, outline := range outlines {
		if c.settledBeforeFork(outline) {
			continue
		}
		if group := outline.Spec.Group; !settled[group] {
			settled[group] = true
			errs = append(errs, apiextensions.Settle(ctx, c.registry, group))
		}
		// Validation lets no schema stop being structural, and the server that stored one from before v1 has marked it.
		if outline.Spec.PreserveUnknownFields || apihelpers.IsCRDConditionTrue(outline.Definition, apiextensionsv1.NonStructuralSchema) {
			errs = append(errs, apiextensions.FlagNonStructural(ctx, c.registry, outline.Name))
		}
		if outline.DeletionTimestamp != nil && apihelpers.CRDHasFinalizer(outline.Definition, apiextensionsv1.CustomResourceCleanupFinalizer) {
			r := current.resources[outline.UID]
			if errs = append(errs, c.finalize(ctx, outline, r)); r != nil {
				awaited = append(awaited, r.stored)
			}
		}
	}
	return awaited, errors.Join(slices.DeleteFunc(errs, apierrors.IsNotFound)...)
}

// finalize deletes a definition's objects, and lets go of it once they are gone. r is nil if it was never served.
func (c *Catalog) finalize(ctx context.Context, outline *apiextensions.Outline, r *resource) error {
	report := func(status apiextensionsv1.ConditionStatus, reason, message string) error {
		_, err := c.definitions.Facet("status").Update(ctx, "", outline.Name, func(d apiextensions.Definition) error {
			d.UID = outline.UID // so that a successor is left alone
			apiextensions.SetCondition(d, c.registry.Now(), apiextensions.Condition{
				Type: apiextensionsv1.Terminating, Status: status, Reason: reason, Message: message,
			})
			if status == apiextensionsv1.ConditionFalse {
				apihelpers.CRDRemoveFinalizer(d, apiextensionsv1.CustomResourceCleanupFinalizer)
			}
			return nil
		})
		return err
	}
	switch {
	case c.shadowsBuiltIn(outline):
		return report(apiextensionsv1.ConditionFalse, "OverlappingBuiltInResource", "instances overlap with built-in resources in storage")
	case !apihelpers.IsCRDConditionTrue(outline.Definition, apiextensionsv1.Established):
		return report(apiextensionsv1.ConditionFalse, "NeverEstablished", "resource was never established")
	case r == nil:
		return nil // established since the edition was made, which brings the next round
	}
	if err := report(apiextensionsv1.ConditionTrue, "InstanceDeletionInProgress", "CustomResource deletion is in progress"); err != nil {
		return err
	}
	r.awaitCreates()
	objects := registry.ClientOf[object](c.registry, r.stored).Unadmitted()
	for _, entry := range objects.Entries("", nil) {
		if err := objects.Delete(ctx, entry.Namespace(), entry.Name(), metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
	if len(objects.Entries("", nil)) > 0 {
		return nil
	}
	return report(apiextensionsv1.ConditionFalse, "InstanceDeletionCompleted", "removed all instances")
}

// awaitCreates returns once every create that began before the definition was deleted has ended.
func (r *resource) awaitCreates() {
	r.creating.Lock()
	defer r.creating.Unlock()
}
