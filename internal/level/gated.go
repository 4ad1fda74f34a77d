package level

import (
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
)

// gatedFields lists the fields that are dropped, each by its Go name and its gate.
func gatedFields() []gatedField {
	return []gatedField{
		gated[appsv1.DeploymentStatus]("TerminatingReplicas", "DeploymentReplicaSetTerminatingReplicas"),
		gated[appsv1.ReplicaSetStatus]("TerminatingReplicas", "DeploymentReplicaSetTerminatingReplicas"),
		gated[appsv1.RollingUpdateStatefulSetStrategy]("MaxUnavailable", "MaxUnavailableStatefulSet"),

		gated[autoscalingv2.HPAScalingRules]("Tolerance", "HPAConfigurableTolerance"),

		gated[coordinationv1.LeaseSpec]("PreferredHolder", "CoordinatedLeaderElection"),
		gated[coordinationv1.LeaseSpec]("Strategy", "CoordinatedLeaderElection"),

		gated[corev1.Container]("RestartPolicyRules", "ContainerRestartRules"),
		gated[corev1.ContainerStatus]("AllocatedResourcesStatus", "ResourceHealthStatus"),
		gated[corev1.EnvVarSource]("FileKeyRef", "EnvFiles"),
		gated[corev1.EphemeralContainerCommon]("RestartPolicyRules", "ContainerRestartRules"),
		gated[corev1.PodSpec]("HostnameOverride", "HostnameOverride"),
		gated[corev1.PodStatus]("ExtendedResourceClaimStatus", "DRAExtendedResource"),
		gated[corev1.VolumeProjection]("ClusterTrustBundle", "ClusterTrustBundleProjection"),
		gated[corev1.VolumeProjection]("PodCertificate", "PodCertificateRequest"),

		gated[resourcev1.AllocationResult]("AllocationTimestamp", "DRADeviceBindingConditions"),
		gated[resourcev1.Device]("AllNodes", "DRAPartitionableDevices"),
		gated[resourcev1.Device]("AllowMultipleAllocations", "DRAConsumableCapacity"),
		gated[resourcev1.Device]("BindingConditions", "DRADeviceBindingConditions"),
		gated[resourcev1.Device]("BindingFailureConditions", "DRADeviceBindingConditions"),
		gated[resourcev1.Device]("BindsToNode", "DRADeviceBindingConditions"),
		gated[resourcev1.Device]("ConsumesCounters", "DRAPartitionableDevices"),
		gated[resourcev1.Device]("NodeName", "DRAPartitionableDevices"),
		gated[resourcev1.Device]("NodeSelector", "DRAPartitionableDevices"),
		gated[resourcev1.Device]("Taints", "DRADeviceTaints"),
		gated[resourcev1.DeviceCapacity]("RequestPolicy", "DRAConsumableCapacity"),
		gated[resourcev1.DeviceClassSpec]("ExtendedResourceName", "DRAExtendedResource"),
		gated[resourcev1.DeviceRequestAllocationResult]("BindingConditions", "DRADeviceBindingConditions"),
		gated[resourcev1.DeviceRequestAllocationResult]("BindingFailureConditions", "DRADeviceBindingConditions"),
		gated[resourcev1.DeviceRequestAllocationResult]("ConsumedCapacity", "DRAConsumableCapacity"),
		gated[resourcev1.DeviceSubRequest]("Capacity", "DRAConsumableCapacity"),
		gated[resourcev1.ExactDeviceRequest]("Capacity", "DRAConsumableCapacity"),
		gated[resourcev1.ResourceSliceSpec]("PerDeviceNodeSelection", "DRAPartitionableDevices"),
		gated[resourcev1.ResourceSliceSpec]("SharedCounters", "DRAPartitionableDevices"),

		gated[storagev1.CSIDriverSpec]("NodeAllocatableUpdatePeriodSeconds", "MutableCSINodeAllocatableCount"),
		gated[storagev1.VolumeError]("ErrorCode", "MutableCSINodeAllocatableCount"),
	}
}

// tellingFields lists the fields that DropGated leaves alone, but that show that an object uses their gate.
func tellingFields() []gatedField {
	return []gatedField{
		gated[resourcev1.AllocatedDeviceStatus]("ShareID", "DRAConsumableCapacity"),
		gated[resourcev1.DeviceConstraint]("DistinctAttribute", "DRAConsumableCapacity"),
		gated[resourcev1.DeviceRequestAllocationResult]("ShareID", "DRAConsumableCapacity"),
	}
}
