package manifests_test

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/keelson/keelson/internal/admission/manifests"
	"github.com/keelson/keelson/internal/controlplane/ruletest"
	"github.com/keelson/keelson/internal/encoding/configfile"
	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/resource"
)

const policy = `apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: a.static.k8s.io}
spec:
  matchConstraints:
    resourceRules: [{operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}]
  validations: [{expression: "false"}]
`

const binding = `apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: a.static.k8s.io}
spec:
  policyName: a.static.k8s.io
  validationActions: [Deny]
`

const webhooks = `apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfigurationList
items:
- metadata: {name: a.static.k8s.io}
  webhooks:
  - name: a.b.test
    sideEffects: None
    admissionReviewVersions: [v1]
    clientConfig: {url: "https://127.0.0.1:1"}
`

func TestLoading(t *testing.T) {
	const both, policies, hooks = policy + "---\n" + binding, "ValidatingAdmissionPolicy", "MutatingAdmissionWebhook"
	changed := func(from, to string) string { return strings.Replace(both, from, to, 1) }
	list := "apiVersion: v1\nkind: List\nitems:\n- " + strings.ReplaceAll(policy, "\n", "\n  ")
	reg := ruletest.RegistryAt(t, level.At(37), time.Now)
	watcher := configfile.Watcher{Spawn: func(func(context.Context)) {}, Log: slog.New(slog.DiscardHandler)}
	for name, c := range map[string]struct{ plugin, file, content, want string }{
		"a file has several documents": {policies, "a.yaml", both, "2 objects"},
		"some may be empty":            {policies, "a.YML", "---\n# none\n---\n" + both + "---\n", "2 objects"},
		"it may be from Windows":       {policies, "a.yaml", "\ufeff" + strings.ReplaceAll(both, "\n", "\r\n"), "2 objects"},
		"other files are left alone":   {policies, "a.txt", "{", "0 objects"},
		"a List is opened":             {policies, "a.yaml", list, "1 objects"},
		"so is a list of one kind":     {hooks, "a.yaml", webhooks, "1 objects"},
		"JSON has its own escapes": {hooks, "a.json", `{"apiVersion": "admissionregistration.k8s.io\/v1", "kind": "MutatingWebhookConfiguration",
			"metadata": {"name": "a.static.k8s.io", "annotations": {"a": "\ud83d\ude00"}}}`, "1 objects"},
		"an unknown field has its line": {policies, "a.yaml", changed("validationActions", "actions"), `a.yaml: line 14: unknown field "spec.actions"`},
		"so has one in an item":         {policies, "a.yaml", strings.Replace(list, "validations", "rules", 1), `line 10: unknown field "spec.rules"`},
		"so has a repeated one":         {policies, "a.yaml", both + "  policyName: b\n", "line 15: mapping key"},
		"so has an invalid one":         {policies, "a.yaml", changed(`"false"`, `"1"`), "line 7: spec.validations[0].expression"},
		"a name has the suffix":         {policies, "a.yaml", changed("a.static.k8s.io", "a"), `line 3: metadata.name: Invalid value: "a": must end with`},
		"a name is used once":           {policies, "a.yaml", both + "---\n" + policy, "is the name of another object, at "},
		"a binding has its policy":      {policies, "a.yaml", binding, "line 5: spec.policyName"},
		"a policy has no parameters":    {policies, "a.yaml", policy + "  paramKind: {apiVersion: v1, kind: Secret}\n", "line 8: spec.paramKind: Forbidden"},
		"a webhook has no Service":      {hooks, "a.yaml", strings.Replace(webhooks, `url: "https://127.0.0.1:1"`, "service: {namespace: a, name: a}", 1), "line 9"},
		"the kind is the plugin's":      {hooks, "a.yaml", policy, "line 2: kind: Unsupported value"},
		"the version is v1":             {policies, "a.yaml", changed("/v1", "/v1beta1"), "line 1: apiVersion: Unsupported value"},
		"a document is an object":       {policies, "a.json", "[]", "line 1: this is not an object"},
	} {
		path := t.TempDir()
		if err := os.WriteFile(filepath.Join(path, c.file), []byte(c.content), 0o600); err != nil {
			t.Fatal(err)
		}
		dir, err := manifests.Follow(reg, watcher, c.plugin, path)
		got := fmt.Sprint(err)
		if err == nil {
			objects := manifests.Derive(dir, func(objects []resource.Object) *[]resource.Object { return &objects })
			got = fmt.Sprint(len(*objects()), " objects")
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s: got %q, want %q in it", name, got, c.want)
		}
	}
}
