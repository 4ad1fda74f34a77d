package openapi

import (
	"encoding/json"
	"runtime"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/openapischema"
)

// This file handles the kinds that bring their own schemas.

const conventions = "More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md"

// prepareSchemas has the resources' own schemas made side by side. Each is made once, and a large one takes milliseconds.
func (o *outline) prepareSchemas(resources []*resource.Resource) {
	var making errgroup.Group
	making.SetLimit(runtime.GOMAXPROCS(0))
	for _, res := range resources {
		if res.Schema == nil || res.Schema.V2 == nil {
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

// typeOf returns the name of a kind's schema, which it adds if it is the resource's own, or its list's.
func (r resourceOutline) typeOf(gvk schema.GroupVersionKind) string {
	main := r.resource.Main()
	if name, found := openapischema.BuiltInName(r.level.Release(), gvk); found && (main.HasGeneratedSchema() || gvk.Group != main.Body.Group) {
		return name
	}
	name := openapischema.CustomName(gvk)
	if _, done := r.schemas.Texts[name]; done {
		return name
	}
	text := `{"type":"object","x-kubernetes-preserve-unknown-fields":true}`
	switch {
	case gvk.Kind == main.ListKind:
		r.schemas.Define(name, openapischema.WithKind(r.withSelectableFields(r.listSchema()), gvk))
		return name
	case main.HasGeneratedSchema() || gvk != main.Body:
	case r.swagger && main.Schema.V2 != nil:
		r.schemas.Include(metaTypes + "ObjectMeta")
		text, r.inV2Form[name] = main.Schema.V2(), true
	default:
		text = main.Schema.V3()
	}
	r.schemas.Define(name, openapischema.WithKind(r.withSelectableFields(text), gvk))
	return name
}

// withSelectableFields adds the resource's selectable fields to a schema, which is a JSON object that has members.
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
	metadata.AllOf = []spec.Schema{*spec.RefSchema(openapischema.RefPrefix + metaTypes + "ListMeta")}
	list := (&spec.Schema{}).Typed("object", "").WithRequired("items").
		WithDescription(main.ListKind+" is a list of "+main.Kind).
		SetProperty("apiVersion", *spec.StringProperty().WithDescription(doc["apiVersion"])).
		SetProperty("kind", *spec.StringProperty().WithDescription(doc["kind"])).
		SetProperty("metadata", *metadata.WithDescription("Standard list metadata. " + conventions + "#types-kinds")).
		SetProperty("items", *spec.ArrayProperty(spec.RefSchema(openapischema.RefPrefix + r.typeOf(main.Body))).
			WithDescription("List of " + main.Plural + ". " + conventions))
	text, _ := json.Marshal(list) // it holds only strings
	return string(text)
}
