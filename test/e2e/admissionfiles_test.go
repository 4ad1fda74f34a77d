package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	v1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/test/harness"
)

// boundPolicy returns a file with a policy and its binding. kind is Validating or Mutating.
func boundPolicy(kind, group, resource, policySpec, bindingSpec string) []byte {
	return fmt.Appendf(nil, `apiVersion: admissionregistration.k8s.io/v1
kind: %[1]sAdmissionPolicy
metadata: {name: a.static.k8s.io}
spec: {matchConstraints: {resourceRules: [{operations: [CREATE], apiGroups: [%[2]q], apiVersions: [v1], resources: [%[3]s]}]}, %[4]s}
---
apiVersion: admissionregistration.k8s.io/v1
kind: %[1]sAdmissionPolicyBinding
metadata: {name: a.static.k8s.io}
spec: {policyName: a.static.k8s.io, %[5]s}
`, kind, group, resource, policySpec, bindingSpec)
}

// admissionFromFiles returns the flag that gives each plugin the directory of a file.
func admissionFromFiles(t *testing.T, files map[string]string) string {
	text := "apiVersion: apiserver.config.k8s.io/v1\nkind: AdmissionConfiguration\nplugins:\n"
	for plugin, file := range files {
		kind := plugin + "Configuration"
		if strings.HasSuffix(plugin, "Webhook") {
			kind = "WebhookAdmissionConfiguration"
		}
		text += fmt.Sprintf("- {name: %s, configuration: {apiVersion: apiserver.config.k8s.io/v1, kind: %s, staticManifestsDir: %q}}\n",
			plugin, kind, filepath.Dir(file))
	}
	return "--admission-control-config-file=" + harness.File(t, "admission.yaml", []byte(text))
}

// switched: ManifestBasedAdmissionControlConfig
func TestAdmissionFromFiles(t *testing.T) {
	t.Parallel()
	const bindings = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings?dryRun=All"
	guard := func(message string) []byte {
		return boundPolicy("Validating", v1.GroupName, "validatingadmissionpolicybindings",
			`validations: [{expression: "false", message: `+message+`}]`, "validationActions: [Deny]")
	}
	hook := admissionHook(t, "copy", func() admissionv1.AdmissionResponse {
		patch := `[{"op":"copy","from":"/data/policy","path":"/data/webhook"}]`
		return admissionv1.AdmissionResponse{Allowed: true, Patch: []byte(patch), PatchType: ptr.To(admissionv1.PatchTypeJSONPatch)}
	})
	hooks := v1.MutatingWebhookConfiguration{Webhooks: []v1.MutatingWebhook{hook}}
	hooks.APIVersion, hooks.Kind, hooks.Name = v1.SchemeGroupVersion.String(), "MutatingWebhookConfiguration", "a.static.k8s.io"
	hooksJSON, err := json.Marshal(hooks)
	harness.Must(t, err)
	guardFile := harness.File(t, "guard.yaml", guard("first"))
	flag := admissionFromFiles(t, map[string]string{
		"ValidatingAdmissionPolicy": guardFile,
		"MutatingAdmissionWebhook":  harness.File(t, "hooks.json", hooksJSON),
		"MutatingAdmissionPolicy": harness.File(t, "mutation.yaml", boundPolicy("Mutating", "", "configmaps", `reinvocationPolicy: Never,
  mutations: [{patchType: ApplyConfiguration, applyConfiguration: {expression: "Object{data: {'policy': 'ran'}}"}}]`, "")),
	})
	s := harness.Start(t, "--kubernetes-version=1.37", flag)

	expectAnswer(t, s, http.MethodPost, "/api/v1/namespaces/default/configmaps", []byte(`{"metadata":{"name":"a"}}`), http.StatusCreated, `"webhook":"ran"`)
	binding := []byte(`{"metadata":{"name":"b"},"spec":{"policyName":"p","validationActions":["Warn"]}}`)
	awaitBinding := func(text string) {
		harness.Eventually(t, func() error {
			if _, body := exchange(t, s, http.MethodPost, bindings, binding); !strings.Contains(string(body), text) {
				return fmt.Errorf("the answer lacks %q: %s", text, body)
			}
			return nil
		})
	}
	expectAnswer(t, s, http.MethodPost, bindings, binding, http.StatusUnprocessableEntity, "denied request: first")
	replaceFile(t, guardFile, guard("second"))
	awaitBinding("denied request: second")
	harness.Must(t, os.Remove(guardFile))
	awaitBinding(`"policyName":"p"`)

	harness.Must(t, os.WriteFile(guardFile, []byte("kind: Pod\n"), 0o600))
	for release, want := range map[string]string{"1.36": "requires the ManifestBasedAdmissionControlConfig", "1.37": "guard.yaml: line 1: "} {
		if _, err := harness.TryStart(t.Context(), t, "--kubernetes-version="+release, flag); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", release, err, want)
		}
	}
}

// switched: ExcludeAdmissionWebhookVirtualResources
func TestWebhooksSkipReviews(t *testing.T) {
	t.Parallel()
	for release, want := range map[string]int32{"1.36": 1, "1.37": 0} {
		var calls atomic.Int32
		hook := admissionHook(t, "count", func() admissionv1.AdmissionResponse {
			calls.Add(1)
			return admissionv1.AdmissionResponse{Allowed: true}
		})
		hook.Rules[0].APIGroups, hook.Rules[0].Resources = []string{"authentication.k8s.io"}, []string{"selfsubjectreviews"}
		text, err := json.Marshal(hook)
		harness.Must(t, err)
		s := harness.Start(t, "--kubernetes-version="+release)
		create(t, s, "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations", `{"metadata":{"name":"a"},"webhooks":[%s]}`, text)
		create(t, s, "/apis/authentication.k8s.io/v1/selfsubjectreviews", "{}")
		if got := calls.Load(); got != want {
			t.Errorf("%s: the webhook was called %d times, want %d", release, got, want)
		}
	}
}
