package volume

import (
	"cmp"
	"path"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/keelson/keelson/internal/resource/validation"
)

// DefaultPersistentSpec fills in the defaults of a PersistentVolume's source and capacity.
func DefaultPersistentSpec(spec *corev1.PersistentVolumeSpec) {
	RoundUp(spec.Capacity)
	defaultHostPath(spec.HostPath)
	defaultAzureDisk(spec.AzureDisk)
	if v := spec.ISCSI; v != nil {
		v.ISCSIInterface = cmp.Or(v.ISCSIInterface, "default")
	}
	if v := spec.RBD; v != nil {
		defaultRBD(&v.RBDPool, &v.RadosUser, &v.Keyring)
	}
	if v := spec.ScaleIO; v != nil {
		defaultScaleIO(&v.StorageMode, &v.FSType)
	}
}

// ValidatePersistentSpec checks the spec of the named PersistentVolume. An update may keep some faults of old, which is nil in a create.
func ValidatePersistentSpec(f validation.Field, name string, spec, old *corev1.PersistentVolumeSpec) {
	validatePersistentAccess(f, spec)
	capacity := f.Child("capacity")
	if len(spec.Capacity) == 0 {
		capacity.Required("")
	}
	if _, found := spec.Capacity[corev1.ResourceStorage]; !found || len(spec.Capacity) > 1 {
		capacity.NotSupported(spec.Capacity, "storage")
	}
	for name, size := range spec.Capacity {
		ValidateAmount(capacity.Key(string(name)), size)
		validateSize(capacity.Key(string(name)), size)
	}
	if policy := spec.PersistentVolumeReclaimPolicy; policy != "" {
		validation.OneOf(f.Child("persistentVolumeReclaimPolicy"), policy, "Delete", "Recycle", "Retain")
	}
	if spec.NodeAffinity != nil {
		validateNodeAffinity(f.Child("nodeAffinity", "required"), spec.NodeAffinity.Required, old)
	}
	validatePersistentSource(f, name, spec, spec.NodeAffinity != nil)
	if spec.StorageClassName != "" {
		f.Child("storageClassName").DNSSubdomain(spec.StorageClassName)
	}
	validateVolumeMode(f.Child("volumeMode"), spec.VolumeMode)

	class := spec.VolumeAttributesClassName
	at := f.Child("volumeAttributesClassName")
	switch {
	case class == nil:
		return
	case *class == "":
		at.Required("an empty string is disallowed")
	default:
		at.DNSSubdomain(*class)
	}
	if spec.CSI == nil {
		f.Child("csi").Required("has to be specified when using volumeAttributesClassName")
	}
}

// ValidateInlineSpec checks a spec that stands for a pod's own volume, translated to CSI.
func ValidateInlineSpec(f validation.Field, spec *corev1.PersistentVolumeSpec) {
	const context = " in the context of inline volumes"
	forbid := func(name string, set bool) {
		if set {
			f.Child(name).Forbidden("may not be specified" + context)
		}
	}
	forbid("claimRef", spec.ClaimRef != nil)
	forbid("capacity", len(spec.Capacity) > 0)
	if spec.CSI == nil {
		f.Child("csi").Required("has to be specified" + context)
	}
	validatePersistentAccess(f, spec)
	if policy := spec.PersistentVolumeReclaimPolicy; policy != "" && policy != corev1.PersistentVolumeReclaimRetain {
		f.Child("persistentVolumeReclaimPolicy").Forbidden("may only be Retain" + context)
	}
	forbid("nodeAffinity", spec.NodeAffinity != nil)
	validatePersistentSource(f, "", spec, false)
	forbid("storageClassName", spec.StorageClassName != "")
	if spec.VolumeMode != nil && *spec.VolumeMode != corev1.PersistentVolumeFilesystem {
		f.Child("volumeMode").Forbidden("may not specify volumeMode other than Filesystem" + context)
	}
}

// ValidateAmount requires a quantity whose whole value is not negative.
func ValidateAmount(f validation.Field, amount resource.Quantity) bool {
	if amount.Value() < 0 {
		f.Invalid(amount.Value(), "must be a valid resource quantity")
	}
	return amount.Value() >= 0
}

func validatePersistentAccess(f validation.Field, spec *corev1.PersistentVolumeSpec) {
	if len(spec.AccessModes) == 0 {
		f.Child("accessModes").Required("")
	}
	validateAccessModes(f.Child("accessModes"), spec.AccessModes)
}

func validateNodeAffinity(f validation.Field, required *corev1.NodeSelector, old *corev1.PersistentVolumeSpec) {
	if required == nil {
		f.Required("must specify required node constraints")
		return
	}
	values := validation.StrictValues
	if old != nil && old.NodeAffinity != nil && old.NodeAffinity.Required != nil &&
		!f.Passes(func(f validation.Field) { f.NodeSelector(old.NodeAffinity.Required) }) {
		values = validation.AnyValues
	}
	f.NodeSelectorWith(required, values)
}

func validatePersistentSource(f validation.Field, name string, s *corev1.PersistentVolumeSpec, hasAffinity bool) {
	c := &choice{volume: f}
	offer(c, "hostPath", s.HostPath, validateHostPath)
	offer(c, "gcePersistentDisk", s.GCEPersistentDisk, validateGCEDisk, "persistentDisk")
	offer(c, "awsElasticBlockStore", s.AWSElasticBlockStore, validateAWSDisk)
	offer(c, "glusterfs", s.Glusterfs, validatePersistentGlusterfs)
	offer(c, "flocker", s.Flocker, validateFlocker)
	offer(c, "nfs", s.NFS, validateNFS)
	offer(c, "rbd", s.RBD, func(f validation.Field, v *corev1.RBDPersistentVolumeSource) {
		validateRBD(f, v.CephMonitors, v.RBDImage)
	})
	offer(c, "quobyte", s.Quobyte, validateQuobyte)
	offer(c, "cephFS", s.CephFS, func(f validation.Field, v *corev1.CephFSPersistentVolumeSource) {
		validateMonitors(f, v.Monitors)
	}, "cephfs")
	offer(c, "iscsi", s.ISCSI, func(f validation.Field, v *corev1.ISCSIPersistentVolumeSource) { validatePersistentISCSI(f, name, v) })
	offer(c, "cinder", s.Cinder, func(f validation.Field, v *corev1.CinderPersistentVolumeSource) {
		f.Child("volumeID").Present(v.VolumeID)
		if v.SecretRef != nil {
			requireSecret(f.Child("secretRef"), v.SecretRef.Name, v.SecretRef.Namespace)
		}
	})
	offer(c, "fc", s.FC, validateFibreChannel)
	if v := s.FlexVolume; v != nil {
		// This source alone is accepted beside an earlier one.
		c.made = true
		validateFlex(f.Child("flexVolume"), v.Driver, v.Options)
	}
	offer(c, "azureFile", s.AzureFile, func(f validation.Field, v *corev1.AzureFilePersistentVolumeSource) {
		validateAzureFile(f, v.SecretName, v.ShareName)
		if v.SecretNamespace != nil {
			f.Child("secretNamespace").Present(*v.SecretNamespace)
		}
	})
	offer(c, "vsphereVolume", s.VsphereVolume, validateVsphere)
	offer(c, "photonPersistentDisk", s.PhotonPersistentDisk, validatePhoton)
	offer(c, "portworxVolume", s.PortworxVolume, validatePortworx)
	offer(c, "azureDisk", s.AzureDisk, validateAzureDisk)
	offer(c, "scaleIO", s.ScaleIO, func(f validation.Field, v *corev1.ScaleIOPersistentVolumeSource) {
		validateScaleIO(f, v.Gateway, v.System, v.VolumeName)
	})
	offer(c, "local", s.Local, func(local validation.Field, v *corev1.LocalVolumeSource) {
		if local.Child("path").Present(v.Path) {
			NoBacksteps(local.Child("path"), v.Path)
		}
		if !hasAffinity {
			f.Child("nodeAffinity").Required("Local volume requires node affinity")
		}
	})
	offer(c, "storageos", s.StorageOS, func(f validation.Field, v *corev1.StorageOSPersistentVolumeSource) {
		validateStorageOS(f, &corev1.StorageOSVolumeSource{VolumeName: v.VolumeName, VolumeNamespace: v.VolumeNamespace})
		if v.SecretRef != nil {
			requireSecret(f.Child("secretRef"), v.SecretRef.Name, v.SecretRef.Namespace)
		}
	})
	offer(c, "csi", s.CSI, validatePersistentCSI)
	c.close()

	if s.HostPath != nil && path.Clean(s.HostPath.Path) == "/" && s.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimRecycle {
		f.Child("persistentVolumeReclaimPolicy").Forbidden("may not be 'recycle' for a hostPath mount of '/'")
	}
}

func requireSecret(f validation.Field, name, namespace string) {
	f.Child("name").Present(name)
	f.Child("namespace").Present(namespace)
}

func validatePersistentGlusterfs(f validation.Field, v *corev1.GlusterfsPersistentVolumeSource) {
	validateGlusterfs(f, &corev1.GlusterfsVolumeSource{EndpointsName: v.EndpointsName, Path: v.Path})
	switch namespace, at := v.EndpointsNamespace, f.Child("endpointsNamespace"); {
	case namespace == nil:
	case *namespace == "":
		at.Invalid("", "if the endpointnamespace is set, it must be a valid namespace name")
	default:
		at.DNSLabel(*namespace)
	}
}

func validatePersistentISCSI(f validation.Field, name string, v *corev1.ISCSIPersistentVolumeSource) {
	if v.InitiatorName != nil && len(name+":"+v.TargetPortal) > maxISCSIName {
		f.Child("targetportal").Invalid(v.TargetPortal, iscsiNameTooLong)
	}
	target := &corev1.ISCSIVolumeSource{
		TargetPortal: v.TargetPortal, IQN: v.IQN, Lun: v.Lun, InitiatorName: v.InitiatorName,
		DiscoveryCHAPAuth: v.DiscoveryCHAPAuth, SessionCHAPAuth: v.SessionCHAPAuth,
	}
	if v.SecretRef != nil {
		target.SecretRef = &corev1.LocalObjectReference{Name: v.SecretRef.Name}
		f.Child("secretRef", "name").Present(v.SecretRef.Name)
	}
	validateISCSITarget(f, target, "must be valid format")
}

func validatePersistentCSI(f validation.Field, v *corev1.CSIPersistentVolumeSource) {
	ValidateDriverName(f.Child("driver"), v.Driver)
	f.Child("volumeHandle").Present(v.VolumeHandle)
	secret := func(field string, ref *corev1.SecretReference) {
		if ref == nil {
			return
		}
		if name := f.Child(field, "name"); name.Present(ref.Name) {
			name.DNSSubdomain(ref.Name)
		}
		if namespace := f.Child(field, "namespace"); namespace.Present(ref.Namespace) {
			namespace.DNSLabel(ref.Namespace)
		}
	}
	secret("controllerPublishSecretRef", v.ControllerPublishSecretRef)
	secret("controllerExpandSecretRef", v.ControllerExpandSecretRef)
	secret("nodePublishSecretRef", v.NodePublishSecretRef)
	secret("nodeExpandSecretRef", v.NodeExpandSecretRef)
}
