package dropin

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"

	"go.etcd.io/etcd/client/pkg/v3/transport"
	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"
	admissionv1 "k8s.io/api/admission/v1"
	agentapp "sigs.k8s.io/apiserver-network-proxy/cmd/agent/app"
	agentoptions "sigs.k8s.io/apiserver-network-proxy/cmd/agent/app/options"
	serverapp "sigs.k8s.io/apiserver-network-proxy/cmd/server/app"
	serveroptions "sigs.k8s.io/apiserver-network-proxy/cmd/server/app/options"

	"github.com/keelson/keelson/test/harness"
)

// A konnectivity is the server of sigs.k8s.io/apiserver-network-proxy, and its agent.
type konnectivity struct {
	// connection is how an EgressSelectorConfiguration names it, and url is set if that is by TCP.
	connection, url string
	stopAgent       func()
}

// startKonnectivity serves a protocol on the socket of that name, or with TLS on TCP if the name is "".
func startKonnectivity(t *testing.T, a *authority, protocol, socket string) konnectivity {
	t.Helper()
	const loopback = "127.0.0.1"
	o := serveroptions.NewProxyRunOptions()
	o.Mode = map[string]string{"GRPC": "grpc", "HTTPConnect": "http-connect"}[protocol]
	o.ServerBindAddress, o.AgentBindAddress, o.AdminBindAddress, o.HealthBindAddress = loopback, loopback, loopback, loopback
	o.AgentPort, o.AdminPort, o.HealthPort = harness.FreePort(t), harness.FreePort(t), harness.FreePort(t)
	o.ClusterCert, o.ClusterKey, o.ClusterCaCert = a.path("server.crt"), a.path("server.key"), a.path("ca.crt")
	var k konnectivity
	if socket != "" {
		o.ServerPort, o.UdsName = 0, a.path(socket)
		k.connection = fmt.Sprintf("{proxyProtocol: %s, transport: {uds: {udsName: %q}}}", protocol, o.UdsName)
	} else {
		o.ServerPort, o.ServerCert, o.ServerKey, o.ServerCaCert = harness.FreePort(t), o.ClusterCert, o.ClusterKey, o.ClusterCaCert
		k.url = fmt.Sprintf("https://%s:%d", loopback, o.ServerPort)
		k.connection = fmt.Sprintf("{proxyProtocol: %s, transport: {tcp: {url: %q, tlsConfig: "+
			"{caBundle: $DIR/ca.crt, clientCert: $DIR/client.crt, clientKey: $DIR/client.key}}}}", protocol, k.url)
	}
	runUntilCleanup(t, func(stop <-chan struct{}) error { return new(serverapp.Proxy).Run(o, stop) })
	health := caller{t: t, client: http.DefaultClient, url: fmt.Sprintf("http://%s:%d", loopback, o.HealthPort)}
	health.await(http.MethodGet, "/healthz", "", http.StatusOK, "")

	agent := agentoptions.NewGrpcProxyAgentOptions()
	agent.ProxyServerHost, agent.ProxyServerPort = loopback, o.AgentPort
	agent.HealthServerHost, agent.AdminBindAddress = loopback, loopback
	agent.HealthServerPort, agent.AdminServerPort = harness.FreePort(t), harness.FreePort(t)
	agent.CaCert, agent.AgentCert, agent.AgentKey = a.path("ca.crt"), a.path("client.crt"), a.path("client.key")
	stopAgent := runUntilCleanup(t, func(stop <-chan struct{}) error { return new(agentapp.Agent).Run(agent, nil, stop) })
	health.await(http.MethodGet, "/readyz", "", http.StatusOK, "")
	k.stopAgent = func() {
		stopAgent()
		health.await(http.MethodGet, "/readyz", "", http.StatusInternalServerError, "")
	}
	return k
}

// runUntilCleanup runs a program in the background, and returns a function that ends it sooner.
func runUntilCleanup(t *testing.T, run func(stop <-chan struct{}) error) func() {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		if err := run(ctx.Done()); err != nil {
			t.Error(err)
		}
	})
	stop := func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(stop)
	return stop
}

// startEtcd returns the URL of an etcd that requires a client certificate, or of one on the socket of that name.
func startEtcd(t *testing.T, a *authority, socket string) string {
	t.Helper()
	c := embed.NewConfig()
	c.Dir, c.UnsafeNoFsync, c.EnableGRPCGateway = t.TempDir(), true, false
	c.TickMs, c.ElectionMs = 10, 100
	c.ZapLoggerBuilder = embed.NewZapLoggerBuilder(zap.NewNop())
	clients := url.URL{Scheme: "https", Host: fmt.Sprint("127.0.0.1:", harness.FreePort(t))}
	c.ListenClientUrls, c.AdvertiseClientUrls = []url.URL{clients}, []url.URL{clients}
	c.ClientTLSInfo = transport.TLSInfo{CertFile: a.path("server.crt"), KeyFile: a.path("server.key"), TrustedCAFile: a.path("ca.crt"), ClientCertAuth: true}
	if socket != "" {
		clients = url.URL{Scheme: "unix", Path: a.path(socket)}
		c.ListenClientUrls, c.ClientTLSInfo = []url.URL{clients}, transport.TLSInfo{}
	}
	c.ListenPeerUrls = []url.URL{{Scheme: "http", Host: fmt.Sprint("127.0.0.1:", harness.FreePort(t))}}
	c.AdvertisePeerUrls, c.InitialCluster = c.ListenPeerUrls, c.Name+"="+c.ListenPeerUrls[0].String()
	etcd, err := embed.StartEtcd(c)
	harness.Must(t, err)
	t.Cleanup(etcd.Close)
	<-etcd.Server.ReadyNotify()
	return clients.String()
}

// longLog is many times what a tunnel carries in one packet.
func longLog() string { return strings.Repeat("a line of the log\n", 50_000) + "the end" }

// startKubelet serves a pod's log, and echoes on a connection that is upgraded.
func startKubelet(t *testing.T, a *authority) *httptest.Server {
	return a.serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Upgrade") == "" {
			fmt.Fprint(w, longLog())
			return
		}
		conn, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			t.Error(err)
			return
		}
		defer conn.Close()
		fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n")
		_, _ = io.Copy(conn, conn) // until either side hangs up
	})
}

const podPath = "/api/v1/namespaces/default/pods/a"

func portOf(server *httptest.Server) int { return server.Listener.Addr().(*net.TCPAddr).Port }

// runPod creates a Node with the kubelet, and a pod there that every Pod security standard allows.
func (c caller) runPod(kubelet *httptest.Server) {
	c.t.Helper()
	c.create("/api/v1/nodes", `{"metadata":{"name":"n"},"status":{"addresses":[{"type":"InternalIP","address":"127.0.0.1"}],
		"daemonEndpoints":{"kubeletEndpoint":{"Port":%d}}}}`, portOf(kubelet))
	c.create("/api/v1/namespaces/default/serviceaccounts", `{"metadata":{"name":"robot"}}`)
	c.create("/api/v1/namespaces/default/pods", `{"metadata":{"name":"a"},"spec":{"nodeName":"n","serviceAccountName":"robot",
		"containers":[{"name":"main","image":"i","securityContext":{"allowPrivilegeEscalation":false,"runAsNonRoot":true,
		"capabilities":{"drop":["ALL"]},"seccompProfile":{"type":"RuntimeDefault"}}}]}}`)
}

// startWebhook admits everything, and records by path who called.
func startWebhook(t *testing.T, a *authority, seen *record) *httptest.Server {
	return a.serve(t, func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
			t.Error(err)
			return
		}
		name := "nobody"
		if len(r.TLS.PeerCertificates) > 0 {
			name = r.TLS.PeerCertificates[0].Subject.CommonName
		}
		seen.set(r.URL.Path, fmt.Sprintf("%s %q %s trace=%s", name, r.Header.Get("Authorization"), r.UserAgent(), r.Header.Get("Traceparent")))
		review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(review) // the server reports a response that is cut off
	})
}

// addWebhook registers a Validating or Mutating webhook for new ConfigMaps. where is a url or a service, in JSON.
func (c caller) addWebhook(a *authority, kind, name, where string) {
	c.t.Helper()
	c.create("/apis/admissionregistration.k8s.io/v1/"+strings.ToLower(kind)+"webhookconfigurations", `{"metadata":{"name":%q},"webhooks":[{
		"name":"hook.example.test","sideEffects":"None","admissionReviewVersions":["v1"],"clientConfig":{"caBundle":%q,%s},
		"rules":[{"operations":["CREATE"],"apiGroups":[""],"apiVersions":["v1"],"resources":["configmaps"]}]}]}`,
		name, base64.StdEncoding.EncodeToString(a.ca.CertPEM), where)
}

// callWebhooks creates ConfigMaps until each of the paths has been called.
func (c caller) callWebhooks(seen *record, paths ...string) {
	c.t.Helper()
	harness.Eventually(c.t, func() error {
		_, err := c.try(http.MethodPost, "/api/v1/namespaces/default/configmaps", `{"metadata":{"generateName":"a"}}`, http.StatusCreated, "")
		for _, path := range paths {
			if err == nil && seen.get(path) == "" {
				err = fmt.Errorf("%s has not been called", path)
			}
		}
		return err
	})
}

// addService makes a name in the default namespace lead to a server, and returns its reference in JSON.
func (c caller) addService(name string, server *httptest.Server) string {
	c.t.Helper()
	c.create("/api/v1/namespaces/default/services", `{"metadata":{"name":%q},"spec":{"type":"ExternalName","externalName":"localhost"}}`, name)
	return fmt.Sprintf(`"service":{"namespace":"default","name":%q,"port":%d}`, name, portOf(server))
}

// addExtension starts and registers an extension server, which answers with the trace that it was sent.
func (c caller) addExtension(a *authority) *httptest.Server {
	c.t.Helper()
	server := a.serve(c.t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch r.URL.Path {
		case "/apis/gadgets.test/v1":
			fmt.Fprint(w, `{"kind":"APIResourceList","apiVersion":"v1","groupVersion":"gadgets.test/v1","resources":[]}`)
		case gadgetsPath:
			fmt.Fprint(w, "trace=", r.Header.Get("Traceparent"))
		default:
			http.NotFound(w, r)
		}
	})
	c.create("/apis/apiregistration.k8s.io/v1/apiservices", `{"metadata":{"name":"v1.gadgets.test"},"spec":{"group":"gadgets.test","version":"v1",
		"groupPriorityMinimum":1000,"versionPriority":1,"caBundle":%q,%s}}`, base64.StdEncoding.EncodeToString(a.ca.CertPEM), c.addService("extension", server))
	c.await(http.MethodGet, gadgetsPath, "", http.StatusOK, "trace=")
	return server
}

const gadgetsPath = "/apis/gadgets.test/v1/gadgets"
