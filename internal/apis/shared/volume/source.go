// Package volume holds the rules for volume sources and claims, which pods,
// PersistentVolumes, StatefulSets and VolumeAttachments share.
package volume

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/resource/validation"
)

// DefaultSource fills in the defaults of a pod's volume. One without a source is an empty directory.
func DefaultSource(s *corev1.VolumeSource) {
	if *s == (corev1.VolumeSource{}) {
		s.EmptyDir = &corev1.EmptyDirVolumeSource{}
	}
	defaultHostPath(s.HostPath)
	defaultAzureDisk(s.AzureDisk)
	if v := s.Secret; v != nil {
		setDefault(&v.DefaultMode, corev1.SecretVolumeSourceDefaultMode)
	}
	if v := s.ConfigMap; v != nil {
		setDefault(&v.DefaultMode, corev1.ConfigMapVolumeSourceDefaultMode)
	}
	if v := s.DownwardAPI; v != nil {
		setDefault(&v.DefaultMode, corev1.DownwardAPIVolumeSourceDefaultMode)
		defaultDownwardFiles(v.Items)
	}
	if v := s.Projected; v != nil {
		defaultProjected(v)
	}
	if v := s.ISCSI; v != nil {
		v.ISCSIInterface = cmp.Or(v.ISCSIInterface, "default")
	}
	if v := s.RBD; v != nil {
		defaultRBD(&v.RBDPool, &v.RadosUser, &v.Keyring)
	}
	if v := s.ScaleIO; v != nil {
		defaultScaleIO(&v.StorageMode, &v.FSType)
	}
	if v := s.Ephemeral; v != nil && v.VolumeClaimTemplate != nil {
		DefaultClaimSpec(&v.VolumeClaimTemplate.Spec)
	}
}

func setDefault[V any](field **V, value V) {
	if *field == nil {
		*field = ptr.To(value)
	}
}

// A choice checks that a volume has one source. It validates the first that it is offered.
type choice struct {
	volume validation.Field
	made   bool
}

// offer presents one possible source. Some sources have another name in the errors
// about their fields than in the error about a second source; within, if given, is the former.
func offer[S any](c *choice, name string, source *S, rules func(validation.Field, *S), within ...string) {
	switch {
	case source == nil:
	case c.made:
		c.volume.Child(name).Forbidden("may not specify more than 1 volume type")
	default:
		c.made = true
		if len(within) > 0 {
			name = within[0]
		}
		rules(c.volume.Child(name), source)
	}
}

func (c *choice) close() {
	if !c.made {
		c.volume.Required("must specify a volume type")
	}
}

// ValidateSource checks the source of the pod's volume at f, whose name is given.
// Whether the name of an ephemeral volume's claim is valid depends on the pod, and is left to it.
// So does whether an image may go without a reference, which missesReference says.
func ValidateSource(f validation.Field, name string, s *corev1.VolumeSource, missesReference bool) {
	c := &choice{volume: f}
	offer(c, "emptyDir", s.EmptyDir, validateEmptyDir)
	offer(c, "hostPath", s.HostPath, validateHostPath)
	offer(c, "gitRepo", s.GitRepo, validateGitRepo)
	offer(c, "gcePersistentDisk", s.GCEPersistentDisk, validateGCEDisk, "persistentDisk")
	offer(c, "awsElasticBlockStore", s.AWSElasticBlockStore, validateAWSDisk)
	offer(c, "secret", s.Secret, validateSecret)
	offer(c, "nfs", s.NFS, validateNFS)
	offer(c, "iscsi", s.ISCSI, validateISCSI)
	if v := s.ISCSI; v != nil && v.InitiatorName != nil && len(name+":"+v.TargetPortal) > maxISCSIName {
		f.Child("name").Invalid(name, iscsiNameTooLong)
	}
	offer(c, "glusterfs", s.Glusterfs, validateGlusterfs)
	offer(c, "flocker", s.Flocker, validateFlocker)
	offer(c, "persistentVolumeClaim", s.PersistentVolumeClaim, func(f validation.Field, v *corev1.PersistentVolumeClaimVolumeSource) {
		f.Child("claimName").Present(v.ClaimName)
	})
	offer(c, "rbd", s.RBD, func(f validation.Field, v *corev1.RBDVolumeSource) { validateRBD(f, v.CephMonitors, v.RBDImage) })
	offer(c, "cinder", s.Cinder, validateCinder)
	offer(c, "cephFS", s.CephFS, func(f validation.Field, v *corev1.CephFSVolumeSource) { validateMonitors(f, v.Monitors) }, "cephfs")
	offer(c, "quobyte", s.Quobyte, validateQuobyte)
	offer(c, "downwarAPI", s.DownwardAPI, validateDownwardAPI, "downwardAPI")
	offer(c, "fc", s.FC, validateFibreChannel)
	offer(c, "flexVolume", s.FlexVolume, func(f validation.Field, v *corev1.FlexVolumeSource) { validateFlex(f, v.Driver, v.Options) })
	offer(c, "configMap", s.ConfigMap, validateConfigMap)
	offer(c, "azureFile", s.AzureFile, func(f validation.Field, v *corev1.AzureFileVolumeSource) {
		validateAzureFile(f, v.SecretName, v.ShareName)
	})
	offer(c, "vsphereVolume", s.VsphereVolume, validateVsphere)
	offer(c, "photonPersistentDisk", s.PhotonPersistentDisk, validatePhoton)
	offer(c, "portworxVolume", s.PortworxVolume, validatePortworx)
	offer(c, "azureDisk", s.AzureDisk, validateAzureDisk)
	offer(c, "storageos", s.StorageOS, validateStorageOS)
	offer(c, "projected", s.Projected, validateProjected)
	offer(c, "scaleIO", s.ScaleIO, func(f validation.Field, v *corev1.ScaleIOVolumeSource) {
		validateScaleIO(f, v.Gateway, v.System, v.VolumeName)
	})
	offer(c, "csi", s.CSI, validateInlineCSI)
	offer(c, "ephemeral", s.Ephemeral, validateEphemeral)
	offer(c, "image", s.Image, func(f validation.Field, v *corev1.ImageVolumeSource) {
		if missesReference {
			f.Child("reference").Required("")
		}
		if policy := f.Child("pullPolicy"); policy.Present(string(v.PullPolicy)) {
			validation.OneOf(policy, v.PullPolicy, corev1.PullAlways, corev1.PullIfNotPresent, corev1.PullNever)
		}
	})
	c.close()
}

func validateEmptyDir(f validation.Field, v *corev1.EmptyDirVolumeSource) {
	if v.SizeLimit != nil && v.SizeLimit.Sign() < 0 {
		f.Child("sizeLimit").Forbidden("SizeLimit field must be a valid resource quantity")
	}
}

func defaultHostPath(v *corev1.HostPathVolumeSource) {
	if v != nil {
		setDefault(&v.Type, corev1.HostPathUnset)
	}
}

func validateHostPath(f validation.Field, v *corev1.HostPathVolumeSource) {
	if !f.Child("path").Present(v.Path) {
		return
	}
	NoBacksteps(f.Child("path"), v.Path)
	supported := []string{"", "BlockDevice", "CharDevice", "Directory", "DirectoryOrCreate", "File", "FileOrCreate", "Socket"}
	if v.Type != nil {
		validation.OneOf(f.Child("type"), string(*v.Type), supported...)
	}
}

func validateGitRepo(f validation.Field, v *corev1.GitRepoVolumeSource) {
	f.Child("repository").Present(v.Repository)
	DescendingPath(f.Child("directory"), v.Directory)
}

func validateInlineCSI(f validation.Field, v *corev1.CSIVolumeSource) {
	ValidateDriverName(f.Child("driver"), v.Driver)
	if ref := v.NodePublishSecretRef; ref != nil {
		if name := f.Child("nodePublishSecretRef", "name"); name.Present(ref.Name) {
			f.Child("name").DNSSubdomain(ref.Name)
		}
	}
}
