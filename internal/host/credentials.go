package host

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/keelson/keelson/internal/auth/pki"
	"github.com/keelson/keelson/internal/config"
	"github.com/keelson/keelson/internal/encoding/configfile"
)

// Credentials are what a client needs of a server's certificates, at one moment.
type Credentials struct {
	// TrustedPEM holds the certificates that a client must trust.
	TrustedPEM []byte
	// ServerName, if it is set, is the name that a client must ask for, whatever address it dials.
	ServerName string
	// CA signs client certificates, and Admin is one that may do anything.
	// Only a standalone server has them.
	CA, Admin *pki.Pair
}

// ownName gets a standalone server's own certificate when it has been given another, which may
// name no address that the administrator can dial, and may be renewed at any time.
const ownName = "keelson.invalid"

// certificates are a server's own, and those that it has been given.
type certificates struct {
	// authority is nil unless the server is standalone, and given if it has only that.
	authority *pki.Authority
	given     *servingCertificate
	names     []string

	mu sync.Mutex
	// own is the serving certificate that the authority has issued under a trust.
	own      *pki.Pair
	issuedBy *pki.Trust
}

func loadCertificates(cfg *config.Config, at endpoint, files configfile.Watcher) (_ *certificates, err error) {
	c := &certificates{}
	if c.names, err = hostNames(cfg, at); err != nil {
		return nil, err
	}
	if cfg.Standalone {
		if c.authority, err = pki.LoadAuthority(pkiFolder(cfg.DataDir), true); err != nil {
			return nil, fmt.Errorf("cannot keep the server's certificates: %w", err)
		}
	}
	switch {
	case (cfg.TLSCertFile == "") != (cfg.TLSKeyFile == ""):
		return nil, errors.New("--tls-cert-file and --tls-private-key-file go together: set both, or neither")
	case cfg.TLSCertFile != "":
		c.given = &servingCertificate{}
		if err := c.given.follow(files, cfg.TLSCertFile, cfg.TLSKeyFile); err != nil {
			return nil, fmt.Errorf("cannot serve TLS (%w): check --tls-cert-file and --tls-private-key-file", err)
		}
	case cfg.CertDir != "" || !cfg.Standalone:
		c.given = &servingCertificate{}
		base := filepath.Join(cfg.CertDir, "apiserver")
		_, err := pki.KeptPair(base, func() (*pki.Pair, error) { return selfSigned(c.names) })
		if err == nil {
			err = c.given.follow(files, base+".crt", base+".key")
		}
		if err != nil {
			return nil, fmt.Errorf("cannot keep a serving certificate (%w): set --cert-dir to a directory that can be written", err)
		}
	}
	return c, nil
}

func pkiFolder(dataDir string) string {
	if dataDir == "" {
		return ""
	}
	return filepath.Join(dataDir, "pki")
}

// serving returns the certificate for a client that asks for a name, which may be "".
func (c *certificates) serving(name string) (_ *pki.Pair, err error) {
	if c.given != nil && (name != ownName || c.authority == nil) {
		return c.given.Load(), nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if trust := c.authority.Current(); trust != c.issuedBy {
		if c.own, err = trust.IssueServer(append(slices.Clip(c.names), ownName)...); err != nil {
			return nil, err
		}
		c.issuedBy = trust
	}
	return c.own, nil
}

func (c *certificates) credentials() *Credentials {
	current := &Credentials{}
	if c.given != nil {
		current.TrustedPEM = c.given.Load().CertPEM
	}
	trust := c.authority.Current()
	if trust == nil {
		return current
	}
	current.CA, current.Admin = trust.CA, trust.Admin
	if c.given == nil {
		current.TrustedPEM = trust.CA.CertPEM
	} else {
		current.TrustedPEM, current.ServerName = slices.Concat(current.TrustedPEM, []byte("\n"), trust.CA.CertPEM), ownName
	}
	return current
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

// hostNames returns the names and addresses of a certificate that the server makes itself.
func hostNames(cfg *config.Config, at endpoint) ([]string, error) {
	names := []string{
		"localhost", "127.0.0.1", "::1", at.advertised.Addr().String(),
		"kubernetes", "kubernetes.default", "kubernetes.default.svc", "kubernetes.default.svc.cluster.local",
		cfg.Core.ServiceRanges[0].Masked().Addr().Next().String(),
	}
	if bound := at.bound.Addr(); !bound.IsUnspecified() {
		names = append(names, bound.String())
	}
	external, _, err := net.SplitHostPort(cfg.ExternalHostname)
	if err != nil {
		external = cfg.ExternalHostname
	}
	machine, _ := os.Hostname() // without it, the others remain
	for _, name := range []string{external, machine} {
		if isHostName(name) {
			names = append(names, name)
		}
	}
	for _, name := range cfg.TLS.MoreNames {
		if !isHostName(name) {
			return nil, fmt.Errorf("--tls-san has %q: give an IP address or a DNS name, with no scheme or port", name)
		}
	}
	return append(names, cfg.TLS.MoreNames...), nil
}

func isHostName(name string) bool {
	unfit := func(r rune) bool {
		return r != '-' && r != '_' && r != '.' && (r < '0' || r > '9') && (r < 'a' || r > 'z')
	}
	return net.ParseIP(name) != nil || name != "" && !strings.ContainsFunc(strings.TrimPrefix(strings.ToLower(name), "*."), unfit)
}
