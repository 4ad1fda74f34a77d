package level

import (
	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
)

// gatedOtherFields lists the fields of the other kinds that are dropped while their gates are off.
func gatedOtherFields() []gatedField {
	return []gatedField{
		gated[appsv1.DeploymentStatus]("TerminatingReplicas", "DeploymentReplicaSetTerminatingReplicas"),
		gated[appsv1.ReplicaSetStatus]("TerminatingReplicas", "DeploymentReplicaSetTerminatingReplicas"),
		gated[appsv1.RollingUpdateStatefulSetStrategy]("MaxUnavailable", "MaxUnavailableStatefulSet"),
		gated[authenticationv1.TokenRequestSpec]("Attestations", "APIServerWebhookAuthenticationToken"),
		gated[autoscalingv2.HPAScalingRules]("Tolerance", "HPAConfigurableTolerance"),
		gated[batchv1.JobSpec]("Scheduling", "WorkloadWithJob"),
		gated[coordinationv1.LeaseSpec]("PreferredHolder", "CoordinatedLeaderElection"),
		gated[coordinationv1.LeaseSpec]("Strategy", "CoordinatedLeaderElection"),
		gated[corev1.NodeSpec]("PodPreemptionPolicy", "InPlacePodVerticalScalingSchedulerPreemption"),
		gated[corev1.NodeStatus]("DeclaredFeatures", "NodeDeclaredFeatures"),
		gated[corev1.NodeSystemInfo]("RunningInUserNamespace", "KubeletInUserNamespace"),
		gated[corev1.PersistentVolumeClaimStatus]("HealthStatus", "CSIVolumeHealth"),
		gated[storagev1.CSIDriverSpec]("NodeAllocatableUpdatePeriodSeconds", "MutableCSINodeAllocatableCount"),
		gated[storagev1.CSIDriverSpec]("PreventPodSchedulingIfMissing", "VolumeLimitScaling"),
		gated[storagev1.CSIDriverSpec]("SELinuxMount", "SELinuxMountReadWriteOncePod"),
		gated[storagev1.CSIDriverSpec]("ServiceAccountTokenInSecrets", "CSIServiceAccountTokenSecrets"),
		gated[storagev1.CSINodeStatus]("StorageHealth", "CSIVolumeHealth"),
		gated[storagev1.VolumeError]("ErrorCode", "MutableCSINodeAllocatableCount"),
	}
}
