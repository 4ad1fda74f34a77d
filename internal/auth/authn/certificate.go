package authn

import (
	"context"
	"crypto/sha256"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/apis/asn1"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/keelson/keelson/internal/auth/pki"
	"github.com/keelson/keelson/internal/encoding/configfile"
)

// trust holds the present CAs for one use, or nil if certificates have no such use.
type trust struct {
	given atomic.Pointer[authorities]
	// own, if it is set, adds the server's own CAs. merged is the last sum of the two.
	own    *pki.Authority
	merged atomic.Pointer[authorities]
}

// Load returns the same value until the CAs change.
func (t *trust) Load() *authorities {
	given, own := t.given.Load(), t.own.Current()
	if own == nil {
		return given
	}
	if merged := t.merged.Load(); merged != nil && merged.given == given && merged.own == own {
		return merged
	}
	merged := &authorities{certificates: own.Roots, given: given, own: own}
	if given != nil {
		merged.certificates = slices.Concat(own.Roots, given.certificates)
	}
	merged.pool = pki.Pool(merged.certificates)
	t.merged.Store(merged)
	return merged
}

type authorities struct {
	certificates []*x509.Certificate
	pool         *x509.CertPool
	// A sum has its parts.
	given *authorities
	own   *pki.Trust
}

func (t *trust) follow(files configfile.Watcher, path string, fixed []*x509.Certificate) error {
	set := func(certificates []*x509.Certificate) {
		t.given.Store(&authorities{certificates: certificates, pool: pki.Pool(certificates)})
	}
	if path == "" {
		if len(fixed) > 0 {
			set(fixed)
		}
		return nil
	}
	return files.Follow(func() error {
		more, err := pki.ReadCertificates(path)
		if err == nil {
			set(slices.Concat(fixed, more))
		}
		return err
	}, path)
}

func (t *trust) certificates() []*x509.Certificate {
	if current := t.Load(); current != nil {
		return current.certificates
	}
	return nil
}

// ClientCAs returns the present CAs of users' certificates.
func (a *Authenticator) ClientCAs() []*x509.Certificate { return a.clients.certificates() }

// A certificateResult is what a connection's certificate proved. Verifying costs more than most requests.
type certificateResult struct {
	// It holds for these CAs, until it expires.
	clients, proxies *authorities
	expires          time.Time

	who   user.Info
	proxy bool
	// record names the Secret without which the certificate is revoked, if there is one.
	record string
	// err is why the certificate is not that of a user, or not that of a proxy.
	err error
}

type certificateResultKey struct{}

// ConnectionContext returns the context for a new connection, in which its verdict is kept.
func ConnectionContext(ctx context.Context) context.Context {
	return context.WithValue(ctx, certificateResultKey{}, new(atomic.Pointer[certificateResult]))
}

// byCertificate returns nil and no error if the request has no certificate that names a user.
func (a *Authenticator) byCertificate(r *http.Request) (user.Info, error) {
	if r.TLS == nil || len(r.TLS.PeerCertificates) == 0 {
		return nil, nil
	}
	kept := r.Context().Value(certificateResultKey{}).(*atomic.Pointer[certificateResult])
	v := kept.Load()
	if v == nil || v.clients != a.clients.Load() || v.proxies != a.proxies.Load() || time.Now().After(v.expires) {
		v = a.verifyChain(r.TLS.PeerCertificates)
		kept.Store(v)
	}
	if v.proxy {
		if who := a.frontProxy.user(r.Header); who != nil {
			return who, nil
		}
	}
	if v.record != "" {
		if err := a.checkRecord(r.Context(), v.record); err != nil {
			return nil, err
		}
	}
	return v.who, v.err
}

func (a *Authenticator) verifyChain(presented []*x509.Certificate) *certificateResult {
	leaf := presented[0]
	v := &certificateResult{clients: a.clients.Load(), proxies: a.proxies.Load(), expires: leaf.NotAfter}
	if v.proxies != nil && v.verify(presented, v.proxies) {
		allowed := a.frontProxy.AllowedNames
		v.proxy = len(allowed) == 0 || slices.Contains(allowed, leaf.Subject.CommonName)
		if !v.proxy {
			v.err = fmt.Errorf("x509: subject with cn=%s is not in the allowed list", leaf.Subject.CommonName)
		}
	}
	if v.clients != nil && v.verify(presented, v.clients) && leaf.Subject.CommonName != "" {
		v.who, v.err = userOf(leaf, a.level.Enabled("AllowParsingUserUIDFromCertAuth"))
		v.record = recordOf(leaf)
		if v.clients.own.Retired(leaf) {
			v.who, v.err = nil, errRevoked
		}
	}
	if v.who == nil && !v.proxy {
		v.expires = time.Now().Add(time.Second) // it may be only a little early
	}
	return v
}

func (v *certificateResult) verify(presented []*x509.Certificate, by *authorities) bool {
	chains, err := presented[0].Verify(x509.VerifyOptions{
		Roots: by.pool, Intermediates: pki.Pool(presented[1:]), KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	})
	if err != nil {
		v.err = err
		return false
	}
	for _, link := range chains[0] {
		if link.NotAfter.Before(v.expires) {
			v.expires = link.NotAfter
		}
	}
	return true
}

func userOf(leaf *x509.Certificate, withUID bool) (user.Info, error) {
	who := &user.DefaultInfo{
		Name: leaf.Subject.CommonName, Groups: leaf.Subject.Organization,
		Extra: map[string][]string{user.CredentialIDKey: {fmt.Sprintf("X509SHA256=%x", sha256.Sum256(leaf.Raw))}},
	}
	for _, name := range leaf.Subject.Names {
		if !withUID || !name.Type.Equal(asn1.X509UID()) {
			continue
		}
		uid, _ := name.Value.(string)
		if uid == "" || who.UID != "" {
			return nil, errors.New("a certificate may have one UID, which is a string and not empty")
		}
		who.UID = uid
	}
	return authenticated(who), nil
}
