package host

import (
	"log/slog"
	"sync"

	clientcmdv1 "k8s.io/client-go/tools/clientcmd/api/v1"
	"sigs.k8s.io/yaml"

	"github.com/keelson/keelson/internal/auth/pki"
	"github.com/keelson/keelson/internal/request"
	"github.com/keelson/keelson/internal/storage/durable"
)

// WriteKubeconfig writes a kubeconfig that only its owner can read. It is the administrator's, if
// there is one. The file that was written last is written again when the credentials are replaced.
func (h *Host) WriteKubeconfig(path string) error {
	k := h.kubeconfig
	k.mu.Lock()
	defer k.mu.Unlock()
	k.path = path
	return k.write()
}

type keptKubeconfig struct {
	certificates *certificates
	url          string
	log          *slog.Logger

	mu   sync.Mutex
	path string
}

func (k *keptKubeconfig) write() error {
	credentials := k.certificates.credentials()
	data, err := Kubeconfig("keelson", "keelson-admin", credentials.connection(k.url), credentials.Admin)
	if err != nil {
		return err
	}
	return durable.Refresh(k.path, data, 0o600)
}

func (k *keptKubeconfig) rewrite() {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.path == "" {
		return
	}
	if err := k.write(); err != nil {
		k.log.Error("cannot write the new kubeconfig: the next start tries again", "error", err)
	}
}

func (c *Credentials) connection(url string) request.Connection {
	return request.Connection{Server: url, CA: string(c.TrustedPEM), ServerName: c.ServerName}
}

// Kubeconfig returns one whose cluster and context have a name. The user has no credentials if client is nil.
func Kubeconfig(name, user string, to request.Connection, client *pki.Pair) ([]byte, error) {
	var identity clientcmdv1.AuthInfo
	if client != nil {
		identity.ClientCertificateData, identity.ClientKeyData = client.CertPEM, client.KeyPEM
	}
	cluster := clientcmdv1.Cluster{Server: to.Server, CertificateAuthorityData: []byte(to.CA), TLSServerName: to.ServerName}
	return yaml.Marshal(clientcmdv1.Config{
		APIVersion: "v1", Kind: "Config", CurrentContext: name,
		Clusters:  []clientcmdv1.NamedCluster{{Name: name, Cluster: cluster}},
		AuthInfos: []clientcmdv1.NamedAuthInfo{{Name: user, AuthInfo: identity}},
		Contexts:  []clientcmdv1.NamedContext{{Name: name, Context: clientcmdv1.Context{Cluster: name, AuthInfo: user}}},
	})
}
