package noderestriction

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
)

// The CSI drivers that have taken over from in-tree volume plugins, and so mount their volumes.
const (
	awsDriver       = "ebs.csi.aws.com"
	azureDiskDriver = "disk.csi.azure.com"
	azureFileDriver = "file.csi.azure.com"
	cinderDriver    = "cinder.csi.openstack.org"
	gceDriver       = "pd.csi.storage.gke.io"
	portworxDriver  = "pxd.portworx.com"
	vsphereDriver   = "csi.vsphere.vmware.com"
)

// inlineDriver returns the CSI driver of a volume that is described in its pod, or "".
func inlineDriver(v corev1.VolumeSource) string {
	switch {
	case v.CSI != nil:
		return v.CSI.Driver
	case v.AWSElasticBlockStore != nil:
		return awsDriver
	case v.AzureDisk != nil:
		return azureDiskDriver
	case v.AzureFile != nil:
		return azureFileDriver
	case v.Cinder != nil:
		return cinderDriver
	case v.GCEPersistentDisk != nil:
		return gceDriver
	case v.PortworxVolume != nil:
		return portworxDriver
	case v.VsphereVolume != nil:
		return vsphereDriver
	}
	return ""
}

// persistentDriver returns the CSI driver of a PersistentVolume, or "".
func persistentDriver(v corev1.PersistentVolumeSource) string {
	switch {
	case v.CSI != nil:
		return v.CSI.Driver
	case v.AWSElasticBlockStore != nil:
		return awsDriver
	case v.AzureDisk != nil:
		return azureDiskDriver
	case v.AzureFile != nil:
		return azureFileDriver
	case v.Cinder != nil:
		return cinderDriver
	case v.GCEPersistentDisk != nil:
		return gceDriver
	case v.PortworxVolume != nil:
		return portworxDriver
	case v.VsphereVolume != nil:
		return vsphereDriver
	}
	return ""
}

// requireManaged refuses the kinds of Azure disk that no CSI driver mounts. disk may be nil.
func requireManaged(disk *corev1.AzureDiskVolumeSource) error {
	if disk == nil || disk.Kind == nil || *disk.Kind == corev1.AzureManagedDisk {
		return nil
	}
	return fmt.Errorf("kind(%v) is not supported in csi migration", *disk.Kind)
}
