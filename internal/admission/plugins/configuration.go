package plugins

import (
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/keelson/keelson/internal/admission/plugins/podsecurity"
	"github.com/keelson/keelson/internal/admission/plugins/resourcequota"
	"github.com/keelson/keelson/internal/encoding/configfile"
	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/resource/validation"
)

const configGroup = "apiserver.config.k8s.io"

// settings are what the configuration file says.
type settings struct {
	podSecurity   podsecurity.Settings
	quota         resourcequota.Configuration
	nodeSelectors map[string]string
	// manifestDirs has the staticManifestsDir of each plugin that has one.
	manifestDirs map[string]string
}

// A configurationFile is an AdmissionConfiguration whose plugins' own configurations are of type C.
type configurationFile[C any] struct {
	metav1.TypeMeta `json:",inline"`
	Plugins         []struct {
		Name          string `json:"name"`
		Path          string `json:"path"`
		Configuration *C     `json:"configuration"`
	} `json:"plugins"`
}

// pluginConfiguration has the fields of every plugin's configuration, so that one strict reading finds any line.
type pluginConfiguration struct {
	podsecurity.Configuration `json:",inline"`
	LimitedResources          []resourcequota.LimitedResource `json:"limitedResources"`
	NodeSelectors             map[string]string               `json:"podNodeSelectorPluginConfig"`
	KubeConfigFile            string                          `json:"kubeConfigFile"`
	StaticManifestsDir        string                          `json:"staticManifestsDir"`
}

// readSettings reads an AdmissionConfiguration, and the files that it names. Without a path it returns the defaults.
func readSettings(path string, l level.Level) (settings, error) {
	s := settings{podSecurity: podsecurity.Configuration{}.Settings(validation.Field{}), manifestDirs: map[string]string{}}
	if path == "" {
		return s, nil
	}
	// The names come first, since the fields of a plugin that we lack would only be called unknown.
	var outline configurationFile[json.RawMessage]
	if err := configfile.Read(path, &outline); err != nil {
		return s, err
	}
	if err := configfile.Invalid(path, validation.RunAt(l, func(f validation.Field) { validateOutline(f, outline) })); err != nil {
		return s, err
	}
	var file configurationFile[pluginConfiguration]
	if err := configfile.Read(path, &file); err != nil {
		return s, err
	}
	for i, plugin := range file.Plugins {
		source, own := path, plugin.Configuration
		if own == nil && plugin.Path == "" {
			continue
		}
		if own == nil {
			source, own = plugin.Path, new(pluginConfiguration)
			if !filepath.IsAbs(source) {
				source = filepath.Join(filepath.Dir(path), source)
			}
			if err := configfile.Read(source, own); err != nil {
				return s, fmt.Errorf("%s: the configuration of %s: %w", path, plugin.Name, err)
			}
		}
		errs := validation.RunAt(l, func(f validation.Field) {
			if plugin.Configuration != nil {
				f = f.Child("plugins").Index(i).Child("configuration")
			}
			s.adopt(f, plugin.Name, *own)
		})
		if err := configfile.Invalid(source, errs); err != nil {
			return s, err
		}
	}
	return s, nil
}

func validateOutline(f validation.Field, file configurationFile[json.RawMessage]) {
	validateType(f, file.TypeMeta, "AdmissionConfiguration", configGroup+"/v1", "apiserver.k8s.io/v1alpha1")
	configurable := []string{"MutatingAdmissionWebhook", "PodNodeSelector", "PodSecurity", "ResourceQuota", "ValidatingAdmissionWebhook"}
	if f.Level().AtLeast(36) {
		configurable = append(configurable, "MutatingAdmissionPolicy", "ValidatingAdmissionPolicy")
		slices.Sort(configurable)
	}
	seen := map[string]bool{}
	for i, plugin := range file.Plugins {
		at := f.Child("plugins").Index(i).Child("name")
		validation.OneOf(at, plugin.Name, configurable...)
		if seen[plugin.Name] {
			at.Duplicate(plugin.Name)
		}
		seen[plugin.Name] = true
	}
}

func validateType(f validation.Field, given metav1.TypeMeta, kind string, versions ...string) {
	validation.OneOf(f.Child("apiVersion"), given.APIVersion, versions...)
	validation.OneOf(f.Child("kind"), given.Kind, kind)
}

// adopt takes one plugin's settings out of c, and refuses whatever is left.
func (s *settings) adopt(f validation.Field, plugin string, c pluginConfiguration) {
	switch plugin {
	case "PodSecurity":
		const group = "pod-security.admission.config.k8s.io"
		validateType(f, c.TypeMeta, "PodSecurityConfiguration", group+"/v1", group+"/v1beta1", group+"/v1alpha1")
		s.podSecurity, c.Configuration = c.Settings(f), podsecurity.Configuration{}
	case "ResourceQuota":
		if c.APIVersion != "resourcequota.admission.k8s.io/v1beta1" || c.Kind != "Configuration" {
			validateType(f, c.TypeMeta, "ResourceQuotaConfiguration", configGroup+"/v1")
		}
		for i, limited := range c.LimitedResources {
			f.Child("limitedResources").Index(i).Child("resource").Present(limited.Resource)
		}
		s.quota.LimitedResources, c.LimitedResources = c.LimitedResources, nil
	case "PodNodeSelector":
		for _, namespace := range slices.Sorted(maps.Keys(c.NodeSelectors)) {
			if _, err := labels.ConvertSelectorToLabelsMap(c.NodeSelectors[namespace]); err != nil {
				f.Child("podNodeSelectorPluginConfig", namespace).Invalid(c.NodeSelectors[namespace], err.Error())
			}
		}
		s.nodeSelectors, c.NodeSelectors = c.NodeSelectors, nil
	case "MutatingAdmissionPolicy", "ValidatingAdmissionPolicy":
		validateType(f, c.TypeMeta, plugin+"Configuration", configGroup+"/v1")
		s.adoptManifests(f, plugin, &c)
	default:
		isAlpha := c.APIVersion == configGroup+"/v1alpha1" && c.Kind == "WebhookAdmission"
		if !isAlpha || f.Level().AtLeast(36) {
			validateType(f, c.TypeMeta, "WebhookAdmissionConfiguration", configGroup+"/v1")
		}
		s.adoptManifests(f, plugin, &c)
	}
	if c.KubeConfigFile != "" {
		f.Child("kubeConfigFile").Forbidden("keelson does not present credentials to admission webhooks")
	}
	c.TypeMeta = (metav1.TypeMeta{})
	if !validation.Equal(c, pluginConfiguration{KubeConfigFile: c.KubeConfigFile}) {
		f.Child("kind").Forbidden("the configuration of " + plugin + " has another plugin's fields")
	}
}

func (s *settings) adoptManifests(f validation.Field, plugin string, c *pluginConfiguration) {
	const gate = "ManifestBasedAdmissionControlConfig"
	f, dir := f.Child("staticManifestsDir"), c.StaticManifestsDir
	s.manifestDirs[plugin], c.StaticManifestsDir = dir, ""
	switch {
	case dir == "":
	case !f.Enabled(gate):
		f.Forbidden("staticManifestsDir requires the " + gate + " feature gate, which exists from Kubernetes 1.36 and is on from 1.37")
	case plugin == "MutatingAdmissionPolicy" && !f.Enabled("MutatingAdmissionPolicy"):
		f.Forbidden("the policies would have no effect, since the MutatingAdmissionPolicy feature gate is off")
	case !filepath.IsAbs(dir):
		f.Invalid(dir, "must be an absolute file path")
	}
}
