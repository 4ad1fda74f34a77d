package lifecycle

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/registry"
)

// volumeProtection lets go of the claims, volumes and attribute classes that are deleted and no longer in use.
func volumeProtection(config Config) controller {
	pods, classes := client[*corev1.Pod](config), client[*storagev1.VolumeAttributesClass](config)
	claims, volumes := client[*corev1.PersistentVolumeClaim](config), client[*corev1.PersistentVolume](config)
	return func(ctx context.Context, r *round) error {
		if !r.touches(pods.Resource(), claims.Resource(), volumes.Resource(), classes.Resource()) {
			return nil
		}
		return errors.Join(
			release(ctx, claims, "kubernetes.io/pvc-protection", func(claim *metav1.ObjectMeta) (bool, error) {
				return exists(ctx, pods, claim.Namespace, func(pod *corev1.Pod) bool { return mounts(pod, claim) })
			}),
			release(ctx, volumes, "kubernetes.io/pv-protection", func(meta *metav1.ObjectMeta) (bool, error) {
				volume, err := volumes.Get(ctx, "", meta.Name)
				return err != nil || volume.Status.Phase == corev1.VolumeBound, err
			}),
			release(ctx, classes, "kubernetes.io/vac-protection", func(class *metav1.ObjectMeta) (bool, error) {
				byClaim, claimErr := exists(ctx, claims, "", func(c *corev1.PersistentVolumeClaim) bool { return usesClass(c, class.Name) })
				byVolume, volumeErr := exists(ctx, volumes, "", func(v *corev1.PersistentVolume) bool {
					return ptr.Deref(v.Spec.VolumeAttributesClassName, "") == class.Name
				})
				return byClaim || byVolume, errors.Join(claimErr, volumeErr)
			}))
	}
}

func release[T registry.Object](ctx context.Context, objects registry.Client[T], finalizer string, inUse func(*metav1.ObjectMeta) (bool, error)) error {
	var errs []error
	for _, entry := range objects.Entries("", nil) {
		if !deleting(entry) {
			continue
		}
		if meta := metaOf(entry); slices.Contains(meta.Finalizers, finalizer) {
			used, err := inUse(meta)
			if err == nil && !used {
				err = dropFinalizer(ctx, objects, meta, finalizer)
			}
			errs = append(errs, raced(err))
		}
	}
	return errors.Join(errs...)
}

func exists[T registry.Object](ctx context.Context, objects registry.Client[T], namespace string, wanted func(T) bool) (bool, error) {
	all, err := objects.List(ctx, namespace, nil)
	return slices.ContainsFunc(all, wanted), err
}

// mounts reports whether a pod holds a claim. One that has no node never will, now that the claim is deleted.
func mounts(pod *corev1.Pod, claim *metav1.ObjectMeta) bool {
	shutDown := pod.DeletionTimestamp != nil && ptr.Deref(pod.DeletionGracePeriodSeconds, 1) == 0
	return pod.Spec.NodeName != "" && slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
		return v.PersistentVolumeClaim != nil && v.PersistentVolumeClaim.ClaimName == claim.Name ||
			v.Ephemeral != nil && !shutDown && pod.Name+"-"+v.Name == claim.Name && metav1.IsControlledBy(claim, pod)
	})
}

func usesClass(claim *corev1.PersistentVolumeClaim, name string) bool {
	pending := claim.Status.ModifyVolumeStatus
	return ptr.Deref(claim.Spec.VolumeAttributesClassName, "") == name || ptr.Deref(claim.Status.CurrentVolumeAttributesClassName, "") == name ||
		pending != nil && pending.TargetVolumeAttributesClassName == name
}
