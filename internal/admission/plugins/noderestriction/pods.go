package noderestriction

import (
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

func (w write) pod() error {
	old, _ := w.Old.(*corev1.Pod)
	switch subresource := w.Resource.Subresource; {
	case subresource == "status":
		return w.podStatus(w.Object.(*corev1.Pod), old)
	case subresource == "eviction":
		pod, err := find[*corev1.Pod](w, w.Namespace, w.Name)
		if err == nil && pod.Spec.NodeName != w.node {
			return w.refuse("node %s can only evict pods with spec.nodeName set to itself", w.node)
		}
		return err
	case subresource != "":
		return w.refuse("unexpected pod subresource %q, only 'status' and 'eviction' are allowed", subresource)
	case w.Operation == resource.Creating:
		return w.mirrorPod(w.Object.(*corev1.Pod))
	case w.Operation != resource.Deleting:
		return w.refuse("unexpected operation %q, node %q can only create and delete mirror pods", w.Operation, w.node)
	case w.Verb == resource.DeleteCollection:
		// kube-apiserver looks for a pod with no name. A collection's deletion passes over what is not found.
		return apierrors.NewNotFound(corev1.Resource("pod"), "")
	case old.Spec.NodeName != w.node:
		return w.refuse("node %q can only delete pods with spec.nodeName set to itself", w.node)
	}
	return nil
}

func (w write) podStatus(pod, old *corev1.Pod) error {
	switch {
	case old.Spec.NodeName != w.node:
		return w.refuse("node %q can only update pod status for pods with spec.nodeName set to itself", w.node)
	case !validation.Equal(pod.Labels, old.Labels):
		return w.refuse("node %q cannot update labels through pod status", w.node)
	case !validation.Equal(pod.Status.ResourceClaimStatuses, old.Status.ResourceClaimStatuses):
		return w.refuse("node %q cannot update resource claim statues", w.node) //nolint:misspell // kube-apiserver's words
	case !validation.Equal(pod.Status.ExtendedResourceClaimStatus, old.Status.ExtendedResourceClaimStatus):
		return w.refuse("node %q cannot update extended resource claim status", w.node)
	}
	return nil
}

func (w write) mirrorPod(pod *corev1.Pod) error {
	owners := pod.OwnerReferences
	switch _, mirror := pod.Annotations[corev1.MirrorPodAnnotationKey]; {
	case !mirror:
		return w.refuse("pod does not have %q annotation, node %q can only create mirror pods", corev1.MirrorPodAnnotationKey, w.node)
	case pod.Spec.NodeName != w.node:
		return w.refuse("node %q can only create pods with spec.nodeName set to itself", w.node)
	case len(owners) > 1:
		return w.refuse("node %q can only create pods with a single owner reference set to itself", w.node)
	case len(owners) == 0 || owners[0].APIVersion != "v1" || owners[0].Kind != "Node" || owners[0].Name != w.node:
		return w.refuse("node %q can only create pods with an owner reference set to itself", w.node)
	case !ptr.Deref(owners[0].Controller, false):
		return w.refuse("node %q can only create pods with a controller owner reference set to itself", w.node)
	case ptr.Deref(owners[0].BlockOwnerDeletion, false):
		return w.refuse("node %q must not set blockOwnerDeletion on an owner reference", w.node)
	}
	node, err := find[*corev1.Node](w, "", w.node)
	if err != nil {
		return err
	}
	if owners[0].UID != node.UID {
		return w.refuse("node %s UID mismatch: expected %s got %s", w.node, owners[0].UID, node.UID)
	}
	what, err := referenced(&pod.Spec)
	if err != nil {
		return w.refuse("error checking mirror pod for API references: %w", err)
	}
	if what != "" {
		return w.refuse("node %q can not create pods that reference %s", w.node, what)
	}
	return nil
}
