package level

import (
	corev1 "k8s.io/api/core/v1"
)

// gatedPodFields lists the fields of a pod that are dropped while their gates are off.
// Those whose use is not simply their presence are left to podspec.Rules.DropGated and to the pod's own rules.
func gatedPodFields() []gatedField {
	return []gatedField{
		gated[corev1.ClusterTrustBundleProjection]("User", "AtomicWriteVolumeUserFields"),
		gated[corev1.ConfigMapVolumeSource]("DefaultUser", "AtomicWriteVolumeUserFields"),
		gated[corev1.Container]("ResizePolicy", "InPlacePodVerticalScaling"),
		gated[corev1.DownwardAPIVolumeFile]("User", "AtomicWriteVolumeUserFields"),
		gated[corev1.DownwardAPIVolumeSource]("DefaultUser", "AtomicWriteVolumeUserFields"),
		gated[corev1.EmptyDirVolumeSource]("Mode", "EmptyDirVolumeMode"),
		gated[corev1.EnvVarSource]("FileKeyRef", "EnvFiles"),
		gated[corev1.EphemeralContainerCommon]("ResizePolicy", "InPlacePodVerticalScaling"),
		gated[corev1.GRPCAction]("Mode", "GRPCContainerProbeTLS"),
		gated[corev1.HTTPGetAction]("Protocol", "H2CContainerProbe"),
		gated[corev1.KeyToPath]("User", "AtomicWriteVolumeUserFields"),
		gated[corev1.PodCertificateProjection]("User", "AtomicWriteVolumeUserFields"),
		gated[corev1.PodCondition]("ObservedGeneration", "PodObservedGenerationTracking"),
		gated[corev1.PodSecurityContext]("SELinuxChangePolicy", "SELinuxChangePolicy"),
		gated[corev1.PodSecurityContext]("SupplementalGroupsPolicy", "SupplementalGroupsPolicy"),
		gated[corev1.PodSpec]("EvictionResponders", "EvictionRequestAPI"),
		gated[corev1.PodSpec]("HostUsers", "UserNamespacesSupport"),
		gated[corev1.PodSpec]("HostnameOverride", "HostnameOverride"),
		gated[corev1.PodSpec]("ResourceClaims", "DynamicResourceAllocation"),
		gated[corev1.PodSpec]("SchedulingGroup", "GenericWorkload"),
		gated[corev1.PodStatus]("AllocatedResources", "InPlacePodLevelResourcesVerticalScaling"),
		gated[corev1.PodStatus]("ExtendedResourceClaimStatus", "DRAExtendedResource"),
		gated[corev1.PodStatus]("NodeAllocatableResourceClaimStatuses", "DRANodeAllocatableResources"),
		gated[corev1.PodStatus]("ObservedGeneration", "PodObservedGenerationTracking"),
		gated[corev1.PodStatus]("ResourceClaimStatuses", "DynamicResourceAllocation"),
		gated[corev1.PodStatus]("Resources", "InPlacePodLevelResourcesVerticalScaling"),
		gated[corev1.PodStatus]("VolumeHealth", "CSIVolumeHealth"),
		gated[corev1.ProjectedVolumeSource]("DefaultUser", "AtomicWriteVolumeUserFields"),
		gated[corev1.ResourceHealth]("Message", "ResourceHealthStatusMessage"),
		gated[corev1.ResourceRequirements]("Claims", "DynamicResourceAllocation"),
		gated[corev1.SecretVolumeSource]("DefaultUser", "AtomicWriteVolumeUserFields"),
		gated[corev1.ServiceAccountTokenProjection]("User", "AtomicWriteVolumeUserFields"),
		gated[corev1.TopologySpreadConstraint]("MatchLabelKeys", "MatchLabelKeysInPodTopologySpread"),
		gated[corev1.VolumeMountStatus]("VolumeStatus", "ImageVolumeWithDigest"),
		gated[corev1.VolumeMount]("BindMountOptions", "VolumeBindMountOptions"),
		gated[corev1.VolumeProjection]("ClusterTrustBundle", "ClusterTrustBundleProjection"),
		gated[corev1.VolumeProjection]("PodCertificate", "PodCertificateRequest"),
	}
}
