package hosting

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/client-go/rest"

	"github.com/keelson/keelson/internal/config"
	"github.com/keelson/keelson/internal/controlplane"
	keelsonresource "github.com/keelson/keelson/internal/resource"
)

// accountOf returns a caller with the token of a new service account, which a binding gives a role's rules.
func (h *testHost) accountOf(admin caller, rules string) (caller, string) {
	h.Helper()
	const accounts, rbac = "/api/v1/namespaces/default/serviceaccounts", "/apis/rbac.authorization.k8s.io/v1"
	admin.expect(201, "POST", accounts, named("robot"))
	admin.expect(201, "POST", rbac+"/clusterroles", `{"metadata":{"name":"robot"},"rules":`+rules+`}`)
	admin.expect(201, "POST", rbac+"/clusterrolebindings", `{"metadata":{"name":"robot"},"roleRef":{"kind":"ClusterRole","name":"robot"},
		"subjects":[{"kind":"ServiceAccount","namespace":"default","name":"robot"}]}`)
	var issued authenticationv1.TokenRequest
	h.must(json.Unmarshal([]byte(admin.expect(201, "POST", accounts+"/robot/token", `{}`)), &issued))
	config := rest.AnonymousClientConfig(admin.config)
	config.BearerToken = issued.Status.Token
	return h.callerOf(config), issued.Status.Token
}

func TestNoCredentialOfOneWorksAtAnother(t *testing.T) {
	t.Parallel()
	const everything, trust = `[{"verbs":["*"],"apiGroups":["*"],"resources":["*"]}]`, "/api/v1/namespaces/kube-system/configmaps/extension-apiserver-authentication"
	h := startHost(t)
	red, hostAdmin := h.create("red", ClusterSpec{}), h.callerOf(h.Config())
	redRobot, token := h.accountOf(red, everything)
	hostRobot, _ := h.accountOf(hostAdmin, everything)
	red.expect(201, "POST", "/api/v1/namespaces/default/secrets", fmt.Sprintf(`{"metadata":{"name":"kept","annotations":{"kubernetes.io/service-account.name":"robot"}},
		"type":"kubernetes.io/service-account-token","stringData":{"token":%q}}`, token))
	h.eventually("its CAs are published", func() bool { code, _ := red.try("GET", trust, ""); return code == 200 })
	fork := h.create("fork", ClusterSpec{From: "red"})

	urls := []string{red.config.Host, fork.config.Host, h.URL()}
	for _, holder := range []caller{red, redRobot, fork, hostAdmin, hostRobot} {
		for _, url := range append(urls, urls...) { // twice, since a connection remembers what its certificate has proved
			want := 401
			if url == holder.config.Host {
				want = 200
			}
			holder.at(url).expect(want, "GET", configMaps, "")
		}
	}
	if kept := fork.expect(200, "GET", "/api/v1/namespaces/default/secrets/kept", ""); strings.Contains(kept, base64.StdEncoding.EncodeToString([]byte(token))) {
		t.Error("the fork has a token of its origin")
	}
	h.eventually("the fork's extension servers are told of its own two CAs alone", func() bool {
		_, text := fork.try("GET", trust, "")
		return strings.Count(text, "BEGIN CERTIFICATE") == 2
	})
	red.expect(404, "GET", "/debug/pprof/heap", "")
	if code, _ := red.try("GET", "/../fork"+configMaps, ""); code == 200 {
		t.Error("a path with .. leads out of the cluster")
	}
}

func TestAKubeconfigOrAForkNeedsTheRightByName(t *testing.T) {
	t.Parallel()
	h := startHost(t)
	h.create("red", ClusterSpec{})
	h.create("blue", ClusterSpec{})
	robot, _ := h.accountOf(h.callerOf(h.Config()), `[{"verbs":["create","get"],"apiGroups":["`+Group+`"],"resources":["clusters"]},
		{"verbs":["get"],"apiGroups":["`+Group+`"],"resources":["clusters/kubeconfig"],"resourceNames":["red"]}]`)
	client, err := NewClient(robot.config)
	h.must(err)
	for name, allowed := range map[string]bool{"red": true, "blue": false, "absent": false} {
		_, errKubeconfig := client.Kubeconfig(t.Context(), name)
		errFork := client.Create(t.Context(), clusterOf("of-"+name, ClusterSpec{From: name}), nil)
		for _, err := range []error{errKubeconfig, errFork} {
			if allowed && err != nil || !allowed && !apierrors.IsForbidden(err) {
				t.Errorf("%s gave %v", name, err)
			}
		}
	}
}

func webhookTo(clientConfig string) string {
	return `{"metadata":{"name":"hook"},"webhooks":[{"name":"hook.example.com","sideEffects":"None","admissionReviewVersions":["v1"],"timeoutSeconds":30,
		"rules":[{"operations":["CREATE"],"apiGroups":[""],"apiVersions":["v1"],"resources":["secrets"]}],"clientConfig":` + clientConfig + `}]}`
}

const webhooks, secrets = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations", "/api/v1/namespaces/default/secrets"

func TestAClusterDialsOnlyWhatTheHostAllows(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	dialled := map[string]bool{}
	h := startHost(t, func(o *Options) {
		o.Egress.OwnAddresses = func() ([]net.Addr, error) { return []net.Addr{&net.IPNet{IP: net.ParseIP("192.0.2.1")}}, nil }
		o.Egress.LookUp = func(context.Context, string, string) ([]netip.Addr, error) {
			return []netip.Addr{netip.MustParseAddr("127.0.0.9")}, nil
		}
		o.Dialer = func(_ context.Context, _, address string) (net.Conn, error) {
			mu.Lock()
			defer mu.Unlock()
			dialled[address] = true
			return nil, fmt.Errorf("the test has no %s", address)
		}
	})
	red := h.create("red", ClusterSpec{})
	refused := func(text string) {
		t.Helper()
		if !strings.Contains(text, "does not let its clusters connect") {
			t.Errorf("got %s", text)
		}
	}
	for _, host := range []string{"127.0.0.9", "192.0.2.1", "169.254.0.9", "inward.test", "198.51.100.7"} {
		red.expect(201, "POST", webhooks, webhookTo(`{"url":"https://`+host+`/"}`))
		text := red.expect(500, "POST", secrets, named("a"))
		if host != "198.51.100.7" {
			refused(text)
		}
		red.expect(200, "DELETE", webhooks+"/hook", "")
	}
	red.expect(201, "POST", "/api/v1/nodes", `{"metadata":{"name":"own"},"status":{"addresses":[{"type":"InternalIP","address":"192.0.2.1"}]}}`)
	_, text := red.try("GET", "/api/v1/nodes/own/proxy/", "")
	refused(text)
	red.expect(201, "POST", "/api/v1/namespaces/default/services", `{"metadata":{"name":"inward"},"spec":{"type":"ExternalName","externalName":"inward.test"}}`)
	red.expect(201, "POST", "/apis/apiregistration.k8s.io/v1/apiservices", `{"metadata":{"name":"v1.example.com"},"spec":{"group":"example.com","version":"v1",
		"groupPriorityMinimum":1,"versionPriority":1,"insecureSkipTLSVerify":true,"service":{"namespace":"default","name":"inward"}}}`)
	h.eventually("the APIService is found unreachable", func() bool {
		return strings.Contains(red.expect(200, "GET", "/apis/apiregistration.k8s.io/v1/apiservices/v1.example.com", ""), "does not let its clusters connect")
	})
	mu.Lock()
	defer mu.Unlock()
	if len(dialled) != 1 || !dialled["198.51.100.7:443"] {
		t.Errorf("the cluster has dialled %v", dialled)
	}
}

func TestLimitsOnBytesAndObjects(t *testing.T) {
	t.Parallel()
	h := startHost(t)
	for want, c := range map[string]struct {
		limits Limits
		size   int
	}{"limit of 400 objects": {Limits{Objects: 400}, 0}, "limit of 2097152 bytes": {Limits{Bytes: new(resource.MustParse("2Mi"))}, 100 << 10}} {
		full := h.create(fmt.Sprint("full-", c.size), ClusterSpec{Limits: c.limits})
		body := fmt.Sprintf(`{"metadata":{"generateName":"a"},"data":{"k":%q}}`, strings.Repeat("x", c.size))
		code, text := 201, ""
		for i := 0; i < 400 && code == 201; i++ {
			code, text = full.try("POST", configMaps, body)
		}
		if !strings.Contains(text, want) || strings.Contains(text, h.options.Server.DataDir) {
			t.Errorf("got %d %.300s, want %s", code, text, want)
		}
		full.expect(200, "DELETE", configMaps, "")
		h.eventually("there is room again", func() bool { code, _ := full.try("POST", configMaps, body); return code == 201 })
	}
}

func TestAFloodBehindASlowWebhookHarmsNoOther(t *testing.T) {
	t.Parallel()
	const seats = 2
	var held atomic.Int64
	release := make(chan struct{})
	hook := httptest.NewTLSServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		held.Add(1)
		<-release
	}))
	defer hook.Close()
	h := startHost(t, func(o *Options) {
		o.Dialer, o.Egress.Allowed = nil, []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}
	})
	red, blue := h.create("red", ClusterSpec{Limits: Limits{Seats: seats}}), h.create("blue", ClusterSpec{})
	bundle := base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: hook.Certificate().Raw}))
	red.expect(201, "POST", webhooks, webhookTo(fmt.Sprintf(`{"url":%q,"caBundle":%q}`, hook.URL, bundle)))

	var flood sync.WaitGroup
	var turnedAway atomic.Int64
	const requests = 200
	for range requests {
		flood.Go(func() {
			if code, _ := red.try("POST", secrets, named("a")); code == 429 {
				turnedAway.Add(1)
			}
		})
	}
	h.eventually("all that have no seat and no place to wait are turned away", func() bool {
		return turnedAway.Load() >= requests-seats*(1+waitingPerSeat) && held.Load() >= seats
	})
	blue.expect(201, "POST", secrets, named("a"))
	h.create("green", ClusterSpec{})
	if held.Load() != seats {
		t.Errorf("%d requests are at work in %d seats", held.Load(), seats)
	}
	close(release)
	flood.Wait()

	for i := range seats*streamsPerSeat + 1 {
		watch, err := red.open(t.Context(), "GET", configMaps+"?watch=true", "")
		h.must(err)
		defer watch.Body.Close()
		if (watch.StatusCode == http.StatusTooManyRequests) != (i == seats*streamsPerSeat) {
			t.Fatalf("watch %d gave %d", i, watch.StatusCode)
		}
	}
}

func TestAPanicRestartsOnlyItsCluster(t *testing.T) {
	t.Parallel()
	var armed atomic.Bool
	var opened atomic.Int64
	h := startHost(t, func(o *Options) {
		o.Adjust = func(c *Cluster, _ *config.Config, env *controlplane.Environment) error {
			if c.Name == "red" {
				opened.Add(1)
				env.Extension.Admission.Validate = func(a *keelsonresource.Attributes) error {
					if a.Name == "in-a-request" || a.Resource.Kind == "ServiceAccount" && armed.CompareAndSwap(true, false) {
						panic("on purpose")
					}
					return nil
				}
			}
			return nil
		}
	})
	red, blue := h.create("red", ClusterSpec{}), h.create("blue", ClusterSpec{})
	watch, err := blue.open(t.Context(), "GET", configMaps+"?watch=true&fieldSelector=metadata.name=after", "")
	h.must(err)
	defer watch.Body.Close()
	red.expect(0, "POST", configMaps, named("in-a-request"))
	red.expect(201, "POST", "/api/v1/namespaces", named("kept"))

	// The controller that gives a namespace its ServiceAccount panics.
	armed.Store(true)
	red.try("POST", "/api/v1/namespaces", named("fatal"))
	h.eventually("the restarted cluster has finished the work", func() bool {
		code, _ := red.try("GET", "/api/v1/namespaces/kept/serviceaccounts/default", "")
		return code == 200 && opened.Load() == 2
	})
	blue.expect(201, "POST", configMaps, named("after"))
	var event struct{ Type string }
	if err := json.NewDecoder(watch.Body).Decode(&event); err != nil || event.Type != "ADDED" {
		t.Errorf("the other cluster's watch gave %v, %v", event, err)
	}
}
