package noderestriction

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/check"
	"github.com/keelson/keelson/internal/registry"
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
	case w.Operation == registry.Creating:
		return w.mirrorPod(w.Object.(*corev1.Pod))
	case w.Operation != registry.Deleting:
		return w.refuse("unexpected operation %q, node %q can only create and delete mirror pods", w.Operation, w.node)
	case old.Spec.NodeName != w.node:
		return w.refuse("node %q can only delete pods with spec.nodeName set to itself", w.node)
	}
	return nil
}

func (w write) podStatus(pod, old *corev1.Pod) error {
	switch {
	case old.Spec.NodeName != w.node:
		return w.refuse("node %q can only update pod status for pods with spec.nodeName set to itself", w.node)
	case !check.Equal(pod.Labels, old.Labels):
		return w.refuse("node %q cannot update labels through pod status", w.node)
	case !check.Equal(pod.Status.ResourceClaimStatuses, old.Status.ResourceClaimStatuses):
		return w.refuse("node %q cannot update resource claim statues", w.node) //nolint:misspell // the reference's words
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
	if what := referenced(&pod.Spec); what != "" {
		return w.refuse("node %q can not create pods that reference %s", w.node, what)
	}
	return nil
}

// referenced names a resource that a pod refers to, which its node could then read. It is "" if there is none.
func referenced(spec *corev1.PodSpec) string {
	secrets, configMaps := len(spec.ImagePullSecrets) > 0, false
	containers := slices.Concat(spec.InitContainers, spec.Containers)
	for _, ephemeral := range spec.EphemeralContainers {
		containers = append(containers, corev1.Container(ephemeral.EphemeralContainerCommon))
	}
	for _, container := range containers {
		for _, from := range container.EnvFrom {
			secrets, configMaps = secrets || from.SecretRef != nil, configMaps || from.ConfigMapRef != nil
		}
		for _, variable := range container.Env {
			from := ptr.Deref(variable.ValueFrom, corev1.EnvVarSource{})
			secrets, configMaps = secrets || from.SecretKeyRef != nil, configMaps || from.ConfigMapKeyRef != nil
		}
	}
	var others []string
	for _, volume := range spec.Volumes {
		secrets, configMaps = secrets || usesSecret(volume.VolumeSource), configMaps || volume.ConfigMap != nil
		others = append(others, referencedByVolume(volume.VolumeSource))
		for _, source := range ptr.Deref(volume.Projected, corev1.ProjectedVolumeSource{}).Sources {
			secrets, configMaps = secrets || source.Secret != nil, configMaps || source.ConfigMap != nil
			others = append(others, referencedByProjection(source))
		}
	}
	switch {
	case spec.ServiceAccountName != "":
		return "serviceaccounts"
	case secrets:
		return "secrets"
	case configMaps:
		return "configmaps"
	case len(spec.ResourceClaims) > 0:
		return "resourceclaims"
	}
	return cmp.Or(others...)
}

func usesSecret(v corev1.VolumeSource) bool {
	return v.Secret != nil || v.AzureFile != nil || v.CSI != nil && v.CSI.NodePublishSecretRef != nil ||
		v.CephFS != nil && v.CephFS.SecretRef != nil || v.Cinder != nil && v.Cinder.SecretRef != nil ||
		v.FlexVolume != nil && v.FlexVolume.SecretRef != nil || v.ISCSI != nil && v.ISCSI.SecretRef != nil ||
		v.RBD != nil && v.RBD.SecretRef != nil || v.ScaleIO != nil && v.ScaleIO.SecretRef != nil ||
		v.StorageOS != nil && v.StorageOS.SecretRef != nil
}

func referencedByVolume(v corev1.VolumeSource) string {
	switch {
	case v.PersistentVolumeClaim != nil:
		return "persistentvolumeclaims"
	case v.Ephemeral != nil:
		return "persistentvolumeclaims (via ephemeral volumes)"
	case v.CSI != nil:
		return "csidrivers (via CSI volumes)"
	case v.Glusterfs != nil:
		return "endpoints (via glusterFS volumes)"
	}
	return ""
}

func referencedByProjection(source corev1.VolumeProjection) string {
	switch {
	case source.ServiceAccountToken != nil:
		return "serviceaccounts (via projected volumes)"
	case source.ClusterTrustBundle != nil:
		return "clustertrustbundles"
	case source.PodCertificate != nil:
		return "podcertificates"
	}
	return ""
}
