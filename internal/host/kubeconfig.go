package host

import (
	clientcmdv1 "k8s.io/client-go/tools/clientcmd/api/v1"
	"sigs.k8s.io/yaml"

	"github.com/keelson/keelson/internal/storage/durable"
)

// WriteKubeconfig writes a kubeconfig that only its owner can read. It is the administrator's, if there is one.
func (h *Host) WriteKubeconfig(path string) error {
	const name, user = "keelson", "keelson-admin"
	var identity clientcmdv1.AuthInfo
	if admin := h.credentials.Admin; admin != nil {
		identity.ClientCertificateData, identity.ClientKeyData = admin.CertPEM, admin.KeyPEM
	}
	data, err := yaml.Marshal(clientcmdv1.Config{
		APIVersion: "v1", Kind: "Config", CurrentContext: name,
		Clusters: []clientcmdv1.NamedCluster{
			{Name: name, Cluster: clientcmdv1.Cluster{Server: h.URL(), CertificateAuthorityData: h.credentials.TrustedPEM}},
		},
		AuthInfos: []clientcmdv1.NamedAuthInfo{{Name: user, AuthInfo: identity}},
		Contexts:  []clientcmdv1.NamedContext{{Name: name, Context: clientcmdv1.Context{Cluster: name, AuthInfo: user}}},
	})
	if err != nil {
		return err
	}
	return durable.Refresh(path, data, 0o600)
}
