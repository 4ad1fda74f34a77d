package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	authorizationv1beta1 "k8s.io/api/authorization/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/keelson/keelson"
	"github.com/keelson/keelson/internal/config"
	"github.com/keelson/keelson/test/harness"
)

// expectReads takes the status that a GET of each path below /api/v1/ must give.
func expectReads(t *testing.T, config *rest.Config, wanted map[string]int) {
	t.Helper()
	client, err := rest.HTTPClientFor(config)
	harness.Must(t, err)
	for path, want := range wanted {
		if got := statusOf(t, client, http.MethodGet, config.Host+"/api/v1/"+path); got != want {
			t.Errorf("GET %s gave %d, want %d", path, got, want)
		}
	}
}

// flag: authorization-webhook-config-file
func TestAuthorizationWebhook(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, "--authorization-mode=Webhook", "--authorization-webhook-config-file="+
		startReviewHook(t, func(review *authorizationv1beta1.SubjectAccessReview) int {
			asked := review.Spec.ResourceAttributes
			if asked.Resource == "nodes" {
				review.Status.Allowed = true
				return http.StatusBadGateway
			}
			review.Status.Allowed = review.Spec.Groups[0] == "developers" && asked.LabelSelector != nil && asked.LabelSelector.Requirements[0].Values[0] == "web"
			return http.StatusOK
		}))
	expectReads(t, s.Config("alice"), map[string]int{"pods?labelSelector=app%3Dweb": 200, "pods?labelSelector=app%3Ddb": 403, "pods": 403, "nodes": 500})
	expectReads(t, s.Config("bob"), map[string]int{"pods?labelSelector=app%3Dweb": 403})
}

// gate: StructuredAuthorizationConfiguration
// flag: authorization-config
func TestAuthorizationConfig(t *testing.T) {
	t.Parallel()
	kubeconfig := startReviewHook(t, func(review *authorizationv1.SubjectAccessReview) int {
		if review.Spec.ResourceAttributes.Resource == "nodes" {
			return http.StatusBadGateway
		}
		review.Status.Denied = true
		return http.StatusOK
	})
	content := func(policy string) []byte {
		return fmt.Appendf(nil, `apiVersion: apiserver.config.k8s.io/v1
kind: AuthorizationConfiguration
authorizers:
- type: Webhook
  name: gate
  webhook:
    timeout: 30s
    failurePolicy: %s
    subjectAccessReviewVersion: v1
    matchConditionSubjectAccessReviewVersion: v1
    connectionInfo: {type: KubeConfigFile, kubeConfigFile: %q}
    matchConditions: [{expression: "request.resourceAttributes.resource != 'pods'"}]
- {type: AlwaysAllow, name: alwaysallow}
`, policy, kubeconfig)
	}
	path := harness.File(t, "authz.yaml", content("Deny"))
	s, err := keelson.Start(t.Context(), keelson.Options{Flags: []string{
		"--authorization-config=" + path, "--token-auth-file=" + harness.File(t, "tokens", []byte("alice,alice,1")),
	}})
	harness.Must(t, err)
	defer s.Close()
	alice := bearing(s.Config(), "alice")
	expectReads(t, alice, map[string]int{"pods": 200, "secrets": 403, "nodes": 500})
	replaceFile(t, path, content("NoOpinion"))
	harness.Eventually(t, func() error {
		_, err := kubernetes.NewForConfigOrDie(alice).CoreV1().Nodes().List(t.Context(), metav1.ListOptions{})
		return err
	})
}

// flag: authorization-policy-file
func TestABAC(t *testing.T) {
	t.Parallel()
	const head = `{"apiVersion": "abac.authorization.kubernetes.io/v1beta1", "kind": "Policy", "spec": `
	s := harness.Start(t, "--authorization-mode=ABAC", "--authorization-policy-file="+harness.File(t, "policy", []byte(
		"\ufeff"+head+`{"user": "alice", "namespace": "*", "resource": "pods"}}`+"\r\n\r\n"+head+`{"group": "*", "namespace": "a", "resource": "*"}}`)))
	expectReads(t, s.Config("alice"), map[string]int{"pods": 200, "secrets": 403})
	expectReads(t, s.Config("bob"), map[string]int{"pods": 403, "namespaces/a/secrets": 200})
	expectReads(t, s.Config(""), map[string]int{"namespaces/a/secrets": 403})
}

func TestDelegationToAnotherServer(t *testing.T) {
	t.Parallel()
	main := harness.Start(t).Config("admin")
	_, extension := startConfigured(t, func(c *config.Config) {
		c.Authentication.Webhook.Delegate, c.Authorization.Webhook.Delegate, c.Authorization.Modes = main, main, []string{"Webhook"}
	})
	_, robot := createRobot(t, main)
	expectIdentity(t, bearing(extension, robotToken(t, main, authenticationv1.TokenRequestSpec{})), robot)
	expectIdentity(t, bearing(extension, "wrong"), "401")
	expectReads(t, bearing(extension, "node"), map[string]int{"services": 200, "secrets": 403})
}

func TestBootstrapPolicyIsRestoredAtStart(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	first, admin := startConfigured(t, func(c *config.Config) { c.DataDir = dir })
	rbac := kubernetes.NewForConfigOrDie(admin).RbacV1()
	for name, patch := range map[string]string{
		"system:basic-user": `{"rules": null, "metadata": {"annotations": {"rbac.authorization.kubernetes.io/autoupdate": "false"}}}`,
		"system:discovery":  `{"rules": [{"verbs": ["get"], "nonResourceURLs": ["/mine"]}]}`,
	} {
		_, err := rbac.ClusterRoles().Patch(t.Context(), name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
		harness.Must(t, err)
	}
	_, err := rbac.ClusterRoleBindings().Patch(t.Context(), "system:discovery", types.MergePatchType, []byte(`{"subjects": null}`), metav1.PatchOptions{})
	harness.Must(t, err)
	harness.Must(t, first.Close())

	_, admin = startConfigured(t, func(c *config.Config) { c.DataDir = dir })
	rbac = kubernetes.NewForConfigOrDie(admin).RbacV1()
	harness.Eventually(t, func() error { // bindings come after roles
		binding, err := rbac.ClusterRoleBindings().Get(t.Context(), "system:discovery", metav1.GetOptions{})
		if err == nil && len(binding.Subjects) != 1 {
			err = fmt.Errorf("the subjects are %v", binding.Subjects)
		}
		return err
	})
	rulesOf := func(name string) string {
		role, err := rbac.ClusterRoles().Get(t.Context(), name, metav1.GetOptions{})
		harness.Must(t, err)
		return fmt.Sprint(role.Rules)
	}
	if rules := rulesOf("system:discovery"); !strings.Contains(rules, "/mine") || !strings.Contains(rules, "/apis/*") {
		t.Errorf("the restored rules are %s", rules)
	}
	if rules := rulesOf("system:basic-user"); rules != "[]" {
		t.Errorf("a role that is not to be updated has the rules %s", rules)
	}
}

func TestWrongAuthSettingsStopTheStart(t *testing.T) {
	t.Parallel()
	const authn, authz = "apiVersion: apiserver.config.k8s.io/v1\nkind: AuthenticationConfiguration\n", "apiVersion: apiserver.config.k8s.io/v1\nkind: AuthorizationConfiguration\n"
	for _, c := range []struct{ flags, file, want string }{
		{"--token-auth-file=FILE", "a,b,c\n\nd\n", "FILE: line 3: a line must be"},
		{"--authentication-config=FILE", authn + "jwts: []", `FILE: line 3: unknown field "jwts"`},
		{"--authentication-config=FILE", authn + "jwt:\n- issuer:\n    url: http://localhost\n", "FILE: line 5: jwt[0].issuer.url: Invalid value"},
		{"--authentication-config=FILE", authn + "jwt:\n- issuer: {url: 'https://issuer.invalid', audiences: [a], egressSelectorType: cluster}\n" +
			"  claimMappings: {username: {claim: sub, prefix: ''}}", "--egress-selector-config-file has no such selection"},
		{"--authentication-config=FILE", authz, "FILE: line 2: kind: Unsupported value"},
		{"--authentication-config=FILE --anonymous-auth=false", authn + "anonymous: {enabled: true}", "FILE: line 3: anonymous: Forbidden"},
		{"--authorization-config=FILE", authz + "authorizers:\n- {type: RBAC, name: rbac}\n- {type: Odd, name: odd}", "FILE: line 5: authorizers[1].type: Unsupported value"},
		{"--authorization-config=FILE --authorization-mode=RBAC", authz, "set one or the other"},
		{"--authentication-token-webhook-config-file=FILE", "clusters:\n- name: a\n  cluster: {servr: b}", "FILE: line 3: unknown field"},
		{"--authentication-token-webhook-config-file=FILE", "clusters: []", "FILE: current-context must name"},
		{"--authorization-mode=ABAC --authorization-policy-file=FILE", "\n{}", "FILE: line 2: each line must be"},
		{"--service-account-key-file=FILE", "junk", "FILE: data does not contain any valid"},
		{"--authorization-mode=Odd", "", `no mode "Odd"`},
		{"--authorization-mode=Webhook", "", "go together"},
		{"--oidc-client-id=a", "", "must both be set"},
		{"--tls-cipher-suites=Odd", "", "--tls-cipher-suites"},
	} {
		fill := strings.NewReplacer("FILE", harness.File(t, "file", []byte(c.file))).Replace
		s, err := keelson.Start(t.Context(), keelson.Options{Flags: strings.Fields(fill(c.flags))})
		if err == nil {
			harness.Must(t, s.Close())
		}
		if !strings.Contains(fmt.Sprint(err), fill(c.want)) {
			t.Errorf("%s with %q gave %v, want %s", c.flags, c.file, err, c.want)
		}
	}
}
