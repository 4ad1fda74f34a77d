package keelsontest

import (
	"path/filepath"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/keelson/keelson/internal/auth/pki"
)

// Config returns a new configuration for client-go, without client-side throttling.
// Its user is "admin", of the group system:masters.
func (e *Env) Config() *rest.Config { return e.configWith(e.server.Credentials().Admin) }

// ConfigFor is Config for any user, who may do only what RBAC allows.
func (e *Env) ConfigFor(t testing.TB, user string, groups ...string) *rest.Config {
	t.Helper()
	if user == "" {
		t.Fatal("keelsontest: ConfigFor needs a user's name: for no user, see rest.AnonymousClientConfig")
	}
	pair, err := e.server.Credentials().CA.IssueClient(user, groups...)
	must(t, err)
	return e.configWith(pair)
}

func (e *Env) configWith(client *pki.Pair) *rest.Config {
	return &rest.Config{Host: e.server.URL(), QPS: -1, TLSClientConfig: rest.TLSClientConfig{
		CAData: e.server.Credentials().TrustedPEM, CertData: client.CertPEM, KeyData: client.KeyPEM,
	}}
}

// Kubeconfig returns the path of a file that holds Config, for kubectl and helm. It is removed when the test ends.
func (e *Env) Kubeconfig(t testing.TB) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "kubeconfig")
	must(t, e.server.WriteKubeconfig(path))
	return path
}
