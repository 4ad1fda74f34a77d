package e2e

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/keelson/keelson"
	"github.com/keelson/keelson/internal/config"
	"github.com/keelson/keelson/internal/config/flags"
	"github.com/keelson/keelson/internal/controlplane"
	"github.com/keelson/keelson/test/harness"
)

// flag: admission-control-config-file
func TestPodSecurityExemptions(t *testing.T) {
	t.Parallel()
	file := harness.File(t, "admission.yaml", []byte(`apiVersion: apiserver.config.k8s.io/v1
kind: AdmissionConfiguration
plugins:
- name: PodSecurity
  configuration:
    apiVersion: pod-security.admission.config.k8s.io/v1
    kind: PodSecurityConfiguration
    defaults: {enforce: baseline}
    exemptions: {namespaces: [kube-system], usernames: [alice], runtimeClasses: [sandbox]}
`))
	s := harness.Start(t, "--admission-control-config-file="+file, "--authorization-mode=AlwaysAllow",
		"--disable-admission-plugins=ServiceAccount,RuntimeClass")
	for _, c := range []struct {
		user, namespace, runtimeClass string
		exempt                        bool
	}{
		{"bob", "default", "plain", false},
		{"alice", "default", "plain", true},
		{"bob", "kube-system", "plain", true},
		{"bob", "default", "sandbox", true},
	} {
		pod := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{GenerateName: "a"},
			Spec:       corev1.PodSpec{HostPID: true, RuntimeClassName: &c.runtimeClass, Containers: []corev1.Container{{Name: "c", Image: "i"}}},
		}
		_, err := kubernetes.NewForConfigOrDie(s.Config(c.user)).CoreV1().Pods(c.namespace).Create(t.Context(), pod, metav1.CreateOptions{})
		if c.exempt && err != nil || !c.exempt && !apierrors.IsForbidden(err) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

// flag: audit-log-format audit-log-version
func TestAuditLogFlags(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ flags, want string }{
		{"--audit-log-format=legacy", ` AUDIT: id="`},
		{"--audit-log-version=audit.k8s.io/v1", `{"kind":"Event","apiVersion":"audit.k8s.io/v1"`},
	} {
		t.Run(c.flags, func(t *testing.T) {
			log := filepath.Join(t.TempDir(), "audit.log")
			policy := auditPolicy(t, "omitStages: [RequestReceived]\nrules: [{level: Request}]")
			s := harness.Start(t, append(strings.Fields(c.flags), "--audit-log-path="+log, policy)...)
			create(t, s, configMapsPath, `{"metadata":{"name":"a"}}`)
			harness.Eventually(t, func() error {
				text, err := os.ReadFile(log)
				if err == nil && !strings.Contains(string(text), c.want) {
					return fmt.Errorf("the log lacks %s:\n%s", c.want, text)
				}
				return err
			})
		})
	}
}

// flag: disabled-metrics
func TestDisabledMetrics(t *testing.T) {
	t.Parallel()
	for flag, want := range map[string]bool{"--disabled-metrics=other": true, "--disabled-metrics=apiserver_request_total": false} {
		client := kubernetes.NewForConfigOrDie(harness.Start(t, flag).Config("admin"))
		_, err := client.CoreV1().Pods("").List(t.Context(), metav1.ListOptions{})
		harness.Must(t, err)
		harness.Eventually(t, func() error {
			text, err := client.RESTClient().Get().AbsPath("/metrics").DoRaw(t.Context())
			harness.Must(t, err)
			if !strings.Contains(string(text), "apiserver_request_duration_seconds") || strings.Contains(string(text), "apiserver_request_total") != want {
				return fmt.Errorf("with %s, /metrics is:\n%s", flag, text)
			}
			return nil
		})
	}
}

// flag: cert-dir bind-address secure-port
func TestCertDirKeepsTheServingCertificate(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	var first []byte
	for range 2 {
		port := harness.FreePort(t)
		s := harness.Start(t, "--tls-cert-file=", "--tls-private-key-file=", "--cert-dir="+dir, "--bind-address=127.0.0.2", fmt.Sprint("--secure-port=", port))
		if first == nil {
			var err error
			first, err = os.ReadFile(filepath.Join(dir, "apiserver.crt"))
			harness.Must(t, err)
		}
		if want := fmt.Sprint("https://127.0.0.2:", port); s.URL != want {
			t.Fatalf("the server is at %s, want %s", s.URL, want)
		}
		s.CA = first
		expectAnswer(t, s, http.MethodGet, "/version", nil, http.StatusOK, "")
	}
}

// flag: min-request-timeout request-timeout
func TestRequestsAndWatchesTimeOut(t *testing.T) {
	t.Parallel()
	// Under the defaults, the client would be the first to give up.
	const timeout = 50 * time.Second
	conn := dialHTTP1(t, harness.Start(t, "--request-timeout=1s").Config("admin"))
	harness.Must(t, conn.SetDeadline(time.Now().Add(timeout)))
	_, err := fmt.Fprint(conn, "POST ", configMapsPath, " HTTP/1.1\r\nHost: test\r\nAuthorization: Bearer admin\r\nContent-Length: 100\r\n\r\n{")
	harness.Must(t, err)
	expectStatusLine(t, conn, "504")

	admin := harness.Start(t, "--min-request-timeout=1").Config("admin")
	ctx, cancel := context.WithTimeout(t.Context(), timeout)
	defer cancel()
	events, err := kubernetes.NewForConfigOrDie(admin).RESTClient().Get().AbsPath(configMapsPath).Param("watch", "true").Stream(ctx)
	harness.Must(t, err)
	defer events.Close()
	if _, err := io.ReadAll(events); err != nil {
		t.Errorf("the server did not end the watch: %v", err)
	}
}

// countingClient returns the administrator's client, and the number of connections that it has made.
func countingClient(t *testing.T, s *harness.Server) (caller, *atomic.Int32) {
	var dials atomic.Int32
	admin := s.Config("admin")
	admin.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		dials.Add(1)
		return (&net.Dialer{}).DialContext(ctx, network, address)
	}
	client, err := rest.HTTPClientFor(admin)
	harness.Must(t, err)
	return caller{client, s.URL}, &dials
}

// flag: goaway-chance
func TestGoawayMakesAClientConnectAnew(t *testing.T) {
	t.Parallel()
	admin, dials := countingClient(t, harness.Start(t, "--goaway-chance=0.02"))
	for requests := 0; dials.Load() < 2; requests++ {
		if requests == 2000 { // by chance, once in 10^17 runs
			t.Fatal("the client still has its first connection")
		}
		harness.Must(t, admin.shows(configMapsPath, http.StatusOK))
	}
}

// flag: http2-max-streams-per-connection
func TestStreamsPerConnection(t *testing.T) {
	t.Parallel()
	for limit, several := range map[string]bool{"2": true, "0": false} {
		admin, dials := countingClient(t, harness.Start(t, "--http2-max-streams-per-connection="+limit))
		for range 3 {
			watch, err := admin.Get(admin.url + configMapsPath + "?watch") //nolint:bodyclose // by the cleanup
			harness.Must(t, err)
			t.Cleanup(func() { _ = watch.Body.Close() })
		}
		if (dials.Load() > 1) != several {
			t.Errorf("with a limit of %s, three watches took %d connections", limit, dials.Load())
		}
	}
}

// flag: kubelet-port kubelet-timeout kubelet-preferred-address-types
func TestHowAKubeletIsDialled(t *testing.T) {
	t.Parallel()
	dial := func(ctx context.Context, _, address string) (net.Conn, error) {
		if deadline, bounded := ctx.Deadline(); !bounded || time.Until(deadline) > time.Second {
			t.Errorf("connecting may last until %v", deadline)
		}
		return nil, errors.New("asked for " + address)
	}
	_, admin := startIn(t, controlplane.Environment{Dialer: dial}, func(c *config.Config) {
		harness.Must(t, flags.Parse(c, []string{"--kubelet-port=777", "--kubelet-timeout=1s", "--kubelet-preferred-address-types=ExternalIP,InternalIP"}))
	})
	client := kubernetes.NewForConfigOrDie(admin)
	for reported, want := range map[int32]string{0: ":777", 888: ":888"} {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("n", reported)}}
		node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "192.0.2.99"}, {Type: corev1.NodeExternalIP, Address: nodeAddress}}
		node.Status.DaemonEndpoints.KubeletEndpoint.Port = reported
		_, err := client.CoreV1().Nodes().Create(t.Context(), node, metav1.CreateOptions{})
		harness.Must(t, err)
		body, _ := client.RESTClient().Get().AbsPath("/api/v1/nodes", node.Name, "proxy/healthz").DoRaw(t.Context())
		if !strings.Contains(string(body), "asked for "+nodeAddress+want) {
			t.Errorf("a Node that reports the port %d gave %s, want %s", reported, body, want)
		}
	}
}

// flag: probe-components
func TestComponentsAreProbedOnlyIfAsked(t *testing.T) {
	t.Parallel()
	const statuses = "/api/v1/componentstatuses/"
	network := &harness.Network{}
	_, security := issue(t, "scheduler")
	security.ClientAuth = tls.NoClientCert
	network.Serve(t, "127.0.0.1:10259", security, serveText("ok"))
	s, _ := network.Start(t, "--probe-components")
	expectAnswer(t, s, http.MethodGet, statuses+"scheduler", nil, http.StatusOK, `"status":"True"`)
	expectAnswer(t, s, http.MethodGet, statuses+"controller-manager", nil, http.StatusOK, "network has no 127.0.0.1:10257")
	s, _ = network.Start(t, "--probe-components=false")
	expectAnswer(t, s, http.MethodGet, statuses+"scheduler", nil, http.StatusNotFound, "")
}

// flag: quota-backend-bytes
func TestDatabaseQuota(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, "--storage-backend=embedded", "--data-dir="+t.TempDir(), "--quota-backend-bytes=4Mi")
	for i := range 12 {
		large := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("c", i)}, BinaryData: map[string][]byte{"k": randomBytes(512 << 10)}}
		_, err := configMapsOf(s.Config("admin")).Create(t.Context(), large, metav1.CreateOptions{})
		if err == nil {
			continue
		}
		if i == 0 || !strings.Contains(err.Error(), "raise --quota-backend-bytes") {
			t.Errorf("create %d gave %v", i, err)
		}
		return
	}
	t.Error("6 MiB were stored")
}

// flag: v contention-profiling
func TestVerbosityAndContentionProfile(t *testing.T) {
	t.Parallel()
	const request, handshake, login = "/api/v1/limitranges", "TLS handshake error", "invalid bearer token"
	for _, c := range []struct {
		flags          string
		logged, absent []string
		profiled       bool
	}{
		{"-v=2", []string{login}, []string{request, handshake}, false},
		{"-v=3 --contention-profiling", []string{request, login}, []string{handshake}, true},
		{"-v=4", []string{request, handshake, login}, nil, false},
	} {
		home := t.TempDir()
		log, err := os.Create(filepath.Join(home, "log"))
		harness.Must(t, err)
		t.Cleanup(func() { _ = log.Close() })
		server := program(t, home, "keelson", append(strings.Fields(c.flags), "--secure-port=0")...)
		server.Stderr = log
		kubeconfig := awaitCommand(t, server)
		admin := configIn(t, kubeconfig)

		if _, err := tls.Dial("tcp", strings.TrimPrefix(admin.Host, "https://"), &tls.Config{ServerName: "other.test"}); err == nil {
			t.Fatal("a handshake for another name succeeded")
		}
		expectIdentity(t, bearing(admin, "wrong"), "401")
		harness.Must(t, callerOf(t, kubeconfig).shows(request, http.StatusOK))
		if err := callerOf(t, kubeconfig).shows("/debug/pprof/block?debug=1", http.StatusOK, " @ 0x"); (err == nil) != c.profiled {
			t.Errorf("with %s, looking for samples gave %v", c.flags, err)
		}
		harness.Eventually(t, func() error {
			text, err := os.ReadFile(log.Name())
			for _, unwanted := range c.absent {
				if strings.Contains(string(text), unwanted) {
					t.Fatalf("with %s, the log has %s:\n%s", c.flags, unwanted, text)
				}
			}
			for _, wanted := range c.logged {
				if !strings.Contains(string(text), wanted) {
					return fmt.Errorf("with %s, the log lacks %s:\n%s", c.flags, wanted, text)
				}
			}
			return err
		})
	}
}

// flag: max-requests-inflight
func TestReadsHaveALimitOfTheirOwn(t *testing.T) {
	t.Parallel()
	entered, release := make(chan struct{}, 2), make(chan struct{})
	s, err := keelson.Start(t.Context(), keelson.Options{
		Flags: []string{"--enable-priority-and-fairness=false", "--max-requests-inflight=1", "--authorization-mode=AlwaysAllow",
			"--token-auth-file=" + harness.File(t, "tokens", []byte("alice,alice,1"))},
		Resources: []keelson.Resource{keelson.Kind[*Reading]{
			GroupVersion: schema.GroupVersion{Group: "meters.example.com", Version: "v1"}, ClusterScoped: true,
			Get: func(context.Context, string, string) (*Reading, error) { return &Reading{}, nil },
			List: func(context.Context, string) ([]*Reading, error) {
				entered <- struct{}{}
				<-release
				return nil, nil
			},
		}},
	})
	harness.Must(t, err)
	defer s.Close()
	alice := bearing(s.Config(), "alice")
	held := make(chan int)
	go func() { held <- codeOf(t, alice, "/apis/meters.example.com/v1/readings") }()
	<-entered
	client, err := rest.HTTPClientFor(alice)
	harness.Must(t, err)
	second := statusOf(t, client, http.MethodGet, alice.Host+configMapsPath)
	close(release)
	if first := <-held; first != http.StatusOK || second != http.StatusTooManyRequests {
		t.Errorf("a read got %d, and another during it %d", first, second)
	}
}
