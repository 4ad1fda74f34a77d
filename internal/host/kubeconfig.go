package host

import (
	clientcmdv1 "k8s.io/client-go/tools/clientcmd/api/v1"
	"sigs.k8s.io/yaml"

	"github.com/keelson/keelson/internal/auth/pki"
	"github.com/keelson/keelson/internal/storage/durable"
)

// WriteKubeconfig writes a kubeconfig that only its owner can read. It is the administrator's, if there is one.
func (h *Host) WriteKubeconfig(path string) error {
	data, err := Kubeconfig("keelson", "keelson-admin", h.URL(), h.credentials.TrustedPEM, h.credentials.Admin)
	if err != nil {
		return err
	}
	return durable.Refresh(path, data, 0o600)
}

// Kubeconfig returns one whose cluster and context have a name. The user has no credentials if client is nil.
func Kubeconfig(name, user, url string, trustedPEM []byte, client *pki.Pair) ([]byte, error) {
	var identity clientcmdv1.AuthInfo
	if client != nil {
		identity.ClientCertificateData, identity.ClientKeyData = client.CertPEM, client.KeyPEM
	}
	return yaml.Marshal(clientcmdv1.Config{
		APIVersion: "v1", Kind: "Config", CurrentContext: name,
		Clusters:  []clientcmdv1.NamedCluster{{Name: name, Cluster: clientcmdv1.Cluster{Server: url, CertificateAuthorityData: trustedPEM}}},
		AuthInfos: []clientcmdv1.NamedAuthInfo{{Name: user, AuthInfo: identity}},
		Contexts:  []clientcmdv1.NamedContext{{Name: name, Context: clientcmdv1.Context{Cluster: name, AuthInfo: user}}},
	})
}
