package plugins

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/keelson/keelson/internal/admission"
	"github.com/keelson/keelson/internal/resource"
)

// storageObjectInUseProtection adds the finalizers by which controllers keep storage while it is in use.
func storageObjectInUseProtection(inputs) admission.Plugin {
	return admission.Plugin{Mutate: func(a *resource.Attributes) error {
		var finalizer string
		switch a.Object.(type) {
		case *corev1.PersistentVolume:
			finalizer = "kubernetes.io/pv-protection"
		case *corev1.PersistentVolumeClaim:
			finalizer = "kubernetes.io/pvc-protection"
		case *storagev1.VolumeAttributesClass:
			if !a.Level().Enabled("VolumeAttributesClass") {
				return nil
			}
			finalizer = "kubernetes.io/vac-protection"
		default:
			return nil
		}
		if finalizers := a.Object.GetFinalizers(); a.Operation == resource.Creating && !slices.Contains(finalizers, finalizer) {
			a.Object.SetFinalizers(append(finalizers, finalizer))
		}
		return nil
	}}
}
