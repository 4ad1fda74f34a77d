package podspec

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// UsesSecrets reports whether a pod names any Secret.
func UsesSecrets(spec *corev1.PodSpec) bool {
	if slices.ContainsFunc(spec.ImagePullSecrets, func(ref corev1.LocalObjectReference) bool { return ref.Name != "" }) {
		return true
	}
	for _, c := range Containers(spec) {
		if slices.ContainsFunc(c.EnvFrom, func(from corev1.EnvFromSource) bool { return from.SecretRef != nil }) ||
			slices.ContainsFunc(c.Env, func(env corev1.EnvVar) bool { return env.ValueFrom != nil && env.ValueFrom.SecretKeyRef != nil }) {
			return true
		}
	}
	return slices.ContainsFunc(spec.Volumes, func(v corev1.Volume) bool {
		return v.Secret != nil || v.AzureFile != nil ||
			v.Projected != nil && slices.ContainsFunc(v.Projected.Sources, func(p corev1.VolumeProjection) bool { return p.Secret != nil }) ||
			v.CephFS != nil && v.CephFS.SecretRef != nil ||
			v.Cinder != nil && v.Cinder.SecretRef != nil ||
			v.CSI != nil && v.CSI.NodePublishSecretRef != nil ||
			v.FlexVolume != nil && v.FlexVolume.SecretRef != nil ||
			v.ISCSI != nil && v.ISCSI.SecretRef != nil ||
			v.RBD != nil && v.RBD.SecretRef != nil ||
			v.ScaleIO != nil && v.ScaleIO.SecretRef != nil ||
			v.StorageOS != nil && v.StorageOS.SecretRef != nil
	})
}
