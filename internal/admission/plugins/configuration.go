package plugins

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/admission/plugins/podsecurity"
	"github.com/keelson/keelson/internal/admission/plugins/resourcequota"
	"github.com/keelson/keelson/internal/egress"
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
	// credentials has those of each webhook plugin that has a kubeConfigFile.
	credentials  map[string]*egress.Credentials
	eventLimits  []eventLimit
	imageBackend *imageBackend

	defaultTolerations, allowedTolerations []corev1.Toleration
}

// A configurationFile is an AdmissionConfiguration whose plugins' own configurations are of type C.
type configurationFile[C any] struct {
	metav1.TypeMeta `json:",inline"`
	Plugins         []pluginEntry[C] `json:"plugins"`
}

type pluginEntry[C any] struct {
	Name          string `json:"name"`
	Path          string `json:"path"`
	Configuration *C     `json:"configuration"`
}

// pluginConfiguration has the fields of every plugin's configuration, so that one strict reading finds any line.
type pluginConfiguration struct {
	podsecurity.Configuration `json:",inline"`
	LimitedResources          []resourcequota.LimitedResource `json:"limitedResources"`
	NodeSelectors             map[string]string               `json:"podNodeSelectorPluginConfig"`
	KubeConfigFile            string                          `json:"kubeConfigFile"`
	StaticManifestsDir        string                          `json:"staticManifestsDir"`
	EventLimits               []eventLimit                    `json:"limits"`
	ImagePolicy               imagePolicyConfiguration        `json:"imagePolicy"`
	DefaultTolerations        []corev1.Toleration             `json:"default"`
	AllowedTolerations        []corev1.Toleration             `json:"whitelist"`
}

// readSettings reads an AdmissionConfiguration, and what it says of the plugins that run. Without a path it returns the defaults.
// dial is for the image policy's backend.
func readSettings(path string, l level.Level, running []string, dial egress.Dialer) (settings, error) {
	s := settings{
		podSecurity:  podsecurity.Configuration{}.Settings(validation.Field{}),
		manifestDirs: map[string]string{}, credentials: map[string]*egress.Credentials{},
	}
	file, err := readPlugins(path, l)
	if err != nil {
		return s, err
	}
	var errs []error
	var configured []string
	for i, plugin := range file.Plugins {
		source, own := path, plugin.Configuration
		if own == nil && plugin.Path == "" || !slices.Contains(running, plugin.Name) {
			continue
		}
		configured = append(configured, plugin.Name)
		if own == nil {
			source, own = plugin.Path, new(pluginConfiguration)
			if !filepath.IsAbs(source) {
				source = filepath.Join(filepath.Dir(path), source)
			}
			if err := configfile.Read(source, own); err != nil {
				errs = append(errs, fmt.Errorf("%s: the configuration of %s: %w", path, plugin.Name, err))
				continue
			}
		}
		errs = append(errs, configfile.Invalid(source, validation.RunAt(l, func(f validation.Field) {
			if plugin.Configuration != nil && file.Kind != "" {
				f = f.Child("plugins").Index(i).Child("configuration")
			}
			s.adopt(f, plugin.Name, *own, dial)
		})))
	}
	for _, name := range []string{"EventRateLimit", "ImagePolicyWebhook"} {
		if slices.Contains(running, name) && !slices.Contains(configured, name) {
			errs = append(errs, fmt.Errorf("the admission plugin %s is enabled, and needs a configuration there", name))
		}
	}
	return s, errors.Join(errs...)
}

func readPlugins(path string, l level.Level) (file configurationFile[pluginConfiguration], _ error) {
	if path == "" {
		return file, nil
	}
	// The oldest form has no kind, and holds the settings of two plugins side by side.
	var oldest struct {
		ImagePolicy   *imagePolicyConfiguration `json:"imagePolicy"`
		NodeSelectors map[string]string         `json:"podNodeSelectorPluginConfig"`
	}
	if configfile.Read(path, &oldest) == nil && (oldest.ImagePolicy != nil || oldest.NodeSelectors != nil) {
		file.Plugins = []pluginEntry[pluginConfiguration]{
			{Name: "ImagePolicyWebhook", Configuration: &pluginConfiguration{ImagePolicy: ptr.Deref(oldest.ImagePolicy, imagePolicyConfiguration{})}},
			{Name: "PodNodeSelector", Configuration: &pluginConfiguration{NodeSelectors: oldest.NodeSelectors}},
		}
		return file, nil
	}
	// The names come first, since the fields of a plugin that is misspelt would only be called unknown.
	var outline configurationFile[json.RawMessage]
	if err := configfile.Read(path, &outline); err != nil {
		return file, err
	}
	if err := configfile.Invalid(path, validation.RunAt(l, func(f validation.Field) { validateOutline(f, outline) })); err != nil {
		return file, err
	}
	err := configfile.Read(path, &file)
	return file, err
}

func validateOutline(f validation.Field, file configurationFile[json.RawMessage]) {
	validateType(f, file.TypeMeta, "AdmissionConfiguration", configGroup+"/v1", "apiserver.k8s.io/v1alpha1")
	configurable := []string{
		"EventRateLimit", "ImagePolicyWebhook", "MutatingAdmissionWebhook", "PodNodeSelector", "PodSecurity", "PodTolerationRestriction",
		"ResourceQuota", "ValidatingAdmissionWebhook",
	}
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
func (s *settings) adopt(f validation.Field, plugin string, c pluginConfiguration, dial egress.Dialer) {
	switch plugin {
	case "EventRateLimit":
		validateType(f, c.TypeMeta, "Configuration", "eventratelimit.admission.k8s.io/v1alpha1")
		validateEventLimits(f.Child("limits"), c.EventLimits)
		s.eventLimits, c.EventLimits = c.EventLimits, nil
	case "ImagePolicyWebhook":
		s.imageBackend, c.ImagePolicy = c.ImagePolicy.backend(f.Child("imagePolicy"), dial), imagePolicyConfiguration{}
	case "PodTolerationRestriction":
		validateType(f, c.TypeMeta, "Configuration", "podtolerationrestriction.admission.k8s.io/v1alpha1")
		f.Child("default").Tolerations(c.DefaultTolerations)
		f.Child("whitelist").Tolerations(c.AllowedTolerations)
		s.defaultTolerations, c.DefaultTolerations = c.DefaultTolerations, nil
		s.allowedTolerations, c.AllowedTolerations = c.AllowedTolerations, nil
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
		s.adoptCredentials(f, plugin, &c)
	}
	c.TypeMeta = (metav1.TypeMeta{})
	if !validation.Equal(c, pluginConfiguration{}) {
		f.Child("kind").Forbidden("the configuration of " + plugin + " has another plugin's fields")
	}
}

func (s *settings) adoptCredentials(f validation.Field, plugin string, c *pluginConfiguration) {
	f, path := f.Child("kubeConfigFile"), c.KubeConfigFile
	c.KubeConfigFile = ""
	if path == "" {
		return
	}
	if !filepath.IsAbs(path) {
		f.Invalid(path, "must be an absolute file path")
		return
	}
	credentials, err := egress.ReadCredentials(path)
	if err != nil {
		f.Invalid(path, err.Error())
	}
	s.credentials[plugin] = credentials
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
