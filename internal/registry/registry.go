package registry

import (
	"cmp"
	"fmt"
	"log/slog"
	"reflect"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"

	"github.com/keelson/keelson/internal/encoding/fieldmanager"
	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/openapischema"
	"github.com/keelson/keelson/internal/storage/mvcc"
)

// Config is what a Registry is made of.
type Config struct {
	Store *mvcc.Store
	Level level.Level
	// Resources are the resources that do not change while the server runs.
	Resources []*resource.Resource
	// IsServed reports whether clients see a resource that the level has. The server itself can use all resources.
	IsServed func(*resource.Resource) bool
	// Types gives field tracking the schemas of those resources. The default is the generated ones.
	Types managedfields.TypeConverter
	Now   func() time.Time
	// Log defaults to one that discards.
	Log *slog.Logger
	// PodDeletionPause comes between the two writes of a deletion that has no grace period, if Pods are watched.
	PodDeletionPause time.Duration
}

// A Registry runs the verbs of resources against a store.
//
// It never changes. Authorization and admission read the store through a registry and are also parts of one, so the
// With methods return a new registry with one more part. All that come from one call of New share their state.
type Registry struct {
	store   *mvcc.Store
	level   level.Level
	types   managedfields.TypeConverter
	now     func() time.Time
	builtIn *resource.Set
	byType  map[reflect.Type]*resource.Resource
	// since has the first release of each built-in group version.
	since      map[schema.GroupVersion]level.Release
	writes     *inProgress
	fieldCache *fieldmanager.Cache
	likePods   *likePods
	merged     *atomic.Pointer[mergedSet]
	log        *slog.Logger
	// trackingFailures keeps a client that repeats a write from filling the log.
	trackingFailures *rate.Sometimes
	podDeletionPause time.Duration

	custom     CustomResources
	admission  resource.Admission
	authorizer resource.Authorizer
	tokens     resource.Tokens
}

// CustomResources are the resources that come and go.
type CustomResources interface {
	// Group returns one group, or nil. Most requests call it.
	Group(name string) *resource.Group
	// Resources returns all groups, at a cost in proportion to them. It returns the same set until a resource changes.
	Resources() *resource.Set
	DefinitionNames() resource.DefinitionNames
}

// A mergedSet is the built-in resources together with one set of custom ones.
type mergedSet struct{ custom, whole *resource.Set }

// New returns a registry that has no custom resources, admission, authorizer or tokens.
func New(config Config) *Registry {
	byType := map[reflect.Type]*resource.Resource{}
	since := map[schema.GroupVersion]level.Release{}
	var served []*resource.Resource
	for _, res := range config.Resources {
		if first, found := since[res.GroupVersion]; !found || res.Span.Since < first {
			since[res.GroupVersion] = res.Span.Since
		}
		// Of versions that share a Go type, the server itself uses the first.
		if res.HasGeneratedSchema() && byType[res.Type] == nil {
			byType[res.Type] = res
		}
		if len(res.Verbs) > 0 && config.Level.Has(res.Span) && (config.IsServed == nil || config.IsServed(res)) {
			served = append(served, res)
		}
	}
	if config.Types == nil {
		config.Types = openapischema.TypeConverter(config.Level.Release())
	}
	return &Registry{
		store: config.Store, level: config.Level, types: config.Types, now: config.Now, builtIn: resource.NewSet(served), byType: byType, since: since,
		writes: &inProgress{}, fieldCache: &fieldmanager.Cache{}, likePods: &likePods{}, merged: &atomic.Pointer[mergedSet]{},
		log: cmp.Or(config.Log, slog.New(slog.DiscardHandler)), trackingFailures: &rate.Sometimes{Interval: time.Second},
		podDeletionPause: config.PodDeletionPause,
	}
}

// WithCustomResources returns a registry that also serves the resources that come and go.
func (reg *Registry) WithCustomResources(custom CustomResources) *Registry {
	next := *reg
	next.custom = custom
	return &next
}

// WithAdmission returns a registry whose writes pass admission.
func (reg *Registry) WithAdmission(admission resource.Admission) *Registry {
	next := *reg
	next.admission = admission
	return &next
}

// WithAuthorizer returns a registry that answers access reviews, and in which users other than administrators can write roles.
func (reg *Registry) WithAuthorizer(authorizer resource.Authorizer) *Registry {
	next := *reg
	next.authorizer = authorizer
	return &next
}

// WithTokens returns a registry that answers token reviews and token requests.
func (reg *Registry) WithTokens(tokens resource.Tokens) *Registry {
	next := *reg
	next.tokens = tokens
	return &next
}

// Admission implements resource.Registry.
func (reg *Registry) Admission() resource.Admission { return reg.admission }

// Authorizer implements resource.Registry.
func (reg *Registry) Authorizer() resource.Authorizer { return reg.authorizer }

// Tokens implements resource.Registry.
func (reg *Registry) Tokens() resource.Tokens { return reg.tokens }

// Level implements resource.Registry.
func (reg *Registry) Level() level.Level { return reg.level }

// Now returns the time by the server's clock.
func (reg *Registry) Now() time.Time { return reg.now() }

// BuiltIn returns the served resources that never change.
func (reg *Registry) BuiltIn() *resource.Set { return reg.builtIn }

// Served returns all served resources. It returns the same set until a resource changes, and
// then makes another. Those who need only a part should ask Group or Version, which cost less.
func (reg *Registry) Served() *resource.Set {
	if reg.custom == nil {
		return reg.builtIn
	}
	custom := reg.custom.Resources()
	if last := reg.merged.Load(); last != nil && last.custom == custom {
		return last.whole
	}
	resources := reg.builtIn.Resources()
	for _, res := range custom.Resources() {
		if reg.builtIn.Version(res.GroupVersion) == nil {
			resources = append(resources, res)
		}
	}
	whole := resource.NewSet(resources)
	reg.merged.Store(&mergedSet{custom, whole})
	return whole
}

// Version returns a served group version, or nil.
func (reg *Registry) Version(gv schema.GroupVersion) *resource.Version {
	if version := reg.builtIn.Version(gv); version != nil || reg.custom == nil {
		return version
	}
	return reg.custom.Group(gv.Group).Version(gv.Version)
}

// IsOfLaterRelease reports whether a group version is built in, but only from a later release on.
func (reg *Registry) IsOfLaterRelease(gv schema.GroupVersion) bool {
	return !reg.level.AtLeast(reg.since[gv])
}

// Group returns a served group, or nil.
func (reg *Registry) Group(name string) *resource.Group {
	builtIn := reg.builtIn.Group(name)
	if reg.custom == nil {
		return builtIn
	}
	custom := reg.custom.Group(name)
	if builtIn == nil || custom == nil {
		return cmp.Or(builtIn, custom)
	}
	both := &resource.Group{Name: name, Versions: slices.Clone(builtIn.Versions)}
	for _, version := range custom.Versions {
		if reg.builtIn.Version(version.GroupVersion) == nil {
			both.Versions = append(both.Versions, version)
		}
	}
	return both
}

// DefinitionNames implements resource.Registry.
func (reg *Registry) DefinitionNames() resource.DefinitionNames {
	if reg.custom == nil {
		return nil
	}
	return reg.custom.DefinitionNames()
}

// ResourceOf implements resource.Registry.
func (reg *Registry) ResourceOf(structType reflect.Type) *resource.Resource {
	res := reg.byType[structType]
	if res == nil {
		panic(fmt.Sprintf("registry: no resource has the type %v", structType))
	}
	return res
}
