package certificates_test

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"strings"
	"testing"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/auth/authz"
	"github.com/keelson/keelson/internal/controlplane/ruletest"
	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/registry/client"
)

// must is for making keys and certificates, which fails only if the test is wrong.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newKey() ed25519.PrivateKey {
	return ed25519.NewKeyFromSeed([]byte(rand.Text() + "padded")[:ed25519.SeedSize])
}

func stubOf(key crypto.Signer) []byte {
	return must(x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{}, key))
}

func certificateOf(key crypto.Signer, template x509.Certificate) string {
	der := must(x509.CreateCertificate(rand.Reader, &template, &template, key.Public(), key))
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
}

func bytesField(name string, value []byte) string {
	return fmt.Sprintf("%s: %q", name, base64.StdEncoding.EncodeToString(value))
}

func podRequest(version, keyFields string) string {
	return `{apiVersion: certificates.k8s.io/` + version + `, kind: PodCertificateRequest, metadata: {name: a}, spec: {signerName: a.test/s,
		podName: p, podUID: pod, serviceAccountName: s, serviceAccountUID: account, nodeName: a, nodeUID: node, ` + keyFields + `}}`
}

// switched: PodCertificateRequest
func TestPodRequest(t *testing.T) {
	stub := func(der []byte) string { return "{" + bytesField("stubPKCS10Request", der) + "}" }
	forged := stubOf(newKey())
	forged[len(forged)-1]++
	invalid := []string{"spec.stubPKCS10Request: Invalid"}
	ruletest.Table{
		Level:  "1.37",
		Object: podRequest("v1", bytesField("stubPKCS10Request", stubOf(newKey()))),
		At:     "spec",
		Cases: []ruletest.Case{
			{Name: "it lasts a day by default", Show: "maxExpirationSeconds", Want: []string{"maxExpirationSeconds = 86400"}},
			{Name: "it lasts at least an hour", Patch: `{maxExpirationSeconds: 3599}`, Want: []string{"spec.maxExpirationSeconds: Invalid"}},
			{Name: "it may last 91 days", Patch: `{maxExpirationSeconds: 7862400}`},
			{
				Name: "not with Kubernetes' own signers", Patch: `{signerName: kubernetes.io/s, maxExpirationSeconds: 86401}`,
				Want: []string{"spec.maxExpirationSeconds: Invalid"},
			},
			{Name: "it has all identities", Patch: `{podName: A, nodeUID: null}`, Want: []string{"spec.podName: Invalid", "spec.nodeUID: Invalid"}},
			{Name: "it has a stub", Patch: `{stubPKCS10Request: null}`, Want: []string{"spec: Invalid"}},
			{Name: "the stub parses", Patch: stub([]byte("no")), Want: invalid},
			{Name: "the stub is signed", Patch: stub(forged), Want: invalid},
			{Name: "its curve is a strong one", Patch: stub(stubOf(must(ecdsa.GenerateKey(elliptic.P224(), rand.Reader)))), Want: invalid},
			{Name: "such as P-521", Patch: stub(stubOf(must(ecdsa.GenerateKey(elliptic.P521(), rand.Reader))))},
			{Name: "an annotation may have a domain", Patch: `{unverifiedUserAnnotations: {a.test/k: v}}`},
			{Name: "it needs one", Patch: `{unverifiedUserAnnotations: {k: v}}`, Want: []string{"spec.unverifiedUserAnnotations: Invalid"}},
			{Name: "the spec is immutable", Stored: "{}", Patch: `{podName: q}`, Want: []string{"spec: Invalid"}},
		},
	}.Run(t)
}

func TestPodRequestWithAProof(t *testing.T) {
	key := newKey()
	public := bytesField("pkixPublicKey", must(x509.MarshalPKIXPublicKey(key.Public())))
	ruletest.Table{
		Level:  "1.35 PodCertificateRequest=true",
		Object: podRequest("v1beta1", public+", "+bytesField("proofOfPossession", ed25519.Sign(key, []byte("pod")))),
		Cases: []ruletest.Case{
			{Name: "the proof is of the pod's UID"},
			{Name: "it is of no other", Patch: `{spec: {podUID: other}}`, Want: []string{"spec.proofOfPossession: Invalid"}},
			{Name: "there is no stub beside it", Level: "1.37", Patch: "{spec: {" + bytesField("stubPKCS10Request", stubOf(key)) + "}}", Want: []string{"spec: Invalid"}},
			{
				Name: "v1 cannot lose the key", Level: "1.37", Stored: "{}",
				Patch: `{apiVersion: certificates.k8s.io/v1, spec: {pkixPublicKey: null, proofOfPossession: null}}`, Want: []string{"spec: Forbidden"},
			},
		},
	}.Run(t)
}

func TestPodRequestStatus(t *testing.T) {
	key, now := newKey(), time.Now().UTC().Truncate(time.Second)
	condition := func(kind string) string {
		return `conditions: [{type: ` + kind + `, status: "True", reason: R, message: "", lastTransitionTime: "2020-01-01T00:00:00Z"}]`
	}
	issued := func(to crypto.Signer, begins, refresh, ends time.Duration, names ...string) string {
		at := func(offset time.Duration) string { return now.Add(offset).Format(time.RFC3339) }
		chain := certificateOf(to, x509.Certificate{NotBefore: now.Add(begins), NotAfter: now.Add(ends), DNSNames: names})
		return fmt.Sprintf("{%s, certificateChain: %q, notBefore: %q, beginRefreshAt: %q, notAfter: %q}",
			condition("Issued"), chain, at(begins), at(refresh), at(ends))
	}
	const hour = time.Hour
	cases := []ruletest.Case{
		{Name: "a certificate is issued", Patch: issued(key, 0, hour, 2*hour, "a.test")},
		{Name: "or the request is denied", Patch: "{" + condition("Denied") + "}"},
		{Name: "there is no other outcome", Patch: "{" + condition("Other") + "}", Want: []string{"status.conditions.[0].type: NotSupported"}},
		{Name: "an outcome is final", StoredStatus: "{" + condition("Denied") + "}", Patch: "{" + condition("Failed") + "}", Want: []string{"status: Invalid"}},
		{Name: "a denial has no certificate", Patch: "{certificateChain: a, " + condition("Denied") + "}", Want: []string{"status: Invalid"}},
		{Name: "a certificate needs the condition", Patch: "{certificateChain: a}", Want: []string{"status: Invalid"}},
		{Name: "it is for the requested key", Patch: issued(newKey(), 0, hour, 2*hour), Want: []string{"status.certificateChain: Invalid"}},
		{Name: "its names have no empty label", Patch: issued(key, 0, hour, 2*hour, "a..test"), Want: []string{"status.certificateChain: Invalid"}},
		{Name: "it begins about now", Patch: issued(key, -hour, hour, 2*hour), Want: []string{"status.notBefore: Invalid"}},
		{Name: "it lasts an hour", Patch: issued(key, 0, hour/4, hour/2), Want: []string{"status.certificateChain: Invalid"}},
		{Name: "it lasts no longer than was asked", Patch: issued(key, 0, hour, 25*hour), Want: []string{"status.certificateChain: Invalid"}},
		{Name: "it is refreshed in time", Patch: issued(key, 0, 2*hour, 2*hour), Want: []string{"status.beginRefreshAt: Invalid"}},
	}
	for i := range cases {
		cases[i].Stored, cases[i].Subresource = "{}", "status"
	}
	ruletest.Table{Level: "1.37", Object: podRequest("v1", bytesField("stubPKCS10Request", stubOf(key))), At: "status", Cases: cases}.Run(t)
}

func TestOnlyASignerSetsTheStatus(t *testing.T) {
	const rbac = "apiVersion: rbac.authorization.k8s.io/v1, metadata: {name: a}"
	reg := ruletest.RegistryAt(t, level.At(37), time.Now,
		podRequest("v1", bytesField("stubPKCS10Request", stubOf(newKey()))),
		`{`+rbac+`, kind: ClusterRole, rules: [{verbs: [sign], apiGroups: [certificates.k8s.io], resources: [signers], resourceNames: [a.test/*]}]}`,
		`{`+rbac+`, kind: ClusterRoleBinding, roleRef: {kind: ClusterRole, name: a}, subjects: [{kind: ServiceAccount, namespace: kube-system, name: signer}]}`)
	reg = reg.WithAuthorizer(must(authz.New(authz.Config{Modes: []string{"RBAC"}}, authz.Deps{Registry: reg})))
	deny := func(account string) error {
		statuses := client.For[*certificatesv1.PodCertificateRequest](reg).Subresource("status").As(account)
		_, err := statuses.Edit(t.Context(), "default", "a", func(r *certificatesv1.PodCertificateRequest) error {
			r.Status.Conditions = []metav1.Condition{{Type: "Denied", Status: "True", Reason: "R", LastTransitionTime: metav1.Now()}}
			return nil
		})
		return err
	}
	if err := deny("other"); !strings.Contains(fmt.Sprint(err), `is not permitted to "sign" for signer "a.test/s"`) {
		t.Errorf("another account got %v", err)
	}
	if err := deny("signer"); err != nil {
		t.Errorf("the signer got %v", err)
	}
}

// switched: ClusterTrustBundle
func TestTrustBundle(t *testing.T) {
	anchor := certificateOf(newKey(), x509.Certificate{IsCA: true, BasicConstraintsValid: true})
	bundle := func(text string) string { return fmt.Sprintf("{spec: {trustBundle: %q}}", text) }
	invalid := []string{"spec.trustBundle: Invalid"}
	ruletest.Table{
		Level:  "1.37",
		Object: fmt.Sprintf(`{apiVersion: certificates.k8s.io/v1, kind: ClusterTrustBundle, metadata: {name: a}, spec: {trustBundle: %q}}`, anchor),
		Cases: []ruletest.Case{
			{Name: "text may surround the anchors", Patch: bundle("a\n" + anchor + "b")},
			{Name: "there is an anchor", Patch: bundle("a"), Want: invalid},
			{Name: "it is there once", Patch: bundle(anchor + anchor), Want: invalid},
			{Name: "it is a CA", Patch: bundle(certificateOf(newKey(), x509.Certificate{})), Want: invalid},
			{Name: "a signer's bundle has its prefix", Patch: `{metadata: {name: "a.test:s:a"}, spec: {signerName: a.test/s}}`},
			{Name: "it has no other name", Patch: `{spec: {signerName: a.test/s}}`, Want: []string{"metadata.name: Invalid"}},
			{Name: "no other bundle has a prefix", Patch: `{metadata: {name: "a.test:s:a"}}`, Want: []string{"metadata.name: Invalid"}},
			{
				Name: "the signer is immutable", Stored: "{}", Patch: `{spec: {signerName: a.test/s}}`,
				Want: []string{"metadata.name: Invalid", "spec.signerName: Invalid"},
			},
		},
	}.Run(t)
}
