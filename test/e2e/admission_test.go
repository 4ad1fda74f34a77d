package e2e

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	v1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson"
	"github.com/keelson/keelson/test/harness"
)

// admissionHook starts a webhook for new ConfigMaps.
func admissionHook(t *testing.T, name string, response func() admissionv1.AdmissionResponse) v1.MutatingWebhook {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
			t.Error(err)
			return
		}
		review.Response = ptr.To(response())
		review.Response.UID = review.Request.UID
		_ = json.NewEncoder(w).Encode(review)
	}))
	t.Cleanup(server.Close)
	return v1.MutatingWebhook{
		Name: name + ".example.test", SideEffects: ptr.To(v1.SideEffectClassNone), AdmissionReviewVersions: []string{"v1"},
		ClientConfig: v1.WebhookClientConfig{URL: &server.URL, CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})},
		Rules: []v1.RuleWithOperations{{
			Operations: []v1.OperationType{v1.Create},
			Rule:       v1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"configmaps"}},
		}},
		NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: "default"}},
	}
}

func TestWebhooksMutateReinvokeAndFailClosed(t *testing.T) {
	client := kubernetes.NewForConfigOrDie(harness.Start(t).Config("admin"))
	var calls atomic.Int32
	patching := func(patch string) func() admissionv1.AdmissionResponse {
		return func() admissionv1.AdmissionResponse {
			calls.Add(1)
			return admissionv1.AdmissionResponse{Allowed: true, Patch: []byte(patch), PatchType: ptr.To(admissionv1.PatchTypeJSONPatch)}
		}
	}
	first := admissionHook(t, "first", patching(`[{"op":"add","path":"/data/a","value":"1"}]`))
	first.ReinvocationPolicy = ptr.To(v1.IfNeededReinvocationPolicy)
	second := admissionHook(t, "second", patching(`[{"op":"add","path":"/data/b","value":"2"}]`))
	_, err := client.AdmissionregistrationV1().MutatingWebhookConfigurations().Create(t.Context(),
		&v1.MutatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: "m"}, Webhooks: []v1.MutatingWebhook{first, second}}, metav1.CreateOptions{})
	harness.Must(t, err)
	create := func() (*corev1.ConfigMap, error) {
		return client.CoreV1().ConfigMaps("default").Create(t.Context(),
			&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{GenerateName: "c"}, Data: map[string]string{"k": "v"}}, metav1.CreateOptions{})
	}
	created, err := create()
	harness.Must(t, err)
	if got := fmt.Sprint(created.Data, calls.Load()); got != "map[a:1 b:2 k:v] 3" {
		t.Errorf("the data and the number of calls are %s", got)
	}

	denying := admissionHook(t, "deny", func() admissionv1.AdmissionResponse { return admissionv1.AdmissionResponse{} })
	for want, hook := range map[string]v1.MutatingWebhook{"denied the request without explanation": denying, "may not return response.patch": second} {
		configurations := client.AdmissionregistrationV1().ValidatingWebhookConfigurations()
		_, err = configurations.Create(t.Context(), &v1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: "v"}, Webhooks: []v1.ValidatingWebhook{{
			Name: hook.Name, ClientConfig: hook.ClientConfig, Rules: hook.Rules, SideEffects: hook.SideEffects, AdmissionReviewVersions: hook.AdmissionReviewVersions,
		}}}, metav1.CreateOptions{})
		harness.Must(t, err)
		if _, err := create(); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		harness.Must(t, configurations.Delete(t.Context(), "v", metav1.DeleteOptions{}))
	}
}

func TestQuotaHoldsUnderConcurrentCreates(t *testing.T) {
	core := kubernetes.NewForConfigOrDie(harness.Start(t).Config("admin")).CoreV1()
	hard := corev1.ResourceList{"secrets": resource.MustParse("10")}
	quota, err := core.ResourceQuotas("default").Create(t.Context(),
		&corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Name: "q"}, Spec: corev1.ResourceQuotaSpec{Hard: hard}}, metav1.CreateOptions{})
	harness.Must(t, err)
	quota.Status = corev1.ResourceQuotaStatus{Hard: hard, Used: corev1.ResourceList{"secrets": resource.MustParse("0")}}
	_, err = core.ResourceQuotas("default").UpdateStatus(t.Context(), quota, metav1.UpdateOptions{})
	harness.Must(t, err)
	var admitted atomic.Int32
	var writers sync.WaitGroup
	for range 60 {
		writers.Go(func() {
			_, err := core.Secrets("default").Create(t.Context(), &corev1.Secret{ObjectMeta: metav1.ObjectMeta{GenerateName: "s"}}, metav1.CreateOptions{})
			if err == nil {
				admitted.Add(1)
			} else if !strings.Contains(err.Error(), "exceeded quota: q, requested: secrets=1, used: secrets=10, limited: secrets=10") {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	if admitted.Load() != 10 {
		t.Errorf("%d were admitted, want 10", admitted.Load())
	}
}

func TestStandaloneTypeChecksPolicies(t *testing.T) {
	server, err := keelson.Start(t.Context(), keelson.Options{})
	harness.Must(t, err)
	t.Cleanup(func() { harness.Must(t, server.Close()) })
	policies := kubernetes.NewForConfigOrDie(server.Config()).AdmissionregistrationV1().ValidatingAdmissionPolicies()
	policy := &v1.ValidatingAdmissionPolicy{}
	harness.Must(t, json.Unmarshal([]byte(`{"metadata": {"name": "p"}, "spec": {
		"matchConstraints": {"resourceRules": [{"operations": ["*"], "apiGroups": ["apps"], "apiVersions": ["v1"], "resources": ["deployments"]}]},
		"variables": [{"name": "spec", "expression": "object.spec"}],
		"validations": [{"expression": "variables.spec.replicas > 1"}, {"expression": "object.replicas > 1"}]}}`), policy))
	_, err = policies.Create(t.Context(), policy, metav1.CreateOptions{})
	harness.Must(t, err)
	harness.Eventually(t, func() error {
		if policy, err = policies.Get(t.Context(), "p", metav1.GetOptions{}); err == nil && policy.Status.TypeChecking == nil {
			return fmt.Errorf("the status is %v", policy.Status)
		}
		return err
	})
	want := []v1.ExpressionWarning{{
		FieldRef: "spec.validations[1].expression",
		Warning:  "apps/v1, Kind=Deployment: ERROR: <input>:1:7: undefined field 'replicas'\n | object.replicas > 1\n | ......^\n",
	}}
	if got := policy.Status.TypeChecking.ExpressionWarnings; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
