package dropin

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"runtime/pprof"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/keelson/keelson/internal/egress"
	"github.com/keelson/keelson/test/harness"
)

// egressFlag returns the flag for a file in which names and connections alternate.
func egressFlag(t *testing.T, a *authority, selections ...string) string {
	content := "apiVersion: apiserver.k8s.io/v1beta1\nkind: EgressSelectorConfiguration\negressSelections:\n"
	for pair := range slices.Chunk(selections, 2) {
		content += fmt.Sprintf("- name: %s\n  connection: %s\n", pair[0], pair[1])
	}
	return "--egress-selector-config-file=" + a.write(t, "egress.yaml", "%s", content)
}

// startOnEtcd is start for a server that stores in the given etcd.
func startOnEtcd(t *testing.T, a *authority, etcd string, flags ...string) *harness.Server {
	flags = append(flags, "--etcd-cafile="+a.path("ca.crt"), "--etcd-certfile="+a.path("client.crt"), "--etcd-keyfile="+a.path("client.key"))
	if *onReference {
		return harness.StartReferenceOn(t, etcd, flags...)
	}
	return harness.Start(t, append(flags, "--storage-backend=etcd3", "--etcd-servers="+etcd)...)
}

// flag: egress-selector-config-file
func TestThroughKonnectivity(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ protocol, socket string }{
		"GRPC": {"GRPC", "proxy.sock"}, "HTTPConnect on a socket": {"HTTPConnect", "proxy.sock"}, "HTTPConnect with TLS": {"HTTPConnect", ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a := newAuthority(t)
			toEtcd := c.protocol
			if *onReference { // which panics on a connection to etcd by GRPC
				toEtcd = "HTTPConnect"
			}
			proxy, etcdProxy := startKonnectivity(t, a, c.protocol, c.socket), startKonnectivity(t, a, toEtcd, "etcd.sock")
			s := startOnEtcd(t, a, startEtcd(t, a, ""),
				egressFlag(t, a, "cluster", proxy.connection, "controlplane", "{proxyProtocol: Direct}", "etcd", etcdProxy.connection))
			admin, kubelet, seen := as(t, s, "admin"), startKubelet(t, a), &record{}
			admin.runPod(kubelet)
			admin.expect(http.MethodGet, podPath+"/log", "", http.StatusOK, longLog())
			expectEcho(t, s, podPath+"/exec?command=cat&stdin=1")
			admin.addWebhook(a, "Validating", "a", admin.addService("hook", startWebhook(t, a, seen)))
			admin.callWebhooks(seen, "/")
			admin.addExtension(a)

			// Nothing falls back to a direct connection.
			proxy.stopAgent()
			kubelet.CloseClientConnections()
			admin.await(http.MethodGet, podPath+"/log", "", http.StatusInternalServerError, "")
			admin.expect(http.MethodGet, podPath, "", http.StatusOK, "")
		})
	}
}

// expectEcho upgrades a connection to the kubelet, and requires that bytes go both ways.
func expectEcho(t *testing.T, s *harness.Server, path string) {
	t.Helper()
	config := s.Config("admin")
	config.NextProtos = []string{"http/1.1"}
	transport, err := rest.TransportFor(config)
	harness.Must(t, err)
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, s.URL+path, nil)
	harness.Must(t, err)
	request.Header = http.Header{"Connection": {"Upgrade"}, "Upgrade": {"echo"}}
	response, err := transport.RoundTrip(request)
	harness.Must(t, err)
	defer response.Body.Close()
	stream, upgraded := response.Body.(io.ReadWriter)
	if !upgraded {
		t.Fatalf("the upgrade gave %s", response.Status)
	}
	fmt.Fprintln(stream, "hello")
	if line, err := bufio.NewReader(stream).ReadString('\n'); line != "hello\n" {
		t.Fatalf("the kubelet echoed %q (%v)", line, err)
	}
}

// startRecordingProxy serves CONNECT to loopback ports, and records its name by each port. It returns its connection.
func startRecordingProxy(t *testing.T, a *authority, name string, routes *record) string {
	listener, err := net.Listen("unix", a.path(name+".sock"))
	harness.Must(t, err)
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, port, _ := net.SplitHostPort(r.RequestURI)
		far, err := net.Dial("tcp", "127.0.0.1:"+port)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
			return
		}
		defer far.Close()
		near, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			t.Error(err)
			return
		}
		defer near.Close()
		if before := routes.get(port); !strings.Contains(before, name) {
			routes.set(port, before+name)
		}
		fmt.Fprint(near, "HTTP/1.1 200 OK\r\n\r\n")
		go func() {
			_, _ = io.Copy(far, near) // until either side hangs up
			_ = far.Close()
		}()
		_, _ = io.Copy(near, far)
	})}
	go func() { _ = server.Serve(listener) }() // which reports the Close
	t.Cleanup(func() { harness.Must(t, server.Close()) })
	return fmt.Sprintf("{proxyProtocol: HTTPConnect, transport: {uds: {udsName: %q}}}", listener.Addr())
}

// switched: StructuredAuthenticationConfigurationEgressSelector
func TestEachConnectionTakesItsSelection(t *testing.T) {
	t.Parallel()
	a, routes, called := newAuthority(t), &record{}, &record{}
	ports := map[string]int{}
	answering := func(name, reply string) *httptest.Server {
		server := a.serve(t, func(w http.ResponseWriter, r *http.Request) {
			called.set(name, "called")
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprint(w, strings.ReplaceAll(reply, "HOST", r.Host))
		})
		ports[name] = portOf(server)
		return server
	}
	issuers := "apiVersion: apiserver.config.k8s.io/v1\nkind: AuthenticationConfiguration\njwt:\n"
	for _, selection := range []string{"cluster", "controlplane", ""} {
		issuer := answering("issuer of "+selection, `{"issuer":"https://HOST","jwks_uri":"https://HOST/keys","keys":[]}`)
		issuers += fmt.Sprintf("- issuer: {url: %q, audiences: [a], certificateAuthority: %q, egressSelectorType: %q}\n"+
			"  claimMappings: {username: {claim: sub, prefix: ''}}\n", issuer.URL, a.ca.CertPEM, selection)
	}
	etcd, collector := startEtcd(t, a, ""), startCollector(t)
	selections := egressFlag(t, a, "cluster", startRecordingProxy(t, a, "cluster", routes),
		"master", startRecordingProxy(t, a, "controlplane", routes), "etcd", startRecordingProxy(t, a, "etcd", routes))
	authentication := "--authentication-config=" + a.write(t, "issuers.yaml", "%s", issuers)
	s := startOnEtcd(t, a, etcd, selections, authentication, collector.flag(t, a, 1_000_000), "--authorization-mode=Webhook",
		"--authentication-token-webhook-config-file="+a.kubeconfig(t, answering("authentication", `{"status":{"authenticated":true,"user":{"username":"u"}}}`)),
		"--authorization-webhook-config-file="+a.kubeconfig(t, answering("authorization", `{"status":{"allowed":true}}`)),
		"--audit-webhook-config-file="+a.kubeconfig(t, answering("audit", `{}`)), "--audit-webhook-batch-max-wait=10ms",
		"--audit-policy-file="+a.write(t, "policy.yaml", "apiVersion: audit.k8s.io/v1\nkind: Policy\nrules: [{level: Metadata, users: [u]}]"),
		"--enable-admission-plugins=ImagePolicyWebhook", imagePolicyFlag(t, a, answering("image policy", `{"status":{"allowed":true}}`), ""),
	)
	admin, seen := as(t, s, "admin"), &record{}
	as(t, s, "unknown").expect(http.MethodGet, "/api/v1/namespaces", "", http.StatusOK, "")
	kubelet, byURL, byService := startKubelet(t, a), startWebhook(t, a, seen), startWebhook(t, a, seen)
	admin.runPod(kubelet)
	admin.expect(http.MethodGet, podPath+"/log", "", http.StatusOK, "the end")
	admin.addWebhook(a, "Validating", "url", fmt.Sprintf(`"url":"%s/url"`, byURL.URL))
	admin.addWebhook(a, "Validating", "service", admin.addService("hook", byService))
	admin.callWebhooks(seen, "/", "/url")
	for name := range ports {
		called.await(t, name, "called")
	}
	etcdURL, err := url.Parse(etcd)
	harness.Must(t, err)
	routes.await(t, etcdURL.Port(), "etcd")
	routes.await(t, fmt.Sprint(collector.port), "controlplane")
	ports["kubelet"], ports["webhook by URL"], ports["webhook by Service"] = portOf(kubelet), portOf(byURL), portOf(byService)
	ports["extension server"] = portOf(admin.addExtension(a))
	for name, want := range map[string]string{
		"kubelet": "cluster", "webhook by Service": "cluster", "extension server": "cluster", "issuer of cluster": "cluster",
		"webhook by URL": "controlplane", "authentication": "controlplane", "authorization": "controlplane", "audit": "controlplane",
		"issuer of controlplane": "controlplane", "issuer of ": "", "image policy": "",
	} {
		if got := routes.get(fmt.Sprint(ports[name])); got != want {
			t.Errorf("%s was reached through %q, want %q", name, got, want)
		}
	}

	const gate = "StructuredAuthenticationConfigurationEgressSelector"
	expectRefusal(t, gate+" is off", selections, authentication, "--feature-gates="+gate+"=false")
}

// expectRefusal requires that keelson does not start with the flags.
func expectRefusal(t *testing.T, want string, flags ...string) {
	t.Helper()
	if _, err := harness.TryStart(t.Context(), t, flags...); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("the start gave %v, want %q", err, want)
	}
}

func TestEgressFileIsChecked(t *testing.T) {
	t.Parallel()
	a := newAuthority(t)
	const direct, tcp = "{proxyProtocol: Direct}", "{proxyProtocol: HTTPConnect, transport: {tcp: {url: 'https://127.0.0.1:1'"
	for want, selections := range map[string][]string{
		"line 4: egressSelections[0].name: Unsupported value":  {"nodes", direct},
		"line 6: egressSelections[1].name: Duplicate value":    {"cluster", direct, "Cluster", direct},
		"line 5: egressSelections[0].connection.proxyProtocol": {"cluster", "{proxyProtocol: SOCKS}"},
		"a Direct connection has no transport":                 {"cluster", "{proxyProtocol: Direct, transport: {}}"},
		"either tcp or uds":                                    {"cluster", "{proxyProtocol: GRPC}"},
		"GRPC works only over uds":                             {"cluster", "{proxyProtocol: GRPC, transport: {tcp: {}}}"},
		"udsName: Required":                                    {"cluster", "{proxyProtocol: GRPC, transport: {uds: {}}}"},
		"tlsConfig: Required":                                  {"cluster", tcp + "}}}"},
		"absent.crt: no such file":                             {"cluster", tcp + ", tlsConfig: {clientCert: $DIR/absent.crt, clientKey: $DIR/client.key}}}}"},
	} {
		expectRefusal(t, want, egressFlag(t, a, selections...))
	}
}

func TestProxySeesARenewedCertificate(t *testing.T) {
	t.Parallel()
	a, seen := newAuthority(t), &record{}
	proxy := a.serve(t, func(w http.ResponseWriter, r *http.Request) {
		seen.set(r.Method+" "+r.RequestURI, r.TLS.PeerCertificates[0].Subject.CommonName)
		w.WriteHeader(http.StatusForbidden)
	})
	egressFlag(t, a, "cluster", fmt.Sprintf("{proxyProtocol: HTTPConnect, transport: {tcp: {url: %q, "+
		"tlsConfig: {caBundle: $DIR/ca.crt, clientCert: $DIR/client.crt, clientKey: $DIR/client.key}}}}", proxy.URL))
	network, err := egress.NewNetwork(a.path("egress.yaml"), nil)
	harness.Must(t, err)
	for _, name := range []string{"first", "renewed"} {
		pair, err := a.ca.IssueClient(name)
		harness.Must(t, err)
		a.write(t, "client.crt", "%s", pair.CertPEM)
		a.write(t, "client.key", "%s", pair.KeyPEM)
		if _, err := network.Dialer(egress.Cluster).Dial(t.Context(), "tcp", "127.0.0.1:1"); !strings.Contains(fmt.Sprint(err), "403 Forbidden") {
			t.Errorf("a refusal gave %v", err)
		}
		seen.await(t, "CONNECT 127.0.0.1:1", name)
	}
}

// It is not parallel, since it counts the process's goroutines.
func TestNoTunnelIsLeft(t *testing.T) {
	a := newAuthority(t)
	s := harness.Start(t, egressFlag(t, a, "cluster", startKonnectivity(t, a, "GRPC", "proxy.sock").connection))
	admin, kubelet := as(t, s, "admin"), startKubelet(t, a)
	admin.runPod(kubelet)
	for range 50 {
		expectEcho(t, s, podPath+"/exec?command=cat&stdin=1")
	}
	kubelet.Close()
	for range 50 {
		admin.expect(http.MethodGet, podPath+"/log", "", http.StatusInternalServerError, "connection refused")
	}
	harness.Eventually(t, func() error {
		var stacks strings.Builder
		harness.Must(t, pprof.Lookup("goroutine").WriteTo(&stacks, 2))
		if left := strings.Count(stacks.String(), "(*grpcTunnel).serve("); left > 0 {
			return fmt.Errorf("%d tunnels are open", left)
		}
		return nil
	})
}

// A proxy that accepts connections and says nothing holds a dial only for as long as its context lasts.
func TestSilentProxy(t *testing.T) {
	t.Parallel()
	a := newAuthority(t)
	listener, err := net.Listen("unix", a.path("silent.sock"))
	harness.Must(t, err)
	defer listener.Close()
	for _, protocol := range []string{"GRPC", "HTTPConnect"} {
		egressFlag(t, a, "cluster", "{proxyProtocol: "+protocol+", transport: {uds: {udsName: $DIR/silent.sock}}}")
		network, err := egress.NewNetwork(a.path("egress.yaml"), nil)
		harness.Must(t, err)
		_, err = network.Dialer(egress.Cluster).Within(50*time.Millisecond).Dial(t.Context(), "tcp", "127.0.0.1:1")
		if !errors.Is(err, context.DeadlineExceeded) || !strings.Contains(err.Error(), "silent.sock") {
			t.Errorf("%s: %v", protocol, err)
		}
	}
}
