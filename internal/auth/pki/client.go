package pki

import (
	"crypto/tls"
	"errors"
	"sync/atomic"
)

// A CertificateSource is a tls.Config's GetClientCertificate.
type CertificateSource = func(*tls.CertificateRequestInfo) (*tls.Certificate, error)

// ClientCertificate returns the source of the pair in two files, or nil if neither is named.
// It reads them for each handshake, and keeps to the last good pair while they are being replaced.
func ClientCertificate(certPath, keyPath string) (CertificateSource, error) {
	switch {
	case certPath == "" && keyPath == "":
		return nil, nil
	case certPath == "" || keyPath == "":
		return nil, errors.New("set both, or neither")
	}
	first, err := ReadPair(certPath, keyPath)
	if err != nil {
		return nil, err
	}
	var last atomic.Pointer[Pair]
	last.Store(first)
	return func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		if pair, err := ReadPair(certPath, keyPath); err == nil {
			last.Store(pair)
		}
		return &last.Load().TLS, nil
	}, nil
}
