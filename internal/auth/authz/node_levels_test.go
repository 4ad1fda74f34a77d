package authz_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"

	"github.com/keelson/keelson/internal/auth/authz"
	"github.com/keelson/keelson/internal/controlplane/ruletest"
)

// switched: KubeletServiceAccountTokenForCredentialProviders
func TestWhatAKubeletMayAskByLevel(t *testing.T) {
	const (
		bundles, requests = "certificates.k8s.io/clustertrustbundles", "certificates.k8s.io/podcertificaterequests"
		noProviders       = "KubeletServiceAccountTokenForCredentialProviders=false"
		pod               = `{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {nodeName: own, serviceAccountName: s, containers: [{name: a, image: i}]}}`
		request           = `{apiVersion: certificates.k8s.io/v1, kind: PodCertificateRequest, metadata: {name: %s}, spec: {nodeName: %[1]s,
			signerName: a.test/s, podName: p, podUID: p, serviceAccountName: s, serviceAccountUID: s, nodeUID: u,
			stubPKCS10Request: MH8wMwIBADAAMCowBQYDK2VwAyEAalZsBouhnqT0fF0tgysBUPzJZGYkyXmxg1AxRG7EkYGgADAFBgMrZXADQQCHe23pwcZ1fm4Ec2t9bAio1rRpcoatKX8bKmytl9k4FHjOd3QJjC6hBQ8Hun6cfB4B8rY7+v+yh06AQlK9du4H}}`
	)
	kubelet := &user.DefaultInfo{Name: "system:node:own", Groups: []string{user.NodesGroup}}
	for rule, c := range map[string]struct {
		level, verb, path, name, selector string
		want                              bool
	}{
		"it reads its pod's account":          {"", "get", "/serviceaccounts", "s", "", true},
		"not without a use for it":            {noProviders, "get", "/serviceaccounts", "s", "", false},
		"a pod's certificate is such a use":   {"1.37 " + noProviders, "get", "/serviceaccounts", "s", "", true},
		"it reads trust bundles":              {"1.37", "list", bundles, "", "", true},
		"not while their gate is off":         {"1.36", "list", bundles, "", "", false},
		"it writes none":                      {"1.37", "create", bundles, "", "", false},
		"it requests certificates for pods":   {"1.37", "create", requests, "", "", true},
		"not while that gate is off":          {"1.36", "create", requests, "", "", false},
		"it reads its own request":            {"1.37", "get", requests, "own", "", true},
		"it reads no other node's":            {"1.37", "get", requests, "other", "", false},
		"it watches its own requests":         {"1.37", "watch", requests, "", "spec.nodeName=own", true},
		"it does not watch all of them":       {"1.37", "watch", requests, "", "", false},
		"it does not sign":                    {"1.37", "update", requests + "/status", "own", "", false},
		"it writes events in the newer group": {"1.35", "create", "events.k8s.io/events", "", "", true},
		"at 1.34 only in the core group":      {"", "create", "events.k8s.io/events", "", "", false},
	} {
		l, given := ruletest.ParseLevel(t, c.level), []string{pod}
		if l.AtLeast(37) {
			given = append(given, fmt.Sprintf(request, "own"), fmt.Sprintf(request, "other"))
		}
		node, err := authz.New(authz.Config{Modes: []string{"Node"}}, authz.Deps{Registry: ruletest.RegistryAt(t, l, time.Now, given...)})
		if err != nil {
			t.Fatal(err)
		}
		group, path, _ := strings.Cut(c.path, "/")
		resource, subresource, _ := strings.Cut(path, "/")
		decision, reason, err := node.Authorize(t.Context(), authorizer.AttributesRecord{
			User: kubelet, ResourceRequest: true, Verb: c.verb, APIGroup: group, Resource: resource, Subresource: subresource,
			Namespace: "default", Name: c.name, FieldSelectorRequirements: fields.ParseSelectorOrDie(c.selector).Requirements(),
		})
		if err != nil || (decision == authorizer.DecisionAllow) != c.want {
			t.Errorf("%s: got %v, %q, %v", rule, decision, reason, err)
		}
	}
}
