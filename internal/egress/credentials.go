package egress

import (
	"cmp"
	"net"
	"net/http"
	"net/url"

	"k8s.io/apiserver/pkg/util/webhook"
	clientcmdv1 "k8s.io/client-go/tools/clientcmd/api/v1"
	"k8s.io/client-go/transport"

	"github.com/keelson/keelson/internal/encoding/configfile"
)

// Credentials are what the server shows to admission webhooks: the users of a kubeconfig, named for their hosts.
type Credentials struct {
	users webhook.AuthenticationInfoResolver
}

// ReadCredentials reads a kubeconfig. The files that its users name are read when a webhook is first called.
func ReadCredentials(path string) (*Credentials, error) {
	if err := configfile.Read(path, &clientcmdv1.Config{}); err != nil {
		return nil, err
	}
	users, err := webhook.NewDefaultAuthenticationInfoResolver(path)
	return &Credentials{users}, err
}

// present gives base the client certificate for a webhook, and returns next with the headers for it. c may be nil.
func (c *Credentials) present(to *url.URL, base *http.Transport, next http.RoundTripper) (http.RoundTripper, error) {
	host := net.JoinHostPort(to.Hostname(), cmp.Or(to.Port(), "443"))
	// For the server's own name, the library would take the token of the pod that the server runs in.
	if c == nil || host == "kubernetes.default.svc:443" {
		return next, nil
	}
	user, err := c.users.ClientConfigFor(host)
	if err != nil {
		return nil, err
	}
	settings, err := user.TransportConfig()
	if err != nil {
		return nil, err
	}
	security, err := transport.TLSConfigFor(settings)
	if err != nil {
		return nil, err
	}
	if security != nil {
		base.TLSClientConfig.GetClientCertificate = security.GetClientCertificate
	}
	return transport.HTTPWrappersForConfig(settings, next)
}
