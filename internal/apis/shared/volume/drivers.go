package volume

import (
	"cmp"
	"net"
	"path"
	"regexp"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	utilvalidation "k8s.io/apimachinery/pkg/util/validation"

	"github.com/keelson/keelson/internal/resource/validation"
)

// The sources in this file are storage systems, which both pods and PersistentVolumes can name.

// ValidateDriverName checks the name of a CSI driver, in which case does not matter.
func ValidateDriverName(f validation.Field, name string) {
	f.Present(name)
	f.MaxLength(name, 63)
	f.Problems(name, utilvalidation.IsDNS1123Subdomain(strings.ToLower(name)))
}

// validateByte requires 0 to 255. For some fields kube-apiserver's message says that the range begins at 1, though 0 passes.
func validateByte(f validation.Field, value int32, least int) {
	if value < 0 || value > 255 {
		f.Invalid(value, utilvalidation.InclusiveRangeError(least, 255))
	}
}

func validateGCEDisk(f validation.Field, v *corev1.GCEPersistentDiskVolumeSource) {
	f.Child("pdName").Present(v.PDName)
	validateByte(f.Child("partition"), v.Partition, 1)
}

func validateAWSDisk(f validation.Field, v *corev1.AWSElasticBlockStoreVolumeSource) {
	f.Child("volumeID").Present(v.VolumeID)
	validateByte(f.Child("partition"), v.Partition, 1)
}

func validateNFS(f validation.Field, v *corev1.NFSVolumeSource) {
	f.Child("server").Present(v.Server)
	f.Child("path").Present(v.Path)
	if !path.IsAbs(v.Path) {
		f.Child("path").Invalid(v.Path, "must be an absolute path")
	}
}

const (
	maxISCSIName     = 64
	iscsiNameTooLong = "Total length of <volume name>:<iscsi.targetPortal> must be under 64 characters if iscsi.initiatorName is specified."
)

// iscsiName matches the three forms of RFC 3720 and RFC 3980.
var iscsiName = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?s)^(eui.[[:alnum:]]{16}|naa.[[:alnum:]]{32})$|iqn\.\d{4}-\d{2}\.[[:alnum:].-]+:[^,;*&$|\s]+$`)
})

func validateISCSIName(f validation.Field, name, unknownForm string) {
	switch form := name[:min(3, len(name))]; {
	case form != "iqn" && form != "eui" && form != "naa":
		f.Invalid(name, unknownForm)
	case !iscsiName().MatchString(name):
		f.Invalid(name, "must be valid format")
	}
}

func validateISCSI(f validation.Field, v *corev1.ISCSIVolumeSource) {
	validateISCSITarget(f, v, "must be valid format starting with iqn, eui, or naa")
}

func validateISCSITarget(f validation.Field, v *corev1.ISCSIVolumeSource, unknownForm string) {
	f.Child("targetPortal").Present(v.TargetPortal)
	if f.Child("iqn").Present(v.IQN) {
		validateISCSIName(f.Child("iqn"), v.IQN, unknownForm)
	}
	validateByte(f.Child("lun"), v.Lun, 0)
	if (v.DiscoveryCHAPAuth || v.SessionCHAPAuth) && v.SecretRef == nil {
		f.Child("secretRef").Required("")
	}
	if v.InitiatorName != nil {
		validateISCSIName(f.Child("initiatorname"), *v.InitiatorName, unknownForm)
	}
}

func validateGlusterfs(f validation.Field, v *corev1.GlusterfsVolumeSource) {
	f.Child("endpoints").Present(v.EndpointsName)
	f.Child("path").Present(v.Path)
}

func validateFlocker(f validation.Field, v *corev1.FlockerVolumeSource) {
	if v.DatasetName == "" && v.DatasetUUID == "" {
		f.Required("one of datasetName and datasetUUID is required")
	}
	if v.DatasetName != "" && v.DatasetUUID != "" {
		f.Invalid("resource", "datasetName and datasetUUID can not be specified simultaneously")
	}
	if strings.Contains(v.DatasetName, "/") {
		f.Child("datasetName").Invalid(v.DatasetName, "must not contain '/'")
	}
}

func defaultRBD(pool, user, keyring *string) {
	*pool, *user, *keyring = cmp.Or(*pool, "rbd"), cmp.Or(*user, "admin"), cmp.Or(*keyring, "/etc/ceph/keyring")
}

func validateRBD(f validation.Field, monitors []string, image string) {
	validateMonitors(f, monitors)
	f.Child("image").Present(image)
}

func validateMonitors(f validation.Field, monitors []string) {
	if len(monitors) == 0 {
		f.Child("monitors").Required("")
	}
}

func validateCinder(f validation.Field, v *corev1.CinderVolumeSource) {
	f.Child("volumeID").Present(v.VolumeID)
	if v.SecretRef != nil {
		f.Child("secretRef", "name").Present(v.SecretRef.Name)
	}
}

func validateQuobyte(f validation.Field, v *corev1.QuobyteVolumeSource) {
	const form = "must be a host:port pair or multiple pairs separated by commas"
	switch {
	case v.Registry == "":
		f.Child("registry").Required(form)
	case len(v.Tenant) > 64:
		f.Child("tenant").Required("must be a UUID and may not exceed a length of 64 characters")
	default:
		for pair := range strings.SplitSeq(v.Registry, ",") {
			if _, _, err := net.SplitHostPort(pair); err != nil {
				f.Child("registry").Invalid(v.Registry, form)
			}
		}
	}
	f.Child("volume").Present(v.Volume)
}

func validateFibreChannel(f validation.Field, v *corev1.FCVolumeSource) {
	targets := f.Child("targetWWNs")
	switch {
	case len(v.TargetWWNs) == 0 && len(v.WWIDs) == 0:
		targets.Required("must specify either targetWWNs or wwids, but not both")
	case len(v.TargetWWNs) > 0 && len(v.WWIDs) > 0:
		targets.Invalid(v.TargetWWNs, "targetWWNs and wwids can not be specified simultaneously")
	}
	switch {
	case len(v.TargetWWNs) == 0:
	case v.Lun == nil:
		f.Child("lun").Required("lun is required if targetWWNs is specified")
	default:
		validateByte(f.Child("lun"), *v.Lun, 0)
	}
}

func validateFlex(f validation.Field, driver string, options map[string]string) {
	f.Child("driver").Present(driver)
	for key := range options {
		domain, _, _ := strings.Cut(key, "/")
		domain = "." + strings.ToLower(domain)
		if strings.HasSuffix(domain, ".kubernetes.io") || strings.HasSuffix(domain, ".k8s.io") {
			f.Child("options").Key(key).Invalid(key, "kubernetes.io and k8s.io namespaces are reserved")
		}
	}
}

func validateAzureFile(f validation.Field, secret, share string) {
	f.Child("secretName").Present(secret)
	f.Child("shareName").Present(share)
}

func defaultAzureDisk(v *corev1.AzureDiskVolumeSource) {
	if v != nil {
		setDefault(&v.CachingMode, corev1.AzureDataDiskCachingReadWrite)
		setDefault(&v.Kind, corev1.AzureSharedBlobDisk)
		setDefault(&v.FSType, "ext4")
		setDefault(&v.ReadOnly, false)
	}
}

func validateAzureDisk(f validation.Field, v *corev1.AzureDiskVolumeSource) {
	f.Child("diskName").Present(v.DiskName)
	f.Child("diskURI").Present(v.DataDiskURI)
	if v.CachingMode != nil {
		validation.OneOf(f.Child("cachingMode"), *v.CachingMode, "None", "ReadOnly", "ReadWrite")
	}
	if v.Kind == nil {
		return
	}
	validation.OneOf(f.Child("kind"), *v.Kind, "Dedicated", "Managed", "Shared")
	prefix, rest := "https://", "{account-name}.blob.core.windows.net/{container-name}/{disk-name}.vhd"
	if *v.Kind == corev1.AzureManagedDisk {
		prefix, rest = "/subscriptions/", "{sub-id}/resourcegroups/{group-name}/providers/microsoft.compute/disks/{disk-id}"
	}
	if !strings.HasPrefix(v.DataDiskURI, prefix) {
		f.Child("diskURI").NotSupported(v.DataDiskURI, prefix+rest)
	}
}

func validateVsphere(f validation.Field, v *corev1.VsphereVirtualDiskVolumeSource) {
	f.Child("volumePath").Present(v.VolumePath)
}

func validatePhoton(f validation.Field, v *corev1.PhotonPersistentDiskVolumeSource) {
	f.Child("pdID").Present(v.PdID)
}

func validatePortworx(f validation.Field, v *corev1.PortworxVolumeSource) {
	f.Child("volumeID").Present(v.VolumeID)
}

func validateStorageOS(f validation.Field, v *corev1.StorageOSVolumeSource) {
	if f.Child("volumeName").Present(v.VolumeName) {
		f.Child("volumeName").DNSLabel(v.VolumeName)
	}
	if v.VolumeNamespace != "" {
		f.Child("volumeNamespace").DNSLabel(v.VolumeNamespace)
	}
	if v.SecretRef != nil {
		f.Child("secretRef", "name").Present(v.SecretRef.Name)
	}
}

func defaultScaleIO(mode, fsType *string) {
	*mode, *fsType = cmp.Or(*mode, "ThinProvisioned"), cmp.Or(*fsType, "xfs")
}

func validateScaleIO(f validation.Field, gateway, system, volume string) {
	f.Child("gateway").Present(gateway)
	f.Child("system").Present(system)
	f.Child("volumeName").Present(volume)
}
