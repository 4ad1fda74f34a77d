package e2e

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/asn1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"

	"github.com/keelson/keelson/internal/auth/pki"
	"github.com/keelson/keelson/test/harness"
)

func authorityNamed(t *testing.T, name string) *pki.Pair {
	ca, err := pki.NewCA(name)
	harness.Must(t, err)
	return ca
}

// certified returns the configuration of a client with a certificate, which has a UID.
func certified(t *testing.T, s *harness.Server, ca *pki.Pair, name string) *rest.Config {
	pair, err := ca.IssueClient(name)
	harness.Must(t, err)
	leaf := *pair.TLS.Leaf
	leaf.RawSubject, leaf.Subject.ExtraNames = nil, []pkix.AttributeTypeAndValue{{Type: asn1.X509UID(), Value: "42"}}
	der, err := x509.CreateCertificate(rand.Reader, &leaf, ca.TLS.Leaf, leaf.PublicKey, ca.TLS.PrivateKey)
	harness.Must(t, err)
	config := s.Config("")
	config.CertData, config.KeyData = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), pair.KeyPEM
	return config
}

// gate: AllowParsingUserUIDFromCertAuth
// flag: client-ca-file
func TestClientAuthoritiesReload(t *testing.T) {
	t.Parallel()
	first, second := authorityNamed(t, "ca"), authorityNamed(t, "ca")
	path := harness.File(t, "ca.crt", first.CertPEM)
	s := harness.Start(t, "--client-ca-file="+path)
	carol, dave := certified(t, s, first, "carol"), certified(t, s, second, "dave")
	expectIdentity(t, carol, "carol/42[system:authenticated]")
	expectIdentity(t, dave, "401")
	replaceFile(t, path, second.CertPEM)
	awaitIdentity(t, dave, "dave/42[system:authenticated]")
	expectIdentity(t, carol, "401")
}

// gate: RemoteRequestHeaderUID
// flag: requestheader-client-ca-file requestheader-allowed-names requestheader-username-headers
// flag: requestheader-group-headers requestheader-uid-headers
func TestFrontProxy(t *testing.T) {
	t.Parallel()
	proxies := authorityNamed(t, "proxies")
	s := harness.Start(t, "--requestheader-client-ca-file="+harness.File(t, "ca.crt", proxies.CertPEM), "--requestheader-allowed-names=proxy",
		"--requestheader-username-headers=X-Remote-User", "--requestheader-group-headers=X-Remote-Group", "--requestheader-uid-headers=X-Remote-Uid")
	naming := func(config *rest.Config) *rest.Config {
		config.Wrap(func(next http.RoundTripper) http.RoundTripper {
			return transport.NewAuthProxyRoundTripper("carol", "7", []string{"red", "blue"}, nil, next)
		})
		return config
	}
	expectIdentity(t, naming(certified(t, s, proxies, "proxy")), "carol/7[red blue system:authenticated]")
	expectIdentity(t, naming(certified(t, s, proxies, "other")), "401")
	expectIdentity(t, naming(certified(t, s, authorityNamed(t, "proxies"), "proxy")), "401")
	if got := identity(naming(s.Config(""))); !strings.Contains(got, `User "system:anonymous" cannot`) {
		t.Errorf("headers without a certificate gave %s", got)
	}
}

// flag: tls-cert-file tls-private-key-file tls-min-version tls-sni-cert-key
func TestServingCertificates(t *testing.T) {
	t.Parallel()
	ca := authorityNamed(t, "ca")
	issue := func(hosts ...string) []byte {
		pair, err := ca.IssueServer(hosts...)
		harness.Must(t, err)
		return append(pair.CertPEM, pair.KeyPEM...)
	}
	main, wild, exact := harness.File(t, "a", issue("first", "localhost")), harness.File(t, "b", issue("*.example.test")), harness.File(t, "c", issue("exact", "a.example.test"))
	s := harness.Start(t, "--tls-cert-file="+main, "--tls-private-key-file="+main, "--tls-min-version=VersionTLS13",
		"--tls-sni-cert-key="+wild+","+wild, "--tls-sni-cert-key="+exact+","+exact+":a.example.test")
	served := func(host string, newest uint16) string {
		roots := pki.Pool([]*x509.Certificate{ca.TLS.Leaf})
		conn, err := tls.Dial("tcp", strings.TrimPrefix(s.URL, "https://"), &tls.Config{ServerName: host, RootCAs: roots, MaxVersion: newest})
		if err != nil {
			return err.Error()
		}
		defer conn.Close()
		return conn.ConnectionState().PeerCertificates[0].Subject.CommonName
	}
	for host, want := range map[string]string{"localhost": "first", "a.example.test": "exact", "b.example.test": "*.example.test"} {
		if got := served(host, tls.VersionTLS13); got != want {
			t.Errorf("%s got the certificate %s, want %s", host, got, want)
		}
	}
	if got := served("localhost", tls.VersionTLS12); !strings.Contains(got, "protocol version not supported") {
		t.Errorf("TLS 1.2 gave %s", got)
	}
	replaceFile(t, main, issue("second", "localhost"))
	harness.Eventually(t, func() error {
		if got := served("localhost", tls.VersionTLS13); got != "second" {
			return fmt.Errorf("the certificate is %s", got)
		}
		return nil
	})
}
