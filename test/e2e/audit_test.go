package e2e

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/keelson/keelson"
	"github.com/keelson/keelson/test/harness"
)

func auditPolicy(t *testing.T, rules string) string {
	return "--audit-policy-file=" + harness.File(t, "policy.yaml", []byte("apiVersion: audit.k8s.io/v1\nkind: Policy\n"+rules))
}

// awaitAuditLog returns a log's text and events, once there are enough: the last is written after its answer.
func awaitAuditLog(t *testing.T, path string, count int) (text string, events []auditv1.Event) {
	harness.Eventually(t, func() error {
		data, err := os.ReadFile(path)
		text = string(data)
		if err == nil && strings.Count(text, "\n") < count {
			return fmt.Errorf("the log has only:\n%s", text)
		}
		return err
	})
	for line := range strings.Lines(text) {
		var event auditv1.Event
		harness.Must(t, json.Unmarshal([]byte(line), &event))
		events = append(events, event)
	}
	return text, events
}

// flag: audit-log-path audit-policy-file
func TestAuditLevelsAndStages(t *testing.T) {
	t.Parallel()
	log := filepath.Join(t.TempDir(), "logs", "audit.log")
	s := harness.Start(t, "--audit-log-path="+log, auditPolicy(t, `omitManagedFields: true
rules:
- {level: RequestResponse, verbs: [create], omitStages: [RequestReceived]}
- {level: Request, verbs: [patch], omitStages: [RequestReceived]}
- {level: None, verbs: [delete]}
- {level: Metadata}
`))
	ctx, as := t.Context(), func(token string) *kubernetes.Clientset { return kubernetes.NewForConfigOrDie(s.Config(token)) }
	configMaps, impersonating := as("admin").CoreV1().ConfigMaps("default"), s.Config("admin")
	impersonating.Impersonate.UserName = "bob"
	_, _ = configMaps.Create(ctx, namedConfigMap("a"), metav1.CreateOptions{})
	_, _ = configMaps.Patch(ctx, "a", "application/merge-patch+json", []byte(`{"data":{"k":"w"}}`), metav1.PatchOptions{})
	_ = configMaps.Delete(ctx, "a", metav1.DeleteOptions{})
	exchange(t, s, http.MethodGet, configMapsPath+"?watch=true&timeoutSeconds=1", nil)
	_, _ = kubernetes.NewForConfigOrDie(impersonating).CoreV1().Pods("default").Get(ctx, "p", metav1.GetOptions{})
	_, _ = as("wrong").CoreV1().Pods("default").List(ctx, metav1.ListOptions{})

	want := []string{
		"ResponseComplete create a by admin: 201 allow, request, response",
		"ResponseComplete patch a by admin: 200 allow, request",
		"RequestReceived watch  by admin",
		"ResponseStarted watch  by admin: 200 allow",
		"ResponseComplete watch  by admin: 200 allow",
		"RequestReceived get p by admin",
		"ResponseComplete get p by admin as bob: 403 forbid",
		"ResponseStarted list  by : 401 ",
	}
	text, events := awaitAuditLog(t, log, len(want))
	var got []string
	for _, e := range events {
		line := fmt.Sprintf("%s %s %s by %s", e.Stage, e.Verb, e.ObjectRef.Name, e.User.Username)
		if e.ImpersonatedUser != nil {
			line += " as " + e.ImpersonatedUser.Username
		}
		if e.ResponseStatus != nil {
			line += fmt.Sprintf(": %d %s", e.ResponseStatus.Code, e.Annotations["authorization.k8s.io/decision"])
		}
		if e.RequestObject != nil && strings.Contains(string(e.RequestObject.Raw), `"data":{"k":`) {
			line += ", request"
		}
		if e.ResponseObject != nil && strings.Contains(string(e.ResponseObject.Raw), `"kind":"ConfigMap"`) {
			line += ", response"
		}
		got = append(got, line)
	}
	slices.Sort(want)
	slices.Sort(got)
	if !slices.Equal(want, got) || strings.Contains(text, "managedFields") {
		t.Errorf("-want +got:\n%s\n%s", cmp.Diff(want, got), text)
	}
}

func TestTokensNeverReachTheAuditLog(t *testing.T) {
	t.Parallel()
	log := filepath.Join(t.TempDir(), "audit.log")
	s := harness.Start(t, "--audit-log-path="+log, auditPolicy(t, "omitStages: [RequestReceived]\nrules: [{level: RequestResponse}]"))
	ctx, client := t.Context(), kubernetes.NewForConfigOrDie(s.Config("admin"))
	named := metav1.ObjectMeta{Name: "a"}
	_, err := client.CoreV1().ServiceAccounts("default").Create(ctx, &corev1.ServiceAccount{ObjectMeta: named}, metav1.CreateOptions{})
	harness.Must(t, err)
	issued, err := client.CoreV1().ServiceAccounts("default").CreateToken(ctx, "a", &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	harness.Must(t, err)
	token := issued.Status.Token
	_, _ = client.AuthenticationV1().TokenReviews().Create(ctx, &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token}}, metav1.CreateOptions{})
	_, _ = client.CoreV1().Secrets("default").Create(ctx, &corev1.Secret{ObjectMeta: named, StringData: map[string]string{"token": token}}, metav1.CreateOptions{})
	_, _ = client.CoreV1().Secrets("default").Patch(ctx, "a", "application/json-patch+json", fmt.Appendf(nil, `[{"op":"test","path":"/data/token","value":%q}]`, token), metav1.PatchOptions{})
	_, _ = kubernetes.NewForConfigOrDie(s.Config(token)).CoreV1().Secrets("default").List(ctx, metav1.ListOptions{})
	// These begin every JWT, plain and in base64.
	if text, _ := awaitAuditLog(t, log, 6); strings.Contains(text, "eyJ") || strings.Contains(text, "ZXlK") {
		t.Errorf("the log has a token:\n%s", text)
	}
}

// flag: audit-webhook-config-file
func TestAuditWebhook(t *testing.T) {
	t.Parallel()
	var received atomic.Int32
	var refusing atomic.Bool
	hook := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var list auditv1.EventList
		if json.NewDecoder(r.Body).Decode(&list) != nil || list.Kind != "EventList" || refusing.Load() {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		received.Add(int32(len(list.Items)))
	}))
	defer hook.Close()
	sink := harness.Server{URL: hook.URL, CA: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: hook.Certificate().Raw})}
	start := func(mode string) (*keelson.Server, *kubernetes.Clientset) {
		s, err := keelson.Start(t.Context(), keelson.Options{Flags: []string{
			auditPolicy(t, "rules: [{level: Metadata}]"), "--audit-webhook-config-file=" + sink.Kubeconfig(t, "any"), "--audit-webhook-mode=" + mode,
			"--audit-webhook-initial-backoff=1ms",
		}})
		harness.Must(t, err)
		return s, kubernetes.NewForConfigOrDie(s.Config())
	}

	s, client := start("batch")
	for range 5 {
		_, _ = client.CoreV1().Pods("").List(t.Context(), metav1.ListOptions{})
	}
	harness.Must(t, s.Close())
	if received.Load() != 10 {
		t.Errorf("the webhook got %d of 10 events by the time the server had stopped", received.Load())
	}

	s, client = start("blocking-strict")
	defer s.Close()
	refusing.Store(true)
	_, refused := client.CoreV1().ConfigMaps("default").Create(t.Context(), namedConfigMap("a"), metav1.CreateOptions{})
	refusing.Store(false)
	if _, err := client.CoreV1().ConfigMaps("default").Get(t.Context(), "a", metav1.GetOptions{}); !apierrors.IsInternalError(refused) || !apierrors.IsNotFound(err) {
		t.Errorf("a create that could not be audited gave %v, and a get then %v", refused, err)
	}
}
