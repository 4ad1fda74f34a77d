package crd

import (
	"context"
	"fmt"
	"sync"

	internal "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/keelson/keelson/internal/apis/apiextensions"
	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/observability/fastpath"
	"github.com/keelson/keelson/internal/resource"
)

// compiled holds what is derived from one schema. Each part is made on first
// use, from the stored bytes, so an unused definition keeps only those in memory.
type compiled struct {
	// structure is nil if the definition is from before v1 and has no structural schema.
	structure  func() *structural.Structural
	pruneCheck func() *pruneCheck
	defaults   func() *sparseSchema
	validators func() (*validators, error)
	v3, v2     func() string
}

type validators struct {
	// Any of these is nil if there is nothing for it to check.
	whole, status        validation.SchemaValidator
	schemaFastPath       *schemaFastPath
	celFastPath          *celFastPath
	keyedLists, embedded *sparseSchema
	// rules explains what the screen does not pass.
	rules func() *cel.Validator
}

// structuralOf returns nil for a schema that is nil or not structural.
func structuralOf(schema *internal.JSONSchemaProps) *structural.Structural {
	if schema == nil {
		return nil
	}
	s, err := structural.NewStructural(schema)
	if err != nil || len(structural.ValidateStructural(nil, s)) > 0 {
		return nil
	}
	return s
}

func newCompiled(l level.Level, definitions *resource.Resource, entry *resource.Entry, version int) *compiled {
	stored := func() (*apiextensionsv1.CustomResourceValidation, error) {
		obj, err := definitions.Object(context.Background(), entry)
		if err != nil {
			return nil, err
		}
		return obj.(apiextensions.Definition).Spec.Versions[version].Schema, nil
	}
	load := func() (*internal.JSONSchemaProps, error) {
		schema, err := stored()
		if err != nil {
			return nil, err
		}
		return apiextensions.InternalSchema(l, schema)
	}
	fresh := func() *structural.Structural {
		schema, err := load()
		if err != nil {
			return nil
		}
		return structuralOf(schema)
	}
	c := &compiled{
		v3: sync.OnceValue(func() string {
			schema, _ := stored() // nil if that fails
			if schema == nil || schema.OpenAPIV3Schema == nil {
				return publishV3(nil)
			}
			var text string
			done := fastpath.PublishSchema.Try(func() bool {
				text = publishVerbatim(*schema.OpenAPIV3Schema)
				return text != ""
			})
			if done {
				return text
			}
			converted, err := apiextensions.InternalSchema(l, schema)
			if err != nil {
				return publishV3(nil)
			}
			return publishV3(structuralOf(converted))
		}),
		v2: sync.OnceValue(func() string { return publishV2(fresh()) }),
		structure: sync.OnceValue(func() *structural.Structural {
			s := fresh()
			if s == nil || defaulting.PruneDefaults(s) != nil {
				return nil
			}
			return s
		}),
	}
	c.pruneCheck = sync.OnceValue(func() *pruneCheck { return newPruneCheck(c.structure()) })
	c.defaults = sync.OnceValue(func() *sparseSchema { return newSparseSchema(c.structure(), hasDefault) })
	c.validators = sync.OnceValues(func() (*validators, error) {
		schema, err := load()
		if err != nil || schema == nil {
			return &validators{}, err
		}
		return newValidators(l, schema, c.structure())
	})
	return c
}

func newValidators(l level.Level, schema *internal.JSONSchemaProps, s *structural.Structural) (*validators, error) {
	stripUnknownFormat := validation.StripUnsupportedFormatsPostProcessorForVersion(l.MinCompatible().Version())
	converted := &spec.Schema{}
	err := validation.ConvertJSONSchemaPropsWithPostProcess(schema, converted, func(node *spec.Schema) error {
		if !apiextensions.ChecksNumberFormats(l) {
			adaptNumbers(node)
		}
		return stripUnknownFormat(node)
	})
	if err != nil {
		return nil, fmt.Errorf("the definition's schema cannot be compiled: %w", err)
	}
	v := &validators{schemaFastPath: newSchemaFastPath(converted), whole: newSchemaValidator(l, converted)}
	if status, found := converted.Properties["status"]; found {
		v.status = newSchemaValidator(l, &status)
	}
	v.celFastPath = newCELFastPath(s, true)
	v.keyedLists, v.embedded = newSparseSchema(s, isKeyedList), newSparseSchema(s, isEmbedded)
	v.rules = sync.OnceValue(func() *cel.Validator { return cel.NewValidator(s, true, celconfig.PerCallLimit) })
	return v, nil
}

// A coercion says how to treat an object that does not fit its schema.
type coercion struct {
	// keepUnknown is a definition's preserveUnknownFields.
	keepUnknown bool
	// fromClient reports unknown fields and refuses malformed metadata. Otherwise both are dropped in silence.
	fromClient bool
}

// coerce prunes an object and puts all metadata in it into canonical form. It returns the paths that it removed.
func (c *compiled) coerce(obj *unstructured.Unstructured, how coercion) ([]string, error) {
	if c.isPruned(obj, how) {
		return nil, nil
	}
	if given, _ := obj.Object["metadata"].(map[string]any); given["managedFields"] != nil && !how.fromClient {
		// Field tracking has written these, and converting them twice would cost more than all the rest.
		managed := given["managedFields"]
		delete(given, "managedFields")
		defer func() { obj.Object["metadata"].(map[string]any)["managedFields"] = managed }()
	}
	meta, hasMeta, unknown, err := objectmeta.GetObjectMetaWithOptions(obj.Object, objectmeta.ObjectMetaOptions{
		DropMalformedFields: !how.fromClient, ReturnUnknownFieldPaths: how.fromClient,
	})
	if err != nil {
		return nil, err
	}
	s := c.structure()
	pruned := c.pruneCheck().pruned(obj.Object)
	if !how.keepUnknown && !pruned {
		options := structural.UnknownFieldPathOptions{TrackUnknownFieldPaths: how.fromClient}
		unknown = append(unknown, pruning.PruneWithOptions(obj.Object, s, true, options)...)
		defaulting.PruneNonNullableNullsWithoutDefaults(obj.Object, s)
	}
	if !pruned {
		malformed, embedded := objectmeta.CoerceWithOptions(nil, obj.Object, s, false, objectmeta.CoerceOptions{
			DropInvalidFields: !how.fromClient, ReturnUnknownFieldPaths: how.fromClient,
		})
		if malformed != nil {
			return nil, malformed
		}
		unknown = append(unknown, embedded...)
	}
	if hasMeta {
		err = objectmeta.SetObjectMeta(obj.Object, meta)
	}
	return unknown, err
}

// isPruned reports whether coerce would surely change nothing.
func (c *compiled) isPruned(obj *unstructured.Unstructured, how coercion) bool {
	metadata, _ := obj.Object["metadata"].(map[string]any)
	return fastpath.Prune.Try(func() bool {
		return canonicalMetadata(metadata) && (!how.fromClient || metadata["managedFields"] == nil) && c.pruneCheck().pruned(obj.Object)
	})
}

// hasDefaults reports whether defaulting would surely change nothing.
func (c *compiled) hasDefaults(obj *unstructured.Unstructured) bool {
	return fastpath.Prune.Try(func() bool { return c.pruneCheck().complete(obj.Object) })
}

func (c *compiled) fillDefaults(obj *unstructured.Unstructured) {
	if !fastpath.Prune.Try(func() bool { return c.defaults().all(obj.Object, fillDefaults) }) {
		defaulting.Default(obj.Object, c.structure())
	}
}
