// Package crd turns CustomResourceDefinitions into resources.
//
// The catalog is a view of the stored definitions, so it is right from the first
// request after a start, and as soon as a write returns. Making a resource costs
// little: a schema is compiled when an object first needs it, and once for all
// versions and definitions that have an equal one.
package crd

import (
	"cmp"
	"log/slog"
	"slices"
	"strings"
	"sync"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/apis/apiextensions"
	"github.com/keelson/keelson/internal/egress"
	"github.com/keelson/keelson/internal/observability/logs"
	"github.com/keelson/keelson/internal/observability/metrics"
	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

// A Catalog serves the custom resources of one registry.
type Catalog struct {
	registry    *registry.Registry
	definitions client.Client[apiextensions.Definition]
	caller      conversionCaller
	log         *slog.Logger
	names       *apiextensions.NameIndex
	view        *registry.View[snapshot]
	// working is what the view applies changes to.
	working snapshot
	// origin is what was served when the store was forked, if it was.
	origin *snapshot
	shared *SharedSchemas
}

// A snapshot is the catalog at one revision.
type snapshot struct {
	// resources are filed by their collection, and then by their definition's name.
	resources registry.Index[string, *customResource]
	// groups are by name, and schemas by digest.
	groups  registry.Index[string, *resource.Group]
	schemas registry.Index[string, sharedSchema]
	// set arranges all groups when it is first called. It is nil in the working state once a group has changed.
	set func() *resource.Set
}

// A sharedSchema is a schema with the number of versions that have it.
type sharedSchema struct {
	*compiled
	users int
}

// New returns the catalog of a registry's definitions. If the store is a fork,
// origin is the catalog of the original, whose compiled schemas this one then shares. shared may be nil.
func New(reg *registry.Registry, caller *egress.Caller, log *slog.Logger, m *metrics.Metrics, origin *Catalog, shared *SharedSchemas) *Catalog {
	c := &Catalog{
		registry: reg, definitions: client.For[apiextensions.Definition](reg), log: log, shared: shared, names: apiextensions.NewNameIndex(reg),
		caller: conversionCaller{caller, logs.Limited(log), m},
		working: snapshot{
			resources: registry.NewIndex[string, *customResource](strings.Compare),
			groups:    registry.NewIndex[string, *resource.Group](strings.Compare),
			schemas:   registry.NewIndex[string, sharedSchema](strings.Compare),
		},
	}
	if origin != nil {
		c.origin = new(origin.snapshot())
	}
	c.view = registry.NewView(reg, c.publish, registry.Follow(c.definitions.Resource(), c.servedOutline, c.apply))
	return c
}

// Group implements registry.CustomResources.
func (c *Catalog) Group(name string) *resource.Group { return c.snapshot().groups.Get(name, "") }

// Resources implements registry.CustomResources.
func (c *Catalog) Resources() *resource.Set { return c.snapshot().set() }

// DefinitionNames implements registry.CustomResources.
func (c *Catalog) DefinitionNames() resource.DefinitionNames { return c.names }

// Retired returns what is closed once a resource has been replaced or removed. The resource cannot hold it, since forks share resources.
func (c *Catalog) Retired(res *resource.Resource) <-chan struct{} {
	for r := range c.snapshot().resources.In(res.Main().Storage.Collection) {
		if slices.Contains(r.served, res.Main()) {
			return r.retired
		}
	}
	already := make(chan struct{})
	close(already)
	return already
}

func (c *Catalog) snapshot() snapshot {
	current, _ := c.view.Get() // servedOutline has logged what cannot be read
	return current
}

// find returns what the snapshot has of the definition with an outline's UID, or nil.
func (s snapshot) find(outline *apiextensions.Outline) *customResource {
	r := s.resources.Get(collectionOf(outline), outline.Name)
	if r == nil || r.outline.UID != outline.UID {
		return nil
	}
	return r
}

func collectionOf(outline *apiextensions.Outline) string {
	return outline.Spec.Group + "/" + outline.Status.AcceptedNames.Plural
}

func (c *Catalog) publish() snapshot {
	groups := c.working.groups.Snapshot()
	if c.working.set == nil {
		c.working.set = sync.OnceValue(func() *resource.Set { return setOf(groups.All()) })
	}
	return snapshot{resources: c.working.resources.Snapshot(), groups: groups, schemas: c.working.schemas.Snapshot(), set: c.working.set}
}

// servedOutline returns nil for a definition that is not to be served.
func (c *Catalog) servedOutline(entry *resource.Entry) (*apiextensions.Outline, error) {
	outline, err := apiextensions.OutlineOf(c.definitions, entry)
	if err != nil {
		c.log.Error("a CustomResourceDefinition cannot be read, and is not served", "name", entry.Name(), "error", err)
		return nil, err
	}
	if !apihelpers.IsCRDConditionTrue(outline.Definition, apiextensionsv1.Established) || c.shadowsBuiltIn(outline) {
		return nil, nil
	}
	return outline, nil
}

// apply replaces one definition's resources.
func (c *Catalog) apply(before, after *apiextensions.Outline) {
	var old, next *customResource
	if before != nil {
		old = c.working.find(before)
	}
	if after != nil {
		next = c.resourceFor(after, old)
	}
	if old == next {
		return
	}
	if next != nil {
		c.holdSchemas(next, 1)
	}
	if old != nil {
		c.holdSchemas(old, -1)
		c.working.resources.Delete(collectionOf(old.outline), old.outline.Name)
		c.editGroup(old, withoutResource)
		if next == nil || next.retired != old.retired {
			close(old.retired)
		}
	}
	if next != nil {
		c.working.resources.Set(collectionOf(after), after.Name, next)
		c.editGroup(next, withResource)
	}
}

// editGroup makes an edit to a definition's group for each of its served resources.
func (c *Catalog) editGroup(r *customResource, edit func(resource.Group, *resource.Resource) resource.Group) {
	name := r.outline.Spec.Group
	group := ptr.Deref(c.working.groups.Get(name, ""), resource.Group{Name: name})
	for _, res := range r.served {
		group = edit(group, res)
	}
	if len(group.Versions) == 0 {
		c.working.groups.Delete(name, "")
	} else {
		c.working.groups.Set(name, "", &group)
	}
	c.working.set = nil
}

// holdSchemas adds to the number of users of a definition's schemas, and drops those that have none.
func (c *Catalog) holdSchemas(r *customResource, added int) {
	for i, digest := range r.outline.Digests {
		users := c.working.schemas.Get(digest, "").users + added
		if users == 0 {
			c.working.schemas.Delete(digest, "")
		} else {
			c.working.schemas.Set(digest, "", sharedSchema{r.schemas[i], users})
		}
	}
}

// schemasOf returns a definition's schemas, of which only those are new that no other version has.
func (c *Catalog) schemasOf(outline *apiextensions.Outline) []*compiled {
	schemas := make([]*compiled, len(outline.Digests))
	for i, digest := range outline.Digests {
		first := slices.Index(outline.Digests, digest)
		schemas[i] = cmp.Or(schemas[first], c.working.schemas.Get(digest, "").compiled)
		if schemas[i] == nil && c.origin != nil {
			schemas[i] = c.origin.schemas.Get(digest, "").compiled
		}
		if schemas[i] == nil {
			l := c.registry.Level()
			schemas[i] = c.shared.get(l, digest, func() *compiled { return newCompiled(l, c.definitions.Resource(), outline.Entry, i) })
		}
	}
	return schemas
}

// shadowsBuiltIn reports whether a definition names a built-in resource, whose objects it must never touch.
func (c *Catalog) shadowsBuiltIn(outline *apiextensions.Outline) bool {
	group := c.registry.BuiltIn().Group(outline.Spec.Group)
	return outline.Spec.Group == apiextensionsv1.GroupName || group != nil &&
		slices.ContainsFunc(group.Versions, func(v *resource.Version) bool { return v.Resource(outline.Spec.Names.Plural) != nil })
}

// resourceFor returns a definition's resources, which are the old ones if nothing that they rest on has changed. old may be nil.
func (c *Catalog) resourceFor(outline *apiextensions.Outline, old *customResource) *customResource {
	r := &customResource{
		level: c.registry.Level(), outline: outline, schemas: c.schemasOf(outline), caller: c.caller,
		retired: make(chan struct{}), creating: &sync.RWMutex{},
	}
	if old != nil && old.outline.UID == outline.UID {
		r.creating = old.creating
		if old.outline.Generation == outline.Generation && validation.Equal(old.outline.Status.AcceptedNames, outline.Status.AcceptedNames) {
			r.retired = old.retired
			if old.terminating() == r.terminating() {
				return old
			}
		}
	}
	if same := c.inherited(outline); same != nil {
		r.types = same.types
		if !same.callsWebhook() {
			// Only a webhook's caller ties resources to a server.
			r.served, r.stored, r.storage, r.creating = same.served, same.stored, same.storage, same.creating
			return r
		}
	}
	r.defineResources()
	return r
}
