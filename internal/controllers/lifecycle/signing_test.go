package lifecycle

import (
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"net/url"
	"strings"
	"testing"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"

	"github.com/keelson/keelson/internal/auth/pki"
)

// The refusals and lifetimes are those of kube-controller-manager 1.34.
func TestTheBuiltInSigners(t *testing.T) {
	ca, errCA := pki.NewCA("test")
	key, _, errKey := pki.NewKey()
	if errCA != nil || errKey != nil {
		t.Fatal(errCA, errKey)
	}
	const client, kubelet, serving = "kube-apiserver-client", "kube-apiserver-client-kubelet", "kubelet-serving"
	const asClient, asServer = "client auth,digital signature", "server auth,digital signature"
	node, names := pkix.Name{CommonName: "system:node:a", Organization: []string{"system:nodes"}}, []string{"a"}
	type asked = x509.CertificateRequest
	for _, c := range []struct {
		signer, usages string
		asked          asked
		seconds        int32
		want           string
	}{
		{client, "client auth", asked{DNSNames: names}, 0, "8760h0m0s"},
		{client, "client auth,server auth", asked{}, 0, "invalid usage for client certificate: server auth"},
		{client, "digital signature", asked{}, 0, "missing required usage for client certificate: client auth"},
		{kubelet, asClient, asked{Subject: node}, 0, "8760h0m0s"},
		{kubelet, asClient, asked{}, 0, "subject organization is not system:nodes"},
		{kubelet, asClient, asked{Subject: pkix.Name{Organization: node.Organization}}, 0, "subject common name does not begin with system:node:"},
		{kubelet, "client auth", asked{Subject: node}, 0, "usages did not match [client auth digital signature key encipherment]"},
		{kubelet, asClient, asked{Subject: node, DNSNames: names}, 0, "DNS subjectAltNames are not allowed"},
		{kubelet, asClient, asked{Subject: node, IPAddresses: []net.IP{net.IPv6loopback}}, 0, "IP subjectAltNames are not allowed"},
		{kubelet, asClient, asked{Subject: node, URIs: []*url.URL{{Scheme: "a", Opaque: "b"}}}, 0, "URI subjectAltNames are not allowed"},
		{serving, asServer, asked{Subject: node, DNSNames: names}, 700, "16m40s"},
		{serving, asServer, asked{Subject: node}, 0, "DNS or IP subjectAltName is required"},
		{serving, asServer, asked{Subject: node, DNSNames: names, EmailAddresses: []string{"a@b"}}, 0, "Email subjectAltNames are not allowed"},
		{serving, "server auth", asked{Subject: node, DNSNames: names}, 0, "usages did not match [digital signature key encipherment server auth]"},
	} {
		der, err := x509.CreateCertificateRequest(rand.Reader, &c.asked, key)
		if err != nil {
			t.Fatal(err)
		}
		r := &certificatesv1.CertificateSigningRequest{}
		r.Spec.SignerName, r.Spec.Request = "kubernetes.io/"+c.signer, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: der})
		for usage := range strings.SplitSeq(c.usages, ",") {
			r.Spec.Usages = append(r.Spec.Usages, certificatesv1.KeyUsage(usage))
		}
		if c.seconds != 0 {
			r.Spec.ExpirationSeconds = &c.seconds
		}
		if err := issue(r, ca, time.Now()); err != nil {
			t.Fatal(err)
		}
		var got string
		if block, _ := pem.Decode(r.Status.Certificate); block == nil {
			got = r.Status.Conditions[0].Message
		} else if issued, err := x509.ParseCertificate(block.Bytes); err == nil && issued.CheckSignatureFrom(ca.TLS.Leaf) == nil && !issued.IsCA {
			got = issued.NotAfter.Sub(issued.NotBefore).String()
		}
		if got != c.want {
			t.Errorf("%s for %s gave %q, want %q", c.signer, c.usages, got, c.want)
		}
	}
}
