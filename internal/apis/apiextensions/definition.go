// Package apiextensions holds the CustomResourceDefinition kind. Package crd serves what it defines.
package apiextensions

import (
	"bytes"
	"context"
	"slices"
	"sync"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

// A Definition is a CustomResourceDefinition.
type Definition = *apiextensionsv1.CustomResourceDefinition

// Resources returns the group's resources.
func Resources(l level.Level) []*resource.Resource {
	var settling sync.Mutex
	var checks validator
	resetByStatus := []string{"metadata", "spec"}
	if l.AtLeast(36) {
		resetByStatus = []string{"spec"}
	}
	return []*resource.Resource{resource.Define(resource.Kind[Definition]{
		Names: resource.Names{
			GroupVersion: apiextensionsv1.SchemeGroupVersion, Kind: "CustomResourceDefinition", Plural: "customresourcedefinitions",
			ShortNames: []string{"crd", "crds"}, Categories: []string{"api-extensions"},
		},
		Storage: resource.Storage{
			Collection: "apiextensions.k8s.io/customresourcedefinitions",
			Version:    schema.GroupVersion{Group: apiextensionsv1.GroupName, Version: "v1beta1"},
		},
		Default: setDefaults,
		Begin: func(req *resource.Request, d, _ Definition) (func(resource.Outcome), error) {
			return func(outcome resource.Outcome) {
				if outcome == resource.Stored {
					settling.Lock()
					defer settling.Unlock()
					// The definition is stored either way, and the controller tries again.
					_ = ReconcileNames(context.WithoutCancel(req.Context), req.Registry, d.Spec.Group)
				}
			}, nil
		},
		PrepareCreate: func(_ *resource.Request, d Definition) {
			d.Status = apiextensionsv1.CustomResourceDefinitionStatus{}
			recordStorageVersion(d)
		},
		PrepareUpdate: func(_ *resource.Request, d, old Definition) {
			d.Status = *old.Status.DeepCopy()
			recordStorageVersion(d)
		},
		Generation:             func(d, old Definition) bool { return !sameSpec(d, old) },
		Validate:               func(f validation.Field, d Definition) { checks.validate(f, d, nil) },
		ValidateUpdate:         checks.validate,
		Warn:                   func(d, old Definition) []string { return warn(l, d, old) },
		Columns:                columns(l),
		Canonicalize:           canonicalize,
		ResetFields:            []string{"status"},
		AbbreviateForTracking:  abbreviateForTracking,
		RequireResourceVersion: true,
		Deletion:               resource.Deletion[Definition]{Terminate: terminate},
		Subresources: []resource.Subresource[Definition]{{
			Name:        "status",
			Prepare:     func(_ *resource.Request, d, old Definition) { d.Spec = old.Spec },
			Validate:    validateStatus,
			ResetFields: resetByStatus,
			AbbreviateForTracking: func(d Definition) Definition {
				return &apiextensionsv1.CustomResourceDefinition{TypeMeta: d.TypeMeta, ObjectMeta: d.ObjectMeta, Status: d.Status}
			},
		}},
	})}
}

func setDefaults(d Definition) {
	apiextensionsv1.SetObjectDefaults_CustomResourceDefinition(d)
	if hook := d.Spec.Conversion.Webhook; hook != nil && hook.ClientConfig == nil && len(hook.ConversionReviewVersions) == 0 {
		d.Spec.Conversion.Webhook = nil
	}
}

// sameSpec compares encodings, which for a large schema is far faster than reflection.
func sameSpec(d, old Definition) bool {
	now, errNow := d.Spec.Marshal()
	then, errThen := old.Spec.Marshal()
	return errNow == nil && errThen == nil && bytes.Equal(now, then) || sameMeaning(d, old)
}

// abbreviateForTracking puts digests in the place of the schemas, which field tracking would walk only to treat the versions as a whole.
func abbreviateForTracking(d Definition) Definition {
	condensed := *d
	condensed.Spec.Versions = slices.Clone(d.Spec.Versions)
	for i, version := range d.Spec.Versions {
		if version.Schema == nil {
			continue
		}
		if encoded, err := version.Schema.Marshal(); err == nil {
			condensed.Spec.Versions[i].Schema = &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{ID: digestOf(encoded)}}
		}
	}
	return &condensed
}

func recordStorageVersion(d Definition) {
	for _, version := range d.Spec.Versions {
		if version.Storage {
			if !slices.Contains(d.Status.StoredVersions, version.Name) {
				d.Status.StoredVersions = append(d.Status.StoredVersions, version.Name)
			}
			return
		}
	}
}

func terminate(d Definition) {
	if !apihelpers.CRDHasFinalizer(d, apiextensionsv1.CustomResourceCleanupFinalizer) {
		d.Finalizers = append(d.Finalizers, apiextensionsv1.CustomResourceCleanupFinalizer)
	}
	SetCondition(d, d.DeletionTimestamp.Time, Condition{
		Type: apiextensionsv1.Terminating, Status: apiextensionsv1.ConditionTrue, Reason: "InstanceDeletionPending",
		Message: "CustomResourceDefinition marked for deletion; CustomResource deletion will begin soon",
	})
}
