package host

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
	"github.com/keelson/keelson/internal/config"
	"github.com/keelson/keelson/internal/encoding/configfile"
	"github.com/keelson/keelson/internal/level"
)

// A servingCertificate follows its files.
type servingCertificate struct {
	atomic.Pointer[pki.Pair]
	// hosts are those it is for, if not the ones that it names itself.
	hosts []string
}

func (c *servingCertificate) follow(files configfile.Watcher, certFile, keyFile string) error {
	return files.Follow(func() error {
		pair, err := pki.ReadPair(certFile, keyFile)
		if err == nil {
			c.Store(pair)
		}
		return err
	}, certFile, keyFile)
}

// tlsConfig returns the listener's settings, in which certificates and CAs are those of the moment.
// With anyCA, clients are asked for a certificate without being told of which CAs, since each tenant has its own.
func tlsConfig(cfg *config.Config, l level.Level, serving func(name string) (*pki.Pair, error), clientCAs func() []*x509.Certificate, anyCA bool, files configfile.Watcher) (*tls.Config, error) {
	settings := cfg.TLS
	base := &tls.Config{NextProtos: []string{"h2", "http/1.1"}}
	if cfg.HTTP.DisableHTTP2 {
		base.NextProtos = base.NextProtos[1:]
	}
	var err error
	if base.MinVersion, err = cliflag.TLSVersion(settings.MinVersion); err != nil {
		return nil, fmt.Errorf("--tls-min-version: %w: choose among %s", err, strings.Join(cliflag.TLSPossibleVersions(), ", "))
	}
	if len(settings.Curves) > 0 && !l.AtLeast(36) {
		return nil, fmt.Errorf("Kubernetes %s has no --tls-curve-preferences: remove it, or choose 1.36 or later", l.Release())
	}
	if base.CurvePreferences, err = cliflag.TLSCurvePreferences(settings.Curves); err != nil {
		return nil, fmt.Errorf("--tls-curve-preferences: %w", err)
	}
	if base.CipherSuites, err = cliflag.TLSCipherSuites(settings.CipherSuites); err != nil {
		return nil, fmt.Errorf("--tls-cipher-suites: %w", err)
	}
	if base.CipherSuites != nil && !cfg.HTTP.DisableHTTP2 && base.MinVersion < tls.VersionTLS13 && !slices.ContainsFunc(base.CipherSuites, requiredByHTTP2) {
		return nil, errors.New("--tls-cipher-suites must include TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256 or its ECDSA twin, which HTTP/2 requires")
	}
	named := make([]servingCertificate, len(settings.Named))
	for i, pair := range settings.Named {
		named[i].hosts = pair.Names
		if err := named[i].follow(files, pair.CertFile, pair.KeyFile); err != nil {
			return nil, fmt.Errorf("--tls-sni-cert-key: %w", err)
		}
	}
	return &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		current, pair := base.Clone(), chooseCertificate(named, hello)
		if pair == nil {
			var err error
			if pair, err = serving(hello.ServerName); err != nil {
				return nil, err
			}
		}
		current.Certificates = []tls.Certificate{pair.TLS}
		if anyCA {
			current.ClientAuth = tls.RequestClientCert
		} else if cas := clientCAs(); len(cas) > 0 {
			// The authenticator verifies it, so that a bad one gets a 401 and a token may still count.
			current.ClientAuth, current.ClientCAs = tls.RequestClientCert, pki.Pool(cas)
		}
		return current, nil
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
