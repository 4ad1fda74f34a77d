package e2e

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	admissionv1 "k8s.io/api/admission/v1"
	v1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/keelson/keelson/test/harness"
)

const (
	secretsPath = "/api/v1/namespaces/default/secrets"
	// secretValue is valid base64, so it is the same in a request and in an answer.
	secretValue = "aHVudGVy"
)

// An auditedServer logs every request at one level.
type auditedServer struct {
	*harness.Server
	log string
}

func startAudited(t *testing.T, level string) auditedServer {
	log := filepath.Join(t.TempDir(), "audit.log")
	policy := auditPolicy(t, "omitStages: [RequestReceived]\nomitManagedFields: true\nrules: [{level: "+level+"}]")
	return auditedServer{harness.Start(t, "--audit-log-path="+log, policy), log}
}

// eventOf sends a request, and returns its event and the line that holds it.
func (s auditedServer) eventOf(t *testing.T, method, path, body string, headers ...string) (event auditv1.Event, line string) {
	t.Helper()
	response, _ := exchange(t, s.Server, method, path, []byte(body), headers...)
	id := response.Header.Get("Audit-Id")
	harness.Eventually(t, func() error {
		data, err := os.ReadFile(s.log)
		if err != nil {
			return err
		}
		for line = range strings.Lines(string(data)) {
			if strings.Contains(line, id) {
				return json.Unmarshal([]byte(line), &event)
			}
		}
		return fmt.Errorf("%s %s has no event", method, path)
	})
	return event, line
}

func TestWebhookPatchIsAuditedAsABody(t *testing.T) {
	t.Parallel()
	hook := admissionHook(t, "vault", func() admissionv1.AdmissionResponse {
		patch := `[{"op":"add","path":"/data","value":{"password":"` + secretValue + `","token":"dG9rZW4x"}}]`
		return admissionv1.AdmissionResponse{Allowed: true, Patch: []byte(patch), PatchType: new(admissionv1.PatchTypeJSONPatch)}
	})
	hook.Rules[0].Resources = []string{"secrets"}
	configuration := &v1.MutatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: "m"}, Webhooks: []v1.MutatingWebhook{hook}}
	for level, logged := range map[string]bool{"Metadata": false, "Request": true} {
		s := startAudited(t, level)
		client := kubernetes.NewForConfigOrDie(s.Config("admin")).AdmissionregistrationV1()
		_, err := client.MutatingWebhookConfigurations().Create(t.Context(), configuration, metav1.CreateOptions{})
		harness.Must(t, err)
		event, line := s.eventOf(t, http.MethodPost, secretsPath, `{"metadata":{"name":"a"}}`)
		if !strings.Contains(event.Annotations["mutation.webhook.admission.k8s.io/round_0_index_0"], `"mutated":true`) {
			t.Errorf("at %s the call is not recorded: %s", level, line)
		}
		if strings.Contains(line, secretValue) != logged || strings.Contains(line, "dG9rZW4x") {
			t.Errorf("at %s, want the password: %v, and never the token: %s", level, logged, line)
		}
	}
}

func TestAuditRecordsTheViewThatWasSent(t *testing.T) {
	t.Parallel()
	s := startAudited(t, "RequestResponse")
	create(t, s.Server, secretsPath, `{"metadata":{"name":"a"},"data":{"k":%q}}`, secretValue)
	const inJSON, inProtobuf, view = "application/json", "application/vnd.kubernetes.protobuf", ";g=meta.k8s.io;v=v1;as="
	for _, c := range []struct {
		method, path, accept, kind string
		hasValue                   bool
	}{
		{http.MethodGet, "/a", inProtobuf, "Secret", true},
		{http.MethodGet, "", inProtobuf, "SecretList", true},
		{http.MethodGet, "/a", inJSON + view + "Table", "Table", false},
		{http.MethodGet, "", inJSON + view + "Table", "Table", false},
		{http.MethodGet, "?includeObject=Object", inJSON + view + "Table", "Table", true},
		{http.MethodGet, "/a", inProtobuf + view + "PartialObjectMetadata", "PartialObjectMetadata", false},
		{http.MethodGet, "", inProtobuf + view + "PartialObjectMetadataList", "PartialObjectMetadataList", false},
		{http.MethodDelete, "", inJSON + view + "PartialObjectMetadataList", "PartialObjectMetadataList", false},
	} {
		event, line := s.eventOf(t, c.method, secretsPath+c.path, "", "Accept", c.accept)
		var recorded metav1.TypeMeta
		harness.Must(t, json.Unmarshal(event.ResponseObject.Raw, &recorded))
		if recorded.Kind != c.kind || strings.Contains(line, secretValue) != c.hasValue || strings.Contains(line, "managedFields") {
			t.Errorf("%+v is recorded as %s", c, line)
		}
	}
}

func TestAuditedErrorsQuoteNoSecret(t *testing.T) {
	t.Parallel()
	for _, level := range []string{"Metadata", "RequestResponse"} {
		s := startAudited(t, level)
		create(t, s.Server, secretsPath, `{"metadata":{"name":"a"},"data":{"k":%q}}`, secretValue)
		for _, c := range []struct{ media, query, patch string }{
			{"merge-patch+json", "", `{"data":{"x":1}}`},
			{"merge-patch+json", "?fieldValidation=Strict", `{"dta":{}}`},
			{"json-patch+json", "", `[{"op":"add","path":"/type","value":1}]`},
			{"strategic-merge-patch+json", "", `{"type":1,"data":{"token":"` + secretValue + `"}}`},
			{"apply-patch+yaml", "?fieldManager=m", `{apiVersion: v1, kind: Secret, type: [{token: ` + secretValue + `}]}`},
		} {
			event, line := s.eventOf(t, http.MethodPatch, secretsPath+"/a"+c.query, c.patch, "Content-Type", "application/"+c.media)
			if event.ResponseStatus.Code < http.StatusBadRequest || strings.Contains(line, secretValue) {
				t.Errorf("at %s, %s is recorded as %s", level, c.patch, line)
			}
		}
		event, line := s.eventOf(t, http.MethodPost, secretsPath, `{"metadata":{"name":"A"}}`)
		if !strings.Contains(event.ResponseStatus.Message, "metadata.name") {
			t.Errorf("at %s, an error that quotes no value lost its message: %s", level, line)
		}
	}
}

func TestEveryAppliedPatchIsAudited(t *testing.T) {
	t.Parallel()
	s := startAudited(t, "Request")
	create(t, s.Server, configMapsPath, `{"metadata":{"name":"a"}}`)
	for _, patch := range []string{
		`{"data":{"k":"\ud83d\ude00"}}`, `{"data":{"k":"a\/b"}}`, "\t" + `{"data":{"k":"tab"}}`,
		"{\"data\"\n:{\"k\":\"line\"}}", "{\"data\":{\"k\":\"a\u0085b\"}}", "{\"data\":{\"k\":\"\xff\"}}",
	} {
		event, line := s.eventOf(t, http.MethodPatch, configMapsPath+"/a", patch, "Content-Type", "application/merge-patch+json")
		if event.RequestObject == nil || !utf8.ValidString(line) {
			t.Fatalf("%q is recorded as %q", patch, line)
		}
		var sent, recorded map[string]map[string]string
		harness.Must(t, json.Unmarshal([]byte(patch), &sent))
		harness.Must(t, json.Unmarshal(event.RequestObject.Raw, &recorded))
		if diff := cmp.Diff(sent, recorded); diff != "" {
			t.Errorf("%q, -sent +recorded:\n%s", patch, diff)
		}
	}
}

func TestDiscoveryIsAuditedWithItsResponse(t *testing.T) {
	t.Parallel()
	if _, line := startAudited(t, "RequestResponse").eventOf(t, http.MethodGet, "/apis/apps", ""); !strings.Contains(line, `"kind":"APIGroup"`) {
		t.Errorf("it is recorded as %s", line)
	}
}

func TestABadTimeoutIsAudited(t *testing.T) {
	t.Parallel()
	event, line := startAudited(t, "Metadata").eventOf(t, http.MethodGet, secretsPath+"?timeout=soon", "")
	if event.Stage != auditv1.StageResponseStarted || event.ResponseStatus.Code != http.StatusBadRequest {
		t.Errorf("it is recorded as %s", line)
	}
}

func TestADeepBodyCostsNoAuditEvent(t *testing.T) {
	t.Parallel()
	var withBody, all atomic.Int32
	hook := httptest.NewTLSServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		data, _ := io.ReadAll(r.Body)
		var list auditv1.EventList
		if err := json.Unmarshal(data, &list); err != nil {
			t.Errorf("a batch cannot be read: %v", err)
		}
		for _, event := range list.Items {
			all.Add(1)
			if event.RequestObject != nil {
				withBody.Add(1)
			}
		}
	}))
	defer hook.Close()
	sink := harness.Server{URL: hook.URL, CA: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: hook.Certificate().Raw})}
	s := harness.Start(t, auditPolicy(t, "omitStages: [RequestReceived]\nrules: [{level: Request}]"),
		"--audit-webhook-config-file="+sink.Kubeconfig(t, "any"), "--audit-webhook-batch-max-size=5")
	for depth := 9997; depth <= 10000; depth++ {
		nested := strings.Repeat("[", depth) + strings.Repeat("]", depth)
		exchange(t, s, http.MethodPatch, configMapsPath+"/a", []byte(nested), "Content-Type", "application/json-patch+json")
	}
	exchange(t, s, http.MethodGet, configMapsPath, nil)
	harness.Eventually(t, func() error {
		if all.Load() != 5 || withBody.Load() != 4 {
			return fmt.Errorf("the webhook has %d of 5 events, and %d of 4 bodies", all.Load(), withBody.Load())
		}
		return nil
	})
}
