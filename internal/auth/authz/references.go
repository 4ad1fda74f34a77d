package authz

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// references are the objects that a kubelet needs for a pod or a volume.
type references []object

func (r *references) add(resource, namespace, name string) {
	if name != "" {
		*r = append(*r, object{resource, namespace, name})
	}
}

// PodNames reports whether a pod names an object of a core resource, such as "secrets".
func PodNames(spec *corev1.PodSpec, resource string) bool {
	used := referencesOfPod(&corev1.Pod{Spec: *spec})
	return slices.ContainsFunc(used, func(o object) bool { return o.resource == resource })
}

func referencesOfPod(pod *corev1.Pod) (used references) {
	if _, mirror := pod.Annotations[corev1.MirrorPodAnnotationKey]; mirror {
		return nil // a node writes these itself, so they earn it nothing
	}
	add := func(resource, name string) { used.add(resource, pod.Namespace, name) }
	spec := &pod.Spec
	add("serviceaccounts", spec.ServiceAccountName)
	for _, secret := range spec.ImagePullSecrets {
		add("secrets", secret.Name)
	}
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for _, c := range containers {
			environmentReferences(add, c.Env, c.EnvFrom)
		}
	}
	for _, c := range spec.EphemeralContainers {
		environmentReferences(add, c.Env, c.EnvFrom)
	}
	for _, volume := range spec.Volumes {
		volumeReferences(add, &volume.VolumeSource)
		if volume.Ephemeral != nil {
			add("persistentvolumeclaims", pod.Name+"-"+volume.Name)
		}
	}
	for _, claim := range spec.ResourceClaims {
		add("resourceclaims", value(claim.ResourceClaimName))
		for _, made := range pod.Status.ResourceClaimStatuses {
			if claim.ResourceClaimTemplateName != nil && made.Name == claim.Name {
				add("resourceclaims", value(made.ResourceClaimName))
			}
		}
	}
	add("resourceclaims", value(pod.Status.ExtendedResourceClaimStatus).ResourceClaimName)
	return used
}

// value returns what a pointer points to, or else the zero value.
func value[T any](pointer *T) T {
	var zero T
	return ptr.Deref(pointer, zero)
}

func environmentReferences(add func(resource, name string), variables []corev1.EnvVar, sources []corev1.EnvFromSource) {
	for _, variable := range variables {
		from := value(variable.ValueFrom)
		add("secrets", value(from.SecretKeyRef).Name)
		add("configmaps", value(from.ConfigMapKeyRef).Name)
	}
	for _, source := range sources {
		add("secrets", value(source.SecretRef).Name)
		add("configmaps", value(source.ConfigMapRef).Name)
	}
}

func volumeReferences(add func(resource, name string), v *corev1.VolumeSource) {
	add("persistentvolumeclaims", value(v.PersistentVolumeClaim).ClaimName)
	add("configmaps", value(v.ConfigMap).Name)
	add("secrets", value(v.Secret).SecretName)
	add("secrets", value(v.AzureFile).SecretName)
	for _, secret := range []*corev1.LocalObjectReference{
		value(v.CephFS).SecretRef, value(v.Cinder).SecretRef, value(v.CSI).NodePublishSecretRef, value(v.FlexVolume).SecretRef,
		value(v.ISCSI).SecretRef, value(v.RBD).SecretRef, value(v.ScaleIO).SecretRef, value(v.StorageOS).SecretRef,
	} {
		add("secrets", value(secret).Name)
	}
	for _, source := range value(v.Projected).Sources {
		add("secrets", value(source.Secret).Name)
		add("configmaps", value(source.ConfigMap).Name)
	}
}

// A boundVolume says what a claim leads to: a PersistentVolume, and those of its Secrets that are a kubelet's business.
type boundVolume struct {
	name    string
	claim   object
	reaches references
}

// boundVolumeOf returns nil for a volume that has no claim.
func boundVolumeOf(volume *corev1.PersistentVolume) *boundVolume {
	spec := &volume.Spec
	claim := value(spec.ClaimRef)
	if claim.Namespace == "" || claim.Name == "" {
		return nil
	}
	bound := &boundVolume{name: volume.Name, claim: object{"persistentvolumeclaims", claim.Namespace, claim.Name}}
	bound.reaches.add("persistentvolumes", "", volume.Name)
	csi, azure, storageOS := value(spec.CSI), value(spec.AzureFile), value(value(spec.StorageOS).SecretRef)
	for _, ref := range []*corev1.SecretReference{
		csi.NodePublishSecretRef, csi.NodeStageSecretRef, csi.NodeExpandSecretRef,
		value(spec.CephFS).SecretRef, value(spec.Cinder).SecretRef, value(spec.FlexVolume).SecretRef,
		value(spec.ISCSI).SecretRef, value(spec.RBD).SecretRef, value(spec.ScaleIO).SecretRef,
		{Namespace: value(azure.SecretNamespace), Name: azure.SecretName}, {Namespace: storageOS.Namespace, Name: storageOS.Name},
	} {
		secret := value(ref)
		bound.reaches.add("secrets", cmp.Or(secret.Namespace, claim.Namespace), secret.Name)
	}
	return bound
}
