package plugins

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/keelson/keelson/internal/level"
)

func TestConfigurationFile(t *testing.T) {
	const good = `apiVersion: apiserver.config.k8s.io/v1
kind: AdmissionConfiguration
plugins:
- name: PodSecurity
  configuration:
    apiVersion: pod-security.admission.config.k8s.io/v1
    kind: PodSecurityConfiguration
    defaults: {enforce: baseline}
`
	for _, c := range []struct{ from, to, want string }{
		{"\n", "\r\n\r\n", ""},
		{"baseline", "strict", "line 8: plugins[0].configuration.defaults.enforce"},
		{"defaults", "dfaults", "line 8: unknown field"},
		{"name: PodSecurity", "name: PodSecuriti", "line 4: plugins[0].name"},
		{"defaults: {enforce: baseline}", "limitedResources: [{resource: pods}]", "another plugin's fields"},
	} {
		path := filepath.Join(t.TempDir(), "admission.yaml")
		if err := os.WriteFile(path, []byte(strings.ReplaceAll(good, c.from, c.to)), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := readSettings(path, level.Level{}, []string{"PodSecurity"}, nil); (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("with %q: got %v, want %q", c.to, err, c.want)
		}
	}
}

func TestConfigurationByLevel(t *testing.T) {
	const (
		alpha    = `{name: MutatingAdmissionWebhook, configuration: {apiVersion: apiserver.config.k8s.io/v1alpha1, kind: WebhookAdmission}}`
		webhooks = `{name: MutatingAdmissionWebhook, configuration: {apiVersion: apiserver.config.k8s.io/v1, kind: WebhookAdmissionConfiguration, `
		policies = `{name: MutatingAdmissionPolicy, configuration: {apiVersion: apiserver.config.k8s.io/v1, kind: MutatingAdmissionPolicyConfiguration, `
	)
	for _, c := range []struct {
		release      level.Release
		plugin, want string
	}{
		{35, alpha, ""},
		{36, alpha, "configuration.apiVersion: Unsupported value"},
		{36, webhooks + "staticManifestsDir: /a}}", "requires the ManifestBasedAdmissionControlConfig feature gate"},
		{37, webhooks + "staticManifestsDir: /a}}", ""},
		{37, policies + "staticManifestsDir: /a}}", ""},
		{37, policies + "staticManifestsDir: a}}", "must be an absolute file path"},
		{35, policies + "}}", "plugins[0].name: Unsupported value"},
	} {
		path := filepath.Join(t.TempDir(), "admission.yaml")
		content := "{apiVersion: apiserver.config.k8s.io/v1, kind: AdmissionConfiguration, plugins: [" + c.plugin + "]}"
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := readSettings(path, level.At(c.release), []string{"MutatingAdmissionWebhook", "MutatingAdmissionPolicy"}, nil); (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s with %s: got %v, want %q", c.release, c.plugin, err, c.want)
		}
	}
}

func TestPluginsByLevel(t *testing.T) {
	for release, want := range map[level.Release]string{
		34: "",
		35: "NodeDeclaredFeatureValidator",
		36: "PodGroupProtection PodGroupWorkloadExists NodeDeclaredFeatureValidator JobValidation PodResizeValidator",
		37: "PodGroupProtection NodeDeclaredFeatureValidator PodResizeValidator",
	} {
		oldest := names(plugins(Config{}, level.At(34)))
		added := slices.DeleteFunc(names(plugins(Config{}, level.At(release))), func(name string) bool { return slices.Contains(oldest, name) })
		if got := strings.Join(added, " "); got != want {
			t.Errorf("%s adds %q, want %q", release, got, want)
		}
	}
}
