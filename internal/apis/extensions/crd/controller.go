package crd

import (
	"github.com/keelson/keelson/internal/apis/apiextensions"
	"github.com/keelson/keelson/internal/resource"
)

// This file has what the controller of definitions, in controllers/system, needs of a catalog.

// Refresh retires the resources of definitions that have changed, without waiting for a request to do so.
func (c *Catalog) Refresh() { c.snapshot() }

// OverlapsBuiltIn reports whether a definition names a built-in resource, whose objects it must never touch.
func (c *Catalog) OverlapsBuiltIn(outline *apiextensions.Outline) bool {
	return c.shadowsBuiltIn(outline)
}

// Instances returns the resource of a definition's storage version, which need not be served.
// It returns nil if the definition is gone or not established.
func (c *Catalog) Instances(outline *apiextensions.Outline) *resource.Resource {
	if r := c.snapshot().find(outline); r != nil {
		return r.stored
	}
	return nil
}

// AwaitCreates returns once every create of a definition's objects that this server had begun has ended.
func (c *Catalog) AwaitCreates(outline *apiextensions.Outline) {
	if r := c.snapshot().find(outline); r != nil {
		r.creating.Lock()
		defer r.creating.Unlock()
	}
}
