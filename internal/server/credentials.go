package server

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/keelson/keelson/internal/auth/pki"
)

// Credentials are a server's certificates.
type Credentials struct {
	// TrustedPEM holds the certificates that a client must trust, as PEM.
	TrustedPEM []byte
	// CA signs client certificates, and Admin is one that may do anything.
	// Only a standalone server has them.
	CA, Admin *pki.Pair
}

// renewalLead is how long before it expires the administrator's certificate is replaced, at a start.
const renewalLead = 365 * 24 * time.Hour

func (s *Server) loadCredentials(context.Context) error {
	if origin := s.config.origin; origin != nil {
		s.inheritCredentials(origin)
		return nil
	}
	if s.config.Standalone {
		if err := s.loadAuthority(); err != nil {
			return fmt.Errorf("cannot keep the server's certificates: %w", err)
		}
	}
	c, config := &s.Credentials, &s.config
	switch {
	case (config.TLSCertFile == "") != (config.TLSKeyFile == ""):
		return errors.New("--tls-cert-file and --tls-private-key-file go together: set both, or neither")
	case config.TLSCertFile != "":
		if err := s.followCertificate(&s.serving, config.TLSCertFile, config.TLSKeyFile); err != nil {
			return fmt.Errorf("cannot serve TLS (%w): check --tls-cert-file and --tls-private-key-file", err)
		}
	case config.CertDir != "" || !config.Standalone:
		base := filepath.Join(config.CertDir, "apiserver")
		_, err := pki.KeptPair(base, s.selfSigned)
		if err == nil {
			err = s.followCertificate(&s.serving, base+".crt", base+".key")
		}
		if err != nil {
			return fmt.Errorf("cannot keep a serving certificate (%w): set --cert-dir to a directory that can be written", err)
		}
	default:
		pair, err := c.CA.IssueServer(s.hostNames()...)
		s.serving.Store(pair)
		c.TrustedPEM = c.CA.CertPEM
		return err
	}
	c.TrustedPEM = s.serving.Load().CertPEM
	return nil
}

// loadAuthority gives a standalone server its authority and administrator, kept in the data directory if it has one.
func (s *Server) loadAuthority() (err error) {
	c := &s.Credentials
	base := func(name string) string { return filepath.Join(s.config.DataDir, "pki", name) }
	keep := func(name string, create func() (*pki.Pair, error)) (*pki.Pair, error) {
		if s.config.DataDir == "" {
			return create()
		}
		return pki.KeptPair(base(name), create)
	}
	if c.CA, err = keep("ca", func() (*pki.Pair, error) { return pki.NewCA("keelson-ca") }); err != nil {
		return err
	}
	ca := c.CA.TLS.Leaf
	s.config.Authentication.ClientCAs = append(slices.Clip(s.config.Authentication.ClientCAs), ca)

	issue := func() (*pki.Pair, error) { return c.CA.IssueClient("admin", user.SystemPrivilegedGroup) }
	if c.Admin, err = keep("admin", issue); err != nil || s.config.DataDir == "" {
		return err
	}
	if admin := c.Admin.TLS.Leaf; time.Until(admin.NotAfter) < renewalLead || admin.CheckSignatureFrom(ca) != nil {
		if err = os.Remove(base("admin.crt")); err == nil {
			c.Admin, err = keep("admin", issue)
		}
	}
	return err
}

// selfSigned returns a serving certificate followed by that of an authority made for it alone.
func (s *Server) selfSigned() (*pki.Pair, error) {
	ca, err := pki.NewCA("keelson-serving-ca")
	if err != nil {
		return nil, err
	}
	pair, err := ca.IssueServer(s.hostNames()...)
	if err != nil {
		return nil, err
	}
	pair.CertPEM = append(pair.CertPEM, ca.CertPEM...)
	return pair, nil
}

func (s *Server) hostNames() []string {
	names := []string{
		"localhost", "127.0.0.1", "::1", s.config.AdvertiseAddress.String(),
		"kubernetes", "kubernetes.default", "kubernetes.default.svc",
		s.config.Kinds.Core.ServiceRanges[0].Masked().Addr().Next().String(),
	}
	if !s.config.BindAddress.IsUnspecified() {
		names = append(names, s.config.BindAddress.String())
	}
	return names
}
