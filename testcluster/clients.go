package testcluster

import (
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

// KubeconfigBytes returns a kubeconfig, as for clientcmd.RESTConfigFromKubeConfig. Its user is "admin", of the group system:masters.
// A kubeconfig cannot turn client-go's throttling off, so set the configuration's QPS to -1.
func (c *Cluster) KubeconfigBytes() []byte { return slices.Clone(c.admin) }

// Kubeconfig returns the path of a file that holds KubeconfigBytes, for kubectl and helm. It is removed when the test ends.
func (c *Cluster) Kubeconfig(t testing.TB) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "kubeconfig")
	must(t, os.WriteFile(path, c.admin, 0o600))
	return path
}

// ConfigFor is KubeconfigBytes for any user, who may do only what RBAC allows.
func (c *Cluster) ConfigFor(t testing.TB, user string, groups ...string) []byte {
	t.Helper()
	config, _, err := c.addUser(newUser{User: user, Groups: groups})
	must(t, err)
	return config
}

// ConfigUnder returns a kubeconfig that has the rights of an operator's own RBAC files, and its user's name.
// It applies the ServiceAccounts, roles and bindings at the paths, and makes the namespaces that they name. The user is
// the one ServiceAccount that is bound there. If there are no bindings, all the roles are bound to default/operator.
func (c *Cluster) ConfigUnder(t testing.TB, paths ...string) (config []byte, user string) {
	t.Helper()
	config, user, err := c.addUser(newUser{RBAC: absolute(paths)})
	must(t, err)
	return config, user
}

type newUser struct {
	User   string   `json:"user,omitempty"`
	Groups []string `json:"groups,omitempty"`
	RBAC   []string `json:"rbac,omitempty"`
}

func (c *Cluster) addUser(wanted newUser) (config []byte, user string, _ error) {
	var raw json.RawMessage
	if err := c.call(http.MethodPost, "users", wanted, &raw); err != nil {
		return nil, "", err
	}
	var parsed kubeconfig
	if json.Unmarshal(raw, &parsed) != nil || len(parsed.Users) != 1 {
		return nil, "", errors.New("the host gave no kubeconfig")
	}
	return raw, parsed.Users[0].Name, nil
}
