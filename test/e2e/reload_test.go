package e2e

import (
	"bytes"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/transport"

	"github.com/keelson/keelson"
	"github.com/keelson/keelson/test/harness"
)

func TestAWrongFileIsLoggedAndTheOldOneStays(t *testing.T) {
	t.Parallel()
	const (
		authn = "apiVersion: apiserver.config.k8s.io/v1\nkind: AuthenticationConfiguration\nanonymous: {enabled: %v}"
		authz = "apiVersion: apiserver.config.k8s.io/v1\nkind: AuthorizationConfiguration\nauthorizers: [{type: %s, name: %s}]"
		keys  = "apiVersion: apiserver.config.k8s.io/v1\nkind: EncryptionConfiguration\n" +
			"resources: [{resources: [secrets], providers: [{aesgcm: {keys: [{name: only, secret: %s}]}}]}]"
	)
	keysFile := harness.File(t, "keys.yaml", fmt.Appendf(nil, keys, base64.StdEncoding.EncodeToString(randomBytes(32))))
	dataDir := t.TempDir()
	ca := authorityNamed(t, "ca")
	serving, err := ca.IssueServer("127.0.0.1")
	harness.Must(t, err)
	authnFile := harness.File(t, "authn.yaml", fmt.Appendf(nil, authn, false))
	authzFile := harness.File(t, "authz.yaml", fmt.Appendf(nil, authz, "RBAC", "rbac"))
	clientsFile := harness.File(t, "clients.crt", ca.CertPEM)
	servingFile := harness.File(t, "serving.pem", append(serving.CertPEM, serving.KeyPEM...))
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	harness.Must(t, err)
	defer log.Close()
	running, err := keelson.Start(t.Context(), keelson.Options{
		Logger:  slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelError})),
		DataDir: dataDir,
		Flags: []string{
			"--encryption-provider-config=" + keysFile, "--encryption-provider-config-automatic-reload",
			"--authentication-config=" + authnFile, "--authorization-config=" + authzFile, "--client-ca-file=" + clientsFile,
			"--tls-cert-file=" + servingFile, "--tls-private-key-file=" + servingFile,
		},
	})
	harness.Must(t, err)
	defer running.Close()

	replaceFile(t, authnFile, fmt.Appendf(nil, authn, true))
	replaceFile(t, authzFile, fmt.Appendf(nil, authz, "AlwaysAllow", "alwaysallow"))
	replaceFile(t, keysFile, fmt.Appendf(nil, keys, "short"))
	replaceFile(t, clientsFile, []byte("junk"))
	replaceFile(t, servingFile, serving.CertPEM)
	harness.Eventually(t, func() error {
		text, err := os.ReadFile(log.Name())
		for _, want := range []string{"a change to it needs a restart", "the types must stay [RBAC]", clientsFile, servingFile, keysFile} {
			if !strings.Contains(string(text), want) {
				return fmt.Errorf("the log lacks %s:\n%s", want, text)
			}
		}
		return err
	})
	s := &harness.Server{URL: running.URL(), CA: ca.CertPEM}
	expectReads(t, s.Config(""), map[string]int{"secrets": http.StatusUnauthorized})
	expectReads(t, certified(t, s, ca, "carol"), map[string]int{"secrets": http.StatusForbidden})

	admin, err := ca.IssueClient("admin", "system:masters")
	harness.Must(t, err)
	config := s.Config("")
	config.CertData, config.KeyData = admin.CertPEM, admin.KeyPEM
	harness.Must(t, kubernetes.NewForConfigOrDie(config).RESTClient().Post().AbsPath("/api/v1/namespaces/default/secrets").
		Body([]byte(`{"metadata":{"name":"s"}}`)).Do(t.Context()).Error())
	database, err := os.ReadFile(filepath.Join(dataDir, "keelson.db"))
	if !bytes.Contains(database, []byte("k8s:enc:aesgcm:v1:only:")) {
		t.Errorf("the Secret is not stored under the former key (%v)", err)
	}
}

func TestTheKubeletClientCertificateIsReadForEachConnection(t *testing.T) {
	t.Parallel()
	network := &harness.Network{}
	ca, security := issue(t, nodeAddress)
	security.NextProtos = []string{"http/1.1"}
	network.Serve(t, nodeAddress+":10250", security, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Connection", "close")
		fmt.Fprint(w, "shown ", r.TLS.PeerCertificates[0].Subject.CommonName)
	}))
	pairOf := func(name string) []byte {
		pair, err := ca.IssueClient(name)
		harness.Must(t, err)
		return append(pair.CertPEM, pair.KeyPEM...)
	}
	file := harness.File(t, "client.pem", pairOf("first"))
	s, _ := network.Start(t, "--kubelet-client-certificate="+file, "--kubelet-client-key="+file)
	create(t, s, "/api/v1/nodes", `{"metadata":{"name":"n"},"status":{"addresses":[{"type":"InternalIP","address":%q}]}}`, nodeAddress)
	expectAnswer(t, s, http.MethodGet, "/api/v1/nodes/n/proxy/", nil, http.StatusOK, "shown first")
	replaceFile(t, file, pairOf("second"))
	expectAnswer(t, s, http.MethodGet, "/api/v1/nodes/n/proxy/", nil, http.StatusOK, "shown second")

	// Another port of the Node is not the kubelet, and is shown none.
	other := security.Clone()
	other.ClientAuth = tls.RequestClientCert
	network.Serve(t, nodeAddress+":9100", other, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, len(r.TLS.PeerCertificates), " certificates")
	}))
	expectAnswer(t, s, http.MethodGet, "/api/v1/nodes/https:n:9100/proxy/", nil, http.StatusOK, "0 certificates")
}

func TestFrontProxyAndOIDCAuthoritiesReload(t *testing.T) {
	t.Parallel()
	issuer, first, second := startOpenIDIssuer(t), authorityNamed(t, "proxies"), authorityNamed(t, "proxies")
	proxiesFile, issuersFile := harness.File(t, "proxies.crt", first.CertPEM), harness.File(t, "issuers.crt", first.CertPEM)
	s := harness.Start(t, "--requestheader-client-ca-file="+proxiesFile, "--requestheader-username-headers=X-Remote-User",
		"--oidc-ca-file="+issuersFile, "--oidc-issuer-url="+issuer.URL, "--oidc-client-id=app", "--oidc-signing-algs=ES256")
	proxied, holder := certified(t, s, second, "proxy"), s.Config(issuer.token(t, "sub", "carol"))
	proxied.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return transport.NewAuthProxyRoundTripper("dave", "", nil, nil, next)
	})
	expectIdentity(t, proxied, "401")
	expectIdentity(t, holder, "401")
	replaceFile(t, proxiesFile, second.CertPEM)
	replaceFile(t, issuersFile, authorityOf(issuer.Server))
	awaitIdentity(t, proxied, "dave/[system:authenticated]")
	awaitIdentity(t, holder, issuer.URL+"#carol/[system:authenticated]")
}
