package validation

// internalLayout lists the fields that kube-apiserver prints for a type,
// where they or their order are not those of k8s.io/api. A release prints those that it knows.
func internalLayout(typeName string) string {
	switch typeName {
	case "PodSpec":
		return `Volumes InitContainers Containers EphemeralContainers RestartPolicy TerminationGracePeriodSeconds
			ActiveDeadlineSeconds DNSPolicy NodeSelector ServiceAccountName AutomountServiceAccountToken NodeName SecurityContext
			ImagePullSecrets Hostname Subdomain SetHostnameAsFQDN Affinity SchedulerName Tolerations HostAliases PriorityClassName
			Priority PreemptionPolicy DNSConfig ReadinessGates RuntimeClassName Overhead EnableServiceLinks
			TopologySpreadConstraints OS SchedulingGates ResourceClaims Resources HostnameOverride SchedulingGroup
			EvictionResponders`
	case "PodSecurityContext":
		return `SELinuxOptions WindowsOptions RunAsUser RunAsGroup RunAsNonRoot SupplementalGroups SupplementalGroupsPolicy
			FSGroup FSGroupChangePolicy Sysctls SeccompProfile AppArmorProfile SELinuxChangePolicy`
	case "PersistentVolumeSource":
		return `GCEPersistentDisk AWSElasticBlockStore HostPath Glusterfs NFS RBD Quobyte ISCSI FlexVolume Cinder CephFS FC Flocker
			AzureFile VsphereVolume AzureDisk PhotonPersistentDisk PortworxVolume ScaleIO Local StorageOS CSI`
	case "VolumeSource":
		return `HostPath EmptyDir GCEPersistentDisk AWSElasticBlockStore GitRepo Secret NFS ISCSI Glusterfs PersistentVolumeClaim
			RBD Quobyte FlexVolume Cinder CephFS Flocker DownwardAPI FC AzureFile ConfigMap VsphereVolume AzureDisk
			PhotonPersistentDisk Projected PortworxVolume ScaleIO StorageOS CSI Ephemeral Image`
	}
	return ""
}
