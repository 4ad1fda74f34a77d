package server

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync/atomic"

	cliflag "k8s.io/component-base/cli/flag"

	"github.com/keelson/keelson/internal/auth/pki"
)

// TLSConfig holds the settings of the handshake, besides the default certificate.
type TLSConfig struct {
	// Named are certificates for clients that ask for certain hosts.
	Named        []cliflag.NamedCertKey
	MinVersion   string
	CipherSuites []string
}

// A servingCertificate follows its files.
type servingCertificate struct {
	atomic.Pointer[pki.Pair]
	// hosts are those it is for, if not the ones that it names itself.
	hosts []string
}

func (s *Server) followCertificate(c *servingCertificate, certFile, keyFile string) error {
	return s.files().Follow(func() error {
		pair, err := pki.ReadPair(certFile, keyFile)
		if err == nil {
			c.Store(pair)
		}
		return err
	}, certFile, keyFile)
}

// tlsConfig returns the listener's settings, in which certificates and authorities are those of the moment.
func (s *Server) tlsConfig() (*tls.Config, error) {
	settings := s.config.TLS
	base := &tls.Config{NextProtos: []string{"h2", "http/1.1"}}
	if s.config.HTTP.DisableHTTP2 {
		base.NextProtos = base.NextProtos[1:]
	}
	var err error
	if base.MinVersion, err = cliflag.TLSVersion(settings.MinVersion); err != nil {
		return nil, fmt.Errorf("--tls-min-version: %w: choose among %s", err, strings.Join(cliflag.TLSPossibleVersions(), ", "))
	}
	if base.CipherSuites, err = cliflag.TLSCipherSuites(settings.CipherSuites); err != nil {
		return nil, fmt.Errorf("--tls-cipher-suites: %w", err)
	}
	if base.CipherSuites != nil && !s.config.HTTP.DisableHTTP2 && base.MinVersion < tls.VersionTLS13 && !slices.ContainsFunc(base.CipherSuites, requiredByHTTP2) {
		return nil, errors.New("--tls-cipher-suites must include TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256 or its ECDSA twin, which HTTP/2 requires")
	}
	named := make([]servingCertificate, len(settings.Named))
	for i, files := range settings.Named {
		named[i].hosts = files.Names
		if err := s.followCertificate(&named[i], files.CertFile, files.KeyFile); err != nil {
			return nil, fmt.Errorf("--tls-sni-cert-key: %w", err)
		}
	}
	return &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		config, pair := base.Clone(), chooseCertificate(named, hello)
		if pair == nil {
			pair = s.serving.Load()
		}
		config.Certificates = []tls.Certificate{pair.TLS}
		if cas := slices.Concat(s.authenticator.ClientCAs(), s.authenticator.FrontProxy().CAs); len(cas) > 0 {
			// The authenticator verifies it, so that a bad one gets a 401 and a token may still count.
			config.ClientAuth, config.ClientCAs = tls.RequestClientCert, pki.Pool(cas)
		}
		return config, nil
	}}, nil
}

func requiredByHTTP2(suite uint16) bool {
	return suite == tls.TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256 || suite == tls.TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256
}

// chooseCertificate returns nil if none is for the host. The host itself beats
// a wildcard, then a name from a flag beats one from a certificate, then the first wins.
func chooseCertificate(named []servingCertificate, hello *tls.ClientHelloInfo) *pki.Pair {
	host := strings.ToLower(hello.ServerName)
	if host == "" { // a client that dials an address sends no name
		host, _, _ = net.SplitHostPort(hello.Conn.LocalAddr().String())
	}
	_, domain, _ := strings.Cut(host, ".")
	for _, wanted := range []string{host, "*." + domain} {
		var byOwnName *pki.Pair
		for i := range named {
			pair := named[i].Load()
			if slices.Contains(named[i].hosts, wanted) {
				return pair
			}
			if byOwnName == nil && len(named[i].hosts) == 0 && namesHost(pair.TLS.Leaf, wanted) {
				byOwnName = pair
			}
		}
		if byOwnName != nil {
			return byOwnName
		}
	}
	return nil
}

func namesHost(certificate *x509.Certificate, host string) bool {
	return slices.Contains(certificate.DNSNames, host) || certificate.Subject.CommonName == host && net.ParseIP(host) == nil
}
