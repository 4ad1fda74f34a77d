package server

import (
	"context"
	"crypto/tls"
	"fmt"
	"path/filepath"
	"slices"
	"sync"

	"github.com/keelson/keelson/internal/auth/pki"
	"github.com/keelson/keelson/internal/http/aggregator"
)

// ownProxyName is the common name under which a standalone server calls extension servers.
const ownProxyName = "front-proxy-client"

// assembleAggregator builds the first link of the chain of handlers, but for its Next.
func (s *Server) assembleAggregator() error {
	certificate, err := pki.ClientCertificate(s.config.ProxyCertFile, s.config.ProxyKeyFile)
	if err != nil {
		return fmt.Errorf("--proxy-client-cert-file and --proxy-client-key-file: %w", err)
	}
	if certificate == nil && s.config.Standalone {
		s.ownProxy = &ownProxy{dataDir: s.config.DataDir}
		if origin := s.config.origin; origin != nil {
			s.ownProxy = origin.ownProxy
		}
		certificate = s.ownProxy.certificate
	}
	s.aggregator = aggregator.New(aggregator.Config{
		Registry: s.registry, Resolver: s.resolver(), Log: s.log, Metrics: s.metrics,
		Certificate: certificate, RejectRedirects: s.config.RejectRedirects,
	})
	return nil
}

func (s *Server) publishTrust(ctx context.Context) {
	s.aggregator.PublishTrust(ctx, func() (aggregator.Trust, error) {
		trust := aggregator.Trust{ClientCAs: s.authenticator.ClientCAs(), Proxies: s.authenticator.FrontProxy()}
		if s.ownProxy == nil {
			return trust, nil
		}
		ca, err := s.ownProxy.authority()
		if err != nil {
			return trust, err
		}
		p := &trust.Proxies
		if anyName := len(p.CAs) > 0 && len(p.AllowedNames) == 0; !anyName {
			p.AllowedNames = append(slices.Clip(p.AllowedNames), ownProxyName)
		}
		p.CAs = append(slices.Clip(p.CAs), ca.TLS.Leaf)
		p.UsernameHeaders = append(slices.Clip(p.UsernameHeaders), "X-Remote-User")
		p.UIDHeaders = append(slices.Clip(p.UIDHeaders), "X-Remote-Uid")
		p.GroupHeaders = append(slices.Clip(p.GroupHeaders), "X-Remote-Group")
		p.ExtraPrefixes = append(slices.Clip(p.ExtraPrefixes), "X-Remote-Extra-")
		return trust, nil
	})
}

// ownProxy is a standalone server's front-proxy credentials, made on first use. The authority is not
// that of clients: whoever holds one of its certificates can be anyone to an extension server.
type ownProxy struct {
	dataDir string

	mu   sync.Mutex
	kept *pki.Pair
}

func (p *ownProxy) authority() (_ *pki.Pair, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.kept != nil {
		return p.kept, nil
	}
	create := func() (*pki.Pair, error) { return pki.NewCA("keelson-front-proxy-ca") }
	var made *pki.Pair
	if p.dataDir == "" {
		made, err = create()
	} else {
		made, err = pki.KeptPair(filepath.Join(p.dataDir, "pki", "front-proxy-ca"), create)
	}
	if err == nil {
		p.kept = made
	}
	return made, err
}

// certificate issues one for each connection, which costs less than the handshake, and leaves nothing to renew.
func (p *ownProxy) certificate(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
	ca, err := p.authority()
	if err != nil {
		return nil, err
	}
	client, err := ca.IssueClient(ownProxyName)
	if err != nil {
		return nil, err
	}
	return &client.TLS, nil
}
