package crd

import (
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apimachinery/pkg/version"

	"github.com/keelson/keelson/internal/apis/apiextensions"
	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/openapischema"
	"github.com/keelson/keelson/internal/resource/validation"
)

type object = *unstructured.Unstructured

// A customResource is what one generation of a definition defines.
type customResource struct {
	level   level.Level
	outline *apiextensions.Outline
	// schemas are in the order of the outline's versions.
	schemas []*compiled
	types   func() (managedfields.TypeConverter, error)
	caller  conversionCaller
	retired chan struct{}
	// creating is read-locked by each create in progress, in all generations,
	// so that deleting the definition can wait for the last of them.
	creating *sync.RWMutex

	served []*resource.Resource
	// stored is the resource of the storage version, which need not be served.
	stored  *resource.Resource
	storage int
}

func (r *customResource) terminating() bool { return r.outline.DeletionTimestamp != nil }

func (r *customResource) groupVersion(i int) schema.GroupVersion {
	return schema.GroupVersion{Group: r.outline.Spec.Group, Version: r.outline.Spec.Versions[i].Name}
}

func (r *customResource) defineResources() {
	var versions []schema.GroupVersion
	for i, v := range r.outline.Spec.Versions {
		versions = append(versions, r.groupVersion(i))
		if v.Storage {
			r.storage = i
		}
	}
	if r.types == nil {
		r.types = sync.OnceValues(func() (managedfields.TypeConverter, error) {
			schemas := map[schema.GroupVersionKind]string{}
			for i, gv := range versions {
				schemas[gv.WithKind(r.outline.Status.AcceptedNames.Kind)] = r.schemas[i].v3()
			}
			// These refer only to object metadata, whose fields are the same in every release.
			return openapischema.TypeConverterOf(level.Default, schemas, r.outline.Spec.PreserveUnknownFields)
		})
	}
	all := make([]*resource.Resource, len(versions))
	for i, v := range r.outline.Spec.Versions {
		kind := r.kind(i)
		kind.Dynamic.Versions, kind.Schema.Types = versions, func(level.Release) (managedfields.TypeConverter, error) { return r.types() }
		kind.Dynamic.Resources = all
		res := resource.Define(kind)
		all[i] = res
		if v.Served {
			r.served = append(r.served, res)
		}
		if v.Storage {
			r.stored = res
		}
	}
}

func (r *customResource) kind(i int) resource.Kind[object] {
	spec, names, schema := &r.outline.Spec, r.outline.Status.AcceptedNames, r.schemas[i]
	v := &spec.Versions[i]
	rules := &rules{kind: r.groupVersion(i).WithKind(names.Kind), schema: schema, scope: spec.Scope == apiextensionsv1.NamespaceScoped}
	kind := resource.Kind[object]{
		Names: resource.Names{
			GroupVersion: r.groupVersion(i), Kind: names.Kind, ListKind: names.ListKind, Plural: names.Plural, Singular: names.Singular,
			ShortNames: names.ShortNames, Categories: names.Categories, Namespaced: bool(rules.scope), Deprecation: r.deprecation(i),
		},
		Storage: resource.Storage{Collection: collectionOf(r.outline), Version: r.groupVersion(r.storage), Encoding: r.encoding(i)},
		Schema:  &resource.Schema{Digest: r.outline.Digests[i], V3: schema.v3, V2: schema.v2},
		Dynamic: &resource.Dynamic{
			Prune: func(obj object) ([]string, error) {
				return r.schemaOf(obj).coerce(obj, coercion{keepUnknown: spec.PreserveUnknownFields, fromClient: true})
			},
			Convert: r.convertOne, Encode: r.encode, ReplicasPaths: r.replicasPaths(), Advertised: r.advertised(),
		},
		Default:                schema.fillDefaults,
		Begin:                  r.begin,
		Generation:             changedBesidesMetadata,
		ValidateWithLookup:     rules.validate,
		Warn:                   warnOfFinalizers,
		RequireResourceVersion: true,
		UnknownField:           "field label not supported: %s",
		Columns:                columns(v.AdditionalPrinterColumns),
	}
	for _, field := range v.SelectableFields {
		name := strings.TrimPrefix(field.JSONPath, ".")
		kind.Fields = append(kind.Fields, resource.Field[object]{Name: name})
		kind.Schema.SelectableFields = append(kind.Schema.SelectableFields, name)
	}
	if v.Subresources != nil && v.Subresources.Scale != nil {
		rules.scale = &scale{v.Subresources.Scale}
		kind.Scale = rules.scale.subresource()
	}
	if v.Subresources != nil && v.Subresources.Status != nil {
		kind.PrepareCreate = func(_ *resource.Request, obj object) { delete(obj.Object, "status") }
		kind.PrepareUpdate = func(_ *resource.Request, obj, old object) { copyStatus(obj, old) }
		kind.ResetFields = []string{"status"}
		resetByStatus := []string{"spec"}
		if r.level.AtLeast(36) {
			resetByStatus = []string{"metadata", "spec"}
		}
		kind.Subresources = []resource.Subresource[object]{{
			Name: "status", Prepare: keepAllButStatus, ResetFields: resetByStatus,
		}}
	}
	return kind
}

func (r *customResource) replicasPaths() map[schema.GroupVersion][]string {
	paths := map[schema.GroupVersion][]string{}
	for i, v := range r.outline.Spec.Versions {
		paths[r.groupVersion(i)] = nil
		if v.Subresources != nil && v.Subresources.Scale != nil {
			paths[r.groupVersion(i)] = keys(v.Subresources.Scale.SpecReplicasPath)
		}
	}
	return paths
}

func (r *customResource) advertised() []resource.Verb {
	verbs := []resource.Verb{resource.Delete, resource.DeleteCollection, resource.Get, resource.List}
	if !r.terminating() {
		verbs = append(verbs, resource.Patch, resource.Create, resource.Update)
	}
	return append(verbs, resource.Watch)
}

// deprecation returns a version's warning, which names the best version to use instead.
func (r *customResource) deprecation(i int) string {
	spec := &r.outline.Spec
	this := spec.Versions[i]
	if !this.Deprecated {
		return ""
	}
	if this.DeprecationWarning != nil {
		return *this.DeprecationWarning
	}
	best := this.Name
	for _, other := range spec.Versions {
		if other.Served && !other.Deprecated && version.CompareKubeAwareVersionStrings(other.Name, best) > 0 {
			best = other.Name
		}
	}
	warning := fmt.Sprintf("%s/%s %s is deprecated", spec.Group, this.Name, spec.Names.Kind)
	if best != this.Name {
		warning += fmt.Sprintf("; use %s/%s %s", spec.Group, best, spec.Names.Kind)
	}
	return warning
}

// begin refuses to create an object whose definition is being deleted, since nothing would remove it.
func (r *customResource) begin(req *resource.Request, _, old object) (func(resource.Outcome), error) {
	if old != nil {
		return nil, nil
	}
	r.creating.RLock()
	definitions := client.For[apiextensions.Definition](req.Registry)
	if entry := definitions.Entry("", r.outline.Name); entry != nil {
		latest, err := apiextensions.OutlineOf(definitions, entry)
		if err == nil && latest.UID == r.outline.UID && !refusesCreates(r.level, latest) {
			return func(resource.Outcome) { r.creating.RUnlock() }, nil
		}
	}
	r.creating.RUnlock()
	return nil, apierrors.NewForbidden(req.Resource.GroupResource(), req.Name,
		errors.New("create not allowed while custom resource definition is terminating"))
}

func refusesCreates(l level.Level, outline *apiextensions.Outline) bool {
	return apihelpers.IsCRDConditionTrue(outline.Definition, apiextensionsv1.Terminating) || l.AtLeast(37) && outline.DeletionTimestamp != nil
}

func changedBesidesMetadata(obj, old object) bool {
	now, then := maps.Clone(obj.Object), maps.Clone(old.Object)
	delete(now, "metadata")
	delete(then, "metadata")
	return !validation.Equal(now, then)
}

func copyStatus(to, from object) {
	if status, found := from.Object["status"]; found {
		to.Object["status"] = status
	} else {
		delete(to.Object, "status")
	}
}

func keepAllButStatus(_ *resource.Request, obj, old object) {
	kept := old.DeepCopy()
	copyStatus(kept, obj)
	kept.SetManagedFields(obj.GetManagedFields())
	obj.Object = kept.Object
}
