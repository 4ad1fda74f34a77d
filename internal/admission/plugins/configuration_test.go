package plugins

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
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
		{"defaults", "default", "line 8: unknown field"},
		{"name: PodSecurity", "name: EventRateLimit", "line 4: plugins[0].name"},
		{"defaults: {enforce: baseline}", "limitedResources: [{resource: pods}]", "another plugin's fields"},
	} {
		path := filepath.Join(t.TempDir(), "admission.yaml")
		if err := os.WriteFile(path, []byte(strings.ReplaceAll(good, c.from, c.to)), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := readSettings(path); (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("with %q: got %v, want %q", c.to, err, c.want)
		}
	}
}
