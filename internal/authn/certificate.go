package authn

import (
	"context"
	"crypto/sha256"
	"crypto/x509"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/keelson/keelson/internal/pki"
)

// A verdict is what a connection's certificate proved. Verifying costs more than most requests.
type verdict struct {
	who     user.Info
	by      *x509.CertPool
	expires time.Time
}

type verdictKey struct{}

// ConnectionContext returns the context for a new connection, in which its verdict is kept.
func ConnectionContext(ctx context.Context) context.Context {
	return context.WithValue(ctx, verdictKey{}, new(atomic.Pointer[verdict]))
}

// byCertificate returns nil and no error if the request has no certificate that names a user.
func (a *Authenticator) byCertificate(r *http.Request) (user.Info, error) {
	if a.clientCAs == nil || r.TLS == nil || len(r.TLS.PeerCertificates) == 0 {
		return nil, nil
	}
	kept := r.Context().Value(verdictKey{}).(*atomic.Pointer[verdict])
	if v := kept.Load(); v != nil && v.by == a.clientCAs && time.Now().Before(v.expires) {
		return v.who, nil
	}
	leaf := r.TLS.PeerCertificates[0]
	chains, err := leaf.Verify(x509.VerifyOptions{
		Roots: a.clientCAs, Intermediates: pki.Pool(r.TLS.PeerCertificates[1:]),
		KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	})
	if err != nil || leaf.Subject.CommonName == "" {
		return nil, err
	}
	v := &verdict{by: a.clientCAs, expires: leaf.NotAfter, who: authenticated(&user.DefaultInfo{
		Name: leaf.Subject.CommonName, Groups: leaf.Subject.Organization,
		Extra: map[string][]string{user.CredentialIDKey: {fmt.Sprintf("X509SHA256=%x", sha256.Sum256(leaf.Raw))}},
	})}
	for _, link := range chains[0] {
		if link.NotAfter.Before(v.expires) {
			v.expires = link.NotAfter
		}
	}
	kept.Store(v)
	return v.who, nil
}
