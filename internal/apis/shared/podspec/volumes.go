package podspec

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/apis/shared/volume"
	"github.com/keelson/keelson/internal/resource/validation"
)

// volumes validates the volumes, and notes the valid ones: only those can be mounted.
func (v *validator) volumes(spec validation.Field) {
	if len(v.spec.Volumes) == 0 {
		return
	}
	// The claim of an ephemeral volume is named after the pod, which a template does not know.
	podName := ""
	if v.isPod {
		podName = v.meta.Name
	}
	var ownClaims set[string]
	for i := range v.spec.Volumes {
		if vol := &v.spec.Volumes[i]; vol.Ephemeral != nil && podName != "" {
			ownClaims.add(podName + "-" + vol.Name)
		}
	}
	v.mountable = make(map[string]*corev1.Volume, len(v.spec.Volumes))
	list := spec.Child("volumes")
	for i := range v.spec.Volumes {
		f, vol, before := list.Index(i), &v.spec.Volumes[i], list.Count()
		volume.ValidateSource(f, vol.Name, &vol.VolumeSource, v.missesReference(vol.Image))
		if vol.Ephemeral != nil && podName != "" && vol.Name != "" {
			claim := podName + "-" + vol.Name
			for _, complaint := range validation.SubdomainName(claim, false) {
				f.Child("name").Invalid(vol.Name, fmt.Sprintf("PVC name %q: %v", claim, complaint))
			}
		}
		required(f, "name", vol.Name, validation.Field.DNSLabel)
		if v.mountable[vol.Name] != nil {
			f.Child("name").Duplicate(vol.Name)
		}
		if f.Count() == before {
			v.mountable[vol.Name] = vol
		}
		if claim := vol.PersistentVolumeClaim; claim != nil && ownClaims.has(claim.ClaimName) {
			f.Child("persistentVolumeClaim", "claimName").
				Invalid(claim.ClaimName, "must not reference a PVC that gets created for an ephemeral volume")
		}
	}
}

// missesReference reports whether an image volume lacks a reference that it needs.
// Before 1.37 a template may leave that to its controller.
func (v *validator) missesReference(image *corev1.ImageVolumeSource) bool {
	if image == nil || image.Reference != "" {
		return false
	}
	return v.isPod || v.Level.AtLeast(37) && v.enforces(imageReference)
}

func (v *validator) tokensHaveAccount(spec validation.Field) {
	if v.spec.ServiceAccountName != "" {
		return
	}
	for i := range v.spec.Volumes {
		if projected := v.spec.Volumes[i].Projected; projected != nil {
			for j, source := range projected.Sources {
				if source.ServiceAccountToken != nil {
					spec.Child("volumes").Index(i).Child("projected", "sources").Index(j).Child("serviceAccountToken").
						Forbidden("must not be specified when serviceAccountName is not set")
				}
			}
		}
	}
}

func (v *validator) mounts(container validation.Field, c *corev1.Container) {
	if len(c.VolumeMounts) == 0 {
		return
	}
	var paths, deviceNames, devicePaths set[string]
	for _, device := range c.VolumeDevices {
		deviceNames.add(device.Name)
		devicePaths.add(device.DevicePath)
	}
	list := container.Child("volumeMounts")
	for i := range c.VolumeMounts {
		f, mount := list.Index(i), &c.VolumeMounts[i]
		present(f, "name", mount.Name)
		if v.mountable[mount.Name] == nil {
			f.Child("name").NotFound(mount.Name)
		}
		present(f, "mountPath", mount.MountPath)
		if !paths.add(mount.MountPath) {
			f.Child("mountPath").Invalid(mount.MountPath, "must be unique")
		}
		if deviceNames.has(mount.Name) {
			f.Child("name").Invalid(mount.Name, "must not already exist in volumeDevices")
		}
		if devicePaths.has(mount.MountPath) {
			f.Child("mountPath").Invalid(mount.MountPath, "must not already exist as a path in volumeDevices")
		}
		// Most errors from here on name the list, and no element of it.
		if mount.SubPath != "" {
			volume.DescendingPath(list.Child("subPath"), mount.SubPath)
		}
		if mount.SubPathExpr != "" && mount.SubPath != "" {
			f.Child("subPathExpr").Invalid(mount.SubPathExpr, "subPathExpr and subPath are mutually exclusive")
		}
		if mount.SubPathExpr != "" {
			volume.DescendingPath(list.Child("subPathExpr"), mount.SubPathExpr)
		}
		if mount.MountPropagation != nil {
			propagation(list.Child("mountPropagation"), *mount.MountPropagation, c)
		}
		if mount.RecursiveReadOnly != nil {
			recursiveReadOnly(list.Child("recursiveReadOnly"), mount)
		}
	}
}

func propagation(f validation.Field, mode corev1.MountPropagationMode, c *corev1.Container) {
	validation.OneOf(f, mode, corev1.MountPropagationBidirectional, corev1.MountPropagationHostToContainer, corev1.MountPropagationNone)
	privileged := c.SecurityContext != nil && ptr.Deref(c.SecurityContext.Privileged, false)
	if mode == corev1.MountPropagationBidirectional && !privileged {
		f.Forbidden("Bidirectional mount propagation is available only to privileged containers")
	}
}

func recursiveReadOnly(f validation.Field, mount *corev1.VolumeMount) {
	mode := *mount.RecursiveReadOnly
	known := validation.OneOf(f, mode, corev1.RecursiveReadOnlyDisabled, corev1.RecursiveReadOnlyEnabled, corev1.RecursiveReadOnlyIfPossible)
	if !known || mode == corev1.RecursiveReadOnlyDisabled {
		return
	}
	if !mount.ReadOnly {
		f.Forbidden("may only be specified when readOnly is true")
	}
	if ptr.Deref(mount.MountPropagation, corev1.MountPropagationNone) != corev1.MountPropagationNone {
		f.Forbidden("may only be specified when mountPropagation is None or not specified")
	}
}

func (v *validator) devices(container validation.Field, c *corev1.Container) {
	if len(c.VolumeDevices) == 0 {
		return
	}
	var names, paths, mountNames, mountPaths set[string]
	for _, mount := range c.VolumeMounts {
		mountNames.add(mount.Name)
		mountPaths.add(mount.MountPath)
	}
	for i, device := range c.VolumeDevices {
		f := container.Child("volumeDevices").Index(i)
		name, path := f.Child("name"), f.Child("devicePath")
		name.Present(device.Name)
		if !names.add(device.Name) {
			name.Invalid(device.Name, "must be unique")
		}
		switch vol := v.mountable[device.Name]; {
		case vol == nil:
			name.NotFound(device.Name)
		case vol.PersistentVolumeClaim == nil && vol.Ephemeral == nil:
			name.Invalid(device.Name, "can only use volume source type of PersistentVolumeClaim or Ephemeral for block mode")
		}
		path.Present(device.DevicePath)
		if paths.has(device.DevicePath) {
			path.Invalid(device.DevicePath, "must be unique")
		}
		if slices.Contains(strings.Split(device.DevicePath, "/"), "..") {
			path.Invalid(device.DevicePath, "can not contain backsteps ('..')")
		} else {
			paths.add(device.DevicePath)
		}
		if mountNames.has(device.Name) {
			name.Invalid(device.Name, "must not already exist in volumeMounts")
		}
		if mountPaths.has(device.DevicePath) {
			path.Invalid(device.DevicePath, "must not already exist as a path in volumeMounts")
		}
	}
}
