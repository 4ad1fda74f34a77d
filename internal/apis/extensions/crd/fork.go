package crd

import (
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/keelson/keelson/internal/apis/apiextensions"
)

// inherited returns the origin's resource for a definition that has not been written since the fork, or nil.
func (c *Catalog) inherited(outline *apiextensions.Outline) *customResource {
	if c.origin == nil {
		return nil
	}
	if r := c.origin.find(outline); r != nil && r.outline.Entry == outline.Entry {
		return r
	}
	return nil
}

func (r *customResource) callsWebhook() bool {
	conversion := r.outline.Spec.Conversion
	return conversion != nil && conversion.Strategy == apiextensionsv1.WebhookConverter
}

// ReconciledBeforeFork reports whether the controller can pass over a definition. Its schema
// needs no look: all that a memory store holds has been through validation.
func (c *Catalog) ReconciledBeforeFork(outline *apiextensions.Outline) bool {
	return c.inherited(outline) != nil && outline.DeletionTimestamp == nil &&
		apihelpers.IsCRDConditionTrue(outline.Definition, apiextensionsv1.NamesAccepted)
}
