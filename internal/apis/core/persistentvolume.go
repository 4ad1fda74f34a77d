package core

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/diff"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/apis/shared/podspec"
	"github.com/keelson/keelson/internal/apis/shared/volume"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

type persistentVolume = *corev1.PersistentVolume

func persistentVolumes() *resource.Resource {
	spec, status := corev1.PersistentVolumeSpec{}.SwaggerDoc(), corev1.PersistentVolumeStatus{}.SwaggerDoc()
	text := resource.Text[persistentVolume]
	return resource.Define(resource.Kind[persistentVolume]{
		Names: clusterScoped("PersistentVolume", "persistentvolumes", "pv"),
		Default: func(v persistentVolume) {
			v.Status.Phase = cmp.Or(v.Status.Phase, corev1.VolumePending)
			v.Spec.PersistentVolumeReclaimPolicy = cmp.Or(v.Spec.PersistentVolumeReclaimPolicy, corev1.PersistentVolumeReclaimRetain)
			v.Spec.VolumeMode = cmp.Or(v.Spec.VolumeMode, ptr.To(corev1.PersistentVolumeFilesystem))
			volume.DefaultPersistentSpec(&v.Spec)
		},
		PrepareCreate: func(req *resource.Request, v persistentVolume) {
			v.Status = corev1.PersistentVolumeStatus{Phase: corev1.VolumePending, LastPhaseTransitionTime: &metav1.Time{Time: req.Registry.Now()}}
			dropAttributesClass(req, &v.Spec.VolumeAttributesClassName, nil)
		},
		PrepareUpdate: func(req *resource.Request, v, old persistentVolume) {
			v.Status = old.Status
			dropAttributesClass(req, &v.Spec.VolumeAttributesClassName, old.Spec.VolumeAttributesClassName)
		},
		Validate: func(f validation.Field, v persistentVolume) {
			validatePersistentVolume(f, v, nil)
			validateMountOptions(f, v)
		},
		ValidateUpdate: validatePersistentVolumeUpdate,
		Warn:           warnPersistentVolume,
		ResetFields:    []string{"status"},
		Deletion:       resource.Deletion[persistentVolume]{ReturnsObject: true},
		Columns: []resource.Column[persistentVolume]{
			resource.NameColumn[persistentVolume](),
			text("Capacity", spec["capacity"], func(v persistentVolume) string { return v.Spec.Capacity.Storage().String() }),
			text("Access Modes", spec["accessModes"], func(v persistentVolume) string { return abbreviateModes(v.Spec.AccessModes) }),
			text("Reclaim Policy", spec["persistentVolumeReclaimPolicy"],
				func(v persistentVolume) string { return string(v.Spec.PersistentVolumeReclaimPolicy) }),
			text("Status", status["phase"], func(v persistentVolume) string { return phaseOrTerminating(v, v.Status.Phase) }),
			text("Claim", spec["claimRef"], func(v persistentVolume) string {
				if v.Spec.ClaimRef == nil {
					return ""
				}
				return v.Spec.ClaimRef.Namespace + "/" + v.Spec.ClaimRef.Name
			}),
			text("StorageClass", "StorageClass of the pv", func(v persistentVolume) string { return volume.ClassOf(v, &v.Spec.StorageClassName) }),
			text("VolumeAttributesClass", "VolumeAttributesClass of the pv",
				func(v persistentVolume) string { return ptr.Deref(v.Spec.VolumeAttributesClassName, "<unset>") }),
			text("Reason", status["reason"], func(v persistentVolume) string { return v.Status.Reason }),
			resource.AgeColumn[persistentVolume](),
			text("VolumeMode", spec["volumeMode"], func(v persistentVolume) string { return string(ptr.Deref(v.Spec.VolumeMode, "<unset>")) }).Wide(),
		},
		Subresources: []resource.Subresource[persistentVolume]{{
			Name:        "status",
			Prepare:     preparePersistentVolumeStatus,
			Validate:    func(f validation.Field, v, old persistentVolume) { f.StrictMetaUpdate(v, old) },
			ResetFields: []string{"spec"},
		}},
	})
}

// preparePersistentVolumeStatus dates a change of phase, unless the client did.
func preparePersistentVolumeStatus(req *resource.Request, v, old persistentVolume) {
	v.Spec = old.Spec
	since, was := &v.Status.LastPhaseTransitionTime, old.Status.LastPhaseTransitionTime
	if v.Status.Phase == old.Status.Phase {
		*since = cmp.Or(*since, was)
	} else if *since == nil || (*since).Equal(was) {
		*since = &metav1.Time{Time: req.Registry.Now()}
	}
}

func validatePersistentVolume(f validation.Field, v persistentVolume, old *corev1.PersistentVolumeSpec) {
	f.Meta(v, validation.ClusterScoped, validation.SubdomainName)
	volume.ValidatePersistentSpec(f.Child("spec"), v.Name, &v.Spec, old)
}

func validateMountOptions(f validation.Field, v persistentVolume) {
	s := &v.Spec
	mountable := s.GCEPersistentDisk != nil || s.AWSElasticBlockStore != nil || s.Glusterfs != nil || s.NFS != nil ||
		s.RBD != nil || s.Quobyte != nil || s.ISCSI != nil || s.Cinder != nil || s.CephFS != nil || s.AzureFile != nil ||
		s.VsphereVolume != nil || s.AzureDisk != nil || s.PhotonPersistentDisk != nil
	if !mountable && metav1.HasAnnotation(v.ObjectMeta, corev1.MountOptionAnnotation) {
		f.Child("metadata", "annotations", corev1.MountOptionAnnotation).Forbidden("may not specify mount options for this volume type")
	}
}

func validatePersistentVolumeUpdate(f validation.Field, v, old persistentVolume) {
	validatePersistentVolume(f, v, &old.Spec)
	validateMountOptions(f, v)
	validatePersistentVolume(f, v, &old.Spec)

	source, was := v.Spec.PersistentVolumeSource.DeepCopy(), &old.Spec.PersistentVolumeSource
	if source.CSI != nil && was.CSI != nil && was.CSI.ControllerExpandSecretRef == nil {
		source.CSI.ControllerExpandSecretRef = nil
	}
	if !validation.Equal(source, was) {
		f.Child("spec", "persistentvolumesource").Forbidden("spec.persistentvolumesource is immutable after creation\n" +
			diff.Diff(validation.Internal(was), validation.Internal(source)))
	}
	f.Child("volumeMode").Immutable(v.Spec.VolumeMode, old.Spec.VolumeMode)
	if old.Spec.NodeAffinity != nil && !sameAffinity(v.Spec.NodeAffinity, old.Spec.NodeAffinity) {
		f.Child("nodeAffinity").Invalid(validation.Internal(v.Spec.NodeAffinity), "field is immutable, except for updating from beta label to GA")
	}
	validateAttributesClassChange(f, v.Spec.VolumeAttributesClassName, old.Spec.VolumeAttributesClassName)
	if old.Spec.VolumeAttributesClassName != nil && v.Spec.VolumeAttributesClassName == nil {
		f.Child("spec", "volumeAttributesClassName").Forbidden("update from non-nil value to nil is forbidden")
	}
}

// dropAttributesClass clears a field that is behind the gate VolumeAttributesClass, unless that very field was set.
// The same fields of a pod's or a StatefulSet's claim template are never dropped.
func dropAttributesClass[T any](req *resource.Request, field **T, old *T) {
	if old == nil && !req.Level().Enabled("VolumeAttributesClass") {
		*field = nil
	}
}

func validateAttributesClassChange(root validation.Field, class, old *string) {
	if !ptr.Equal(class, old) && !root.Enabled("VolumeAttributesClass") {
		root.Child("spec", "volumeAttributesClassName").Forbidden("update is forbidden when the VolumeAttributesClass feature gate is disabled")
	}
}

// sameAffinity counts a beta label that was replaced with its successor as unchanged.
func sameAffinity(affinity, old *corev1.VolumeNodeAffinity) bool {
	if affinity == nil || affinity.Required == nil || old.Required == nil {
		return validation.Equal(affinity, old)
	}
	successors := map[string]string{
		corev1.LabelFailureDomainBetaZone: corev1.LabelTopologyZone, corev1.LabelFailureDomainBetaRegion: corev1.LabelTopologyRegion,
		corev1.LabelInstanceType: corev1.LabelInstanceTypeStable, "beta.kubernetes.io/arch": corev1.LabelArchStable,
		"beta.kubernetes.io/os": corev1.LabelOSStable,
	}
	return slices.EqualFunc(affinity.Required.NodeSelectorTerms, old.Required.NodeSelectorTerms, func(term, was corev1.NodeSelectorTerm) bool {
		return validation.Equal(term.MatchFields, was.MatchFields) &&
			slices.EqualFunc(term.MatchExpressions, was.MatchExpressions, func(r, was corev1.NodeSelectorRequirement) bool {
				return (r.Key == was.Key || r.Key == successors[was.Key]) && r.Operator == was.Operator && slices.Equal(r.Values, was.Values)
			})
	})
}

func warnPersistentVolume(v, _ persistentVolume) []string {
	s := &v.Spec
	warnings := slices.Concat(
		warnReplacedAnnotation(v, corev1.BetaStorageClassAnnotation, "1.8", "storageClassName"),
		warnReplacedAnnotation(v, corev1.MountOptionAnnotation, "1.31", "mountOptions"),
	)
	if s.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimRecycle {
		warnings = append(warnings, "spec.persistentVolumeReclaimPolicy: The Recycle reclaim policy is deprecated. "+
			"Instead, the recommended approach is to use dynamic provisioning.")
	}
	if s.NodeAffinity != nil && s.NodeAffinity.Required != nil {
		terms := field.NewPath("spec", "nodeAffinity", "required", "nodeSelectorTerms")
		for i, term := range s.NodeAffinity.Required.NodeSelectorTerms {
			for j, requirement := range term.MatchExpressions {
				if advice := podspec.DeprecatedNodeLabel(requirement.Key); advice != "" {
					key := terms.Index(i).Child("matchExpressions").Index(j).Child("key")
					warnings = append(warnings, fmt.Sprintf("%s: %s is %s", key, requirement.Key, advice))
				}
			}
		}
	}
	retired := func(used bool, name string, since, until int) {
		if used {
			warnings = append(warnings, fmt.Sprintf("spec.%s: deprecated in v1.%d, non-functional in v1.%d+", name, since, until))
		}
	}
	retired(s.CephFS != nil, "cephfs", 28, 31)
	retired(s.PhotonPersistentDisk != nil, "photonPersistentDisk", 11, 16)
	retired(s.ScaleIO != nil, "scaleIO", 16, 22)
	retired(s.StorageOS != nil, "storageOS", 22, 25)
	retired(s.Glusterfs != nil, "glusterfs", 25, 26)
	retired(s.RBD != nil, "rbd", 28, 31)
	return warnings
}

func warnReplacedAnnotation(obj metav1.Object, key, since, attribute string) []string {
	if _, used := obj.GetAnnotations()[key]; !used {
		return nil
	}
	return []string{fmt.Sprintf("metadata.annotations[%s]: deprecated since v%s; use %q attribute instead", key, since, attribute)}
}

func phaseOrTerminating[Phase ~string](obj metav1.Object, phase Phase) string {
	if obj.GetDeletionTimestamp() != nil {
		return "Terminating"
	}
	return string(phase)
}

func abbreviateModes(modes []corev1.PersistentVolumeAccessMode) string {
	var short []string
	for _, names := range [][2]string{{"ReadWriteOnce", "RWO"}, {"ReadOnlyMany", "ROX"}, {"ReadWriteMany", "RWX"}, {"ReadWriteOncePod", "RWOP"}} {
		if slices.Contains(modes, corev1.PersistentVolumeAccessMode(names[0])) {
			short = append(short, names[1])
		}
	}
	return strings.Join(short, ",")
}
