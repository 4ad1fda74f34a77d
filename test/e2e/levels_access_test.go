package e2e

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/keelson/keelson/test/harness"
)

// grant gives a user rules, written in JSON, across the cluster.
func grant(t *testing.T, s *harness.Server, user, rules string) {
	t.Helper()
	const rbac = "/apis/rbac.authorization.k8s.io/v1/"
	name := strings.ToLower(rand.Text())
	create(t, s, rbac+"clusterroles", `{"metadata":{"name":%q},"rules":[%s]}`, name, rules)
	create(t, s, rbac+"clusterrolebindings", `{"metadata":{"name":%q},"roleRef":{"kind":"ClusterRole","name":%[1]q},"subjects":[{"kind":"User","name":%q}]}`, name, user)
}

// switched: ConstrainedImpersonation
func TestConstrainedImpersonation(t *testing.T) {
	t.Parallel()
	log := filepath.Join(t.TempDir(), "audit.log")
	s := harness.Start(t, append(at("1.36"), "--audit-log-path="+log, auditPolicy(t, `rules: [{level: Metadata, users: [alice]}]`))...)
	allow := func(user, mode, resource, names string) {
		grant(t, s, user, fmt.Sprintf(`{"apiGroups":["authentication.k8s.io"],"verbs":["impersonate:%s"],"resources":[%q],"resourceNames":[%s]},
			{"apiGroups":["authentication.k8s.io"],"verbs":["impersonate-on:%[1]s:create"],"resources":["selfsubjectreviews"]}`, mode, resource, names))
	}
	allow("alice", "user-info", "users", `"carol"`)
	allow("alice", "user-info", "groups", "")
	allow("alice", "user-info", "userextras/example.test/team", `"red"`)
	allow("bob", "serviceaccount", "serviceaccounts", `"robot"`)
	allow("bob", "arbitrary-node", "nodes", `"n1"`)
	allow("system:serviceaccount:default:agent", "associated-node", "nodes", "")
	create(t, s, "/api/v1/nodes", `{"metadata":{"name":"n2"}}`)
	create(t, s, "/api/v1/namespaces/default/serviceaccounts", `{"metadata":{"name":"agent"}}`)
	issued, err := kubernetes.NewForConfigOrDie(s.Config("admin")).CoreV1().ServiceAccounts("default").CreateToken(t.Context(), "agent",
		&authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{BoundObjectRef: &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Node", Name: "n2"}}},
		metav1.CreateOptions{})
	harness.Must(t, err)

	type as = rest.ImpersonationConfig
	extra := func(key, value string) as { return as{UserName: "carol", Extra: map[string][]string{key: {value}}} }
	for _, c := range []struct {
		token string
		as    as
		want  string
	}{
		{"alice", as{UserName: "carol", Groups: []string{"a"}}, "carol/[a system:authenticated]"},
		{"alice", as{UserName: "dave"}, `cannot impersonate:user-info resource "users" in API group "authentication.k8s.io"`},
		{"alice", as{UserName: "carol", UID: "1"}, `cannot impersonate:user-info resource "uids"`},
		{"alice", as{UserName: "carol", Groups: []string{"system:masters"}}, "impersonating the system:masters group is not allowed"},
		{"alice", extra("example.test/team", "red"), "carol/[system:authenticated]"},
		{"alice", extra("example.test/team", "blue"), `cannot impersonate:user-info resource "userextras/example.test/team"`},
		{"alice", extra("team", "red"), "impersonating an invalid key in extra is not allowed"},
		{"alice", as{UserName: "system:node:n1"}, "cannot impersonate-on:arbitrary-node:create"},
		{"bob", as{UserName: "system:node:n1"}, "system:node:n1/[system:nodes system:authenticated]"},
		{"bob", as{UserName: "system:node:n2"}, `cannot impersonate:arbitrary-node resource "nodes"`},
		{"bob", as{UserName: "system:node:n1", Groups: []string{"a"}}, `cannot impersonate resource "users"`},
		{"bob", as{UserName: "system:serviceaccount:a:robot"}, "robot/[system:serviceaccounts system:serviceaccounts:a system:authenticated]"},
		{issued.Status.Token, as{UserName: "system:node:n2"}, "system:node:n2/[system:nodes system:authenticated]"},
		{issued.Status.Token, as{UserName: "system:node:n1"}, "cannot impersonate-on:arbitrary-node:create"},
		{"admin", as{UserName: "carol", Groups: []string{"system:masters"}}, "carol/[system:masters system:authenticated]"},
	} {
		config := s.Config(c.token)
		config.Impersonate = c.as
		if got := identity(config); !strings.Contains(got, c.want) {
			t.Errorf("%.10s as %+v is %s, want %s", c.token, c.as, got, c.want)
		}
	}
	grant(t, s, "carol", `{"apiGroups":[""],"verbs":["list"],"resources":["configmaps"]}`)
	config := s.Config("alice")
	config.Impersonate.UserName = "carol"
	if code := codeOf(t, config, configMapsPath); code != http.StatusForbidden {
		t.Errorf("a request that carol may make, but alice not as her, gives %d", code)
	}
	if text, _ := awaitAuditLog(t, log, 2); !strings.Contains(text, `"impersonationConstraint":"impersonate:user-info"`) {
		t.Errorf("the audit log does not name the constraint:\n%s", text)
	}
}

// switched: AuthorizePodWebsocketUpgradeCreatePermission
func TestAWebSocketStreamNeedsCreate(t *testing.T) {
	t.Parallel()
	for release, forReader := range map[string]int{"1.34": http.StatusBadRequest, "1.35": http.StatusForbidden} {
		n := startNode(t, at(release)...)
		const streams = `{"apiGroups":[""],"resources":["pods/exec","pods/attach","pods/portforward"],"verbs":[%s]}`
		grant(t, n.Server, "alice", fmt.Sprintf(streams, `"get"`))
		grant(t, n.Server, "bob", fmt.Sprintf(streams, `"get","create"`))
		// 400 is for want of an upgrade, so past authorization.
		for user, want := range map[string]int{"alice": forReader, "bob": http.StatusBadRequest} {
			for _, stream := range []string{"exec", "attach", "portforward"} {
				if got := codeOf(t, n.Config(user), podPath+"/"+stream); got != want {
					t.Errorf("at %s, %s's %s gives %d, want %d", release, user, stream, got, want)
				}
			}
		}
	}
}

// switched: TranslateStreamCloseWebsocketRequests PortForwardWebsockets
func TestKubectlFallsBackOnSPDYWithoutTheWebSocketGates(t *testing.T) {
	n := startNode(t, at("1.34", "TranslateStreamCloseWebsocketRequests=false", "PortForwardWebsockets=false")...)
	n.kubectl.Expect("fallback", "-v=4", "exec", "a", "--", "cat")
	n.forward(t)
	if err := goroutinesIn("nodeproxy.(*Gateway).tunnel"); err != nil {
		t.Error(err)
	}
}

// switched: AllowParsingUserUIDFromCertAuth RemoteRequestHeaderUID
func TestUIDGatesSwitchOff(t *testing.T) {
	t.Parallel()
	ca := authorityNamed(t, "ca")
	flags := append(at("1.34", "AllowParsingUserUIDFromCertAuth=false", "RemoteRequestHeaderUID=false"), "--client-ca-file="+harness.File(t, "ca.crt", ca.CertPEM))
	expectIdentity(t, certified(t, harness.Start(t, flags...), ca, "carol"), "carol/[system:authenticated]")
	if _, err := harness.TryStart(t.Context(), t, append(flags, "--requestheader-uid-headers=X-Remote-Uid")...); !strings.Contains(fmt.Sprint(err), "RemoteRequestHeaderUID") {
		t.Errorf("UID headers without their gate gave %v", err)
	}
}

func TestTheServiceProxyFindsBackendsInSlices(t *testing.T) {
	t.Parallel()
	const address, service = "192.0.2.7", "/api/v1/namespaces/default/services"
	for release, want := range map[string]int{"1.36": http.StatusNotFound, "1.37": http.StatusOK} {
		n := startNode(t, at(release)...)
		n.network.Serve(t, address+":8080", nil, serveText("hello"))
		mergePatch(t, n.Server, podPath+"/status", `{"status":{"podIP":%q,"podIPs":[{"ip":%[1]q}]}}`, address)
		create(t, n.Server, service, `{"metadata":{"name":"web"},"spec":{"ports":[{"port":80}]}}`)
		create(t, n.Server, "/apis/discovery.k8s.io/v1/namespaces/default/endpointslices", `{"addressType":"IPv4",
			"metadata":{"name":"web","labels":{"kubernetes.io/service-name":"web"}},"ports":[{"port":8080}],
			"endpoints":[{"addresses":[%q],"targetRef":{"namespace":"default","name":"a"}}]}`, address)
		if got := codeOf(t, n.Config("admin"), service+"/web/proxy/"); got != want {
			t.Errorf("at %s the proxy gives %d, want %d", release, got, want)
		}
	}
}
