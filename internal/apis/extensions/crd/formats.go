package crd

import (
	"math"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"k8s.io/kube-openapi/pkg/validation/strfmt"
)

// This file holds the schema validator that we link to what our API level accepts.

func newSchemaValidator(schema *spec.Schema) validation.SchemaValidator {
	return validation.NewRatchetingSchemaValidator(schema, nil, "", levelFormats{strfmt.Default})
}

// levelFormats are the string formats of our API level.
type levelFormats struct{ strfmt.Registry }

func (f levelFormats) Validates(format, text string) bool {
	// Go has since learned to parse a MAC address that has no separators.
	if format == "mac" && !strings.ContainsAny(text, ":-.") {
		return false
	}
	return f.Registry.Validates(format, text)
}

// adaptNumbers drops a number's format, which is not enforced, and rounds an integer's bounds towards zero.
func adaptNumbers(node *spec.Schema) {
	if node.Type.Contains("integer") || node.Type.Contains("number") {
		node.Format = ""
	}
	if !node.Type.Contains("integer") {
		return
	}
	for _, bound := range []**float64{&node.Minimum, &node.Maximum, &node.MultipleOf} {
		if *bound != nil {
			*bound = new(math.Trunc(**bound))
		}
	}
}
