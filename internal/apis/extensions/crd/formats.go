package crd

import (
	"math"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"k8s.io/kube-openapi/pkg/validation/strfmt"

	"github.com/keelson/keelson/internal/level"
)

// This file holds the schema validator that we link to what the releases before 1.36 accept.

func newSchemaValidator(l level.Level, schema *spec.Schema) validation.SchemaValidator {
	formats := strfmt.Default
	if !l.AtLeast(36) {
		formats = olderFormats{formats}
	}
	return validation.NewRatchetingSchemaValidator(schema, nil, "", formats)
}

type olderFormats struct{ strfmt.Registry }

func (f olderFormats) Validates(format, text string) bool {
	// Go 1.26 learned to parse a MAC address that has no separators.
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
