package crd

import (
	"slices"

	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	openapiv2 "k8s.io/apiextensions-apiserver/pkg/controller/openapi/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kube-openapi/pkg/validation/spec"
)

// This file writes a schema as OpenAPI publishes it. Package openapi adds the kind and the list.

const (
	anyObject   = `{"type":"object"}`
	objectMeta  = "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta"
	conventions = "More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md"

	objectMetaV3  = "#/components/schemas/" + objectMeta
	aboutMetadata = "Standard object's metadata. " + conventions + "#metadata"
)

// publishV3 changes s, which is nil for a schema that is not structural.
func publishV3(s *structural.Structural) string {
	if s == nil {
		return `{"type":"object","x-kubernetes-preserve-unknown-fields":true}`
	}
	metadata := spec.Schema{}
	metadata.AllOf = []spec.Schema{*spec.RefSchema(objectMetaV3)}
	return publish(s.Unfold().ToKubeOpenAPI(), metadata, false)
}

// publishV2 changes s. It leaves out defaults, and the fields of an object that may have others, which kubectl would refuse.
func publishV2(s *structural.Structural) string {
	if s == nil || s.XPreserveUnknownFields {
		return anyObject
	}
	dropDefaults(s)
	return publish(openapiv2.ToStructuralOpenAPIV2(s).ToKubeOpenAPI(), *spec.RefSchema("#/definitions/" + objectMeta), true)
}

func dropDefaults(s *structural.Structural) {
	visitor := structural.Visitor{Structural: func(node *structural.Structural) (changed bool) {
		changed = node.Default.Object != nil
		node.Default.Object = nil
		return changed
	}}
	visitor.Visit(s)
}

func publish(root *spec.Schema, metadata spec.Schema, v2 bool) string {
	metadata.Description = aboutMetadata
	doc := metav1.TypeMeta{}.SwaggerDoc()
	addIdentity(root, metadata, doc["apiVersion"], doc["kind"])
	describeEmbedded(root, metadata, v2)
	text, err := root.MarshalJSON()
	if err != nil {
		return anyObject
	}
	return string(text)
}

func addIdentity(s *spec.Schema, metadata spec.Schema, aboutVersion, aboutKind string) {
	s.SetProperty("apiVersion", *spec.StringProperty().WithDescription(aboutVersion))
	s.SetProperty("kind", *spec.StringProperty().WithDescription(aboutKind))
	s.SetProperty("metadata", metadata)
}

// describeEmbedded gives each embedded resource the fields that the schema leaves implicit.
func describeEmbedded(s *spec.Schema, metadata spec.Schema, v2 bool) {
	for name, property := range s.Properties {
		describeEmbedded(&property, metadata, v2)
		s.Properties[name] = property
	}
	if s.Items != nil && s.Items.Schema != nil {
		describeEmbedded(s.Items.Schema, metadata, v2)
	}
	if s.AdditionalProperties != nil && s.AdditionalProperties.Schema != nil {
		describeEmbedded(s.AdditionalProperties.Schema, metadata, v2)
	}
	embedded, _ := s.Extensions.GetBool("x-kubernetes-embedded-resource")
	open, _ := s.Extensions.GetBool("x-kubernetes-preserve-unknown-fields")
	if !embedded || open && v2 {
		return
	}
	addIdentity(s, metadata,
		"apiVersion defines the versioned schema of this representation of an object. "+conventions+"#resources",
		"kind is a string value representing the type of this object. In CamelCase. "+conventions+"#types-kinds")
	for _, name := range []string{"kind", "apiVersion"} {
		if !slices.Contains(s.Required, name) {
			s.Required = append(s.Required, name)
		}
	}
}
