package plugins

import (
	"errors"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/admission"
	"github.com/keelson/keelson/internal/apis/shared/volume"
	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/resource"
)

// persistentVolumeClaimResize lets a claim grow only if its class allows that.
// That the claim is bound, validation has already required.
func persistentVolumeClaimResize(in inputs) admission.Plugin {
	classes := client.For[*storagev1.StorageClass](in.Registry)
	return admission.Plugin{Validate: func(a *resource.Attributes) error {
		if a.Operation != resource.Updating || !is(a, "", "persistentvolumeclaims") {
			return nil
		}
		claim, old := a.Object.(*corev1.PersistentVolumeClaim), a.Old.(*corev1.PersistentVolumeClaim)
		if claim.Spec.Resources.Requests.Storage().Cmp(*old.Spec.Resources.Requests.Storage()) <= 0 {
			return nil
		}
		name := volume.ClassOf(claim, claim.Spec.StorageClassName)
		class, err := classes.GetCached("", name)
		if err != nil {
			return err
		}
		if class == nil || name != volume.ClassOf(old, old.Spec.StorageClassName) || !ptr.Deref(class.AllowVolumeExpansion, false) {
			return forbidden(a, errors.New(
				"only dynamically provisioned pvc can be resized and the storageclass that provisions the pvc must support resize"))
		}
		return nil
	}}
}
