package egress_test

import (
	"context"
	"crypto/tls"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/util/cert"

	"github.com/keelson/keelson/internal/controlplane/ruletest"
	"github.com/keelson/keelson/internal/egress"
	"github.com/keelson/keelson/internal/level"
)

func service(name, spec string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Service, metadata: {name: %s}, spec: {%s}}`, name, spec)
}

// Resolving connects to nothing, so these addresses are only text.
func TestResolve(t *testing.T) {
	const headless = `clusterIP: None, ports: [{name: web, port: 443}, {name: other, port: 444}]`
	reg := ruletest.Registry(t, time.Now,
		`{apiVersion: networking.k8s.io/v1, kind: ServiceCIDR, metadata: {name: kubernetes}, spec: {cidrs: [127.1.0.0/24]}}`,
		service("external", `type: ExternalName, externalName: a.test`),
		service("plain", `clusterIP: 127.1.0.2, ports: [{port: 443}]`),
		service("headless", headless),
		service("empty", headless),
		`{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, metadata: {name: a, labels: {kubernetes.io/service-name: headless}},
			addressType: IPv4, ports: [{name: web, port: 8443}],
			endpoints: [{addresses: [192.0.2.1], conditions: {ready: false}}, {addresses: [192.0.2.2]}]}`,
	)
	for _, c := range []struct {
		name, service string
		port          int32
		toEndpoints   bool
		want          string
	}{
		{"the kubernetes Service is this server", "kubernetes", 443, false, "127.0.0.1:6443"},
		{"only on port 443", "kubernetes", 80, false, `service "kubernetes" not found`},
		{"a Service is at its cluster IP", "plain", 443, false, "127.1.0.2:443"},
		{"an external name is used as it is", "external", 8, false, "a.test:8"},
		{"an external name has no endpoints", "external", 8, true, `unsupported service type "ExternalName"`},
		{"a headless Service has no address", "headless", 443, false, `cannot route to service with ClusterIP "None"`},
		{"a ready endpoint is chosen, at its own port", "headless", 443, true, "192.0.2.2:8443"},
		{"the port is one of the Service's", "headless", 80, true, `no service port 80 found for service "headless"`},
		{"the endpoint has a port of that name", "headless", 444, true, `no endpoints available for service "headless"`},
		{"another Service's endpoints do not count", "empty", 443, true, `no endpoints available for service "empty"`},
	} {
		t.Run(c.name, func(t *testing.T) {
			resolver := egress.Resolver{Registry: reg, ToEndpoints: c.toEndpoints, Self: "127.0.0.1:6443"}
			got, err := resolver.Resolve("default", c.service, c.port)
			if err != nil {
				got = err.Error()
			}
			if got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestPost(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/fail" {
			http.Error(w, "broken", http.StatusInternalServerError)
			return
		}
		_, _ = fmt.Fprintln(w, r.Method, r.URL, r.UserAgent())
	}))
	defer server.Close()
	ca := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	address := server.Listener.Addr().String()
	toServer := func(ctx context.Context, network, _ string) (net.Conn, error) {
		return (&net.Dialer{}).DialContext(ctx, network, address)
	}
	network, err := egress.NewNetwork("", toServer)
	if err != nil {
		t.Fatal(err)
	}
	caller := egress.NewCaller(&egress.Resolver{Self: address, Network: network}, level.Level{})
	defer caller.Close()
	self := egress.Service{Namespace: "default", Name: "kubernetes", Port: 443}
	for _, c := range []struct {
		name string
		to   egress.Endpoint
		want string
	}{
		{"the webhook learns the timeout and the caller", egress.Endpoint{URL: server.URL + "/a", CABundle: ca}, "POST /a?timeout=1m0s kube-apiserver-admission"},
		{"a failure is an error", egress.Endpoint{URL: server.URL + "/fail", CABundle: ca}, `an error on the server ("broken")`},
		{"the certificate is verified", egress.Endpoint{URL: server.URL}, "failed to verify certificate"},
		{"the bundle is PEM", egress.Endpoint{URL: server.URL, CABundle: "a"}, "unable to load root certificates"},
		{"a Service's certificate has the Service's name", egress.Endpoint{Service: self, CABundle: ca}, "not kubernetes.default.svc"},
	} {
		t.Run(c.name, func(t *testing.T) {
			body, err := caller.Post(t.Context(), c.to, []byte("{}"), time.Minute)
			got := string(body)
			if err != nil {
				got = err.Error()
			}
			if !strings.Contains(got, c.want) {
				t.Errorf("got %q, want %q in it", got, c.want)
			}
		})
	}
}

// switched: WebhookRoundTripLoadBalancing
func TestCallsFollowAServicesEndpoints(t *testing.T) {
	certificate, key, err := cert.GenerateSelfSignedCertKey("kubernetes.default.svc", nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	pair, err := tls.X509KeyPair(certificate, key)
	if err != nil {
		t.Fatal(err)
	}
	start := func(name string) string {
		server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = fmt.Fprint(w, name, " ", r.Host) }))
		server.TLS = &tls.Config{Certificates: []tls.Certificate{pair}}
		server.StartTLS()
		t.Cleanup(server.Close)
		return server.Listener.Addr().String()
	}
	first, second := start("first"), start("second")
	to := egress.Endpoint{Service: egress.Service{Namespace: "default", Name: "kubernetes", Port: 443}, CABundle: string(certificate)}
	// Without the gate, the second call takes the connection of the first.
	for release, want := range map[level.Release]string{36: "first", 37: "second"} {
		resolver := &egress.Resolver{}
		caller := egress.NewCaller(resolver, level.At(release))
		var body []byte
		for _, resolver.Self = range []string{first, second} {
			body, err = caller.Post(t.Context(), to, []byte("{}"), time.Minute)
			if err != nil {
				t.Fatal(err)
			}
		}
		caller.Close()
		if string(body) != want+" kubernetes.default.svc:443" {
			t.Errorf("%s: the second call was answered with %q", release, body)
		}
	}
}

func TestResponseCache(t *testing.T) {
	for _, c := range []struct {
		name      string
		keep      time.Duration
		err       error
		second    string
		wantLoads int
	}{
		{"a response is kept", time.Hour, nil, "first", 1},
		{"only for its own question", time.Hour, nil, "other", 2},
		{"not if it may not be", 0, nil, "first", 2},
		{"an error is not kept", time.Hour, errors.New("failed"), "first", 2},
	} {
		t.Run(c.name, func(t *testing.T) {
			cache, loads := egress.NewResponseCache[int](), 0
			load := func() (int, time.Duration, error) {
				loads++
				return loads, c.keep, c.err
			}
			for _, question := range []string{"first", c.second} {
				if got, err := cache.GetOrLoad(question, load); got != loads || !errors.Is(err, c.err) {
					t.Errorf("got %d, %v; want %d, %v", got, err, loads, c.err)
				}
			}
			if loads != c.wantLoads {
				t.Errorf("%d loads, want %d", loads, c.wantLoads)
			}
		})
	}
}
