package apiextensions_test

import (
	"testing"

	"github.com/keelson/keelson/internal/controlplane/ruletest"
)

// TestSchemasByLevel has the releases between 1.34 and 1.37, which whole servers judge.
func TestSchemasByLevel(t *testing.T) {
	const (
		root     = "spec.validation.openAPIV3Schema"
		rule     = root + ".x-kubernetes-validations[0].rule"
		sorts    = `{x-kubernetes-validations: [{rule: "[2, 1].sort()[0] == 1"}]}`
		quotes   = "{properties: {a: {type: boolean}}, x-kubernetes-validations: [{rule: \"self.`a`\"}]}"
		name     = `{x-kubernetes-validations: [{rule: self.metadata.name.contains(self.metadata.name)}]}`
		tooLarge = `{properties: {a: {type: integer, format: int32, default: 2147483648}}}`
		unknown  = `{properties: {a: {type: integer, format: uint8}}}`
		set      = `{properties: {a: {type: array, x-kubernetes-list-type: set, items: {type: object, x-kubernetes-map-type: atomic}}}}`
	)
	ruletest.Table{
		Object: validCustomResourceDefinition,
		At:     "spec.versions.0.schema.openAPIV3Schema",
		Cases: []ruletest.Case{
			{Name: "1.34 cannot sort", Patch: sorts, Want: []string{rule + ": Invalid"}},
			{Name: "1.35 can", Level: "1.35", Patch: sorts},
			{Name: "1.36 has no backticks", Level: "1.36", Patch: quotes, Want: []string{rule + ": Invalid"}},
			{Name: "1.37 has", Level: "1.37", Patch: quotes},
			{Name: "a name is costly in 1.36", Level: "1.36", Patch: name, Want: []string{rule + ": Forbidden", root + ": Forbidden"}},
			{Name: "and cheap in 1.37", Level: "1.37", Patch: name},
			{Name: "int32 is no bound in 1.35", Level: "1.35", Patch: tooLarge},
			{Name: "it is in 1.36", Level: "1.36", Patch: tooLarge, Want: []string{root + ".properties[a].default: Invalid"}},
			{Name: "1.35 passes over a number's format", Level: "1.35", Patch: unknown},
			{Name: "1.36 warns", Level: "1.36", Patch: unknown, Want: []string{`warning: unrecognized format "uint8"`}},
			{Name: "1.36 takes a set of objects", Level: "1.36", Patch: set},
			{
				Name: "1.37 warns", Level: "1.37", Patch: set,
				Want: []string{`warning: x-kubernetes-list-type: set for items of type "object" is not supported by server-side apply or CEL validation rules`},
			},
			{Name: "but only once", Level: "1.37", Stored: set, Patch: `{description: d}`},
		},
	}.Run(t)
}
