// Package crd turns CustomResourceDefinitions into resources.
//
// The table is a view of the stored definitions, so it is right from the first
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
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/version"

	"github.com/keelson/keelson/internal/apis/apiextensions"
	"github.com/keelson/keelson/internal/egress"
	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

// A Catalog serves the custom resources of one registry.
type Catalog struct {
	registry    *registry.Registry
	definitions client.Client[apiextensions.Definition]
	caller      *egress.Caller
	log         *slog.Logger
	view        *registry.View[*snapshot]
	// last is the snapshot that the next is made from. Only the view's build uses it.
	last *snapshot
	// origin is what was served when the store was forked, if it was.
	origin map[types.UID]*customResource
}

// An snapshot is the catalog at one revision.
type snapshot struct {
	set       *resource.Set
	resources map[types.UID]*customResource
	schemas   map[string]*compiled
}

// New returns the catalog of a registry's definitions. If the store is a fork,
// origin is the catalog of the original, whose compiled schemas this one then shares.
func New(reg *registry.Registry, caller *egress.Caller, log *slog.Logger, origin *Catalog) *Catalog {
	c := &Catalog{
		registry: reg, definitions: client.For[apiextensions.Definition](reg), caller: caller, log: log,
		last: &snapshot{set: resource.NewSet(nil)},
	}
	if origin != nil {
		from := origin.snapshot()
		c.last.set, c.last.schemas, c.origin = from.set, from.schemas, from.resources
	}
	c.view = registry.NewView(reg, c.build, c.definitions.Resource())
	return c
}

// Resources returns the resources of all served versions. It is for registry.WithCustomResources.
func (c *Catalog) Resources() *resource.Set { return c.snapshot().set }

// Retired returns what is closed once a resource has been replaced or removed. The resource cannot hold it, since forks share resources.
func (c *Catalog) Retired(res *resource.Resource) <-chan struct{} {
	for _, r := range c.snapshot().resources {
		if slices.Contains(r.served, res.Main()) {
			return r.retired
		}
	}
	already := make(chan struct{})
	close(already)
	return already
}

func (c *Catalog) snapshot() *snapshot {
	current, _ := c.view.Get() // build leaves out what it cannot read, and does not fail
	return current
}

func (c *Catalog) build() (*snapshot, error) {
	next := &snapshot{resources: map[types.UID]*customResource{}, schemas: map[string]*compiled{}}
	var resources []*resource.Resource
	for _, entry := range c.definitions.Entries("", nil) {
		outline, err := apiextensions.OutlineOf(c.definitions, entry)
		if err != nil {
			c.log.Error("a CustomResourceDefinition cannot be read, and is not served", "name", entry.Name(), "error", err)
			continue
		}
		if !apihelpers.IsCRDConditionTrue(outline.Definition, apiextensionsv1.Established) || c.shadowsBuiltIn(outline) {
			continue
		}
		r := c.resourceFor(outline, next)
		next.resources[outline.UID] = r
		resources = append(resources, r.served...)
	}
	for uid, old := range c.last.resources {
		if current := next.resources[uid]; current == nil || current.retired != old.retired {
			close(old.retired)
		}
	}
	slices.SortStableFunc(resources, func(a, b *resource.Resource) int {
		return cmp.Or(strings.Compare(a.GroupVersion.Group, b.GroupVersion.Group),
			version.CompareKubeAwareVersionStrings(b.GroupVersion.Version, a.GroupVersion.Version))
	})
	next.set = c.last.set
	if !slices.Equal(resources, next.set.Resources()) {
		next.set = resource.NewSet(resources)
	}
	c.last = next
	return next, nil
}

// shadowsBuiltIn reports whether a definition names a built-in resource, whose objects it must never touch.
func (c *Catalog) shadowsBuiltIn(outline *apiextensions.Outline) bool {
	group := c.registry.BuiltIn().Group(outline.Spec.Group)
	return outline.Spec.Group == apiextensionsv1.GroupName || group != nil &&
		slices.ContainsFunc(group.Versions, func(v *resource.Version) bool { return v.Resource(outline.Spec.Names.Plural) != nil })
}

// resourceFor returns a definition's resources, which are the last snapshot's if nothing that they rest on has changed.
func (c *Catalog) resourceFor(outline *apiextensions.Outline, next *snapshot) *customResource {
	schemas := make([]*compiled, len(outline.Digests))
	for i, digest := range outline.Digests {
		schemas[i] = cmp.Or(next.schemas[digest], c.last.schemas[digest])
		if schemas[i] == nil {
			schemas[i] = newCompiled(c.definitions.Resource(), outline.Entry, i)
		}
		next.schemas[digest] = schemas[i]
	}
	r := &customResource{outline: outline, schemas: schemas, caller: c.caller, retired: make(chan struct{}), creating: &sync.RWMutex{}}
	if old := c.last.resources[outline.UID]; old != nil {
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
