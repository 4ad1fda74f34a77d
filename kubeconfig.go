package keelson

import (
	clientcmdv1 "k8s.io/client-go/tools/clientcmd/api/v1"
	"sigs.k8s.io/yaml"

	"github.com/keelson/keelson/internal/pki"
)

// WriteKubeconfig writes Config as a file for kubectl and helm, which only its owner can read.
// It replaces any file at path.
func (s *Server) WriteKubeconfig(path string) error {
	const name, user = "keelson", "keelson-admin"
	config := s.Config()
	data, err := yaml.Marshal(clientcmdv1.Config{
		APIVersion: "v1", Kind: "Config", CurrentContext: name,
		Clusters: []clientcmdv1.NamedCluster{
			{Name: name, Cluster: clientcmdv1.Cluster{Server: config.Host, CertificateAuthorityData: config.CAData}},
		},
		AuthInfos: []clientcmdv1.NamedAuthInfo{
			{Name: user, AuthInfo: clientcmdv1.AuthInfo{ClientCertificateData: config.CertData, ClientKeyData: config.KeyData}},
		},
		Contexts: []clientcmdv1.NamedContext{{Name: name, Context: clientcmdv1.Context{Cluster: name, AuthInfo: user}}},
	})
	if err != nil {
		return err
	}
	return pki.WriteFile(path, data, 0o600)
}
