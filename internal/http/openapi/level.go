package openapi

import (
	"encoding/json"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/keelson/keelson/internal/resource/openapischema"
)

// adaptToLevel makes the changes to the generated schemas that depend on a gate, or on the document that they are in.
func (o *outline) adaptToLevel() error {
	for name, text := range o.schemas.Texts {
		generated, _ := openapischema.Generated(o.level.Release(), name)
		dropsEnums := !o.level.Enabled("OpenAPIEnums") && strings.Contains(text, `"enum":`)
		dropsKinds := o.level.AtLeast(36) && !o.swagger && o.groupVersion != nil && strings.HasPrefix(name, metaTypes) && strings.Contains(text, kindsExtension)
		if text != generated || !dropsEnums && !dropsKinds {
			continue
		}
		var s spec.Schema
		if err := json.Unmarshal([]byte(text), &s); err != nil {
			return err
		}
		if dropsEnums {
			dropEnums(&s)
		}
		if dropsKinds {
			if err := o.dropForeignKinds(&s); err != nil {
				return err
			}
		}
		adapted, err := json.Marshal(s)
		if err != nil {
			return err
		}
		o.schemas.Texts[name] = string(adapted)
	}
	return nil
}

const kindsExtension = "x-kubernetes-group-version-kind"

// dropForeignKinds keeps, of a type that every group has, the kinds of the document's own group version and of v1.
func (o *outline) dropForeignKinds(s *spec.Schema) error {
	var kinds []openapischema.KindExtension
	if err := s.Extensions.GetObject(kindsExtension, &kinds); err != nil {
		return err
	}
	s.Extensions[kindsExtension] = slices.DeleteFunc(kinds, func(kind openapischema.KindExtension) bool {
		gv := schema.GroupVersion{Group: kind.Group, Version: kind.Version}
		return gv != *o.groupVersion && gv != schema.GroupVersion{Version: "v1"}
	})
	return nil
}

// dropEnums removes the allowed values from a schema's properties, and from their descriptions.
func dropEnums(s *spec.Schema) {
	s.Enum = nil
	s.Description, _, _ = strings.Cut(s.Description, "\n\nPossible enum values:")
	for name, property := range s.Properties {
		dropEnums(&property)
		s.Properties[name] = property
	}
	if s.Items != nil && s.Items.Schema != nil {
		dropEnums(s.Items.Schema)
	}
	if s.AdditionalProperties != nil && s.AdditionalProperties.Schema != nil {
		dropEnums(s.AdditionalProperties.Schema)
	}
}
