package podsecurity

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilvalidation "k8s.io/apimachinery/pkg/util/validation"
	configv1 "k8s.io/pod-security-admission/admission/api/v1"
	"k8s.io/pod-security-admission/api"

	"github.com/keelson/keelson/internal/resource/validation"
)

// Configuration is a PodSecurityConfiguration. The zero value allows everything where no label says otherwise.
type Configuration struct {
	metav1.TypeMeta `json:",inline"`
	Defaults        configv1.PodSecurityDefaults   `json:"defaults"`
	Exemptions      configv1.PodSecurityExemptions `json:"exemptions"`
}

// Settings are a Configuration that has been checked.
type Settings struct {
	defaults api.Policy
	exempt   configv1.PodSecurityExemptions
}

// Settings checks the configuration, which is at f.
func (c Configuration) Settings(f validation.Field) Settings {
	mode := func(name, level, version string) (parsed api.LevelVersion) {
		var err error
		if parsed.Level, err = api.ParseLevel(cmp.Or(level, string(api.LevelPrivileged))); err != nil {
			f.Child("defaults", name).Invalid(level, err.Error())
		}
		if parsed.Version, err = api.ParseVersion(cmp.Or(version, api.VersionLatest)); err != nil {
			f.Child("defaults", name+"-version").Invalid(version, err.Error())
		}
		return parsed
	}
	names := func(list string, values []string, rule func(string) []string) {
		seen := map[string]bool{}
		for i, value := range values {
			if at := f.Child("exemptions", list).Index(i); at.Present(value) && at.Format(value, rule) && seen[value] {
				at.Duplicate(value)
			}
			seen[value] = true
		}
	}
	names("namespaces", c.Exemptions.Namespaces, utilvalidation.IsDNS1123Label)
	names("runtimeClasses", c.Exemptions.RuntimeClasses, utilvalidation.IsDNS1123Subdomain)
	names("usernames", c.Exemptions.Usernames, func(string) []string { return nil })
	d := c.Defaults
	return Settings{exempt: c.Exemptions, defaults: api.Policy{
		Enforce: mode("enforce", d.Enforce, d.EnforceVersion), Audit: mode("audit", d.Audit, d.AuditVersion), Warn: mode("warn", d.Warn, d.WarnVersion),
	}}
}
