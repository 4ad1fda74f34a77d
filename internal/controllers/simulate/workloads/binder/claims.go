package binder

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/controllers/simulate/shared"
	"github.com/keelson/keelson/internal/controllers/simulate/workloads/index"
	"github.com/keelson/keelson/internal/controllers/workqueue"
)

func (b *controller) syncClaim(ctx context.Context, key workqueue.Key) error {
	var c *claim
	var v *volume
	b.cluster.Current(func() {
		switch c = b.claims.Get(key.Namespace, key.Name); {
		case c == nil:
		case c.Spec.VolumeName != "" || metav1.HasAnnotation(c.ObjectMeta, BindCompletedKey):
			v = b.volumes.Get("", c.Spec.VolumeName)
		default:
			if v = b.bestMatch(c); v != nil {
				b.reserved.Insert(v.Name)
			}
		}
	})
	if c == nil {
		return nil
	}
	wasBound, ref := metav1.HasAnnotation(c.ObjectMeta, BindCompletedKey), claimReference(c)
	switch {
	case wasBound && c.Spec.VolumeName == "":
		return b.lose(ctx, c, "ClaimLost", "Bound claim has lost reference to PersistentVolume. Data on the volume is lost!")
	case wasBound && v == nil:
		return b.lose(ctx, c, "ClaimLost", "Bound claim has lost its PersistentVolume. Data on the volume is lost!")
	case wasBound && v.Spec.ClaimRef != nil && v.Spec.ClaimRef.UID != c.UID:
		return b.lose(ctx, c, "ClaimMisbound", "Two claims are bound to the same volume, this one is bound incorrectly")
	case wasBound:
	case v == nil && c.Spec.VolumeName == "":
		return b.wait(ctx, c)
	case v == nil:
		return nil
	case c.Spec.VolumeName == "":
		defer b.cluster.Current(func() {
			b.reserved.Delete(v.Name)
			b.offer(b.volumes.Get("", v.Name))
		})
	case v.Spec.ClaimRef == nil && Mismatch(v, c) != "":
		b.events.Warning(ref, "VolumeMismatch", "Cannot bind to requested volume %q: %s", v.Name, Mismatch(v, c))
		return nil
	case v.Spec.ClaimRef != nil && !Names(v, c):
		b.events.Warning(ref, "FailedBinding", "volume %q already bound to a different claim.", v.Name)
		return nil
	}
	return b.bind(ctx, v, c)
}

// Names reports whether a volume is bound to a claim, or is kept for it.
func Names(v *volume, c *claim) bool {
	return v.Spec.ClaimRef != nil && claimKey(v) == shared.KeyOf(c) && cmp.Or(v.Spec.ClaimRef.UID, c.UID) == c.UID
}

// Mismatch says why a volume will not do for a claim, or is "".
func Mismatch(v *volume, c *claim) string {
	if reason := mismatchInAnyClass(v, c); reason != "" || ClassOfVolume(v) == ClassOfClaim(c) {
		return reason
	}
	return "storageClassName does not match"
}

func mismatchInAnyClass(v *volume, c *claim) string {
	lacks := func(mode corev1.PersistentVolumeAccessMode) bool { return !slices.Contains(v.Spec.AccessModes, mode) }
	switch {
	case v.DeletionTimestamp != nil:
		return fmt.Sprintf("the volume is marked for deletion %q", v.Name)
	case CompareSize(v.Spec.Capacity, c.Spec.Resources.Requests) < 0:
		return "requested PV is too small"
	case ptr.Deref(v.Spec.VolumeAttributesClassName, "") != ptr.Deref(c.Spec.VolumeAttributesClassName, ""):
		return "volumeAttributesClassName does not match"
	case ptr.Deref(v.Spec.VolumeMode, corev1.PersistentVolumeFilesystem) != ptr.Deref(c.Spec.VolumeMode, corev1.PersistentVolumeFilesystem):
		return "incompatible volumeMode"
	case slices.ContainsFunc(c.Spec.AccessModes, lacks):
		return "incompatible accessMode"
	}
	return ""
}

// CompareSize compares the storage in two lists.
func CompareSize(a, b corev1.ResourceList) int {
	size := a[corev1.ResourceStorage]
	return size.Cmp(b[corev1.ResourceStorage])
}

// waitsForConsumer reports whether the scheduler is to choose a claim's volume. The caller has the manager's lock.
func (b *controller) waitsForConsumer(c *claim) bool {
	class := b.classes.Get("", ClassOfClaim(c))
	return class != nil && ptr.Deref(class.VolumeBindingMode, "") == storagev1.VolumeBindingWaitForFirstConsumer
}

// bestMatch returns a volume that is kept for a claim, or else the smallest of the free ones with the fewest access modes. The caller has the manager's lock.
func (b *controller) bestMatch(c *claim) (best *volume) {
	consider := func(v *volume) {
		if best == nil || cmp.Or(cmp.Compare(len(v.Spec.AccessModes), len(best.Spec.AccessModes)),
			CompareSize(v.Spec.Capacity, best.Spec.Capacity), cmp.Compare(v.Name, best.Name)) < 0 {
			best = v
		}
	}
	for key := range b.volumesOf[shared.KeyOf(c)] {
		if v := b.volumes.Get("", key.Name); Names(v, c) && mismatchInAnyClass(v, c) == "" {
			consider(v)
		}
	}
	if best != nil || b.waitsForConsumer(c) {
		return best
	}
	selector := index.Selector(cmp.Or(c.Spec.Selector, &metav1.LabelSelector{}))
	for key := range b.free[ClassOfClaim(c)] {
		v := b.volumes.Get("", key.Name)
		if v.Status.Phase == corev1.VolumeAvailable && !b.reserved.Has(v.Name) && Mismatch(v, c) == "" && selector.Matches(labels.Set(v.Labels)) {
			consider(v)
		}
	}
	return best
}

// Assign has a volume name a claim, which is the first step of binding them.
func Assign(v *volume, c *claim) {
	if v.Spec.ClaimRef == nil {
		metav1.SetMetaDataAnnotation(&v.ObjectMeta, boundByControllerKey, "yes")
	}
	v.Spec.ClaimRef = new(claimReference(c))
}

func (b *controller) bind(ctx context.Context, v *volume, c *claim) (err error) {
	if v.Spec.ClaimRef == nil || v.Spec.ClaimRef.UID != c.UID {
		v, err = shared.Update(ctx, b.volumeWriter, v, func(v *volume) { Assign(v, c) })
		if err != nil {
			return err
		}
	}
	if err := b.setVolumePhase(ctx, v, corev1.VolumeBound, ""); err != nil {
		return err
	}
	if !metav1.HasAnnotation(c.ObjectMeta, BindCompletedKey) {
		c, err = shared.Update(ctx, b.claimWriter, c, func(c *claim) {
			if c.Spec.VolumeName == "" {
				metav1.SetMetaDataAnnotation(&c.ObjectMeta, boundByControllerKey, "yes")
			}
			c.Spec.VolumeName = v.Name
			metav1.SetMetaDataAnnotation(&c.ObjectMeta, BindCompletedKey, "yes")
		})
		if err != nil {
			return err
		}
	}
	if c.Status.Phase == corev1.ClaimBound && slices.Equal(c.Status.AccessModes, v.Spec.AccessModes) {
		return nil
	}
	_, err = shared.Update(ctx, b.claimWriter.Subresource("status"), c, func(c *claim) {
		// From then on these are for whoever resizes and modifies the volume.
		if c.Status.Phase != corev1.ClaimBound {
			c.Status.Capacity, c.Status.CurrentVolumeAttributesClassName = v.Spec.Capacity.DeepCopy(), v.Spec.VolumeAttributesClassName
		}
		c.Status.Phase, c.Status.AccessModes = corev1.ClaimBound, slices.Clone(v.Spec.AccessModes)
	})
	return err
}

func (b *controller) lose(ctx context.Context, c *claim, reason, message string) error {
	if c.Status.Phase == corev1.ClaimLost {
		return nil
	}
	_, err := shared.Update(ctx, b.claimWriter.Subresource("status"), c, func(c *claim) {
		c.Status.Phase, c.Status.AccessModes, c.Status.Capacity, c.Status.CurrentVolumeAttributesClassName = corev1.ClaimLost, nil, nil, nil
	})
	if err == nil {
		b.events.Warning(claimReference(c), reason, "%s", message)
	}
	return err
}

// wait says what a claim that no volume fits is waiting for, and asks for a volume if its class can make one.
func (b *controller) wait(ctx context.Context, c *claim) error {
	var class, fallback *storagev1.StorageClass
	var delayed bool
	b.cluster.Current(func() {
		class, fallback, delayed = b.classes.Get("", ClassOfClaim(c)), b.defaultClass(), b.waitsForConsumer(c)
	})
	var err error
	ref := claimReference(c)
	switch {
	case c.Spec.StorageClassName == nil && !metav1.HasAnnotation(c.ObjectMeta, corev1.BetaStorageClassAnnotation) && fallback != nil:
		_, err = shared.Update(ctx, b.claimWriter, c, func(c *claim) { c.Spec.StorageClassName = new(fallback.Name) })
	case delayed && !metav1.HasAnnotation(c.ObjectMeta, SelectedNodeKey):
		b.events.Normal(ref, "WaitForFirstConsumer", "waiting for first consumer to be created before binding")
	case ClassOfClaim(c) == "":
		b.events.Normal(ref, "FailedBinding", "no persistent volumes available for this claim and no storage class is set")
	case class == nil:
		b.events.Warning(ref, "ProvisioningFailed", "storageclass.storage.k8s.io %q not found", ClassOfClaim(c))
	case strings.HasPrefix(class.Provisioner, "kubernetes.io/"):
		b.events.Warning(ref, "ProvisioningFailed", "no volume plugin matched name: %s", class.Provisioner)
	case c.Annotations[provisionerKey] != class.Provisioner:
		_, err = shared.Update(ctx, b.claimWriter, c, func(c *claim) {
			c.Annotations = labels.Merge(c.Annotations, labels.Set{provisionerKey: class.Provisioner, betaProvisionerKey: class.Provisioner})
		})
	default:
		b.events.Normal(ref, "ExternalProvisioning", "Waiting for a volume to be created either by the external provisioner '%s' or manually by the "+
			"system administrator. If volume creation is delayed, please verify that the provisioner is running and correctly registered.", class.Provisioner)
	}
	return err
}

// defaultClass returns the newest of the classes that say that they are the default, or nil. The caller has the manager's lock.
func (b *controller) defaultClass() (newest *storagev1.StorageClass) {
	for class := range b.classes.All() {
		if class.Annotations["storageclass.kubernetes.io/is-default-class"] != "true" && class.Annotations["storageclass.beta.kubernetes.io/is-default-class"] != "true" {
			continue
		}
		if newest == nil || cmp.Or(class.CreationTimestamp.Compare(newest.CreationTimestamp.Time), cmp.Compare(newest.Name, class.Name)) > 0 {
			newest = class
		}
	}
	return newest
}
