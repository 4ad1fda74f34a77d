package storage

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/apis/shared/podspec"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

type storageClass = *storagev1.StorageClass

func storageClasses() *resource.Resource {
	doc := storagev1.StorageClass{}.SwaggerDoc()
	name := resource.NameColumn[storageClass]()
	name.Cell = func(c storageClass, _ time.Time) any {
		if IsDefaultClass(c) {
			return c.Name + " (default)"
		}
		return c.Name
	}
	return resource.Define(resource.Kind[storageClass]{
		Names: names("StorageClass", "storageclasses", "sc"),
		Default: func(c storageClass) {
			c.ReclaimPolicy = cmp.Or(c.ReclaimPolicy, ptr.To(corev1.PersistentVolumeReclaimDelete))
			c.VolumeBindingMode = cmp.Or(c.VolumeBindingMode, ptr.To(storagev1.VolumeBindingImmediate))
		},
		Validate: validateStorageClass,
		ValidateUpdate: func(f validation.Field, c, old storageClass) {
			validateStorageClass(f, c)
			f.StrictMetaUpdate(c, old)
			if f.Level().AtLeast(37) {
				f.Child("parameters").Immutable(c.Parameters, old.Parameters)
				f.Child("provisioner").Immutable(c.Provisioner, old.Provisioner)
				f.Child("reclaimPolicy").Immutable(c.ReclaimPolicy, old.ReclaimPolicy)
			} else {
				frozen(f, "parameters", c.Parameters, old.Parameters)
				frozen(f, "provisioner", c.Provisioner, old.Provisioner)
				frozen(f, "reclaimPolicy", c.ReclaimPolicy, old.ReclaimPolicy)
			}
			f.Child("volumeBindingMode").Immutable(c.VolumeBindingMode, old.VolumeBindingMode)
		},
		Warn:     warnStorageClass,
		Deletion: resource.Deletion[storageClass]{ReturnsObject: true},
		Columns: []resource.Column[storageClass]{
			name,
			resource.Text("Provisioner", doc["provisioner"], func(c storageClass) string { return c.Provisioner }),
			resource.Text("ReclaimPolicy", doc["reclaimPolicy"],
				func(c storageClass) string { return string(ptr.Deref(c.ReclaimPolicy, "")) }),
			resource.Text("VolumeBindingMode", doc["volumeBindingMode"],
				func(c storageClass) string { return string(ptr.Deref(c.VolumeBindingMode, "")) }),
			resource.Flag("AllowVolumeExpansion", doc["allowVolumeExpansion"],
				func(c storageClass) bool { return ptr.Deref(c.AllowVolumeExpansion, false) }).As("string"),
			resource.AgeColumn[storageClass](),
		},
	})
}

// IsDefaultClass reports whether the class is marked as the one for claims that name none.
func IsDefaultClass(c *storagev1.StorageClass) bool {
	return c.Annotations["storageclass.kubernetes.io/is-default-class"] == "true" ||
		c.Annotations["storageclass.beta.kubernetes.io/is-default-class"] == "true"
}

func validateStorageClass(f validation.Field, c storageClass) {
	f.Meta(c, validation.ClusterScoped, validation.SubdomainName)
	validateProvisioner(f.Child("provisioner"), c.Provisioner)
	validateParameters(f.Child("parameters"), c.Parameters)
	if policy := ptr.Deref(c.ReclaimPolicy, ""); policy != "" {
		validation.OneOf(f.Child("reclaimPolicy"), policy, corev1.PersistentVolumeReclaimDelete, corev1.PersistentVolumeReclaimRetain)
	}
	validation.OneOf(f.Child("volumeBindingMode"), ptr.Deref(c.VolumeBindingMode, ""),
		storagev1.VolumeBindingImmediate, storagev1.VolumeBindingWaitForFirstConsumer)

	// kube-apiserver reports a term once for each equal one before it, and begins with an empty one for every term.
	seen := map[string]int{validateTopologyTerm(f, nil): len(c.AllowedTopologies)}
	for i, term := range c.AllowedTopologies {
		at := f.Child("allowedTopologies").Index(i).Child("matchLabelExpressions")
		meaning := validateTopologyTerm(at, term.MatchLabelExpressions)
		for range seen[meaning] {
			at.Duplicate("")
		}
		seen[meaning]++
	}
}

// validateTopologyTerm returns a text that is the same for terms that differ only in order.
func validateTopologyTerm(f validation.Field, requirements []corev1.TopologySelectorLabelRequirement) string {
	allowed := map[string][]string{}
	for i, requirement := range requirements {
		at, values := f.Index(i), sets.New[string]()
		if len(requirement.Values) == 0 {
			at.Child("values").Required("")
		}
		for j, value := range requirement.Values {
			if values.Has(value) {
				at.Child("values").Index(j).Duplicate(value)
			}
			values.Insert(value)
		}
		at.Child("key").QualifiedName(requirement.Key)
		if _, twice := allowed[requirement.Key]; twice {
			at.Child("key").Duplicate(requirement.Key)
		}
		allowed[requirement.Key] = slices.Sorted(maps.Keys(values))
	}
	return fmt.Sprintf("%q", allowed)
}

func warnStorageClass(c, _ storageClass) []string {
	var warnings []string
	for i, term := range c.AllowedTopologies {
		for j, requirement := range term.MatchLabelExpressions {
			if advice := podspec.DeprecatedNodeLabel(requirement.Key); advice != "" {
				warnings = append(warnings, fmt.Sprintf("allowedTopologies[%d].matchLabelExpressions[%d].key: %s", i, j, advice))
			}
		}
	}
	return warnings
}
