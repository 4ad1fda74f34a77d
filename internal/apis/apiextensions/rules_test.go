package apiextensions_test

import (
	"testing"

	"github.com/keelson/keelson/internal/controlplane/ruletest"
)

const validCustomResourceDefinition = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: things.a.test},
	spec: {group: a.test, scope: Cluster, names: {plural: things, kind: Thing}, versions: [{name: v1, served: true,
	storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`

func TestDefinition(t *testing.T) {
	ruletest.Table{
		Object: validCustomResourceDefinition,
		At:     "spec",
		Cases: []ruletest.Case{
			{
				Name: "unset fields get their defaults",
				Show: "names conversion",
				Want: []string{
					`names = {"kind":"Thing","listKind":"ThingList","plural":"things","singular":"thing"}`,
					`conversion = {"strategy":"None"}`,
				},
			},
			{Name: "the name is the plural and the group", Patch: `{names: {plural: others}}`, Want: []string{"metadata.name: Invalid"}},
			{Name: "the scope is a known one", Patch: `{scope: Other}`, Want: []string{"spec.scope: NotSupported"}},
			{Name: "the list's kind is another", Patch: `{names: {listKind: Thing}}`, Want: []string{"spec.names.listKind: Invalid"}},
			{
				Name:  "one version is stored",
				Patch: `{versions: {0: {storage: false}}}`,
				Want:  []string{"spec.versions: Invalid", "status.storedVersions: Invalid"},
			},
			{
				Name:  "a version has a schema",
				Patch: `{versions: {0: {schema: null}}}`,
				Want:  []string{"spec.versions[0].schema.openAPIV3Schema: Required"},
			},
			{
				Name:  "unknown fields are not preserved wholesale",
				Patch: `{preserveUnknownFields: true}`,
				Want:  []string{"spec.preserveUnknownFields: Invalid"},
			},
			{
				Name:  "conversion by webhook needs one",
				Patch: `{conversion: {strategy: Webhook}}`,
				Want:  []string{"spec.conversion.conversionReviewVersions: Required", "spec.conversion.webhookClientConfig: Required"},
			},
			{
				Name:  "scale's paths are under spec and status",
				Patch: `{versions: {0: {subresources: {scale: {specReplicasPath: .a, statusReplicasPath: .b}}}}}`,
				Want:  []string{"spec.subresources.scale.specReplicasPath: Invalid", "spec.subresources.scale.statusReplicasPath: Invalid"},
			},
			{
				Name:  "a column has a known type",
				Patch: `{versions: {0: {additionalPrinterColumns: [{name: a, type: other, jsonPath: .a}]}}}`,
				Want:  []string{"spec.additionalPrinterColumns[0].type: Invalid"},
			},
			{
				Name:  "a selectable field exists",
				Patch: `{versions: {0: {selectableFields: [{jsonPath: .a}]}}}`,
				Want:  []string{"spec.selectableFields[0].jsonPath: Invalid"},
			},
			{
				Name:   "a stored version is not removed",
				Stored: `{}`,
				Patch:  `{versions: {0: {name: v2}}}`,
				Want:   []string{"status.storedVersions[0]: Invalid"},
			},
		},
	}.Run(t)
}

func TestSchema(t *testing.T) {
	ruletest.Table{
		Object: validCustomResourceDefinition,
		At:     "spec.versions.0.schema.openAPIV3Schema",
		Cases: []ruletest.Case{
			{Name: "the root is an object", Patch: `{type: string}`, Want: []string{"spec.validation.openAPIV3Schema.type: Invalid"}},
			{
				Name:  "a property has a type",
				Patch: `{properties: {a: {}}}`,
				Want:  []string{"spec.validation.openAPIV3Schema.properties[a].type: Required"},
			},
			{
				Name:  "an array has items",
				Patch: `{properties: {a: {type: array}}}`,
				Want:  []string{"spec.validation.openAPIV3Schema.properties[a].items: Required"},
			},
			{
				Name:  "uniqueItems is forbidden",
				Patch: `{properties: {a: {type: array, items: {type: string}, uniqueItems: true}}}`,
				Want:  []string{"spec.validation.openAPIV3Schema.properties[a].uniqueItems: Forbidden"},
			},
			{
				Name:  "a default fits its schema",
				Patch: `{properties: {a: {type: string, default: 1}}}`,
				Want:  []string{"spec.validation.openAPIV3Schema.properties[a].default: TypeInvalid"},
			},
			{
				Name:  "a pattern compiles",
				Patch: `{properties: {a: {type: string, pattern: "("}}}`,
				Want:  []string{"spec.validation.openAPIV3Schema.properties[a].pattern: Invalid"},
			},
			{
				Name:  "a list that is a map has keys",
				Patch: `{properties: {a: {type: array, items: {type: object}, x-kubernetes-list-type: map}}}`,
				Want:  []string{"spec.validation.openAPIV3Schema.properties[a].x-kubernetes-list-map-keys: Required"},
			},
			{
				Name:  "metadata is not constrained",
				Patch: `{properties: {metadata: {type: object, properties: {labels: {type: object}}}}}`,
				Want:  []string{"spec.validation.openAPIV3Schema.properties[metadata]: Forbidden"},
			},
			{
				Name:  "a rule compiles",
				Patch: `{x-kubernetes-validations: [{rule: self.absent}]}`,
				Want:  []string{"spec.validation.openAPIV3Schema.x-kubernetes-validations[0].rule: Invalid"},
			},
			{
				Name: "a rule's cost is bounded",
				Patch: `{properties: {a: {type: array,
			items: {type: string}, x-kubernetes-validations: [{rule: "self.all(a, self.all(b, a == b))"}]}}}`,
				Want: []string{
					"spec.validation.openAPIV3Schema.properties[a].x-kubernetes-validations[0].rule: Forbidden",
					"spec.validation.openAPIV3Schema: Forbidden",
				},
			},
		},
	}.Run(t)
}
