package e2e

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"syscall"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/keelson/keelson/test/harness"
)

// A caller sends requests to one server as one user.
type caller struct {
	*http.Client
	url string
}

func callerOf(t *testing.T, kubeconfig string) caller {
	config := configIn(t, kubeconfig)
	client, err := rest.HTTPClientFor(config)
	harness.Must(t, err)
	return caller{client, config.Host}
}

// shows returns an error unless a path answers with the code and all the texts.
func (c caller) shows(path string, code int, texts ...string) error {
	response, err := c.Get(c.url + path)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != code {
		return errors.Join(fmt.Errorf("%s gave %s, want %d", path, response.Status, code), err)
	}
	for _, text := range texts {
		if !strings.Contains(string(body), text) {
			return fmt.Errorf("%s lacks %s", path, text)
		}
	}
	return nil
}

// flag: shutdown-delay-duration
func TestSIGTERMServesOnThroughTheDelay(t *testing.T) {
	t.Parallel()
	server, kubeconfig := startCommand(t, t.TempDir(), "--secure-port=0", "--shutdown-delay-duration=1h")
	admin := callerOf(t, kubeconfig)
	harness.Must(t, admin.shows("/readyz", http.StatusOK))
	harness.Must(t, server.Process.Signal(syscall.SIGTERM))
	harness.Eventually(t, func() error { return admin.shows("/readyz", http.StatusInternalServerError, "[-]shutdown failed") })
	harness.Must(t, admin.shows("/livez", http.StatusOK))
	harness.Must(t, admin.shows(configMapsPath, http.StatusOK))
}

func TestSIGTERMFinishesRequestsAndEndsWatches(t *testing.T) {
	t.Parallel()
	server, kubeconfig := startCommand(t, t.TempDir(), "--secure-port=0")
	admin := callerOf(t, kubeconfig)
	watch, err := admin.Get(admin.url + configMapsPath + "?watch")
	harness.Must(t, err)
	defer watch.Body.Close()
	body, slow := io.Pipe()
	outcome := make(chan string, 1)
	go func() {
		response, err := admin.Post(admin.url+configMapsPath, "application/json", body)
		if err != nil {
			outcome <- err.Error()
			return
		}
		response.Body.Close()
		outcome <- response.Status
	}()
	harness.Eventually(t, func() error {
		return admin.shows("/metrics", http.StatusOK, `apiserver_current_inflight_requests{request_kind="mutating"} 1`)
	})

	harness.Must(t, server.Process.Signal(syscall.SIGTERM))
	if _, err := io.ReadAll(watch.Body); err != nil {
		t.Errorf("the watch broke off: %v", err)
	}
	fmt.Fprint(slow, `{"metadata":{"name":"last"}}`)
	slow.Close()
	if got := <-outcome; got != "201 Created" {
		t.Errorf("the write in progress got %s", got)
	}
	harness.Must(t, server.Wait())
}

// flag: logging-format
func TestLogInJSON(t *testing.T) {
	t.Parallel()
	cmd := program(t, t.TempDir(), "keelson", "--secure-port=0", "--logging-format=json", "-v=3")
	log, err := cmd.StderrPipe()
	harness.Must(t, err)
	harness.Must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	for lines := bufio.NewScanner(log); lines.Scan(); {
		var line struct{ Msg, URL string }
		harness.Must(t, json.Unmarshal(lines.Bytes(), &line))
		if line.Msg == "serving" && strings.HasPrefix(line.URL, "https://127.0.0.1:") {
			return
		}
	}
	t.Error("the log does not say where the server is")
}

// flag: version
func TestVersionFlag(t *testing.T) {
	t.Parallel()
	if out, err := program(t, t.TempDir(), "kube-apiserver", "--version", "--kubernetes-version=1.34").Output(); err != nil || !strings.HasPrefix(string(out), "Kubernetes v1.34.") {
		t.Errorf("--version (%v) printed %q", err, out)
	}
}

// gate: ComponentSLIs
func TestMetrics(t *testing.T) {
	t.Parallel()
	s := harness.Start(t)
	admin := caller{s.Client(t, "admin"), s.URL}
	expectAnswer(t, s, http.MethodPost, configMapsPath, []byte(`{"metadata":{"name":"a"}}`), http.StatusCreated, "")
	expectAnswer(t, s, http.MethodPost, configMapsPath+"?dryRun=All", []byte(`{"metadata":{"name":"b"}}`), http.StatusCreated, "")
	denying := admissionHook(t, "deny", func() admissionv1.AdmissionResponse { return admissionv1.AdmissionResponse{} })
	_, err := kubernetes.NewForConfigOrDie(s.Config("admin")).AdmissionregistrationV1().MutatingWebhookConfigurations().Create(t.Context(),
		&admissionregistrationv1.MutatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: "m"}, Webhooks: []admissionregistrationv1.MutatingWebhook{denying}},
		metav1.CreateOptions{})
	harness.Must(t, err)
	expectAnswer(t, s, http.MethodPost, configMapsPath, []byte(`{"metadata":{"name":"c"}}`), http.StatusBadRequest, "denied")
	harness.Must(t, admin.shows(configMapsPath, http.StatusOK))
	harness.Must(t, admin.shows("/api/v1/namespaces/default/pods/none/log", http.StatusNotFound))
	harness.Must(t, admin.shows("/livez", http.StatusOK))
	watch, err := admin.Get(s.URL + "/api/v1/configmaps?watch")
	harness.Must(t, err)
	defer watch.Body.Close()

	// A request is counted after its answer is sent.
	harness.Eventually(t, func() error {
		return admin.shows("/metrics", http.StatusOK,
			`apiserver_request_total{code="201",component="apiserver",dry_run="",group="",resource="configmaps",scope="resource",subresource="",verb="POST",version="v1"} 1`,
			`apiserver_request_total{code="201",component="apiserver",dry_run="All",group="",resource="configmaps",scope="resource",subresource="",verb="POST",version="v1"} 1`,
			`apiserver_request_total{code="404",component="apiserver",dry_run="",group="",resource="pods",scope="resource",subresource="log",verb="CONNECT",version="v1"} 1`,
			`apiserver_request_total{code="200",component="",dry_run="",group="",resource="",scope="",subresource="/livez",verb="GET",version=""} 1`,
			`apiserver_request_sli_duration_seconds_bucket{component="apiserver",group="",resource="configmaps",scope="namespace",subresource="",verb="LIST",version="v1",le="60"} 1`,
			`apiserver_longrunning_requests{component="apiserver",group="",resource="configmaps",scope="cluster",subresource="",verb="WATCH",version="v1"} 1`,
			`apiserver_request_body_size_bytes_count{group="",resource="configmaps",verb="create"} 3`,
			`apiserver_storage_objects{resource="priorityclasses.scheduling.k8s.io"} 2`,
			`apiserver_admission_step_admission_duration_seconds_count{operation="CREATE",rejected="true",type="admit"} 1`,
			`apiserver_admission_controller_admission_duration_seconds_count{name="MutatingAdmissionWebhook",operation="CREATE",rejected="true",type="admit"} 1`,
			`apiserver_admission_webhook_rejection_count{error_type="no_error",name="deny.example.test",operation="CREATE",rejection_code="400",type="admit"} 1`,
			`apiserver_flowcontrol_current_executing_requests{flow_schema="exempt",priority_level="exempt"} 1`,
			`apiserver_flowcontrol_nominal_limit_seats{priority_level="catch-all"} 13`,
			`aggregator_unavailable_apiservice{name="v1."} 0`, "kubernetes_build_info{", "go_goroutines ")
	})
	harness.Must(t, admin.shows("/metrics/slis", http.StatusOK, `kubernetes_healthcheck{name="etcd",type="livez"} 1`))
	harness.Must(t, caller{s.Client(t, "alice"), s.URL}.shows("/metrics", http.StatusForbidden))
}

func TestThrottlingIsCounted(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, "--max-requests-inflight=1", "--max-mutating-requests-inflight=1", "--authorization-mode=AlwaysAllow")
	flood(t, s, 320)
	harness.Eventually(t, func() error {
		return caller{s.Client(t, "admin"), s.URL}.shows("/metrics", http.StatusOK, `apiserver_request_terminations_total{code="429"`,
			`apiserver_flowcontrol_rejected_requests_total{flow_schema="global-default",priority_level="global-default",reason="queue-full"}`)
	})
}

// flag: profiling
func TestProfilesNeedAuthorization(t *testing.T) {
	t.Parallel()
	s, without := harness.Start(t), harness.Start(t, "--profiling=false")
	admin := caller{s.Client(t, "admin"), s.URL}
	harness.Must(t, admin.shows("/debug/pprof/", http.StatusOK, "heap"))
	harness.Must(t, admin.shows("/debug/pprof/goroutine?debug=1", http.StatusOK, "serveProfile"))
	harness.Must(t, admin.shows("/debug/pprof/profile?seconds=0.01", http.StatusOK, "\x1f\x8b"))
	harness.Must(t, caller{s.Client(t, "alice"), s.URL}.shows("/debug/pprof/heap", http.StatusForbidden))
	harness.Must(t, caller{without.Client(t, "admin"), without.URL}.shows("/debug/pprof/heap", http.StatusNotFound))
}

// flag: cors-allowed-origins disable-http2-serving strict-transport-security-directives
func TestProtocolFlags(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, `--cors-allowed-origins=//example\.com(:|$)`, "--disable-http2-serving",
		"--strict-transport-security-directives=max-age=60,preload")
	for origin, want := range map[string]string{
		"https://example.com":      "HTTP/1.1 204 [https://example.com] [max-age=60; preload]",
		"https://example.com.test": "HTTP/1.1 403 [] [max-age=60; preload]",
	} {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodOptions, s.URL+"/api", nil)
		harness.Must(t, err)
		request.Header.Set("Origin", origin)
		r, err := s.Client(t, "").Do(request)
		harness.Must(t, err)
		r.Body.Close()
		if got := fmt.Sprintf("%s %d %v %v", r.Proto, r.StatusCode, r.Header["Access-Control-Allow-Origin"], r.Header["Strict-Transport-Security"]); got != want {
			t.Errorf("%s got %s, want %s", origin, got, want)
		}
	}
}
