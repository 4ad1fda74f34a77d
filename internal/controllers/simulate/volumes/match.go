package volumes

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/controllers/simulate/shared"
	"github.com/keelson/keelson/internal/controllers/simulate/workloads/binder"
	"github.com/keelson/keelson/internal/controllers/simulate/workloads/index"
)

type (
	claim  = corev1.PersistentVolumeClaim
	volume = corev1.PersistentVolume
)

// waitsForConsumer reports whether a class exists, and leaves the choice of a volume to the scheduler.
func waitsForConsumer(class *storagev1.StorageClass) bool {
	return class != nil && ptr.Deref(class.VolumeBindingMode, "") == storagev1.VolumeBindingWaitForFirstConsumer
}

// provisions reports whether a class exists, and has a provisioner.
func provisions(class *storagev1.StorageClass) bool {
	return class != nil && class.Provisioner != "kubernetes.io/no-provisioner"
}

// fits reports whether a free volume would do for a claim.
func fits(v *volume, c *claim) bool {
	return binder.Mismatch(v, c) == "" && index.Selector(cmp.Or(c.Spec.Selector, &metav1.LabelSelector{})).Matches(labels.Set(v.Labels))
}

// ClaimName returns the claim behind one of a Pod's volumes, or "".
func ClaimName(pod *corev1.Pod, v *corev1.Volume) string {
	switch {
	case v.PersistentVolumeClaim != nil:
		return v.PersistentVolumeClaim.ClaimName
	case v.Ephemeral != nil:
		return pod.Name + "-" + v.Name
	}
	return ""
}

// claimReference returns a reference to a claim.
func claimReference(c *claim) corev1.ObjectReference {
	return shared.Reference(corev1.SchemeGroupVersion.WithKind("PersistentVolumeClaim"), c)
}
