package openapi

import (
	"encoding/json"
	"fmt"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/keelson/keelson/internal/registry"
)

// This file handles the kinds that bring their own schemas.

const conventions = "More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md"

type kindJSON struct {
	Group   string `json:"group"`
	Version string `json:"version"`
	Kind    string `json:"kind"`
}

func CustomName(gvk schema.GroupVersionKind) string {
	labels := strings.Split(gvk.Group, ".")
	slices.Reverse(labels)
	return strings.Join(append(labels, gvk.Version, gvk.Kind), ".")
}

// WithKind marks a schema, which is a JSON object that has members, as that of a kind.
func WithKind(text string, gvk schema.GroupVersionKind) string {
	kind, _ := json.Marshal(kindJSON(gvk)) // strings always encode
	return text[:len(text)-1] + `,"x-kubernetes-group-version-kind":[` + string(kind) + `]}`
}

// prepareSchemas has the rows' own schemas made side by side. Each is made once, and a large one takes milliseconds.
func (o *outline) prepareSchemas(resources []*registry.Resource) {
	var making errgroup.Group
	making.SetLimit(runtime.GOMAXPROCS(0))
	for _, res := range resources {
		if res.Dynamic == nil {
			continue
		}
		publish := res.Schema.V3
		if o.swagger {
			publish = res.Schema.V2
		}
		making.Go(func() error {
			defer func() { _ = recover() }() // the request meets the same panic, when it asks for the schema itself
			publish()
			return nil
		})
	}
	_ = making.Wait() // none fails
}

// typeOf returns the name of a kind's schema, which it adds if it is the row's own, or its list's.
func (r resourceOutline) typeOf(gvk schema.GroupVersionKind) string {
	main := r.resource.Main()
	if name, found := BuiltInName(gvk); found && (main.Schema == nil || gvk.Group != main.Body.Group) {
		return name
	}
	name := CustomName(gvk)
	if _, done := r.schemas[name]; done {
		return name
	}
	text := `{"type":"object","x-kubernetes-preserve-unknown-fields":true}`
	switch {
	case gvk.Kind == main.ListKind:
		r.define(name, WithKind(r.withSelectableFields(r.listSchema()), gvk))
		return name
	case main.Schema == nil || gvk != main.Body:
	case r.swagger && main.Schema.V2 != nil:
		r.include(metaTypes + "ObjectMeta")
		text, r.inV2Form[name] = main.Schema.V2(), true
	default:
		text = main.Schema.V3()
	}
	r.define(name, WithKind(r.withSelectableFields(text), gvk))
	return name
}

// withSelectableFields adds the row's selectable fields to a schema, which is a JSON object that has members.
func (r resourceOutline) withSelectableFields(text string) string {
	type selectable struct {
		FieldPath string `json:"fieldPath"`
	}
	own := r.resource.Main().Schema
	if own == nil || len(own.SelectableFields) == 0 {
		return text
	}
	var fields []selectable
	for _, path := range own.SelectableFields {
		fields = append(fields, selectable{path})
	}
	list, _ := json.Marshal(fields) // strings always encode
	return text[:len(text)-1] + `,"x-kubernetes-selectable-fields":` + string(list) + `}`
}

func (r resourceOutline) listSchema() string {
	main, doc := r.resource.Main(), metav1.TypeMeta{}.SwaggerDoc()
	metadata := spec.Schema{}
	metadata.AllOf = []spec.Schema{*spec.RefSchema(RefPrefix + metaTypes + "ListMeta")}
	list := (&spec.Schema{}).Typed("object", "").WithRequired("items").
		WithDescription(main.ListKind+" is a list of "+main.Kind).
		SetProperty("apiVersion", *spec.StringProperty().WithDescription(doc["apiVersion"])).
		SetProperty("kind", *spec.StringProperty().WithDescription(doc["kind"])).
		SetProperty("metadata", *metadata.WithDescription("Standard list metadata. " + conventions + "#types-kinds")).
		SetProperty("items", *spec.ArrayProperty(spec.RefSchema(RefPrefix + r.typeOf(main.Body))).
			WithDescription("List of " + main.Plural + ". " + conventions))
	text, _ := json.Marshal(list) // it holds only strings
	return string(text)
}

// TypeConverterOf returns the converter for field tracking of a kind's versions, given their v3 schemas.
func TypeConverterOf(versions map[schema.GroupVersionKind]string, preserveUnknownFields bool) (managedfields.TypeConverter, error) {
	o := &outline{schemas: map[string]string{}}
	for gvk, text := range versions {
		o.define(CustomName(gvk), WithKind(text, gvk))
	}
	models := map[string]*spec.Schema{}
	for name, text := range o.schemas {
		models[name] = &spec.Schema{}
		if err := models[name].UnmarshalJSON([]byte(text)); err != nil {
			return nil, fmt.Errorf("the schema of %s: %w", name, err)
		}
	}
	return managedfields.NewTypeConverter(models, preserveUnknownFields)
}
