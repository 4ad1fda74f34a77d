package pki

import (
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/keelson/keelson/internal/storage/durable"
)

// The files of an Authority, besides ca.crt, ca.key, admin.crt and admin.key.
const (
	// formerFile has each earlier CA, signed anew by itself to end with its overlap. bridgeFile has each later CA,
	// signed by the one before it for as long, so that a client which trusts only that one still trusts the server.
	formerFile, bridgeFile = "ca-former.crt", "ca-bridge.crt"
	// nextFile has the certificate and key of a CA that is taking over. While it exists, it counts in place of ca.crt and ca.key.
	nextFile = "ca-next.pem"
	// rotatedFile has the administrator's certificate of the last rotation, which retired all before it.
	rotatedFile = "admin-rotated.crt"
)

const (
	adminName, adminGroup = "admin", "system:masters"
	// renewalLead is how long before it expires the administrator's certificate is replaced, at a start.
	renewalLead = 365 * 24 * time.Hour
)

// An Authority is a server's own CA and administrator, which can be replaced while it runs.
type Authority struct {
	// dir is empty if they last only as long as the server.
	dir       string
	withAdmin bool

	// mu is held for a rotation.
	mu      sync.Mutex
	current atomic.Pointer[Trust]
}

// A Trust is an Authority at one moment. It never changes.
type Trust struct {
	// Admin is nil if the authority has none.
	CA, Admin *Pair
	// Roots are the CA and all before it, which have expired unless their overlap lasts.
	Roots []*x509.Certificate

	bridges []*x509.Certificate
	rotated *x509.Certificate
}

// LoadAuthority returns the one that is kept in a folder, and makes what is missing. With "", it is new and is not kept.
func LoadAuthority(dir string, withAdmin bool) (*Authority, error) {
	a := &Authority{dir: dir, withAdmin: withAdmin}
	return a, a.load()
}

// Current returns the trust now. A rotation makes a new one, so its address tells whether there has been any.
func (a *Authority) Current() *Trust {
	if a == nil {
		return nil
	}
	return a.current.Load()
}

// IsKept reports whether the authority is in a folder, without which it cannot be rotated.
func (a *Authority) IsKept() bool { return a != nil && a.dir != "" }

func (a *Authority) path(name string) string { return filepath.Join(a.dir, name) }

func (a *Authority) keep(name string, create func() (*Pair, error)) (*Pair, error) {
	if a.dir == "" {
		return create()
	}
	return KeptPair(a.path(name), create)
}

func (a *Authority) load() (err error) {
	t := &Trust{}
	var rotated []*x509.Certificate
	if a.dir != "" {
		if err := a.finishRotation(); err != nil {
			return err
		}
		for name, into := range map[string]*[]*x509.Certificate{formerFile: &t.Roots, bridgeFile: &t.bridges, rotatedFile: &rotated} {
			if *into, err = ReadCertificates(a.path(name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
	}
	if t.CA, err = a.keep("ca", func() (*Pair, error) { return NewCA("keelson-ca") }); err != nil {
		return err
	}
	// A rotation that was cut short may have noted the end of a CA that then stayed.
	t.Roots = append(slices.DeleteFunc(t.Roots, func(c *x509.Certificate) bool { return SameKey(c, t.CA.TLS.Leaf) }), t.CA.TLS.Leaf)
	if len(rotated) > 0 {
		t.rotated = rotated[0]
	}
	if a.withAdmin {
		if t.Admin, err = a.loadAdmin(t); err != nil {
			return err
		}
	}
	a.current.Store(t)
	return nil
}

// SameKey reports whether two certificates are for one key.
func SameKey(a, b *x509.Certificate) bool {
	return slices.Equal(a.RawSubjectPublicKeyInfo, b.RawSubjectPublicKeyInfo)
}

func (a *Authority) loadAdmin(t *Trust) (*Pair, error) {
	issue := func() (*Pair, error) { return t.CA.IssueClient(adminName, adminGroup) }
	keep := func() (*Pair, error) {
		pair, err := a.keep("admin", issue)
		if durable.LacksSpace(err) {
			return issue() // a full disk must not stop the start, and the next one tries again
		}
		return pair, err
	}
	admin, err := keep()
	if err != nil || a.dir == "" {
		return admin, err
	}
	if leaf := admin.TLS.Leaf; time.Until(leaf.NotAfter) >= renewalLead && leaf.CheckSignatureFrom(t.CA.TLS.Leaf) == nil {
		return admin, nil
	}
	if err := os.Remove(a.path("admin.crt")); err != nil {
		return nil, err
	}
	return keep()
}

// Retired reports whether a certificate is an administrator's that a rotation has replaced.
func (t *Trust) Retired(leaf *x509.Certificate) bool {
	if t == nil || t.rotated == nil || t.Admin == nil || leaf.Subject.CommonName != adminName || !slices.Contains(leaf.Subject.Organization, adminGroup) {
		return false
	}
	issued := slices.ContainsFunc(t.Roots, func(root *x509.Certificate) bool { return leaf.CheckSignatureFrom(root) == nil })
	return issued && !leaf.NotBefore.After(t.rotated.NotBefore) && !leaf.Equal(t.rotated) && !leaf.Equal(t.Admin.TLS.Leaf)
}

// IssueServer is the CA's, with the certificates by which the clients of earlier CAs trust it.
func (t *Trust) IssueServer(hosts ...string) (*Pair, error) {
	pair, err := t.CA.IssueServer(hosts...)
	if err != nil {
		return nil, err
	}
	for _, bridge := range slices.Backward(t.bridges) {
		if time.Now().Before(bridge.NotAfter) {
			pair.TLS.Certificate = append(pair.TLS.Certificate, bridge.Raw)
		}
	}
	return pair, nil
}

// ErrNotKept reports a rotation of what no data directory keeps.
var ErrNotKept = errors.New("the server does not keep this credential in a data directory of its own")

// RotateAdmin gives the administrator a new key and certificate, and retires all earlier ones.
func (a *Authority) RotateAdmin() error {
	if !a.IsKept() || !a.withAdmin {
		return ErrNotKept
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if err := os.Remove(a.path("admin.crt")); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	admin, err := a.keep("admin", func() (*Pair, error) { return a.Current().CA.IssueClient(adminName, adminGroup) })
	if err != nil {
		return err
	}
	if err := durable.WriteFile(a.path(rotatedFile), admin.CertPEM, 0o644); err != nil {
		return err
	}
	return a.load()
}

// RotateCA replaces the CA, and the administrator's certificate with it. What any earlier CA has signed holds for at most the overlap.
func (a *Authority) RotateCA(overlap time.Duration) error {
	if !a.IsKept() {
		return ErrNotKept
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	t, now := a.Current(), time.Now()
	next, err := NewCA("keelson-ca-" + now.UTC().Format("20060102T150405.000Z"))
	if err != nil {
		return err
	}
	until := now.Add(overlap - time.Second) // a certificate holds through its last second
	var formers, bridges []byte
	for _, root := range t.Roots {
		// An earlier one's key is gone, so the present CA signs its shorter life. Nothing checks a root's signature.
		former, err := t.CA.sign(root, until)
		if err != nil {
			return err
		}
		formers = append(formers, former...)
	}
	for _, earlier := range t.bridges {
		bridges = append(bridges, encodeCertificate(earlier.Raw)...)
	}
	bridge, err := t.CA.sign(next.TLS.Leaf, until)
	if err != nil {
		return err
	}
	// The last write is the one that counts. Without it, the others change nothing.
	for _, file := range []struct {
		name    string
		content []byte
	}{{bridgeFile, append(bridges, bridge...)}, {formerFile, formers}, {nextFile, slices.Concat(next.CertPEM, next.KeyPEM)}} {
		if err := durable.WriteFile(a.path(file.name), file.content, 0o600); err != nil {
			return err
		}
	}
	return a.load()
}

func (a *Authority) finishRotation() error {
	both, err := ReadPEM(a.path(nextFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	certificate, key := pem.Decode(both)
	if certificate == nil {
		return fmt.Errorf("%s has no certificate", a.path(nextFile))
	}
	if err := errors.Join(durable.WriteFile(a.path("ca.key"), key, 0o600), durable.WriteFile(a.path("ca.crt"), pem.EncodeToMemory(certificate), 0o644)); err != nil {
		return err
	}
	return errors.Join(os.Remove(a.path(nextFile)), durable.SyncDirectory(a.dir))
}

// sign returns, as PEM, a certificate for another CA's name and key that ends no later than a time.
func (ca *Pair) sign(other *x509.Certificate, until time.Time) ([]byte, error) {
	template := &x509.Certificate{
		RawSubject: other.RawSubject, SubjectKeyId: other.SubjectKeyId, KeyUsage: other.KeyUsage, IsCA: true, BasicConstraintsValid: true,
		NotBefore: other.NotBefore, NotAfter: other.NotAfter,
	}
	if until.Before(other.NotAfter) {
		template.NotAfter = until
	}
	der, err := x509.CreateCertificate(rand.Reader, template, ca.TLS.Leaf, other.PublicKey, ca.TLS.PrivateKey)
	return encodeCertificate(der), err
}

func encodeCertificate(der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
}
