package podspec

import (
	"fmt"
	"strings"
	"unicode"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/resource/validation"
)

const (
	maxCredentialSpecKiB = 64
	maxWindowsDomain     = 256
	maxWindowsUser       = 104
)

func (v *validator) operatingSystem(spec validation.Field) {
	if v.spec.OS == nil {
		return
	}
	switch name := v.spec.OS.Name; name {
	case corev1.Linux:
		v.linuxOnly(spec)
	case corev1.Windows:
		v.windowsOnly(spec)
	case "":
		spec.Child("os", "name").Required("")
	default:
		validation.OneOf(spec.Child("os"), name, corev1.Linux, corev1.Windows)
	}
}

func (v *validator) linuxOnly(spec validation.Field) {
	const detail = "windows options cannot be set for a linux pod"
	if s := v.spec.SecurityContext; s != nil && s.WindowsOptions != nil {
		spec.Child("securityContext", "windowsOptions").Forbidden(detail)
	}
	for place, c := range Containers(v.spec) {
		if s := c.SecurityContext; s != nil && s.WindowsOptions != nil {
			place.In(spec).Child("securityContext", "windowsOptions").Forbidden(detail)
		}
	}
}

func (v *validator) windowsOnly(spec validation.Field) {
	const detail = "cannot be set for a windows pod"
	forbid(spec, detail, use{"hostUsers", v.spec.HostUsers != nil}, use{"hostPID", v.spec.HostPID},
		use{"hostIPC", v.spec.HostIPC}, use{"shareProcessNamespace", v.spec.ShareProcessNamespace != nil})
	if s := v.spec.SecurityContext; s != nil {
		forbid(spec.Child("securityContext"), detail,
			use{"appArmorProfile", s.AppArmorProfile != nil}, use{"seLinuxOptions", s.SELinuxOptions != nil},
			use{"seccompProfile", s.SeccompProfile != nil}, use{"fsGroup", s.FSGroup != nil},
			use{"fsGroupChangePolicy", s.FSGroupChangePolicy != nil}, use{"sysctls", len(s.Sysctls) > 0},
			use{"runAsUser", s.RunAsUser != nil}, use{"runAsGroup", s.RunAsGroup != nil},
			use{"supplementalGroups", s.SupplementalGroups != nil},
			use{"supplementalGroupsPolicy", s.SupplementalGroupsPolicy != nil},
			use{"seLinuxChangePolicy", s.SELinuxChangePolicy != nil})
	}
	for place, c := range Containers(v.spec) {
		if s := c.SecurityContext; s != nil {
			forbid(place.In(spec).Child("securityContext"), detail,
				use{"appArmorProfile", s.AppArmorProfile != nil}, use{"seLinuxOptions", s.SELinuxOptions != nil},
				use{"seccompProfile", s.SeccompProfile != nil}, use{"capabilities", s.Capabilities != nil},
				use{"readOnlyRootFilesystem", s.ReadOnlyRootFilesystem != nil}, use{"privileged", s.Privileged != nil},
				use{"allowPrivilegeEscalation", s.AllowPrivilegeEscalation != nil}, use{"procMount", s.ProcMount != nil},
				use{"runAsUser", s.RunAsUser != nil}, use{"runAsGroup", s.RunAsGroup != nil})
		}
	}
}

func windowsOptions(context validation.Field, options *corev1.WindowsSecurityContextOptions) {
	if options == nil {
		return
	}
	f := context.Child("windowsOptions")
	if name := options.GMSACredentialSpecName; name != nil {
		f.Child("gmsaCredentialSpecName").DNSSubdomain(*name)
	}
	switch credentials := options.GMSACredentialSpec; {
	case credentials == nil:
	case *credentials == "":
		f.Child("gmsaCredentialSpec").Invalid(credentials, "gmsaCredentialSpec cannot be an empty string")
	case len(*credentials) > maxCredentialSpecKiB<<10:
		f.Child("gmsaCredentialSpec").Invalid(credentials, fmt.Sprintf("gmsaCredentialSpec size must be under %d KiB", maxCredentialSpecKiB))
	}
	if name := options.RunAsUserName; name != nil {
		f.Child("runAsUserName").Format(*name, windowsUserProblems)
	}
}

// windowsUserProblems lists what is wrong with a name of the form USER or DOMAIN\USER.
func windowsUserProblems(name string) []string {
	switch {
	case name == "":
		return []string{"runAsUserName cannot be an empty string"}
	case strings.ContainsFunc(name, func(r rune) bool { return r <= unicode.MaxASCII && unicode.IsControl(r) }):
		return []string{"runAsUserName cannot contain control characters"}
	case strings.Count(name, `\`) > 1:
		return []string{"runAsUserName cannot contain more than one backslash"}
	}
	var problems []string
	note := func(broken bool, problem string) {
		if broken {
			problems = append(problems, "runAsUserName's "+problem)
		}
	}
	user := name
	if domain, rest, qualified := strings.Cut(name, `\`); qualified {
		user = rest
		note(len(domain) >= maxWindowsDomain, fmt.Sprintf("Domain length must be under %d characters", maxWindowsDomain))
		note(!isNetBIOSName(domain) && !isWindowsDNSName(domain), "Domain doesn't match the NetBios nor the DNS format")
	}
	note(user == "", "User cannot be empty")
	note(len(user) > maxWindowsUser, fmt.Sprintf("User length must not be longer than %d characters", maxWindowsUser))
	note(only(user, ". "), "User cannot contain only periods or spaces")
	note(strings.ContainsAny(user, `"/\:;|=,+*?<>@[]`), `User cannot contain the following characters: "/\:;|=,+*?<>@[]`)
	return problems
}

func isNetBIOSName(name string) bool {
	return name != "" && name[0] != '.' && len([]rune(name)) <= 15 && !strings.ContainsAny(name, `\/:*?"<>|`)
}

func isWindowsDNSName(name string) bool {
	for label := range strings.SplitSeq(name, ".") {
		if !only(label, alnum+"-") || len(label) > 63 || strings.Trim(label, "-") != label {
			return false
		}
	}
	return true
}

// hostProcess requires that all of a pod's containers run as processes of a Windows host, or none.
func (v *validator) hostProcess(spec validation.Field) {
	var shared *bool
	if s := v.spec.SecurityContext; s != nil && s.WindowsOptions != nil {
		shared = s.WindowsOptions.HostProcess
	}
	all, onHost := 0, 0
	for place, c := range Containers(v.spec) {
		own := shared
		if s := c.SecurityContext; s != nil && s.WindowsOptions != nil && s.WindowsOptions.HostProcess != nil {
			own = s.WindowsOptions.HostProcess
		}
		if shared != nil && *own != *shared {
			place.In(spec).Child("securityContext", "windowsOptions", "hostProcess").Invalid(*own,
				fmt.Sprintf("pod hostProcess value must be identical if both are specified, was %v", *shared))
		}
		all++
		if ptr.Deref(own, false) {
			onHost++
		}
	}
	if onHost == 0 {
		return
	}
	if onHost != all {
		spec.Invalid("", "If pod contains any hostProcess containers then all containers must be HostProcess containers")
	}
	if !v.spec.HostNetwork {
		spec.Child("hostNetwork").Invalid(false, "hostNetwork must be true if pod contains any hostProcess containers")
	}
	if !v.AllowPrivileged {
		spec.Forbidden("hostProcess containers are disallowed by cluster policy")
	}
}

const (
	lowerAlnum = "abcdefghijklmnopqrstuvwxyz0123456789"
	alnum      = "ABCDEFGHIJKLMNOPQRSTUVWXYZ" + lowerAlnum
)

// only reports whether s has characters, all of them from the set.
func only(s, set string) bool { return s != "" && strings.Trim(s, set) == "" }
