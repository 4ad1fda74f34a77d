// Package binder binds PersistentVolumeClaims to the volumes that exist, and keeps the phases of both.
//
// A claim that no volume fits is annotated for its class's provisioner, as in a real cluster. Making and deleting volumes is left to that.
package binder

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/controllers/simulate/shared"
	"github.com/keelson/keelson/internal/controllers/simulate/workloads/index"
	"github.com/keelson/keelson/internal/controllers/workqueue"
	"github.com/keelson/keelson/internal/registry/client"
)

// The annotations by which the binder, the scheduler and provisioners hand work to each other.
const (
	BindCompletedKey     = "pv.kubernetes.io/bind-completed"
	boundByControllerKey = "pv.kubernetes.io/bound-by-controller"
	provisionedByKey     = "pv.kubernetes.io/provisioned-by"
	SelectedNodeKey      = "volume.kubernetes.io/selected-node"
	provisionerKey       = "volume.kubernetes.io/storage-provisioner"
	betaProvisionerKey   = "volume.beta.kubernetes.io/storage-provisioner"
)

type (
	claim  = corev1.PersistentVolumeClaim
	volume = corev1.PersistentVolume
)

// A controller binds in four writes: the volume's reference to its claim, which settles any race, then its phase, and then the same for the claim.
// The claim's sync makes them, and takes up from wherever they were left.
type controller struct {
	cluster                 *shared.Cluster
	claims                  *index.Index[*claim]
	volumes                 *index.Index[*volume]
	classes                 *index.Index[*storagev1.StorageClass]
	claimWriter             client.Client[*claim]
	volumeWriter            client.Client[*volume]
	claimQueue, volumeQueue *shared.Queue
	events                  *shared.Recorder

	// The manager's lock guards the rest.
	// free and waiting have, by class, the volumes that name no claim and the claims that name no volume.
	free, waiting workqueue.Index[string]
	// volumesOf files volumes under the claims that they name, and claimsOf claims under the volumes that they name.
	volumesOf workqueue.Index[workqueue.Key]
	claimsOf  workqueue.Index[string]
	// reserved has the volumes that are being bound just now, so that claims do not all go for the same one.
	reserved sets.Set[string]
}

// Register adds the controller to a cluster.
func Register(c *shared.Cluster, x *index.Set) {
	const account = "persistent-volume-binder"
	b := &controller{
		cluster: c, claims: x.Claims, volumes: index.Of[*volume](c), classes: index.Of[*storagev1.StorageClass](c),
		claimWriter: shared.ControllerClient[*claim](c, account), volumeWriter: shared.ControllerClient[*volume](c, account),
		events: c.ControllerRecorder(account, "persistentvolume-controller"), reserved: sets.New[string](),
	}
	b.claimQueue, b.volumeQueue = c.NewQueue("claim-binder", b.syncClaim), c.NewQueue("volume-binder", b.syncVolume)
	c.OnReset(func() {
		b.free, b.waiting, b.claimsOf = workqueue.Index[string]{}, workqueue.Index[string]{}, workqueue.Index[string]{}
		b.volumesOf = workqueue.Index[workqueue.Key]{}
	})
	b.claims.OnChange(b.observeClaim)
	b.volumes.OnChange(b.observeVolume)
	b.classes.OnChange(func(old, class *storagev1.StorageClass) {
		addAll(b.claimQueue, b.waiting[cmp.Or(class, old).Name])
		addAll(b.claimQueue, b.waiting[""]) // it may be their default
	})
}

func addAll(queue *shared.Queue, keys sets.Set[workqueue.Key]) {
	for key := range keys {
		queue.Add(key)
	}
}

// ClassOfClaim returns the name of a claim's class, or "".
func ClassOfClaim(c *claim) string {
	if class, found := c.Annotations[corev1.BetaStorageClassAnnotation]; found {
		return class
	}
	return ptr.Deref(c.Spec.StorageClassName, "")
}

// ClassOfVolume returns the name of a volume's class, or "".
func ClassOfVolume(v *volume) string {
	if class, found := v.Annotations[corev1.BetaStorageClassAnnotation]; found {
		return class
	}
	return v.Spec.StorageClassName
}

func claimKey(v *volume) workqueue.Key {
	return workqueue.Key{Namespace: v.Spec.ClaimRef.Namespace, Name: v.Spec.ClaimRef.Name}
}

func claimReference(c *claim) corev1.ObjectReference {
	return shared.Reference(corev1.SchemeGroupVersion.WithKind("PersistentVolumeClaim"), c)
}

func (b *controller) observeClaim(old, c *claim) {
	key := shared.KeyOf(cmp.Or(c, old))
	if old != nil {
		b.waiting.Delete(ClassOfClaim(old), key)
		b.claimsOf.Delete(old.Spec.VolumeName, key)
	}
	if c != nil && c.Spec.VolumeName == "" {
		b.waiting.Insert(ClassOfClaim(c), key)
	} else if c != nil {
		b.claimsOf.Insert(c.Spec.VolumeName, key)
	}
	b.claimQueue.Add(key)
	addAll(b.volumeQueue, b.volumesOf[key])
}

func (b *controller) observeVolume(old, v *volume) {
	key := shared.KeyOf(cmp.Or(v, old))
	if old != nil {
		b.free.Delete(ClassOfVolume(old), key)
	}
	if old != nil && old.Spec.ClaimRef != nil {
		b.volumesOf.Delete(claimKey(old), key)
	}
	addAll(b.claimQueue, b.claimsOf[key.Name])
	if v == nil {
		return
	}
	b.volumeQueue.Add(key)
	if v.Spec.ClaimRef != nil {
		b.volumesOf.Insert(claimKey(v), key)
		b.claimQueue.Add(claimKey(v))
	} else {
		b.free.Insert(ClassOfVolume(v), key)
		b.offer(v)
	}
}

// offer wakes the claims that a free volume would do for.
func (b *controller) offer(v *volume) {
	if v == nil || v.Spec.ClaimRef != nil || v.Status.Phase != corev1.VolumeAvailable {
		return
	}
	for key := range b.waiting[ClassOfVolume(v)] {
		if c := b.claims.Get(key.Namespace, key.Name); !b.waitsForConsumer(c) && Mismatch(v, c) == "" {
			b.claimQueue.Add(key)
		}
	}
}

func (b *controller) syncVolume(ctx context.Context, key workqueue.Key) error {
	var v *volume
	var c *claim
	b.cluster.Current(func() {
		if v = b.volumes.Get("", key.Name); v != nil && v.Spec.ClaimRef != nil {
			c = b.claims.Get(v.Spec.ClaimRef.Namespace, v.Spec.ClaimRef.Name)
		}
	})
	switch {
	case v == nil:
		return nil
	case v.Spec.ClaimRef == nil || v.Spec.ClaimRef.UID == "":
		return b.setVolumePhase(ctx, v, corev1.VolumeAvailable, "")
	case c == nil || c.UID != v.Spec.ClaimRef.UID:
		return b.release(ctx, v)
	case c.Spec.VolumeName == "":
		return nil
	case c.Spec.VolumeName == v.Name:
		return b.setVolumePhase(ctx, v, corev1.VolumeBound, "")
	case metav1.HasAnnotation(v.ObjectMeta, provisionedByKey) && v.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimDelete:
		return b.release(ctx, v)
	}
	// The claim has another volume.
	_, err := shared.Update(ctx, b.volumeWriter, v, func(v *volume) {
		v.Spec.ClaimRef.UID = ""
		if metav1.HasAnnotation(v.ObjectMeta, boundByControllerKey) {
			v.Spec.ClaimRef = nil
			delete(v.Annotations, boundByControllerKey)
		}
	})
	return err
}

// release deals with a volume whose claim has gone. One that is to be deleted and has no provisioner to do it has failed.
func (b *controller) release(ctx context.Context, v *volume) error {
	switch {
	case v.Status.Phase == corev1.VolumeFailed:
		return nil
	case v.Status.Phase != corev1.VolumeReleased:
		return b.setVolumePhase(ctx, v, corev1.VolumeReleased, "")
	case v.Spec.PersistentVolumeReclaimPolicy != corev1.PersistentVolumeReclaimDelete || v.DeletionTimestamp != nil ||
		v.Spec.CSI != nil || metav1.HasAnnotation(v.ObjectMeta, provisionedByKey):
		return nil
	case v.Spec.HostPath != nil && strings.HasPrefix(v.Spec.HostPath.Path, "/tmp/"):
		return shared.Delete(ctx, b.volumeWriter, v, metav1.DeleteOptions{}) // the object only: no file is touched
	}
	message := fmt.Sprintf("error getting deleter volume plugin for volume %q: no deletable volume plugin matched", v.Name)
	if v.Spec.HostPath != nil {
		message = "host_path deleter only supports /tmp/.+ but received provided " + v.Spec.HostPath.Path
	}
	b.events.Warning(shared.Reference(corev1.SchemeGroupVersion.WithKind("PersistentVolume"), v), "VolumeFailedDelete", "%s", message)
	return b.setVolumePhase(ctx, v, corev1.VolumeFailed, message)
}

func (b *controller) setVolumePhase(ctx context.Context, v *volume, phase corev1.PersistentVolumePhase, message string) error {
	if v.Status.Phase == phase {
		return nil
	}
	_, err := shared.Update(ctx, b.volumeWriter.Subresource("status"), v, func(v *volume) { v.Status.Phase, v.Status.Message = phase, message })
	return err
}
