package resource

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Define returns the resource for a kind, with its subresources.
func Define[T Object](kind Kind[T]) *Resource {
	r := &Resource{
		Names: kind.complete(),
		Body:  kind.GroupVersion.WithKind(kind.Kind),
		Type:  structOf[T](),
		Rules: eraseKind(kind),

		Schema: kind.Schema, dynamic: kind.Dynamic,
	}
	if kind.Source != nil {
		r.Verbs, r.Storage.Encoding = []Verb{Get, List}, kind.Storage.Encoding
	} else {
		r.Verbs = []Verb{Create, Delete, DeleteCollection, Get, List, Patch, Update, Watch}
		r.Storage = kind.Storage
		r.Storage.Collection = cmp.Or(r.Storage.Collection, kind.Plural)
		r.Storage.Version = cmp.Or(r.Storage.Version, kind.GroupVersion)
	}
	r.Verbs = slices.DeleteFunc(r.Verbs, func(verb Verb) bool { return slices.Contains(kind.OmitVerbs, verb) })
	if r.Storage.Encoding.Encode == nil {
		r.Storage.Encoding = protobufEncoding(r.Type)
	}

	for _, sub := range kind.Subresources {
		r.addSubresource(defineSubresource(r, sub))
	}
	if kind.Scale != nil {
		r.addSubresource(&Resource{
			Subresource: "scale", Verbs: []Verb{Get, Patch, Update},
			Body: autoscalingv1.SchemeGroupVersion.WithKind("Scale"), Type: reflect.TypeFor[autoscalingv1.Scale](),
			Rules: Kind[Object]{Columns: scaleColumns(kind.Dynamic != nil)}, Scale: eraseScale(*kind.Scale),
		})
	}
	for _, action := range kind.Actions {
		r.addSubresource(action)
	}
	for _, connection := range kind.Connections {
		r.addSubresource(&Resource{
			Subresource: connection.Name, Verbs: connection.Verbs,
			Body: kind.GroupVersion.WithKind(connection.Kind), Connection: &connection,
		})
	}
	if kind.Dynamic == nil {
		slices.SortFunc(r.Subresources, func(a, b *Resource) int { return strings.Compare(a.Subresource, b.Subresource) })
	}
	return r
}

// DefineVersion returns the resource for a second version of a kind, whose objects
// are kept as the first version's. The rules in kind see only the second.
// Its selectable fields are the first version's, under FieldAliases if it has any.
func DefineVersion[T, Stored Object](first *Resource, kind Kind[T], toStored func(T) Stored, fromStored func(Stored) T) *Resource {
	kind.Storage = first.Storage
	kind.Storage.Encoding = convertedEncoding(first, toStored, fromStored)
	for _, field := range first.Rules.Fields {
		kind.Fields = append(kind.Fields, Field[T]{field.Name, func(obj T) string { return field.Value(toStored(obj)) }})
	}
	r := Define(kind)
	r.onlyAliases = len(kind.FieldAliases) > 0
	if first.versions == nil {
		same := func(obj Object) Object { return obj }
		first.versions = map[schema.GroupVersion]*conversion{first.GroupVersion: {first, same, same}}
	}
	r.versions = first.versions
	r.versions[r.GroupVersion] = &conversion{
		resource:   r,
		toStored:   func(obj Object) Object { return toStored(obj.(T)) },
		fromStored: func(obj Object) Object { return fromStored(obj.(Stored)) },
	}
	return r
}

// DefineAlias is DefineVersion for a version that has the first one's fields, and so shares its Go type.
func DefineAlias[T Object](first *Resource, kind Kind[T]) *Resource {
	// A conversion sets the kind of its result, which must not be the object that it was given.
	shallowCopy := func(obj T) T {
		copied := reflect.New(structOf[T]())
		copied.Elem().Set(reflect.ValueOf(obj).Elem())
		return copied.Interface().(T)
	}
	kind.Fields = nil
	return DefineVersion(first, kind, shallowCopy, shallowCopy)
}

func (r *Resource) addSubresource(sub *Resource) {
	sub.Names, sub.Parent, sub.Storage, sub.Schema, sub.dynamic = r.Names, r, r.Storage, r.Schema, r.dynamic
	if r.Rules.Decorate != nil {
		// The subresource shows other objects than its parent, so they share no cached encodings.
		sub.Storage.Encoding.CacheEpoch += "/" + sub.Subresource
	}
	r.Subresources = append(r.Subresources, sub)
}

func defineSubresource[T Object](parent *Resource, sub Subresource[T]) *Resource {
	rules := parent.Rules
	rules.Begin = eraseBegin(sub.Begin)
	rules.PrepareUpdate = erasePair(sub.Prepare)
	rules.Generation = eraseCompare(sub.Generation)
	rules.ValidateUpdate = erasePair(sub.Validate)
	rules.Warn = eraseCompare(sub.Warn)
	rules.ResetFields = sub.ResetFields
	rules.AbbreviateForTracking = eraseCopy(sub.AbbreviateForTracking)
	rules.CreateOnUpdate = false
	rules.Decorate = nil
	verbs := sub.Verbs
	if verbs == nil {
		verbs = []Verb{Get, Patch, Update}
	}
	return &Resource{Subresource: sub.Name, Verbs: verbs, Body: parent.Body, Type: parent.Type, Rules: rules}
}

func (n Names) complete() Names {
	n.Singular = cmp.Or(n.Singular, strings.ToLower(n.Kind))
	n.ListKind = cmp.Or(n.ListKind, n.Kind+"List")
	return n
}

func structOf[T Object]() reflect.Type { return reflect.TypeFor[T]().Elem() }
