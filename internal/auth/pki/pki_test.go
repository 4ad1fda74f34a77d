package pki

import (
	"bytes"
	"crypto/x509"
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestCertificatesServeOnlyTheirPurpose(t *testing.T) {
	ca, err := NewCA("test")
	if err != nil {
		t.Fatal(err)
	}
	server, errServer := ca.IssueServer("localhost", "127.0.0.1")
	admin, errAdmin := ca.IssueClient("ada", "dev")
	if err := errors.Join(errServer, errAdmin); err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct {
		pair  *Pair
		usage x509.ExtKeyUsage
		host  string
		valid bool
	}{
		"a server, by name":      {server, x509.ExtKeyUsageServerAuth, "localhost", true},
		"a server, by address":   {server, x509.ExtKeyUsageServerAuth, "127.0.0.1", true},
		"a server, for another":  {server, x509.ExtKeyUsageServerAuth, "other.test", false},
		"a server is not a user": {server, x509.ExtKeyUsageClientAuth, "", false},
		"a user":                 {admin, x509.ExtKeyUsageClientAuth, "", true},
		"a user is not a server": {admin, x509.ExtKeyUsageServerAuth, "", false},
	} {
		options := x509.VerifyOptions{Roots: Pool([]*x509.Certificate{ca.TLS.Leaf}), DNSName: c.host, KeyUsages: []x509.ExtKeyUsage{c.usage}}
		if _, err := c.pair.TLS.Leaf.Verify(options); (err == nil) != c.valid {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestAKeptPairIsMadeOnce(t *testing.T) {
	base, create := filepath.Join(t.TempDir(), "pki", "ca"), func() (*Pair, error) { return NewCA("test") }
	first, errFirst := KeptPair(base, create)
	second, errSecond := KeptPair(base, create)
	if err := errors.Join(errFirst, errSecond); err != nil || !bytes.Equal(first.KeyPEM, second.KeyPEM) {
		t.Errorf("the keys differ, or: %v", err)
	}
}

func TestAClientCertificateFollowsItsFiles(t *testing.T) {
	base := filepath.Join(t.TempDir(), "client")
	renew := func(name string) {
		_ = os.Remove(base + ".crt") // which is not there at first
		if _, err := KeptPair(base, func() (*Pair, error) { return NewCA(name) }); err != nil {
			t.Fatal(err)
		}
	}
	renew("first")
	source, err := ClientCertificate(base+".crt", base+".key")
	if err != nil {
		t.Fatal(err)
	}
	expect := func(when string) {
		if shown, err := source(nil); err != nil || shown.Leaf.Subject.CommonName != "second" {
			t.Errorf("%s: the certificate is not the renewed one, or: %v", when, err)
		}
	}
	renew("second")
	expect("after a renewal")
	if err := os.WriteFile(base+".key", []byte("half"), 0o600); err != nil {
		t.Fatal(err)
	}
	expect("while the key is being written")
}
