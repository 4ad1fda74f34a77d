package pki

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"k8s.io/client-go/util/cert"

	"github.com/keelson/keelson/internal/storage/durable"
)

// ReadPEM returns a file's content without the byte order mark that would hide its first block.
func ReadPEM(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	return bytes.TrimPrefix(data, []byte("\ufeff")), err
}

// ReadCertificates returns the certificates in a PEM file, of which there must be some.
func ReadCertificates(path string) ([]*x509.Certificate, error) {
	data, err := ReadPEM(path)
	if err != nil {
		return nil, err
	}
	certificates, err := cert.ParseCertsPEM(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return certificates, nil
}

// ReadPair returns the certificate and key in two PEM files, which may be the same.
func ReadPair(certPath, keyPath string) (*Pair, error) {
	certPEM, err := ReadPEM(certPath)
	if err != nil {
		return nil, err
	}
	keyPEM, err := ReadPEM(keyPath)
	if err != nil {
		return nil, err
	}
	parsed, err := tls.X509KeyPair(certPEM, keyPEM)
	if err != nil {
		return nil, fmt.Errorf("%s and %s: %w", certPath, keyPath, err)
	}
	return &Pair{certPEM, keyPEM, parsed}, nil
}

// KeptPair returns the pair in base.crt and base.key, making it if there is no certificate.
func KeptPair(base string, create func() (*Pair, error)) (*Pair, error) {
	if _, err := os.Stat(base + ".crt"); !errors.Is(err, fs.ErrNotExist) {
		return ReadPair(base+".crt", base+".key")
	}
	pair, err := create()
	if err != nil {
		return nil, err
	}
	// The certificate comes last, so that a crash never leaves one without its key.
	if err := durable.WriteFile(base+".key", pair.KeyPEM, 0o600); err != nil {
		return nil, err
	}
	return pair, durable.WriteFile(base+".crt", pair.CertPEM, 0o644)
}
