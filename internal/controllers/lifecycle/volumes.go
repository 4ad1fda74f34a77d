package lifecycle

import (
	"context"
	"iter"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/controllers/workqueue"
	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/resource"
)

// A volumeProtector lets go of the claims, volumes and attribute classes that are deleted and no longer in use.
type volumeProtector struct {
	manager                             *workqueue.Manager
	claims                              client.Client[*corev1.PersistentVolumeClaim]
	volumes                             client.Client[*corev1.PersistentVolume]
	classes                             client.Client[*storagev1.VolumeAttributesClass]
	claimQueue, volumeQueue, classQueue *workqueue.Queue

	// mounts and classUsers count the uses of each claim and class. The manager's lock guards them.
	mounts     counter[mount]
	classUsers counter[string]
	// stored is where each Pod is unpacked, under the same lock.
	stored []byte
}

// A mount is a pod's use of a claim. That of an ephemeral volume counts only if the pod controls the claim, so it names the pod.
type mount struct {
	namespace, claim string
	pod              types.UID
}

func registerVolumeProtection(m *workqueue.Manager) {
	p := &volumeProtector{
		manager: m,
		claims:  clientAs[*corev1.PersistentVolumeClaim](m, "pvc-protection-controller"),
		volumes: clientAs[*corev1.PersistentVolume](m, "pv-protection-controller"),
		classes: clientAs[*storagev1.VolumeAttributesClass](m, "volumeattributesclass-protection-controller"),
	}
	p.claimQueue = m.NewQueue("volume-protection", p.syncClaim)
	p.volumeQueue = m.NewQueue("volume-protection", p.syncVolume)
	p.classQueue = m.NewQueue("volume-protection", p.syncClass)
	m.OnReset(func() { p.mounts, p.classUsers = counter[mount]{}, counter[string]{} })
	m.Watch(p.claims.Resource(), queueIfDeleting(p.claimQueue))
	m.Watch(p.volumes.Resource(), queueIfDeleting(p.volumeQueue))
	m.Watch(p.classes.Resource(), queueIfDeleting(p.classQueue))
	m.Watch(client.For[*corev1.Pod](m.Registry).Resource(), p.observePod)
	m.Watch(p.claims.Resource(), p.countClassUsers(p.classesOfClaim))
	m.Watch(p.volumes.Resource(), p.countClassUsers(p.classesOfVolume))
}

func queueIfDeleting(queue *workqueue.Queue) workqueue.Handler {
	return func(key workqueue.Key, change registry.Change) {
		if deleting(change.Entry) {
			queue.Add(key)
		}
	}
}

func (p *volumeProtector) observePod(_ workqueue.Key, change registry.Change) {
	// A pod's volumes never change, so most of its writes need no look.
	if scheduled(change.Prev) == scheduled(change.Entry) && (!scheduled(change.Entry) || !deleting(change.Entry)) {
		return
	}
	for _, m := range p.mountsOf(change.Entry) {
		p.mounts.add(m, +1)
	}
	for _, m := range p.mountsOf(change.Prev) {
		p.mounts.add(m, -1)
		if p.mounts[m] == 0 && deleting(p.claims.Entry(m.namespace, m.claim)) {
			p.claimQueue.Add(workqueue.Key{Collection: p.claims.Resource().Storage.Collection, Namespace: m.namespace, Name: m.claim})
		}
	}
}

func scheduled(pod *resource.Entry) bool { return pod != nil && pod.Fields.Get("spec.nodeName") != "" }

// mountsOf returns the claims that a pod holds. One that has no node holds none, since it will get none once a claim is deleted.
func (p *volumeProtector) mountsOf(pod *resource.Entry) (mounts []mount) {
	if !scheduled(pod) {
		return nil
	}
	// Decoding the whole pod would cost ten times as much, for each pod at each start.
	const specField, volumesField = 2, 1
	stored := pod.AppendData(p.stored[:0])
	if cap(stored) <= maxKeptBuffer {
		p.stored = stored
	}
	for spec := range protobufFields(stored, specField) {
		for encoded := range protobufFields(spec, volumesField) {
			var volume corev1.Volume
			if !hasClaim(encoded) || volume.Unmarshal(encoded) != nil {
				continue
			}
			if claim := volume.PersistentVolumeClaim; claim != nil {
				mounts = append(mounts, mount{namespace: pod.Namespace(), claim: claim.ClaimName})
			}
			if volume.Ephemeral == nil {
				continue
			}
			meta := metaOf(pod)
			shutDown := meta.DeletionTimestamp != nil && ptr.Deref(meta.DeletionGracePeriodSeconds, 1) == 0
			if !shutDown {
				mounts = append(mounts, mount{namespace: meta.Namespace, claim: meta.Name + "-" + volume.Name, pod: meta.UID})
			}
		}
	}
	return mounts
}

// hasClaim reports whether an encoded volume is a claim's, or ephemeral.
func hasClaim(volume []byte) bool {
	const sourceField, claimField, ephemeralField = 2, 10, 29
	for source := range protobufFields(volume, sourceField) {
		if len(fieldsBefore(source, claimField)) < len(source) || len(fieldsBefore(source, ephemeralField)) < len(source) {
			return true
		}
	}
	return false
}

// protobufFields yields the embedded messages of a message that have a field number.
func protobufFields(message []byte, wanted protowire.Number) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for rest := message; len(rest) > 0; {
			number, _, size := protowire.ConsumeField(rest)
			if size < 0 {
				return
			}
			if number == wanted {
				value, _ := protowire.ConsumeBytes(rest[protowire.SizeTag(number):size])
				if !yield(value) {
					return
				}
			}
			rest = rest[size:]
		}
	}
}

func (p *volumeProtector) countClassUsers(classesOf func(*resource.Entry) []string) workqueue.Handler {
	named := func(entry *resource.Entry) []string {
		if entry == nil {
			return nil
		}
		return slices.DeleteFunc(classesOf(entry), func(class string) bool { return class == "" })
	}
	return func(_ workqueue.Key, change registry.Change) {
		for _, class := range named(change.Entry) {
			p.classUsers.add(class, +1)
		}
		for _, class := range named(change.Prev) {
			p.classUsers.add(class, -1)
			if p.classUsers[class] == 0 {
				p.classQueue.Add(workqueue.Key{Collection: p.classes.Resource().Storage.Collection, Name: class})
			}
		}
	}
}

func (p *volumeProtector) classesOfClaim(entry *resource.Entry) []string {
	claim, err := p.claims.Decode(context.Background(), entry)
	if err != nil {
		return nil
	}
	classes := []string{ptr.Deref(claim.Spec.VolumeAttributesClassName, ""), ptr.Deref(claim.Status.CurrentVolumeAttributesClassName, "")}
	if pending := claim.Status.ModifyVolumeStatus; pending != nil {
		classes = append(classes, pending.TargetVolumeAttributesClassName)
	}
	return classes
}

func (p *volumeProtector) classesOfVolume(entry *resource.Entry) []string {
	volume, err := p.volumes.Decode(context.Background(), entry)
	if err != nil {
		return nil
	}
	return []string{ptr.Deref(volume.Spec.VolumeAttributesClassName, "")}
}

func (p *volumeProtector) syncClaim(ctx context.Context, key workqueue.Key) error {
	return releaseUnused(ctx, p.manager, p.claims, key, "kubernetes.io/pvc-protection", func(claim *metav1.ObjectMeta) bool {
		return p.mounts[mount{key.Namespace, key.Name, ""}] > 0 || p.mounts[mount{key.Namespace, key.Name, controllerUID(claim)}] > 0
	})
}

func (p *volumeProtector) syncVolume(ctx context.Context, key workqueue.Key) error {
	return releaseUnused(ctx, p.manager, p.volumes, key, "kubernetes.io/pv-protection", func(*metav1.ObjectMeta) bool {
		volume, err := p.volumes.Get(ctx, "", key.Name)
		return err != nil || volume.Status.Phase == corev1.VolumeBound
	})
}

func (p *volumeProtector) syncClass(ctx context.Context, key workqueue.Key) error {
	return releaseUnused(ctx, p.manager, p.classes, key, "kubernetes.io/vac-protection", func(*metav1.ObjectMeta) bool {
		return p.classUsers[key.Name] > 0
	})
}

// releaseUnused drops a finalizer from a deleted object, unless inUse, which runs under the manager's lock, objects.
func releaseUnused[T resource.Object](ctx context.Context, m *workqueue.Manager, objects client.Client[T], key workqueue.Key,
	finalizer string, inUse func(*metav1.ObjectMeta) bool) error {
	meta := metaOf(objects.Entry(key.Namespace, key.Name))
	if meta.DeletionTimestamp == nil || !slices.Contains(meta.Finalizers, finalizer) {
		return nil
	}
	// Another server may have stored a user since the deletion.
	if err := m.Registry.Barrier(ctx); err != nil {
		return err
	}
	var used bool
	m.Current(func() { used = inUse(meta) })
	if used {
		return nil
	}
	return dropFinalizer(ctx, objects, meta, finalizer)
}
