package e2e

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"

	"github.com/keelson/keelson"
	"github.com/keelson/keelson/internal/auth/pki"
	"github.com/keelson/keelson/test/harness"
)

const (
	apiServices    = "/apis/apiregistration.k8s.io/v1/apiservices"
	gadgetsService = apiServices + "/v1.gadgets.test"
	gadgetsVersion = "/apis/gadgets.test/v1"
	gadgets        = gadgetsVersion + "/gadgets"
	clusterIP      = "127.77.0.50"
	trustConfigMap = "extension-apiserver-authentication"
	gadgetsSwagger = `{"swagger":"2.0","info":{"title":"gadgets","version":"1"},"paths":{
		"/api/v1/stolen":{"get":{"responses":{"200":{"description":"OK"}}}},
		"/apis/gadgets.test/v1/gadgets":{"get":{"responses":{"200":{"description":"OK","schema":{"$ref":"#/definitions/Gadget"}}},
			"x-kubernetes-group-version-kind":{"group":"gadgets.test","version":"v1","kind":"Gadget"}}}},
		"definitions":{"Gadget":{"type":"object","properties":{"spin":{"type":"string","description":"How the gadget turns."}},
			"x-kubernetes-group-version-kind":[{"group":"gadgets.test","version":"v1","kind":"Gadget"}]}}}`
)

// An extension is a server with the group gadgets.test handed to a backend.
type extension struct {
	*harness.Server
	network *harness.Network
	backend *http.ServeMux
	// stalled keeps the backend from answering anything.
	stalled atomic.Bool
}

func gadgetRoutes() *http.ServeMux {
	mux := http.NewServeMux()
	mux.HandleFunc(gadgetsVersion, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"kind":"APIResourceList","apiVersion":"v1","groupVersion":"gadgets.test/v1","resources":[
			{"name":"gadgets/status","kind":"Gadget","verbs":["get"]},{"name":"gadgets","kind":"Gadget","verbs":["get","list"]}]}`)
	})
	mux.HandleFunc(gadgets, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, "%s says", r.TLS.PeerCertificates[0].Subject.CommonName)
		for _, name := range []string{"X-Remote-User", "X-Remote-Uid", "X-Remote-Group", "X-Remote-Extra-A", "Authorization"} {
			fmt.Fprint(w, " ", r.Header[name])
		}
		if r.URL.Query().Has("watch") {
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		}
	})
	return mux
}

// startExtension registers a backend that listens at an address. prepare may add to its routes.
func startExtension(t *testing.T, address string, prepare func(*http.ServeMux), flags ...string) *extension {
	t.Helper()
	e := &extension{network: &harness.Network{}, backend: gadgetRoutes()}
	if prepare != nil {
		prepare(e.backend)
	}
	ca, security := issue(t, "gadgets.default.svc")
	e.network.Serve(t, address, security, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if e.stalled.Load() {
			<-r.Context().Done()
			return
		}
		e.backend.ServeHTTP(w, r)
	}))
	e.Server, _ = e.network.Start(t, append(flags, clientFlags(t, ca, "--proxy-client-cert-file", "--proxy-client-key-file")...)...)
	create(t, e.Server, "/api/v1/namespaces/default/services", `{"metadata":{"name":"gadgets"},"spec":{"clusterIP":%q,"ports":[{"port":443}]}}`, clusterIP)
	create(t, e.Server, "/apis/discovery.k8s.io/v1/namespaces/default/endpointslices", `{"addressType":"IPv4","ports":[{"port":8443}],
		"metadata":{"name":"gadgets","labels":{"kubernetes.io/service-name":"gadgets"}},
		"endpoints":[{"addresses":["192.0.2.31"],"conditions":{"ready":false}},{"addresses":["192.0.2.30"]}]}`)
	create(t, e.Server, apiServices, "%s", gadgetsRegistration(ca, 443))
	awaitAnswer(t, e.Server, gadgetsService, "all checks passed")
	return e
}

func gadgetsRegistration(ca *pki.Pair, port int) []byte {
	return fmt.Appendf(nil, `{"metadata":{"name":"v1.gadgets.test"},"spec":{"group":"gadgets.test","version":"v1",
		"groupPriorityMinimum":17900,"versionPriority":1,"caBundle":%q,"service":{"namespace":"default","name":"gadgets","port":%d}}}`,
		base64.StdEncoding.EncodeToString(ca.CertPEM), port)
}

// flag: proxy-client-cert-file proxy-client-key-file
func TestAggregatedRequests(t *testing.T) {
	t.Parallel()
	e := startExtension(t, clusterIP+":443", func(mux *http.ServeMux) {
		mux.HandleFunc(gadgets+"/a/exec", func(w http.ResponseWriter, r *http.Request) {
			conn, _, err := http.NewResponseController(w).Hijack()
			if err != nil {
				t.Error(err)
				return
			}
			defer conn.Close()
			fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n", r.Header["X-Remote-User"])
			_, _ = io.Copy(conn, conn)
		})
	})
	const identity = "apiserver says [admin] [admin] [system:masters system:authenticated] [] []"
	if _, body := exchange(t, e.Server, http.MethodGet, gadgets, nil, "X-Remote-User", "x", "X-Remote-Extra-A", "x"); string(body) != identity {
		t.Errorf("the backend saw %q", body)
	}

	// HTTP/1.1, for its upgrades and its hop-by-hop headers.
	config := e.Config("admin")
	config.NextProtos = []string{"http/1.1"}
	client, err := rest.HTTPClientFor(config)
	harness.Must(t, err)
	open := func(path string, header http.Header) io.ReadCloser {
		r, err := http.NewRequestWithContext(t.Context(), http.MethodGet, e.URL+path, nil)
		harness.Must(t, err)
		r.Header = header
		response, err := client.Do(r) //nolint:bodyclose // by the cleanup
		harness.Must(t, err)
		t.Cleanup(func() { _ = response.Body.Close() })
		return response.Body
	}
	expectRead(t, open(gadgets+"?watch=1", http.Header{"Connection": {"X-Remote-Group"}}), []byte(identity))
	upgraded := open(gadgets+"/a/exec", http.Header{"Connection": {"Upgrade"}, "Upgrade": {"echo"}})
	expectRead(t, upgraded, []byte("[admin]"))
	fmt.Fprint(upgraded.(io.Writer), "ping")
	expectRead(t, upgraded, []byte("ping"))
}

// flag: aggregator-reject-forwarding-redirect
func TestAggregatedRedirects(t *testing.T) {
	t.Parallel()
	redirect := func(mux *http.ServeMux) {
		mux.Handle(gadgets+"/moved", http.RedirectHandler(gadgets, http.StatusFound))
	}
	for reject, want := range map[string]int{"true": http.StatusBadGateway, "false": http.StatusFound} {
		e := startExtension(t, clusterIP+":443", redirect, "--aggregator-reject-forwarding-redirect="+reject)
		r, err := http.NewRequestWithContext(t.Context(), http.MethodGet, e.URL+gadgets+"/moved", nil)
		harness.Must(t, err)
		response, err := e.Client(t, "admin").Transport.RoundTrip(r) // which follows no redirect
		harness.Must(t, err)
		harness.Must(t, response.Body.Close())
		if response.StatusCode != want {
			t.Errorf("rejecting is %s, and a redirect gave %d", reject, response.StatusCode)
		}
	}
}

// flag: enable-aggregator-routing
func TestAggregatorRoutesToReadyEndpoints(t *testing.T) {
	t.Parallel()
	e := startExtension(t, "192.0.2.30:8443", nil, "--enable-aggregator-routing")
	for range 20 {
		expectAnswer(t, e.Server, http.MethodGet, gadgets, nil, http.StatusOK, "apiserver says")
	}
}

func TestAggregatorVerifiesTheBackend(t *testing.T) {
	t.Parallel()
	e := startExtension(t, clusterIP+":443", nil)
	stranger, _ := issue(t, "gadgets.default.svc")
	mergePatch(t, e.Server, gadgetsService, "%s", gadgetsRegistration(stranger, 443))
	expectAnswer(t, e.Server, http.MethodGet, gadgets, nil, http.StatusServiceUnavailable, "")
	awaitAnswer(t, e.Server, gadgetsService, "unknown authority")
}

func TestAStalledBackendHoldsUpNothingElse(t *testing.T) {
	t.Parallel()
	e := startExtension(t, clusterIP+":443", nil)
	kubectl := harness.NewKubectl(t, e.Kubeconfig(t, "admin"))
	e.stalled.Store(true)
	mergePatch(t, e.Server, "/api/v1/namespaces/default/services/gadgets", `{"metadata":{"labels":{"look":"again"}}}`)
	// The backend never answers, so any of these that waited for it would fail.
	for _, path := range []string{"/apis", "/apis/gadgets.test", "/openapi/v3", "/readyz", "/api/v1/pods"} {
		expectAnswer(t, e.Server, http.MethodGet, path, nil, http.StatusOK, "")
	}
	awaitAnswer(t, e.Server, gadgetsService, "FailedDiscoveryCheck")
	expectAnswer(t, e.Server, http.MethodGet, gadgets, nil, http.StatusServiceUnavailable, "service unavailable")
	kubectl.Expect("deployments", "api-resources")
	_, _, err := discovery.NewDiscoveryClientForConfigOrDie(e.Config("admin")).ServerGroupsAndResources()
	if err == nil || !strings.Contains(err.Error(), "stale GroupVersion discovery: gadgets.test/v1") {
		t.Errorf("discovery gave %v", err)
	}
	e.stalled.Store(false)
	awaitAnswer(t, e.Server, gadgets, "apiserver says")
}

func TestDiscoveryIsMergedByPriority(t *testing.T) {
	t.Parallel()
	e := startExtension(t, clusterIP+":443", nil)
	create(t, e.Server, apiServices, `{"metadata":{"name":"v1alpha1.gadgets.test"},
		"spec":{"group":"gadgets.test","version":"v1alpha1","groupPriorityMinimum":5,"versionPriority":2}}`)
	for _, legacy := range []bool{false, true} {
		client := discovery.NewDiscoveryClientForConfigOrDie(e.Config("admin"))
		client.UseLegacyDiscovery = legacy
		groups, err := client.ServerGroups()
		harness.Must(t, err)
		var names []string
		for _, group := range groups.Groups[:4] {
			names = append(names, group.Name)
		}
		if got := strings.Join(names, ","); got != ",apiregistration.k8s.io,gadgets.test,apps" {
			t.Errorf("legacy %v: the groups begin %s", legacy, got)
		}
		// client-go leaves out a stale version, which only aggregated discovery marks.
		if got, want := groups.Groups[2].PreferredVersion.Version, map[bool]string{true: "v1alpha1", false: "v1"}[legacy]; got != want {
			t.Errorf("legacy %v: %s is preferred, want %s", legacy, got, want)
		}
	}
	_, body := exchange(t, e.Server, http.MethodGet, "/apis", nil, "Accept", discovery.AcceptV2)
	if want := `"verbs":["get","list"],"subresources":[{"subresource":"status"`; !bytes.Contains(body, []byte(want)) {
		t.Errorf("aggregated discovery lacks %s", want)
	}
}

func serveText(text string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, text) })
}

func TestOpenAPIIsMerged(t *testing.T) {
	t.Parallel()
	e := startExtension(t, clusterIP+":443", func(mux *http.ServeMux) { mux.Handle("/openapi/v2", serveText(gadgetsSwagger)) })
	awaitAnswer(t, e.Server, "/openapi/v3", "apis/gadgets.test/v1")
	kubectl := harness.NewKubectl(t, e.Kubeconfig(t, "admin"))
	kubectl.Expect("How the gadget turns.", "explain", "gadgets.spin")
	kubectl.Expect("How the gadget turns.", "explain", "gadgets.spin", "--output=plaintext-openapiv2")
	if _, body := exchange(t, e.Server, http.MethodGet, "/openapi/v2", nil); bytes.Contains(body, []byte("stolen")) || !bytes.Contains(body, []byte("core.v1.Pod")) {
		t.Error("the merged document has a path outside the backend's group, or lacks the server's own kinds")
	}

	e = startExtension(t, clusterIP+":443", func(mux *http.ServeMux) {
		mux.Handle("/openapi/v2", serveText(`{"swagger":7}`))
		mux.Handle("/openapi/v3", serveText(`{"paths":{"apis/gadgets.test/v1":{"serverRelativeURL":"/elsewhere?hash=AB"}}}`))
		mux.Handle("/openapi/v3"+gadgetsVersion, serveText("the backend's own"))
		mux.HandleFunc("/openapi/v3"+gadgetsVersion+"/", func(_ http.ResponseWriter, r *http.Request) { t.Errorf("%s was passed on", r.URL) })
	})
	awaitAnswer(t, e.Server, "/openapi/v3", `"/openapi/v3/apis/gadgets.test/v1?hash=AB"`)
	expectAnswer(t, e.Server, http.MethodGet, "/openapi/v3"+gadgetsVersion+"?hash=AB", nil, http.StatusOK, "the backend's own")
	for _, below := range []string{"/", "/gadgets", "/../../../../.." + gadgets} {
		expectAnswer(t, e.Server, http.MethodGet, "/openapi/v3"+gadgetsVersion+below, nil, http.StatusNotFound, "")
	}
	expectAnswer(t, e.Server, http.MethodGet, "/openapi/v2", nil, http.StatusOK, "core.v1.Pod")
	expectAnswer(t, e.Server, http.MethodDelete, gadgetsService, nil, http.StatusOK, "")
	expectAnswer(t, e.Server, http.MethodGet, "/openapi/v3"+gadgetsVersion, nil, http.StatusNotFound, "")
}

func TestCustomResourcesHaveAPIServices(t *testing.T) {
	t.Parallel()
	const definitions, local = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", apiServices + "/v1.cogs.test"
	s := harness.Start(t)
	create(t, s, definitions, `{"metadata":{"name":"cogs.cogs.test"},"spec":{"group":"cogs.test","scope":"Cluster","names":{"kind":"Cog","plural":"cogs"},
		"versions":[{"name":"v1","served":true,"storage":true,"schema":{"openAPIV3Schema":{"type":"object"}}}]}}`)
	awaitAnswer(t, s, local, "always available")
	mergePatch(t, s, local, `{"spec":{"versionPriority":7}}`)
	awaitAnswer(t, s, local, `"versionPriority":100`)
	expectAnswer(t, s, http.MethodDelete, local, nil, http.StatusOK, "")
	awaitAnswer(t, s, local, "always available")
	expectAnswer(t, s, http.MethodDelete, definitions+"/cogs.cogs.test", nil, http.StatusOK, "")
	awaitAnswer(t, s, local, "NotFound")
}

func awaitTrust(t *testing.T, client kubernetes.Interface, ready func(data map[string]string) bool) map[string]string {
	t.Helper()
	var found *corev1.ConfigMap
	harness.Eventually(t, func() (err error) {
		if found, err = client.CoreV1().ConfigMaps("kube-system").Get(t.Context(), trustConfigMap, metav1.GetOptions{}); err == nil && !ready(found.Data) {
			err = fmt.Errorf("the ConfigMap holds %v", found.Data)
		}
		return err
	})
	return found.Data
}

func TestTrustIsPublished(t *testing.T) {
	t.Parallel()
	clients, _ := issue(t, "unused")
	proxies, _ := issue(t, "unused")
	another, _ := issue(t, "unused")
	s := harness.Start(t, "--client-ca-file="+harness.File(t, "ca", clients.CertPEM), "--requestheader-username-headers=U",
		"--requestheader-client-ca-file="+harness.File(t, "ca", proxies.CertPEM))
	client := kubernetes.NewForConfigOrDie(s.Config("admin"))
	want := map[string]string{
		"client-ca-file": string(clients.CertPEM), "requestheader-client-ca-file": string(proxies.CertPEM),
		"requestheader-username-headers": `["U"]`, "requestheader-group-headers": "[]",
		"requestheader-extra-headers-prefix": "[]", "requestheader-allowed-names": "[]",
	}
	asWanted := func(data map[string]string) bool { return maps.Equal(data, want) }
	awaitTrust(t, client, asWanted)

	// Another server on the same store has its own authority and headers.
	other, err := json.Marshal(map[string]string{"client-ca-file": string(another.CertPEM), "requestheader-username-headers": `["V"]`})
	harness.Must(t, err)
	mergePatch(t, s, "/api/v1/namespaces/kube-system/configmaps/"+trustConfigMap, `{"data":%s}`, other)
	want["client-ca-file"], want["requestheader-username-headers"] = string(another.CertPEM)+string(clients.CertPEM), `["V","U"]`
	awaitTrust(t, client, asWanted)
}

func TestAStandaloneServerAggregatesWithNoSetUp(t *testing.T) {
	t.Parallel()
	running, err := keelson.Start(t.Context(), keelson.Options{DataDir: t.TempDir()})
	harness.Must(t, err)
	defer running.Close()
	client := kubernetes.NewForConfigOrDie(running.Config())
	trust := awaitTrust(t, client, func(data map[string]string) bool {
		return data["requestheader-allowed-names"] == `["front-proxy-client"]`
	})
	proxies, err := cert.ParseCertsPEM([]byte(trust["requestheader-client-ca-file"]))
	harness.Must(t, err)
	admin, err := tls.X509KeyPair(running.Config().CertData, running.Config().KeyData)
	harness.Must(t, err)
	if _, err := admin.Leaf.Verify(x509.VerifyOptions{Roots: pki.Pool(proxies), KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageAny}}); err == nil {
		t.Error("a client's certificate would pass as a proxy's")
	}

	ca, security := issue(t, "gadgets.default.svc")
	security.ClientCAs = pki.Pool(proxies)
	backend := (&harness.Network{}).Serve(t, "", security, gadgetRoutes())
	_, err = client.CoreV1().Services("default").Create(t.Context(), &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: "gadgets"},
		Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeExternalName, ExternalName: "127.0.0.1"},
	}, metav1.CreateOptions{})
	harness.Must(t, err)
	registration := gadgetsRegistration(ca, backend.Listener.Addr().(*net.TCPAddr).Port)
	harness.Must(t, client.RESTClient().Post().AbsPath(apiServices).Body(registration).Do(t.Context()).Error())
	harness.Eventually(t, func() error {
		body, err := client.RESTClient().Get().AbsPath(gadgets).DoRaw(t.Context())
		if err == nil && !bytes.HasPrefix(body, []byte("front-proxy-client says [admin]")) {
			t.Fatalf("the backend saw %s", body)
		}
		return err
	})
}
