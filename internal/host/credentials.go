package host

import (
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/keelson/keelson/internal/auth/pki"
	"github.com/keelson/keelson/internal/config"
	"github.com/keelson/keelson/internal/encoding/configfile"
	"github.com/keelson/keelson/internal/storage/durable"
)

// Credentials are a server's certificates.
type Credentials struct {
	// TrustedPEM holds the certificates that a client must trust.
	TrustedPEM []byte
	// CA signs client certificates, and Admin is one that may do anything.
	// Only a standalone server has them.
	CA, Admin *pki.Pair

	serving *servingCertificate
}

// renewalLead is how long before it expires the administrator's certificate is replaced, at a start.
const renewalLead = 365 * 24 * time.Hour

func (c *Credentials) clientCAs() []*x509.Certificate {
	if c.CA == nil {
		return nil
	}
	return []*x509.Certificate{c.CA.TLS.Leaf}
}

func loadCredentials(cfg *config.Config, at endpoint, files configfile.Watcher) (_ *Credentials, err error) {
	c := &Credentials{serving: &servingCertificate{}}
	if cfg.Standalone {
		if c.CA, c.Admin, err = loadCA(cfg.DataDir); err != nil {
			return nil, fmt.Errorf("cannot keep the server's certificates: %w", err)
		}
	}
	names := hostNames(cfg, at)
	switch {
	case (cfg.TLSCertFile == "") != (cfg.TLSKeyFile == ""):
		return nil, errors.New("--tls-cert-file and --tls-private-key-file go together: set both, or neither")
	case cfg.TLSCertFile != "":
		if err := c.serving.follow(files, cfg.TLSCertFile, cfg.TLSKeyFile); err != nil {
			return nil, fmt.Errorf("cannot serve TLS (%w): check --tls-cert-file and --tls-private-key-file", err)
		}
	case cfg.CertDir != "" || !cfg.Standalone:
		base := filepath.Join(cfg.CertDir, "apiserver")
		_, err := pki.KeptPair(base, func() (*pki.Pair, error) { return selfSigned(names) })
		if err == nil {
			err = c.serving.follow(files, base+".crt", base+".key")
		}
		if err != nil {
			return nil, fmt.Errorf("cannot keep a serving certificate (%w): set --cert-dir to a directory that can be written", err)
		}
	default:
		pair, err := c.CA.IssueServer(names...)
		c.serving.Store(pair)
		c.TrustedPEM = c.CA.CertPEM
		return c, err
	}
	c.TrustedPEM = c.serving.Load().CertPEM
	return c, nil
}

// loadCA returns a standalone server's CA and administrator, kept in the data directory if it has one.
func loadCA(dataDir string) (ca, admin *pki.Pair, err error) {
	base := func(name string) string { return filepath.Join(dataDir, "pki", name) }
	keep := func(name string, create func() (*pki.Pair, error)) (*pki.Pair, error) {
		if dataDir == "" {
			return create()
		}
		return pki.KeptPair(base(name), create)
	}
	if ca, err = keep("ca", func() (*pki.Pair, error) { return pki.NewCA("keelson-ca") }); err != nil {
		return nil, nil, err
	}
	issue := func() (*pki.Pair, error) { return ca.IssueClient("admin", user.SystemPrivilegedGroup) }
	keepAdmin := func() (*pki.Pair, error) {
		pair, err := keep("admin", issue)
		if durable.LacksSpace(err) {
			return issue() // a full disk must not stop the start, and the next one tries again
		}
		return pair, err
	}
	admin, err = keepAdmin()
	if err != nil || dataDir == "" {
		return ca, admin, err
	}
	if leaf := admin.TLS.Leaf; time.Until(leaf.NotAfter) >= renewalLead && leaf.CheckSignatureFrom(ca.TLS.Leaf) == nil {
		return ca, admin, nil
	}
	if err := os.Remove(base("admin.crt")); err != nil {
		return nil, nil, err
	}
	admin, err = keepAdmin()
	return ca, admin, err
}

// selfSigned returns a serving certificate followed by that of a CA made for it alone.
func selfSigned(names []string) (*pki.Pair, error) {
	ca, err := pki.NewCA("keelson-serving-ca")
	if err != nil {
		return nil, err
	}
	pair, err := ca.IssueServer(names...)
	if err != nil {
		return nil, err
	}
	pair.CertPEM = append(pair.CertPEM, ca.CertPEM...)
	return pair, nil
}

func hostNames(cfg *config.Config, at endpoint) []string {
	names := []string{
		"localhost", "127.0.0.1", "::1", at.advertised.Addr().String(),
		"kubernetes", "kubernetes.default", "kubernetes.default.svc",
		cfg.Core.ServiceRanges[0].Masked().Addr().Next().String(),
	}
	if bound := at.bound.Addr(); !bound.IsUnspecified() {
		names = append(names, bound.String())
	}
	return names
}
