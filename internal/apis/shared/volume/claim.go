package volume

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/resource/validation"
)

// RoundUp rounds each quantity up to thousandths, as decoding does to every list of resources.
func RoundUp(lists ...corev1.ResourceList) {
	for _, list := range lists {
		for name, quantity := range list {
			quantity.RoundUp(resource.Milli)
			list[name] = quantity
		}
	}
}

// ClassOf returns the storage class of a claim or volume, whose annotation overrides its field.
func ClassOf(obj metav1.Object, field *string) string {
	if class, annotated := obj.GetAnnotations()[corev1.BetaStorageClassAnnotation]; annotated {
		return class
	}
	return ptr.Deref(field, "")
}

// DefaultClaimSpec fills in the defaults of a claim, or of a template for one.
func DefaultClaimSpec(spec *corev1.PersistentVolumeClaimSpec) {
	setDefault(&spec.VolumeMode, corev1.PersistentVolumeFilesystem)
	RoundUp(spec.Resources.Limits, spec.Resources.Requests)
}

// ValidateClaimSpec checks the claim's spec at f. An update may keep some faults of old, which is nil in a create.
func ValidateClaimSpec(f validation.Field, spec, old *corev1.PersistentVolumeClaimSpec) {
	var lenient metavalidation.LabelSelectorValidationOptions
	anyGroup := false
	if old != nil {
		lenient.AllowInvalidLabelValueInSelector = len(metavalidation.ValidateLabelSelector(old.Selector, lenient, nil)) > 0
		anyGroup = old.DataSource != nil && old.DataSource.APIGroup != nil || old.DataSourceRef != nil && old.DataSourceRef.APIGroup != nil
	}
	if len(spec.AccessModes) == 0 {
		f.Child("accessModes").Required("at least 1 access mode is required")
	}
	f.Add(metavalidation.ValidateLabelSelector(spec.Selector, lenient, f.Child("selector").Path())...)
	validateAccessModes(f.Child("accessModes"), spec.AccessModes)

	storage := f.Child("resources").Key("storage")
	if size, found := spec.Resources.Requests[corev1.ResourceStorage]; found {
		validateSize(storage, size)
	} else {
		storage.Required("")
	}
	if class := ptr.Deref(spec.StorageClassName, ""); class != "" {
		f.Child("storageClassName").DNSSubdomain(class)
	}
	validateVolumeMode(f.Child("volumeMode"), spec.VolumeMode)
	validateDataSources(f, spec, anyGroup)
	hadClass := old != nil && old.VolumeAttributesClassName != nil
	if class := ptr.Deref(spec.VolumeAttributesClassName, ""); class != "" && (hadClass || f.Enabled("VolumeAttributesClass")) {
		f.Child("volumeAttributesClassName").DNSSubdomain(class)
	}
}

func validateSize(f validation.Field, size resource.Quantity) {
	if size.Sign() <= 0 {
		f.Invalid(size.String(), "must be greater than zero")
	}
}

func validateVolumeMode(f validation.Field, mode *corev1.PersistentVolumeMode) {
	if mode != nil {
		validation.OneOf(f, *mode, corev1.PersistentVolumeBlock, corev1.PersistentVolumeFilesystem)
	}
}

func validateAccessModes(f validation.Field, modes []corev1.PersistentVolumeAccessMode) {
	shared := false
	for _, mode := range modes {
		known := validation.OneOf(f, mode, corev1.ReadOnlyMany, corev1.ReadWriteMany, corev1.ReadWriteOnce, corev1.ReadWriteOncePod)
		shared = shared || known && mode != corev1.ReadWriteOncePod
	}
	if shared && slices.Contains(modes, corev1.ReadWriteOncePod) {
		f.Forbidden("may not use ReadWriteOncePod with other access modes")
	}
}

func validateDataSources(f validation.Field, spec *corev1.PersistentVolumeClaimSpec, anyGroup bool) {
	validate := func(at validation.Field, group, kind, name string) {
		at.Child("name").Present(name)
		at.Child("kind").Present(kind)
		if group == "" && kind != "PersistentVolumeClaim" {
			at.Invalid(kind, "must be 'PersistentVolumeClaim' when referencing the default apiGroup")
		}
		if group != "" && !anyGroup {
			at.Child("apiGroup").DNSSubdomain(group)
		}
	}
	source, ref := spec.DataSource, spec.DataSourceRef
	if source != nil {
		validate(f.Child("dataSource"), ptr.Deref(source.APIGroup, ""), source.Kind, source.Name)
	}
	if ref == nil {
		return
	}
	validate(f.Child("dataSourceRef"), ptr.Deref(ref.APIGroup, ""), ref.Kind, ref.Name)
	namespace := ptr.Deref(ref.Namespace, "")
	if namespace != "" {
		f.Child("dataSourceRef", "namespace").DNSLabel(namespace)
	}
	switch {
	case source == nil:
	case namespace != "":
		f.Invalid(f.Child("dataSource").Path(), "may not be specified when dataSourceRef.namespace is specified")
	case !ptr.Equal(source.APIGroup, ref.APIGroup) || source.Kind != ref.Kind || source.Name != ref.Name:
		f.Invalid(f.Child("dataSource").Path(), "must match dataSourceRef")
	}
}

// WarnClaimSpec returns the warnings about the claim's spec at path.
func WarnClaimSpec(path *field.Path, spec *corev1.PersistentVolumeClaimSpec) []string {
	return slices.Concat(
		warnFractionalBytes(path.Child("resources", "requests"), spec.Resources.Requests),
		warnFractionalBytes(path.Child("resources", "limits"), spec.Resources.Limits),
	)
}

// warnFractionalBytes warns if the storage in the list at path is not a whole number.
func warnFractionalBytes(path *field.Path, list corev1.ResourceList) []string {
	size, found := list[corev1.ResourceStorage]
	if !found || size.MilliValue()%1000 == 0 {
		return nil
	}
	return []string{fmt.Sprintf("%s: fractional byte value %q is invalid, must be an integer", path.Key("storage"), size.String())}
}

func validateEphemeral(f validation.Field, v *corev1.EphemeralVolumeSource) {
	f = f.Child("volumeClaimTemplate")
	if v.VolumeClaimTemplate == nil {
		f.Required("")
		return
	}
	ValidateTemplateMeta(f.Child("metadata"), &v.VolumeClaimTemplate.ObjectMeta)
	ValidateClaimSpec(f.Child("spec"), &v.VolumeClaimTemplate.Spec, nil)
}

// ValidateTemplateMeta allows labels and annotations only.
func ValidateTemplateMeta(f validation.Field, meta *metav1.ObjectMeta) {
	f.Child("annotations").Annotations(meta.Annotations)
	f.Child("labels").Labels(meta.Labels)
	forbid := func(name string, set bool) {
		if set {
			f.Child(name).Forbidden("cannot be set")
		}
	}
	forbid("name", meta.Name != "")
	forbid("generateName", meta.GenerateName != "")
	forbid("namespace", meta.Namespace != "")
	forbid("selfLink", meta.SelfLink != "")
	forbid("uID", meta.UID != "")
	forbid("resourceVersion", meta.ResourceVersion != "")
	forbid("generation", meta.Generation != 0)
	forbid("creationTimestamp", !meta.CreationTimestamp.IsZero())
	forbid("deletionTimestamp", meta.DeletionTimestamp != nil)
	forbid("deletionGracePeriodSeconds", meta.DeletionGracePeriodSeconds != nil)
	forbid("ownerReferences", meta.OwnerReferences != nil)
	forbid("finalizers", meta.Finalizers != nil)
	forbid("managedFields", meta.ManagedFields != nil)
}
