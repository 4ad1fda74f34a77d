package openapi

import (
	"encoding/json"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

const v3Refs = "#/components/schemas/"

// include adds a generated schema, with all that it refers to.
func (o *outline) include(name string) {
	if _, done := o.schemas[name]; done {
		return
	}
	if text, found := generatedSchemas.find(name); found {
		o.define(name, text)
	}
}

// define adds a schema, with the generated ones that it refers to.
func (o *outline) define(name, text string) {
	o.schemas[name] = text
	for _, after := range strings.Split(text, `"$ref":"`+v3Refs)[1:] {
		used, _, _ := strings.Cut(after, `"`)
		o.include(used)
	}
}

// typeOf returns the name of a kind's schema. A kind that is not built in is defined as any object.
func (o *outline) typeOf(gvk schema.GroupVersionKind) string {
	if name, found := builtinType(gvk); found {
		return name
	}
	labels := strings.Split(gvk.Group, ".")
	slices.Reverse(labels)
	name := strings.Join(append(labels, gvk.Version, gvk.Kind), ".")
	kind, _ := json.Marshal(kindJSON(gvk)) // strings always encode
	o.define(name, `{"type":"object","x-kubernetes-group-version-kind":[`+string(kind)+`],"x-kubernetes-preserve-unknown-fields":true}`)
	return name
}

type kindJSON struct {
	Group   string `json:"group"`
	Version string `json:"version"`
	Kind    string `json:"kind"`
}
