package e2e

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/keelson/keelson/test/harness"
)

const flowDumps = "/debug/api_priority_and_fairness/"

// startLogged starts a server at the default verbosity, and returns a function that reads its log.
func startLogged(t *testing.T, flags ...string) (s *harness.Server, read func() string) {
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	harness.Must(t, err)
	t.Cleanup(func() { harness.Must(t, log.Close()) })
	return harness.StartLogging(t, slog.New(slog.NewTextHandler(log, nil)), flags...), func() string {
		text, err := os.ReadFile(log.Name())
		harness.Must(t, err)
		return string(text)
	}
}

func awaitLines(t *testing.T, read func() string, patterns ...string) {
	t.Helper()
	harness.Eventually(t, func() error {
		text := read()
		for _, pattern := range patterns {
			if !regexp.MustCompile(pattern).MatchString(text) {
				return fmt.Errorf("no line matches %s:\n%s", pattern, text)
			}
		}
		return nil
	})
}

func TestFailedLoginsAreLoggedButDoNotFlood(t *testing.T) {
	t.Parallel()
	s, read := startLogged(t, "--anonymous-auth=false")
	harness.Must(t, caller{s.Client(t, ""), s.URL}.shows("/livez", http.StatusUnauthorized))
	stranger := caller{s.Client(t, "wrong-secret"), s.URL}
	for range 50 {
		harness.Must(t, stranger.shows("/api", http.StatusUnauthorized))
	}
	log := read()
	lines := strings.Count(log, `path=/api error="invalid bearer token"`)
	if lines == 0 || lines == 50 || strings.Contains(log, "wrong-secret") || strings.Contains(log, "/livez") {
		t.Errorf("the log is:\n%s", log)
	}
	harness.Must(t, caller{s.Client(t, "admin"), s.URL}.shows("/metrics", http.StatusOK,
		`authentication_attempts{result="error"} 50`, `authentication_attempts{result="failure"} 1`, `authenticated_user_requests{username="admin"} 1`))
}

func TestFailedWebhooksAreLoggedAndCounted(t *testing.T) {
	t.Parallel()
	broken := httptest.NewTLSServer(http.NotFoundHandler())
	t.Cleanup(broken.Close)
	kubeconfig := (&harness.Server{URL: broken.URL, CA: authorityOf(broken)}).Kubeconfig(t, "hook")
	s, read := startLogged(t, "--authentication-token-webhook-config-file="+kubeconfig,
		"--authorization-mode=Webhook", "--authorization-webhook-config-file="+kubeconfig,
		auditPolicy(t, "rules: [{level: Metadata, users: [alice]}]"), "--audit-webhook-config-file="+kubeconfig,
		"--audit-webhook-mode=blocking-strict", "--audit-webhook-initial-backoff=1ms")
	harness.Must(t, caller{s.Client(t, "unknown"), s.URL}.shows("/api", http.StatusUnauthorized))
	harness.Must(t, caller{s.Client(t, "bob"), s.URL}.shows("/api/v1/pods", http.StatusInternalServerError))
	harness.Must(t, caller{s.Client(t, "alice"), s.URL}.shows("/api", http.StatusInternalServerError))

	// Its certificate is not trusted.
	connection := fmt.Sprintf(`"clientConfig":{"url":%q}`, broken.URL)
	create(t, s, "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations", `{"metadata":{"name":"a"},"webhooks":[{"name":"a.example.test",%s,
		"sideEffects":"None","admissionReviewVersions":["v1"],"rules":[{"operations":["*"],"apiGroups":[""],"apiVersions":["*"],"resources":["secrets"]}]}]}`, connection)
	expectAnswer(t, s, http.MethodPost, "/api/v1/namespaces/default/secrets", []byte(`{"metadata":{"name":"a"}}`), http.StatusInternalServerError, "a.example.test")
	const anything = `"served":true,"schema":{"openAPIV3Schema":{"type":"object"}}`
	create(t, s, "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", `{"metadata":{"name":"cogs.example.test"},"spec":{"group":"example.test","scope":"Cluster",
		"names":{"plural":"cogs","kind":"Cog"},"versions":[{"name":"v1","storage":true,%s},{"name":"v2","storage":false,%[1]s}],
		"conversion":{"strategy":"Webhook","webhook":{"conversionReviewVersions":["v1"],%s}}}}`, anything, connection)
	awaitAnswer(t, s, "/apis/example.test/v1/cogs", "CogList")
	create(t, s, "/apis/example.test/v1/cogs", `{"apiVersion":"example.test/v1","kind":"Cog","metadata":{"name":"a"}}`)
	expectAnswer(t, s, http.MethodGet, "/apis/example.test/v2/cogs/a", nil, http.StatusInternalServerError, "conversion webhook")

	awaitLines(t, read, "the authentication webhook failed", `an authorization webhook failed" name=default`, "the audit webhook failed.*404",
		"audit events are lost.*plugin=webhook", `an admission webhook failed" name=a.example.test.*certificate`, `a conversion webhook failed" crd=cogs.example.test`)
	for _, series := range []string{
		`apiserver_authorization_webhook_evaluations_fail_open_total{name="default",result="error"} 1`, `authorization_attempts_total{result="error"} 1`,
		`apiserver_audit_error_total{plugin="webhook"} 2`, "apiserver_audit_event_total 2", "apiserver_audit_requests_rejected_total 1",
		`apiserver_audit_level_total{level="Metadata"} 1`,
		`apiserver_crd_conversion_webhook_duration_seconds_count{crd_name="cogs.example.test",from_version="v1",succeeded="false",to_version="v2"}`,
	} {
		awaitAnswer(t, s, "/metrics", series)
	}
}

func TestVerbosityIsChangedWhileRunning(t *testing.T) {
	t.Parallel()
	s, read := startLogged(t)
	alice := caller{s.Client(t, "alice"), s.URL}
	expectAnswer(t, s, http.MethodGet, "/debug/flags/v", nil, http.StatusNotAcceptable, "unsupported http method")
	expectAnswer(t, s, http.MethodGet, "/debug/flags", nil, http.StatusOK, "<tr>v<br>")
	expectAnswer(t, s, http.MethodPut, "/debug/flags/v", []byte("-1"), http.StatusBadRequest, `parsing "-1": invalid syntax`)
	if code := statusOf(t, alice.Client, http.MethodPut, s.URL+"/debug/flags/v"); code != http.StatusForbidden || strings.Contains(read(), "msg=HTTP") {
		t.Errorf("a user's PUT got %d, and the log is:\n%s", code, read())
	}
	expectAnswer(t, s, http.MethodPut, "/debug/flags/v", []byte("3"), http.StatusOK, "successfully set klog.logging.verbosity to 3")
	harness.Must(t, alice.shows("/api", http.StatusOK))
	exchange(t, s, http.MethodGet, "/apis", nil, "Impersonate-User", "bob")
	awaitLines(t, read, "URI=/api .* user=alice apf_pl=global-default apf_fs=global-default resp=200", "URI=/apis .* user=bob impersonator=admin ")
	expectAnswer(t, s, http.MethodPut, "/debug/flags/v", []byte("0"), http.StatusOK, "to 0")
	harness.Must(t, alice.shows("/version", http.StatusOK))
	harness.Must(t, s.Stop())
	if strings.Contains(read(), "URI=/version") {
		t.Error("requests are still logged")
	}
}

func TestFlowControlIsDumped(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, "--max-requests-inflight=1", "--max-mutating-requests-inflight=1", "--authorization-mode=AlwaysAllow", "--request-timeout=1h", "--profiling=false")
	flood(t, s, 320)
	bob := s.Client(t, "")
	go func() { _, _ = asUser(t, bob, "bob", http.MethodGet, s.URL+"/a%0Ab%1B", nil) }()
	dump := func(name string) func() string {
		return func() string {
			_, text := exchange(t, s, http.MethodGet, flowDumps+name, nil)
			return string(text)
		}
	}
	awaitLines(t, dump("dump_priority_levels"), "^PriorityLevelName, ActiveQueues, IsIdle, IsQuiescing, WaitingRequests, ExecutingRequests, ",
		`\nglobal-default, +[67], +false, +false, +30[01], +[1-9], +[1-9], +[1-9]\d*, +0, +0\n`, `\nworkload-low, +0, +true, `)
	awaitLines(t, dump("dump_queues"), `\nglobal-default, +\d+, +50, +0, +0, +0\.\d{8}ss, +50, +50, +0.15000000ss\n`, `\nglobal-default, +127, `)
	awaitLines(t, dump("dump_requests?includeRequestDetails=1"),
		`\nglobal-default, +global-default, +\d+, +49, +alice, +\S+Z, +1, +0, +0s, +0001-01-01T00:00:00Z, +alice, +create, +`+configMapsPath+`, +default, +, +v1, +configmaps, +\n`,
		`bob, +get, +"/a\\nb\\x1b",`, `\nexempt, +exempt, +-1, +-1, `)
	awaitAnswer(t, s, "/metrics", `current_inqueue_requests{flow_schema="global-default",priority_level="global-default"} 30`)
	expectAnswer(t, s, http.MethodPut, "/debug/flags/v", []byte("3"), http.StatusNotFound, "")
}

func TestSeriesMoveWithUse(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, "--storage-backend=embedded", "--data-dir="+t.TempDir(), "--disable-admission-plugins=ServiceAccount")
	create(t, s, "/api/v1/namespaces", `{"metadata":{"name":"strict","labels":{"pod-security.kubernetes.io/enforce":"restricted",
		"pod-security.kubernetes.io/audit":"restricted","pod-security.kubernetes.io/audit-version":"v1.999"}}}`)
	const pod = `{"metadata":{"name":"a"},"spec":{"containers":[{"name":"a","image":"a"}]}}`
	expectAnswer(t, s, http.MethodPost, "/api/v1/namespaces/strict/pods", []byte(pod), http.StatusForbidden, "violates")
	create(t, s, "/api/v1/namespaces/default/pods", pod)
	expectAnswer(t, s, http.MethodGet, "/api/v1/pods?watch&timeoutSeconds=1", nil, http.StatusOK, "ADDED")
	expectAnswer(t, s, http.MethodGet, "/api/v1/endpoints", nil, http.StatusOK, "")
	harness.Must(t, caller{s.Client(t, "alice"), s.URL}.shows("/api/v1/pods", http.StatusForbidden))
	scrape := func() string {
		_, text := exchange(t, s, http.MethodGet, "/metrics", nil)
		return string(text)
	}
	awaitLines(t, scrape,
		`pod_security_evaluations_total{decision="deny",mode="enforce",policy_level="restricted",policy_version="latest",request_operation="create",resource="pod",subresource=""} 1`,
		`decision="deny",mode="audit",policy_level="restricted",policy_version="future"`, `decision="allow",mode="enforce",policy_level="privileged"`,
		`apiserver_watch_events_total{group="",resource="pods",version="v1"} 1`, `authorization_attempts_total{result="no-opinion"} 1`,
		`apiserver_requested_deprecated_apis{group="",removed_release="",resource="endpoints",subresource="",version="v1"} 1`,
		`apiserver_storage_size_bytes{storage_cluster_id="etcd-0"} [1-9]`, `workqueue_adds_total{name="local-apiservice"} [1-9]`,
		`workqueue_work_duration_seconds_count{name="local-apiservice"} [1-9]`, `workqueue_depth{name="local-apiservice"} 0`)
}

// testdata/stable-metrics.txt has the help, type, labels and buckets of each family that kube-apiserver 1.34 marks STABLE.
func TestEveryStableFamilyIsServed(t *testing.T) {
	t.Parallel()
	s := harness.Start(t)
	create(t, s, "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations", `{"metadata":{"name":"a"},"webhooks":[{"name":"a.example.test",
		"clientConfig":{"service":{"namespace":"default","name":"absent"}},"sideEffects":"None","admissionReviewVersions":["v1"],
		"rules":[{"operations":["*"],"apiGroups":[""],"apiVersions":["*"],"resources":["secrets"]}]}]}`)
	exchange(t, s, http.MethodPost, "/api/v1/namespaces/default/secrets", []byte(`{"metadata":{"name":"a"}}`))
	exchange(t, s, http.MethodGet, "/api/v1/endpoints?watch&timeoutSeconds=1", nil)
	exchange(t, s, http.MethodGet, "/livez", nil)
	recorded, err := os.ReadFile("testdata/stable-metrics.txt")
	harness.Must(t, err)
	harness.Eventually(t, func() error {
		_, text := exchange(t, s, http.MethodGet, "/metrics", nil)
		// Only a bucket's bound keeps its value.
		shapes := regexp.MustCompile(`(\w+)="[^"]*"`).ReplaceAllStringFunc("\n"+string(text), func(label string) string {
			if name, _, _ := strings.Cut(label, "="); name != "le" {
				return name
			}
			return label
		})
		for line := range strings.Lines(string(recorded)) {
			if !strings.Contains(shapes, "\n"+strings.TrimSpace(line)) {
				return fmt.Errorf("the scrape lacks %s", line)
			}
		}
		return nil
	})
}

func TestPodSecurityCountsExemptionsAndErrors(t *testing.T) {
	t.Parallel()
	dir := "--data-dir=" + t.TempDir()
	// Only a server without the plugin stores a label that is wrong.
	lax := harness.Start(t, "--storage-backend=embedded", dir, "--disable-admission-plugins=PodSecurity")
	create(t, lax, "/api/v1/namespaces", `{"metadata":{"name":"wrong","labels":{"pod-security.kubernetes.io/enforce":"other"}}}`)
	harness.Must(t, lax.Stop())
	s := harness.Start(t, "--storage-backend=embedded", dir, "--admission-control-config-file="+harness.File(t, "admission.yaml", []byte(`
apiVersion: apiserver.config.k8s.io/v1
kind: AdmissionConfiguration
plugins:
- name: PodSecurity
  configuration: {apiVersion: pod-security.admission.config.k8s.io/v1, kind: PodSecurityConfiguration, exemptions: {namespaces: [default]}}`)))
	for _, namespace := range []string{"default", "wrong"} {
		create(t, s, "/api/v1/namespaces/"+namespace+"/podtemplates", `{"metadata":{"name":"a"},"template":{"spec":{"containers":[{"name":"a","image":"a"}]}}}`)
	}
	const labels = `request_operation="create",resource="controller",subresource=""} 1`
	harness.Must(t, caller{s.Client(t, "admin"), s.URL}.shows("/metrics", http.StatusOK,
		"pod_security_exemptions_total{"+labels, `pod_security_errors_total{fatal="false",`+labels))
}
