package core

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/diff"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/apis/shared/podspec"
	"github.com/keelson/keelson/internal/apis/shared/volume"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

type volumeClaim = *corev1.PersistentVolumeClaim

func persistentVolumeClaims() *resource.Resource {
	spec, status := corev1.PersistentVolumeClaimSpec{}.SwaggerDoc(), corev1.PersistentVolumeClaimStatus{}.SwaggerDoc()
	text := resource.Text[volumeClaim]
	onceBound := func(cell func(volumeClaim) string) func(volumeClaim) string {
		return func(c volumeClaim) string {
			if c.Spec.VolumeName == "" {
				return ""
			}
			return cell(c)
		}
	}
	return resource.Define(resource.Kind[volumeClaim]{
		Names: namespaced("PersistentVolumeClaim", "persistentvolumeclaims", "pvc"),
		Default: func(c volumeClaim) {
			c.Status.Phase = cmp.Or(c.Status.Phase, corev1.ClaimPending)
			volume.DefaultClaimSpec(&c.Spec)
			volume.RoundUp(c.Status.Capacity, c.Status.AllocatedResources)
		},
		PrepareCreate: func(req *resource.Request, c volumeClaim) {
			c.Status = corev1.PersistentVolumeClaimStatus{}
			dropAttributesClass(req, &c.Spec.VolumeAttributesClassName, nil)
			syncDataSources(&c.Spec, &corev1.PersistentVolumeClaimSpec{})
		},
		PrepareUpdate: func(req *resource.Request, c, old volumeClaim) {
			c.Status = old.Status
			dropAttributesClass(req, &c.Spec.VolumeAttributesClassName, old.Spec.VolumeAttributesClassName)
			syncDataSources(&c.Spec, &old.Spec)
		},
		Validate:       func(f validation.Field, c volumeClaim) { validateVolumeClaim(f, c, nil) },
		ValidateUpdate: validateVolumeClaimUpdate,
		Warn: func(c, _ volumeClaim) []string {
			return append(warnReplacedAnnotation(c, corev1.BetaStorageClassAnnotation, "1.8", "storageClassName"),
				volume.WarnClaimSpec(field.NewPath("spec"), &c.Spec)...)
		},
		ChangesOnRead: func(c volumeClaim) bool { return c.Status.Phase == "" },
		ResetFields:   []string{"status"},
		Deletion:      resource.Deletion[volumeClaim]{ReturnsObject: true},
		Columns: []resource.Column[volumeClaim]{
			resource.NameColumn[volumeClaim](),
			text("Status", status["phase"], func(c volumeClaim) string { return phaseOrTerminating(c, c.Status.Phase) }),
			text("Volume", spec["volumeName"], func(c volumeClaim) string { return c.Spec.VolumeName }),
			text("Capacity", status["capacity"], onceBound(func(c volumeClaim) string { return c.Status.Capacity.Storage().String() })),
			text("Access Modes", status["accessModes"], onceBound(func(c volumeClaim) string { return abbreviateModes(c.Status.AccessModes) })),
			text("StorageClass", "StorageClass of the pvc", func(c volumeClaim) string { return volume.ClassOf(c, c.Spec.StorageClassName) }),
			text("VolumeAttributesClass", "VolumeAttributesClass of the pvc",
				func(c volumeClaim) string { return ptr.Deref(c.Spec.VolumeAttributesClassName, "<unset>") }),
			resource.AgeColumn[volumeClaim](),
			text("VolumeMode", spec["volumeMode"], func(c volumeClaim) string { return string(ptr.Deref(c.Spec.VolumeMode, "<unset>")) }).Wide(),
		},
		Subresources: []resource.Subresource[volumeClaim]{{
			Name: "status",
			Prepare: func(req *resource.Request, c, old volumeClaim) {
				c.Spec = old.Spec
				dropAttributesClass(req, &c.Status.CurrentVolumeAttributesClassName, old.Status.CurrentVolumeAttributesClassName)
				dropAttributesClass(req, &c.Status.ModifyVolumeStatus, old.Status.ModifyVolumeStatus)
			},
			Validate:    validateVolumeClaimStatus,
			ResetFields: []string{"spec"},
		}},
	})
}

// syncDataSources drops the sources that a claim may not have, and fills each of its two fields from the other.
func syncDataSources(spec, old *corev1.PersistentVolumeClaimSpec) {
	// Sources in other namespaces are behind the gate CrossNamespaceVolumeDataSource.
	if ref := spec.DataSourceRef; ref != nil && ptr.Deref(ref.Namespace, "") != "" && old.DataSourceRef == nil {
		spec.DataSourceRef = nil
	}
	switch source, ref := spec.DataSource, spec.DataSourceRef; {
	case source != nil && ref == nil:
		kind := ptr.Deref(source.APIGroup, "") + "/" + source.Kind
		if kind == "/PersistentVolumeClaim" || kind == "snapshot.storage.k8s.io/VolumeSnapshot" || old.DataSource != nil || old.DataSourceRef != nil {
			spec.DataSourceRef = &corev1.TypedObjectReference{APIGroup: source.APIGroup, Kind: source.Kind, Name: source.Name}
		} else {
			spec.DataSource = nil
		}
	case source == nil && ref != nil && ptr.Deref(ref.Namespace, "") == "":
		spec.DataSource = &corev1.TypedLocalObjectReference{APIGroup: ref.APIGroup, Kind: ref.Kind, Name: ref.Name}
	}
}

func validateVolumeClaim(f validation.Field, c volumeClaim, old *corev1.PersistentVolumeClaimSpec) {
	f.Meta(c, validation.Namespaced, validation.SubdomainName)
	volume.ValidateClaimSpec(f.Child("spec"), &c.Spec, old)
}

func validateVolumeClaimUpdate(f validation.Field, c, old volumeClaim) {
	validateVolumeClaim(f, c, &old.Spec)
	f.StrictMetaUpdate(c, old)
	validateVolumeClaim(f, c, &old.Spec)

	// What may change is made equal in these copies.
	spec, was := c.Spec.DeepCopy(), old.Spec.DeepCopy()
	syncDataSources(was, was)
	was.VolumeName = cmp.Or(was.VolumeName, spec.VolumeName)
	allowClassAdoption(f, c, old, spec, was)
	if c.Status.Phase == corev1.ClaimBound {
		if spec.Resources.Requests != nil {
			spec.Resources.Requests[corev1.ResourceStorage] = was.Resources.Requests[corev1.ResourceStorage]
		}
		spec.VolumeAttributesClassName = was.VolumeAttributesClassName
	}
	if !validation.Equal(spec, was) {
		f.Child("spec").Forbidden("spec is immutable after creation except resources.requests and volumeAttributesClassName for bound claims\n" +
			diff.Diff(validation.Internal(was), validation.Internal(spec)))
	}

	// A request may shrink only to back out of an expansion that has not happened.
	if size := c.Spec.Resources.Requests.Storage(); size.Cmp(*old.Spec.Resources.Requests.Storage()) < 0 && size.Cmp(*old.Status.Capacity.Storage()) <= 0 {
		f.Child("spec", "resources", "requests", "storage").Forbidden("field can not be less than status.capacity")
	}
	f.Child("volumeMode").Immutable(c.Spec.VolumeMode, old.Spec.VolumeMode)
	class := c.Spec.VolumeAttributesClassName
	validateAttributesClassChange(f, class, old.Spec.VolumeAttributesClassName)
	if old.Status.CurrentVolumeAttributesClassName != nil && ptr.Deref(class, "") == "" && !ptr.Equal(class, old.Spec.VolumeAttributesClassName) {
		cleared := "empty string"
		if class == nil {
			cleared = "nil"
		}
		f.Child("spec", "volumeAttributesClassName").Forbidden(
			"update to " + cleared + " is forbidden when status.currentVolumeAttributesClassName is not nil")
	}
}

// allowClassAdoption lets a claim name its storage class once, if that agrees with any annotation it had.
func allowClassAdoption(f validation.Field, c, old volumeClaim, spec, was *corev1.PersistentVolumeClaimSpec) {
	const key = corev1.BetaStorageClassAnnotation
	annotation, annotated := c.Annotations[key]
	before, wasAnnotated := old.Annotations[key]
	adopts := was.StorageClassName == nil && spec.StorageClassName != nil && (!wasAnnotated || *spec.StorageClassName == before)
	if adopts {
		spec.StorageClassName = nil
	}
	if !adopts || annotated {
		f.Child("metadata", "annotations", key).Immutable(annotation, before)
	}
}

func validateVolumeClaimStatus(f validation.Field, c, old volumeClaim) {
	f.StrictMetaUpdate(c, old)
	status := f.Child("status")
	for name, amount := range c.Status.Capacity {
		volume.ValidateAmount(status.Child("capacity").Key(string(name)), amount)
	}
	for name, amount := range c.Status.AllocatedResources {
		if at := status.Child("allocatedResources"); validateClaimedResource(at, name) {
			volume.ValidateAmount(at.Key(string(name)), amount)
		}
	}
	for name, state := range c.Status.AllocatedResourceStatuses {
		at := status.Child("allocatedResourceStatuses")
		validateClaimedResource(at, name)
		states := []string{
			"ControllerResizeInProgress", "ControllerResizeInfeasible", "NodeResizeInProgress", "NodeResizeInfeasible", "NodeResizePending",
		}
		if !slices.Contains(states, string(state)) {
			at.NotSupported(name, states...)
		}
	}
}

// validateClaimedResource accepts storage, and any vendor's resource.
func validateClaimedResource(f validation.Field, name corev1.ResourceName) bool {
	return f.QualifiedName(string(name)) && (!podspec.IsNativeResource(name) || validation.OneOf(f, name, corev1.ResourceStorage))
}
