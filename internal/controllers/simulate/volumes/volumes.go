// Package volumes stands in for a storage driver: it provisions, expands and deletes volumes that hold nothing.
// Binding them to their claims is left to the binder among the workloads.
package volumes

import (
	"cmp"
	"context"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/controllers/simulate/shared"
	"github.com/keelson/keelson/internal/controllers/simulate/workloads/binder"
	"github.com/keelson/keelson/internal/controllers/simulate/workloads/index"
	"github.com/keelson/keelson/internal/controllers/workqueue"
	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/resource"
)

// driver is the CSI driver of the volumes that are made here. No others are touched.
const driver = "simulation.keelson"

type provisioner struct {
	cluster                 *shared.Cluster
	claimQueue, volumeQueue *shared.Queue
	claimWriter             client.Client[*claim]
	volumeWriter            client.Client[*volume]
	events                  *shared.Recorder

	// The manager's lock guards the rest.
	claims  *index.Index[*claim]
	volumes *index.Index[*volume]
	classes *index.Index[*storagev1.StorageClass]
	// free and waiting have, by class, the volumes that name no claim and the claims that name no volume.
	free, waiting workqueue.Index[string]
	kept          workqueue.Index[workqueue.Key]
}

func clientOf[T resource.Object](c *shared.Cluster) client.Client[T] {
	return client.For[T](c.Registry).WithFieldManager("csi-provisioner").As("csi-provisioner")
}

// Register adds the driver to a cluster, and the controller that makes the claims of ephemeral volumes.
func Register(c *shared.Cluster) {
	p := &provisioner{
		cluster: c, claimWriter: clientOf[*claim](c), volumeWriter: clientOf[*volume](c),
		events: c.NewRecorder(clientOf[*corev1.Event](c), corev1.EventSource{Component: driver}),
		claims: index.Of[*claim](c), volumes: index.Of[*volume](c), classes: index.Of[*storagev1.StorageClass](c),
	}
	p.claimQueue, p.volumeQueue = c.NewQueue("volume-provisioner", p.syncClaim), c.NewQueue("volume-deleter", p.syncVolume)
	c.OnReset(func() {
		p.free, p.waiting, p.kept = workqueue.Index[string]{}, workqueue.Index[string]{}, workqueue.Index[workqueue.Key]{}
	})
	p.claims.OnChange(p.observeClaim)
	p.volumes.OnChange(p.observeVolume)
	p.classes.OnChange(func(old, class *storagev1.StorageClass) { p.wake(cmp.Or(class, old).Name) })
	registerEphemeral(c, p.claims)
}

func (p *provisioner) wake(class string) {
	for key := range p.waiting[class] {
		p.claimQueue.Add(key)
	}
}

func (p *provisioner) observeClaim(old, c *claim) {
	if old != nil {
		p.waiting.Delete(binder.ClassOfClaim(old), shared.KeyOf(old))
	}
	if c == nil {
		return
	}
	if c.Spec.VolumeName == "" {
		p.waiting.Insert(binder.ClassOfClaim(c), shared.KeyOf(c))
	}
	p.claimQueue.Add(shared.KeyOf(c))
}

func claimKey(v *volume) workqueue.Key {
	return workqueue.Key{Namespace: v.Spec.ClaimRef.Namespace, Name: v.Spec.ClaimRef.Name}
}

func (p *provisioner) observeVolume(old, v *volume) {
	key := shared.KeyOf(cmp.Or(v, old))
	switch {
	case old == nil:
	case old.Spec.ClaimRef == nil:
		p.free.Delete(binder.ClassOfVolume(old), key)
		p.wake(binder.ClassOfVolume(old)) // they may have been counting on it
	default:
		p.kept.Delete(claimKey(old), key)
		p.claimQueue.Add(claimKey(old))
	}
	switch {
	case v == nil:
	case v.Spec.ClaimRef == nil:
		p.free.Insert(binder.ClassOfVolume(v), key)
	default:
		p.kept.Insert(claimKey(v), key)
		p.volumeQueue.Add(key)
	}
}

func isOurs(v *volume) bool { return v != nil && v.Spec.CSI != nil && v.Spec.CSI.Driver == driver }

func (p *provisioner) syncClaim(ctx context.Context, key workqueue.Key) error {
	var c *claim
	var bound *volume
	var class *storagev1.StorageClass
	var needed bool
	p.cluster.Current(func() {
		if c = p.claims.Get(key.Namespace, key.Name); c != nil {
			bound, class = p.volumes.Get("", c.Spec.VolumeName), p.classes.Get("", binder.ClassOfClaim(c))
			needed = p.needsVolume(c, class)
		}
	})
	switch {
	case needed:
		return p.provision(ctx, c, cmp.Or(class, &storagev1.StorageClass{Provisioner: driver}))
	case bound != nil && c.Status.Phase == corev1.ClaimBound && c.Spec.Resources.Requests.Storage().Cmp(*c.Status.Capacity.Storage()) > 0:
		return p.expand(ctx, c, bound)
	}
	return nil
}

// needsVolume also holds for a claim that leaves its class open, so that charts work with no StorageClass. The caller has the manager's lock.
func (p *provisioner) needsVolume(c *claim, class *storagev1.StorageClass) bool {
	classless := c.Spec.StorageClassName == nil && binder.ClassOfClaim(c) == ""
	if c.Spec.VolumeName != "" || c.DeletionTimestamp != nil || c.Spec.Selector != nil || !classless && !provisions(class) {
		return false
	}
	for key := range p.kept[shared.KeyOf(c)] {
		if binder.Names(p.volumes.Get("", key.Name), c) {
			return false
		}
	}
	if waitsForConsumer(class) {
		return c.Annotations[binder.SelectedNodeKey] != ""
	}
	for key := range p.free[binder.ClassOfClaim(c)] {
		if fits(p.volumes.Get("", key.Name), c) {
			return false
		}
	}
	return true
}

func (p *provisioner) provision(ctx context.Context, c *claim, class *storagev1.StorageClass) error {
	name, ref := "pvc-"+string(c.UID), claimReference(c)
	v := &volume{
		ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{"pv.kubernetes.io/provisioned-by": class.Provisioner}},
		Spec: corev1.PersistentVolumeSpec{
			Capacity:               corev1.ResourceList{corev1.ResourceStorage: *c.Spec.Resources.Requests.Storage()},
			PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: driver, VolumeHandle: name}},
			AccessModes:            c.Spec.AccessModes, VolumeMode: c.Spec.VolumeMode, VolumeAttributesClassName: c.Spec.VolumeAttributesClassName,
			ClaimRef: &ref, StorageClassName: class.Name, MountOptions: class.MountOptions,
			PersistentVolumeReclaimPolicy: ptr.Deref(class.ReclaimPolicy, corev1.PersistentVolumeReclaimDelete),
		},
	}
	// Like a cloud's disk, it stays in the zone of its first consumer.
	node, err := client.For[*corev1.Node](p.cluster.Registry).Get(ctx, "", c.Annotations[binder.SelectedNodeKey])
	if err == nil && node.Labels[corev1.LabelTopologyZone] != "" {
		inZone := corev1.NodeSelectorRequirement{Key: corev1.LabelTopologyZone, Operator: corev1.NodeSelectorOpIn, Values: []string{node.Labels[corev1.LabelTopologyZone]}}
		terms := []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{inZone}}}
		v.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: terms}}
	}
	p.events.Normal(ref, "Provisioning", "External provisioner is provisioning volume for claim %q", shared.KeyOf(c))
	if _, err := p.volumeWriter.Create(ctx, v); err != nil {
		p.events.Warning(ref, "ProvisioningFailed", "failed to provision volume with StorageClass %q: %v", class.Name, err)
		return workqueue.Reported(err)
	}
	p.events.Normal(ref, "ProvisioningSucceeded", "Successfully provisioned volume %s", name)
	return nil
}

func (p *provisioner) expand(ctx context.Context, c *claim, v *volume) error {
	if !isOurs(v) {
		return nil
	}
	size := *c.Spec.Resources.Requests.Storage()
	if err := shared.Edit(ctx, p.volumeWriter, v, func(v *volume) { v.Spec.Capacity[corev1.ResourceStorage] = size }); err != nil {
		return err
	}
	err := shared.Edit(ctx, p.claimWriter.Subresource("status"), c, func(c *claim) { c.Status.Capacity = corev1.ResourceList{corev1.ResourceStorage: size} })
	if err == nil {
		p.events.Normal(claimReference(c), "VolumeResizeSuccessful", "Resize volume succeeded")
	}
	return err
}

func (p *provisioner) syncVolume(ctx context.Context, key workqueue.Key) error {
	var v *volume
	p.cluster.Current(func() { v = p.volumes.Get("", key.Name) })
	if !isOurs(v) || v.DeletionTimestamp != nil || v.Status.Phase != corev1.VolumeReleased || v.Spec.PersistentVolumeReclaimPolicy != corev1.PersistentVolumeReclaimDelete {
		return nil
	}
	return shared.Delete(ctx, p.volumeWriter, v, metav1.DeleteOptions{})
}
