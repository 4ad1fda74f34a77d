package controlplane

import (
	"crypto/tls"
	"fmt"
	"path/filepath"
	"slices"
	"sync"

	"github.com/keelson/keelson/internal/auth/authn"
	"github.com/keelson/keelson/internal/auth/pki"
	"github.com/keelson/keelson/internal/config"
	"github.com/keelson/keelson/internal/http/aggregator"
)

// ownProxyName is the common name under which a standalone server calls extension servers.
const ownProxyName = "front-proxy-client"

// A frontProxy is how the server proves to extension servers that the identity headers are its own.
type frontProxy struct {
	// certificate is nil if the server has none.
	certificate pki.CertificateSource
	// own is set in a standalone server that was given no certificate.
	own *proxyCA
}

func newFrontProxy(cfg *config.Config, origin *ControlPlane) (*frontProxy, error) {
	certificate, err := pki.ClientCertificate(cfg.ProxyCertFile, cfg.ProxyKeyFile)
	switch {
	case err != nil:
		return nil, fmt.Errorf("--proxy-client-cert-file and --proxy-client-key-file: %w", err)
	case certificate != nil || !cfg.Standalone:
		return &frontProxy{certificate: certificate}, nil
	case origin != nil:
		return origin.frontProxy, nil
	}
	own := &proxyCA{dataDir: cfg.DataDir}
	return &frontProxy{certificate: own.issue, own: own}, nil
}

// trust returns whom extension servers are to trust.
func (f *frontProxy) trust(authenticator *authn.Authenticator) (aggregator.Trust, error) {
	trust := aggregator.Trust{ClientCAs: authenticator.ClientCAs(), Proxies: authenticator.FrontProxy()}
	if f.own == nil {
		return trust, nil
	}
	ca, err := f.own.load()
	if err != nil {
		return trust, err
	}
	p := &trust.Proxies
	anyName := len(p.CAs) > 0 && len(p.AllowedNames) == 0
	if !anyName {
		p.AllowedNames = append(slices.Clip(p.AllowedNames), ownProxyName)
	}
	p.CAs = append(slices.Clip(p.CAs), ca.TLS.Leaf)
	p.UsernameHeaders = append(slices.Clip(p.UsernameHeaders), "X-Remote-User")
	p.UIDHeaders = append(slices.Clip(p.UIDHeaders), "X-Remote-Uid")
	p.GroupHeaders = append(slices.Clip(p.GroupHeaders), "X-Remote-Group")
	p.ExtraPrefixes = append(slices.Clip(p.ExtraPrefixes), "X-Remote-Extra-")
	return trust, nil
}

// A proxyCA is a standalone server's front-proxy CA, made on first use. It is not the CA of
// clients: whoever holds one of its certificates can be anyone to an extension server.
type proxyCA struct {
	dataDir string

	mu   sync.Mutex
	pair *pki.Pair
}

func (p *proxyCA) load() (_ *pki.Pair, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.pair != nil {
		return p.pair, nil
	}
	create := func() (*pki.Pair, error) { return pki.NewCA("keelson-front-proxy-ca") }
	var made *pki.Pair
	if p.dataDir == "" {
		made, err = create()
	} else {
		made, err = pki.KeptPair(filepath.Join(p.dataDir, "pki", "front-proxy-ca"), create)
	}
	if err == nil {
		p.pair = made
	}
	return made, err
}

// issue makes a certificate for each connection, which costs less than the handshake, and leaves nothing to renew.
func (p *proxyCA) issue(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
	ca, err := p.load()
	if err != nil {
		return nil, err
	}
	issued, err := ca.IssueClient(ownProxyName)
	if err != nil {
		return nil, err
	}
	return &issued.TLS, nil
}
