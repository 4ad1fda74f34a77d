package apps

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/controllers/simulate/shared"
	"github.com/keelson/keelson/internal/controllers/simulate/workloads/control"
	"github.com/keelson/keelson/internal/controllers/simulate/workloads/index"
	"github.com/keelson/keelson/internal/controllers/workqueue"
)

func (s *statefulSync) podName(ordinal int) string { return s.set.Name + "-" + strconv.Itoa(ordinal) }

func claimName(template *corev1.PersistentVolumeClaim, pod string) string {
	return template.Name + "-" + pod
}

// report records what became of a write to a Pod, and returns its error.
func (s *statefulSync) report(verb, pod string, err error) error {
	ref := s.sets.Reference(s.set)
	if err == nil {
		s.events.Normal(ref, "Successful"+verb, "%s Pod %s in StatefulSet %s successful", strings.ToLower(verb), pod, s.set.Name)
	} else {
		s.events.Warning(ref, "Failed"+verb, "%s Pod %s in StatefulSet %s failed error: %v", strings.ToLower(verb), pod, s.set.Name, err)
	}
	return workqueue.Reported(err)
}

func (s *statefulSync) deletePod(ctx context.Context, m member) error {
	if m.Deleted() {
		return nil
	}
	return s.report("Delete", m.Name, shared.Delete(ctx, s.pods.Client, m, metav1.DeleteOptions{}))
}

func (s *statefulSync) needsTending(m member) bool {
	if m.Pod == nil || m.Ended() || m.Labels[appsv1.StatefulSetPodNameLabel] != m.Name {
		return true
	}
	for _, claim := range s.claimsOf(m.Name) {
		if claim == nil && m.Phase == corev1.PodPending || claim != nil && s.misowned(claim, m) {
			return true
		}
	}
	return false
}

// tend creates a Pod that is missing, deletes one that has ended, and mends the claims and the label of any other.
func (s *statefulSync) tend(ctx context.Context, m member) error {
	switch {
	case m.Pod == nil:
		return s.createPod(ctx, m.ordinal)
	case m.Ended():
		return s.deletePod(ctx, m)
	case m.Phase == corev1.PodPending && !m.Deleted():
		if err := s.createClaims(ctx, m.Name); err != nil {
			return err
		}
	}
	if m.Labels[appsv1.StatefulSetPodNameLabel] != m.Name {
		err := shared.Edit(ctx, s.pods.Client, m, func(pod *corev1.Pod) { pod.Labels = labels.Merge(pod.Labels, s.identity(m.ordinal)) })
		return s.report("Update", m.Name, err)
	}
	return s.updateClaims(ctx, m)
}

// updateClaims gives a Pod's claims their owners, which Events tell of as an update of the Pod.
func (s *statefulSync) updateClaims(ctx context.Context, m member) error {
	for _, claim := range s.claimsOf(m.Name) {
		if claim != nil && s.misowned(claim, m) {
			return s.report("Update", m.Name, s.setClaimOwners(ctx, m))
		}
	}
	return nil
}

func (s *statefulSync) identity(ordinal int) labels.Set {
	return labels.Set{appsv1.StatefulSetPodNameLabel: s.podName(ordinal), appsv1.PodIndexLabel: strconv.Itoa(ordinal)}
}

// revisionFor returns the revision that a new Pod is made from: below the partition, that which the others there have.
func (s *statefulSync) revisionFor(ordinal int) *revision {
	strategy, held := s.set.Spec.UpdateStrategy, s.partition()
	if strategy.Type == appsv1.RollingUpdateStatefulSetStrategyType && strategy.RollingUpdate == nil {
		held = int(s.set.Status.CurrentReplicas)
	}
	if ordinal < s.first+held {
		return s.current
	}
	return s.update
}

func (s *statefulSync) createPod(ctx context.Context, ordinal int) (err error) {
	set, name := s.set, s.podName(ordinal)
	for _, claim := range s.claimsOf(name) {
		// Such a claim is about to be collected, and then the set is woken.
		if claim != nil && s.retention().WhenScaled == appsv1.DeletePersistentVolumeClaimRetentionPolicyType &&
			slices.ContainsFunc(claim.OwnerReferences, func(ref metav1.OwnerReference) bool { return ref.Kind == "Pod" && ref.Name == name }) {
			return nil
		}
	}
	r, template := s.revisionFor(ordinal), &set.Spec.Template
	if r.Name != s.update.Name {
		if template, err = templateOf(r); err != nil {
			return err
		}
	}
	pod := control.NewPod(s.sets.Reference(set), template)
	pod.Name, pod.Spec.Hostname, pod.Spec.Subdomain = name, name, set.Spec.ServiceName
	pod.Labels = labels.Merge(pod.Labels, s.identity(ordinal))
	pod.Labels[appsv1.StatefulSetRevisionLabel] = r.Name
	var volumes []corev1.Volume
	for i := range set.Spec.VolumeClaimTemplates {
		claim := &set.Spec.VolumeClaimTemplates[i]
		source := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claimName(claim, name)}}
		volumes = append(volumes, corev1.Volume{Name: claim.Name, VolumeSource: source})
		pod.Spec.Volumes = slices.DeleteFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == claim.Name })
	}
	pod.Spec.Volumes = append(volumes, pod.Spec.Volumes...)
	if err = s.createClaims(ctx, name); err == nil {
		pod, err = s.pods.Client.Create(ctx, pod)
	}
	if err == nil {
		err = s.setClaimOwners(ctx, member{ordinal, &index.Pod{ObjectMeta: pod.ObjectMeta}})
	}
	if apierrors.IsAlreadyExists(err) || shared.NamespaceIsGoing(err) {
		return workqueue.Reported(err)
	}
	return s.report("Create", name, err)
}

// claimsOf yields each claim template with a Pod's claim, which is nil if it is missing.
func (s *statefulSync) claimsOf(pod string) iter.Seq2[*corev1.PersistentVolumeClaim, *corev1.PersistentVolumeClaim] {
	return func(yield func(template, claim *corev1.PersistentVolumeClaim) bool) {
		for i := range s.set.Spec.VolumeClaimTemplates {
			template := &s.set.Spec.VolumeClaimTemplates[i]
			var claim *corev1.PersistentVolumeClaim
			s.cluster.Current(func() { claim = s.claimIndex.Get(s.set.Namespace, claimName(template, pod)) })
			if !yield(template, claim) {
				return
			}
		}
	}
}

func (s *statefulSync) createClaims(ctx context.Context, pod string) error {
	set, ref := s.set, s.sets.Reference(s.set)
	for template, claim := range s.claimsOf(pod) {
		if claim != nil && claim.DeletionTimestamp != nil {
			return workqueue.Reported(fmt.Errorf("pvc %s is being deleted", claim.Name))
		}
		if claim != nil {
			continue
		}
		claim = template.DeepCopy()
		claim.Namespace, claim.Name, claim.Labels = set.Namespace, claimName(template, pod), labels.Merge(claim.Labels, set.Spec.Selector.MatchLabels)
		if _, err := s.claims.Create(ctx, claim); err != nil {
			s.events.Warning(ref, "FailedCreate", "create Claim %s for Pod %s in StatefulSet %s failed error: %v", claim.Name, pod, set.Name, err)
			return workqueue.Reported(fmt.Errorf("failed to create PVC %s: %w", claim.Name, err))
		}
		s.events.Normal(ref, "SuccessfulCreate", "create Claim %s Pod %s in StatefulSet %s success", claim.Name, pod, set.Name)
	}
	return nil
}

// observeClaim wakes the set that may be waiting for a claim to go. Its name is what follows one of the dashes in the claim's.
func (sc *statefulSetController) observeClaim(old, claim *corev1.PersistentVolumeClaim) {
	if claim != nil {
		return
	}
	name, _ := cutLast(old.Name)
	for found := true; found; {
		if _, name, found = strings.Cut(name, "-"); found && sc.sets.Get(old.Namespace, name) != nil {
			sc.sets.Queue.Add(workqueue.Key{Namespace: old.Namespace, Name: name})
		}
	}
}

func (s *statefulSync) retention() appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy {
	return ptr.Deref(s.set.Spec.PersistentVolumeClaimRetentionPolicy, appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{})
}

// claimOwners returns the owners that a claim should have, so that the garbage collector carries out the retention policy.
func (s *statefulSync) claimOwners(claim *corev1.PersistentVolumeClaim, m member) []metav1.OwnerReference {
	const deletes = appsv1.DeletePersistentVolumeClaimRetentionPolicyType
	var others []metav1.OwnerReference
	for _, ref := range claim.OwnerReferences {
		switch {
		case ref.UID == s.set.UID || ref.UID == m.UID:
		case ref.Kind == s.sets.Kind.Kind && ref.Name == s.set.Name || ref.Kind == "Pod" && ref.Name == m.Name:
			return claim.OwnerReferences // it is a predecessor's, and about to be collected
		default:
			others = append(others, ref)
		}
	}
	switch policy := s.retention(); {
	case slices.ContainsFunc(others, func(ref metav1.OwnerReference) bool { return ptr.Deref(ref.Controller, false) }):
		return others
	case policy.WhenScaled == deletes && !s.wants(m.ordinal):
		return append(others, *metav1.NewControllerRef(m, corev1.SchemeGroupVersion.WithKind("Pod")))
	case policy.WhenDeleted == deletes:
		return append(others, s.sets.AsController(s.set)...)
	}
	return others
}

func (s *statefulSync) misowned(claim *corev1.PersistentVolumeClaim, m member) bool {
	wanted := s.claimOwners(claim, m)
	return len(wanted) != len(claim.OwnerReferences) || slices.ContainsFunc(wanted, func(want metav1.OwnerReference) bool {
		return !slices.ContainsFunc(claim.OwnerReferences, func(ref metav1.OwnerReference) bool {
			return ref.UID == want.UID && ptr.Equal(ref.Controller, want.Controller)
		})
	})
}

func (s *statefulSync) setClaimOwners(ctx context.Context, m member) error {
	for _, claim := range s.claimsOf(m.Name) {
		if claim == nil || !s.misowned(claim, m) {
			continue
		}
		err := shared.Edit(ctx, s.claims, claim, func(latest *corev1.PersistentVolumeClaim) { latest.OwnerReferences = s.claimOwners(latest, m) })
		if err != nil {
			return err
		}
	}
	return nil
}

// handOverClaims lets the claims of condemned Pods go with them, if the policy says so.
func (s *statefulSync) handOverClaims(ctx context.Context) error {
	for _, m := range s.condemned {
		if err := s.setClaimOwners(ctx, m); err != nil {
			return err
		}
	}
	return nil
}
