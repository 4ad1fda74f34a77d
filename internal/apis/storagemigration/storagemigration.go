// Package storagemigration holds the kind of storagemigration.k8s.io. The controller manager does the migrating.
package storagemigration

import (
	migrationv1 "k8s.io/api/storagemigration/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	utilvalidation "k8s.io/apimachinery/pkg/util/validation"

	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

type migration = *migrationv1.StorageVersionMigration

// Resources returns the group's resources.
func Resources(l level.Level) []*resource.Resource {
	v1beta1 := schema.GroupVersion{Group: migrationv1.GroupName, Version: "v1beta1"}
	kind := resource.Kind[migration]{
		Names: resource.Names{
			GroupVersion: migrationv1.SchemeGroupVersion, Kind: "StorageVersionMigration", Plural: "storageversionmigrations",
			Span: level.Span{Since: 37, Gate: "StorageVersionMigrator"},
		},
		Storage:       resource.Storage{Version: v1beta1},
		PrepareCreate: func(_ *resource.Request, m migration) { m.Status = migrationv1.StorageVersionMigrationStatus{} },
		PrepareUpdate: func(_ *resource.Request, m, old migration) { m.Status = old.Status },
		Validate:      validate,
		ValidateUpdate: func(f validation.Field, m, old migration) {
			validate(f, m)
			f.StrictMetaUpdate(m, old)
			f.Child("spec").ImmutableInternal(m.Spec, old.Spec)
		},
		RequireResourceVersion: true,
		ResetFields:            []string{"status"},
		Columns: []resource.Column[migration]{
			resource.NameColumn[migration](),
			resource.Text("Resource", "Fully qualified resource to migrate", func(m migration) string { return m.Spec.Resource.String() }),
		},
		Subresources: []resource.Subresource[migration]{{
			Name: "status", ResetFields: []string{"metadata", "spec"}, Validate: validateStatus,
			Prepare: func(_ *resource.Request, m, old migration) {
				m.Spec = old.Spec
				metav1.ResetObjectMetaForStatus(m, old)
			},
		}},
	}
	stored := resource.Define(kind)

	kind.GroupVersion, kind.Span.Since, kind.Span.Until = v1beta1, 35, 39
	if l.AtLeast(37) {
		kind.Deprecation = "storagemigration.k8s.io/v1beta1 StorageVersionMigration is deprecated in v1.37+, unavailable in v1.40+; " +
			"use storagemigration.k8s.io/v1 StorageVersionMigration"
	}
	return []*resource.Resource{stored, resource.DefineAlias(stored, kind)}
}

func validate(f validation.Field, m migration) {
	f.Meta(m, validation.ClusterScoped, validation.SubdomainName)
	f, target := f.Child("spec", "resource"), m.Spec.Resource
	if target.Resource == "" {
		f.Child("resource").Required("resource is required to be set")
	} else {
		f.Child("resource").Format(target.Resource, utilvalidation.IsDNS1035Label)
	}
	if target.Group != "" {
		f.Child("group").DNSSubdomain(target.Group)
	}
}

func validateStatus(f validation.Field, m, old migration) {
	f.StrictMetaUpdate(m, old)
	f = f.Child("status")
	if version := m.Status.ResourceVersion; version != "" {
		if _, err := resourceversion.CompareResourceVersion(version, version); err != nil {
			f.Child("resourceVersion").Invalid(version, err.Error())
		}
	}
	if old.Status.ResourceVersion != "" {
		f.Child("resourceVersion").Immutable(m.Status.ResourceVersion, old.Status.ResourceVersion)
	}

	f = f.Child("conditions")
	f.Conditions(m.Status.Conditions)
	succeeded, failed := is(m, migrationv1.MigrationSucceeded), is(m, migrationv1.MigrationFailed)
	if succeeded && failed {
		f.Invalid(m.Status.Conditions, "Both success and failed conditions cannot be true at the same time")
	}
	if !succeeded && is(old, migrationv1.MigrationSucceeded) {
		f.Invalid(m.Status.Conditions, "Success condition cannot be set to false once it is true")
	}
	if !failed && is(old, migrationv1.MigrationFailed) {
		f.Invalid(m.Status.Conditions, "Failed condition cannot be set to false once it is true")
	}
}

func is(m migration, condition migrationv1.MigrationConditionType) bool {
	return meta.IsStatusConditionTrue(m.Status.Conditions, string(condition))
}
