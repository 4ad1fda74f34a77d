package podspec

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	utilvalidation "k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/apis/shared/volume"
	"github.com/keelson/keelson/internal/resource/validation"
)

const (
	maxSysctlName   = 253
	maxAppArmorName = 4095
	sysctlPattern   = `^([a-z0-9]([-_a-z0-9]*[a-z0-9])?[\./])*[a-z0-9]([-_a-z0-9]*[a-z0-9])?$`
)

func (v *validator) podSecurity(spec validation.Field) {
	s := v.spec.SecurityContext
	if s == nil {
		return
	}
	f := spec.Child("securityContext")
	identity(f, "fsGroup", s.FSGroup)
	identity(f, "runAsUser", s.RunAsUser)
	identity(f, "runAsGroup", s.RunAsGroup)
	for i, group := range s.SupplementalGroups {
		f.Child("supplementalGroups").Index(i).Problems(group, utilvalidation.IsValidGroupID(group))
	}
	if v.spec.HostPID && ptr.Deref(v.spec.ShareProcessNamespace, false) {
		f.Child("shareProcessNamespace").Invalid(true, "ShareProcessNamespace and HostPID cannot both be enabled")
	}
	v.sysctls(f, s.Sysctls)
	if policy := s.FSGroupChangePolicy; policy != nil {
		validation.OneOf(f.Child("fsGroupChangePolicy"), *policy, corev1.FSGroupChangeAlways, corev1.FSGroupChangeOnRootMismatch)
	}
	seccomp(f, s.SeccompProfile)
	windowsOptions(f, s.WindowsOptions)
	appArmor(f, s.AppArmorProfile)
	if policy := s.SupplementalGroupsPolicy; policy != nil {
		validation.OneOf(f.Child("supplementalGroupsPolicy"), *policy, corev1.SupplementalGroupsPolicyMerge, corev1.SupplementalGroupsPolicyStrict)
	}
	if policy := s.SELinuxChangePolicy; policy != nil {
		supported := []corev1.PodSELinuxChangePolicy{corev1.SELinuxChangePolicyMountOption, corev1.SELinuxChangePolicyRecursive}
		hadPolicy := v.old != nil && v.old.spec.SecurityContext != nil && v.old.spec.SecurityContext.SELinuxChangePolicy != nil
		if !hadPolicy && !f.Enabled("SELinuxMount") {
			supported = supported[1:]
		}
		validation.OneOf(f.Child("seLinuxChangePolicy"), *policy, supported...)
	}
}

// identity validates the number of a user or group.
func identity(f validation.Field, name string, id *int64) {
	if id != nil {
		if complaints := utilvalidation.IsValidUserID(*id); len(complaints) > 0 {
			f.Child(name).Problems(*id, complaints)
		}
	}
}

func (v *validator) sysctls(context validation.Field, sysctls []corev1.Sysctl) {
	var names set[string]
	for i, sysctl := range sysctls {
		f, name := context.Child("sysctls").Index(i).Child("name"), sysctl.Name
		switch fresh := names.add(name); {
		case name == "":
			f.Required("")
		case !isSysctlName(name):
			f.Invalid(name, fmt.Sprintf("must have at most %d characters and match regex %s", maxSysctlName, sysctlPattern))
		case !fresh:
			f.Duplicate(name)
		}
		switch namespace := sysctlNamespace(name); {
		case namespace == "net" && v.spec.HostNetwork && v.enforces(hostNamespaceSysctls):
			f.Invalid(name, "may not be specified when 'hostNetwork' is true")
		case namespace == "ipc" && v.spec.HostIPC && v.enforces(hostNamespaceSysctls):
			f.Invalid(name, "may not be specified when 'hostIPC' is true")
		}
	}
}

func isSysctlName(name string) bool {
	for part := range strings.SplitSeq(strings.ReplaceAll(name, "/", "."), ".") {
		if !only(part, lowerAlnum+"-_") || strings.Trim(part, "-_") != part {
			return false
		}
	}
	return len(name) <= maxSysctlName
}

// sysctlNamespace returns the kernel namespace that a setting belongs to, if any.
func sysctlNamespace(name string) string {
	name = strings.ReplaceAll(name, "/", ".")
	switch name {
	case "kernel.sem", "kernel.shm", "kernel.shmall", "kernel.shmmax", "kernel.shmmni", "kernel.shm_rmid_forced",
		"kernel.msg", "kernel.msgmax", "kernel.msgmnb", "kernel.msgmni":
		return "ipc"
	}
	switch {
	case strings.HasPrefix(name, "fs.mqueue."):
		return "ipc"
	case strings.HasPrefix(name, "net."):
		return "net"
	}
	return ""
}

func (v *validator) containerSecurity(f validation.Field, s *corev1.SecurityContext) {
	privileged := ptr.Deref(s.Privileged, false)
	if privileged && !v.AllowPrivileged {
		f.Child("privileged").Forbidden("disallowed by cluster policy")
	}
	identity(f, "runAsUser", s.RunAsUser)
	identity(f, "runAsGroup", s.RunAsGroup)
	if s.ProcMount != nil {
		mount := f.Child("procMount")
		validation.OneOf(mount, *s.ProcMount, corev1.DefaultProcMount, corev1.UnmaskedProcMount)
		if *s.ProcMount == corev1.UnmaskedProcMount && ptr.Deref(v.spec.HostUsers, true) {
			mount.Invalid(s.ProcMount, "`hostUsers` must be false to use `Unmasked`")
		}
	}
	seccomp(f, s.SeccompProfile)
	if !ptr.Deref(s.AllowPrivilegeEscalation, true) {
		if privileged {
			f.Invalid(validation.Internal(s), "cannot set `allowPrivilegeEscalation` to false and `privileged` to true")
		}
		addsAdmin := s.Capabilities != nil && slices.Contains(s.Capabilities.Add, "CAP_SYS_ADMIN")
		if addsAdmin && (!f.Level().AtLeast(37) || v.enforces(sysAdminEscalation)) {
			f.Invalid(validation.Internal(s), "cannot set `allowPrivilegeEscalation` to false and `capabilities.Add` CAP_SYS_ADMIN")
		}
	}
	windowsOptions(f, s.WindowsOptions)
	appArmor(f, s.AppArmorProfile)
}

func seccomp(context validation.Field, profile *corev1.SeccompProfile) {
	if profile == nil {
		return
	}
	f := context.Child("seccompProfile")
	if profile.Type == "" {
		f.Child("type").Required("type is required when seccompProfile is set")
	} else {
		choice(f, "type", profile.Type,
			corev1.SeccompProfileTypeLocalhost, corev1.SeccompProfileTypeRuntimeDefault, corev1.SeccompProfileTypeUnconfined)
	}
	switch local, path := profile.Type == corev1.SeccompProfileTypeLocalhost, profile.LocalhostProfile; {
	case local && path == nil:
		f.Child("localhostProfile").Required("must be set when seccomp type is Localhost")
	case local:
		volume.DescendingPath(f.Child("localhostProfile"), *path)
	case path != nil:
		f.Child("localhostProfile").Invalid(validation.Internal(profile), "can only be set when seccomp type is Localhost")
	}
}

func appArmor(context validation.Field, profile *corev1.AppArmorProfile) {
	if profile == nil {
		return
	}
	f := context.Child("appArmorProfile")
	name, local := ptr.Deref(profile.LocalhostProfile, ""), f.Child("localhostProfile")
	switch profile.Type {
	case "":
		f.Child("type").Required("type is required when appArmorProfile is set")
	case corev1.AppArmorProfileTypeLocalhost:
		if name == "" {
			local.Required("must be set when AppArmor type is Localhost")
		} else if name != strings.TrimSpace(name) {
			local.Invalid(name, "must not be padded with whitespace")
		}
		local.MaxLength(name, maxAppArmorName)
	case corev1.AppArmorProfileTypeRuntimeDefault, corev1.AppArmorProfileTypeUnconfined:
		if profile.LocalhostProfile != nil {
			local.Invalid(name, "can only be set when AppArmor type is Localhost")
		}
	default:
		f.Child("type").NotSupported(profile.Type, "Localhost", "RuntimeDefault", "Unconfined")
	}
}

// userNamespace keeps a pod that has its own users out of the host's other namespaces.
func (v *validator) userNamespace(f validation.Field) {
	if ptr.Deref(v.spec.HostUsers, true) {
		return
	}
	const detail = "when `hostUsers` is false"
	forbid(f, detail, use{"hostNetwork", v.spec.HostNetwork}, use{"HostPID", v.spec.HostPID}, use{"HostIPC", v.spec.HostIPC})
	for place, c := range Containers(v.spec) {
		if len(c.VolumeDevices) > 0 && v.enforces(userNamespaceDevices) {
			place.In(f).Child("volumeDevices").Forbidden(detail)
		}
	}
}
