package keelsontest

import (
	"context"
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
	config := &rest.Config{Host: e.server.URL(), QPS: -1, TLSClientConfig: rest.TLSClientConfig{
		CAData: e.server.Credentials().TrustedPEM, CertData: client.CertPEM, KeyData: client.KeyPEM,
	}}
	if e.memory != nil {
		config.Dial = e.dial
	}
	return config
}

// ConfigUnder returns a configuration that has the rights of an operator's own RBAC files, and its user's name.
// It applies the ServiceAccounts, roles and bindings at the paths, and makes the namespaces that they name. The user is
// the one ServiceAccount that is bound there. If there are no bindings, all the roles are bound to default/operator.
func (e *Env) ConfigUnder(t testing.TB, paths ...string) (config *rest.Config, user string) {
	t.Helper()
	who, err := e.controls.ApplyRBAC(context.Background(), e.Config(), paths)
	must(t, err)
	return e.ConfigFor(t, who.User, who.Groups...), who.User
}

// Kubeconfig returns the path of a file that holds Config, for kubectl and helm. It is removed when the test ends.
func (e *Env) Kubeconfig(t testing.TB) string {
	t.Helper()
	if e.memory != nil {
		t.Fatalf("keelsontest: no other program can reach a server with Options.InMemory")
	}
	path := filepath.Join(t.TempDir(), "kubeconfig")
	must(t, e.server.WriteKubeconfig(path))
	return path
}
