package e2e

import (
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"net/http"
	"testing"
	"time"

	"k8s.io/client-go/kubernetes"

	"github.com/keelson/keelson/test/harness"
)

func TestBuiltInAPIServicesAreRestoredAtStart(t *testing.T) {
	t.Parallel()
	const apps, batch = apiServices + "/v1.apps", apiServices + "/v1.batch"
	embedded := []string{"--storage-backend=embedded", "--data-dir=" + t.TempDir()}
	s := harness.Start(t, embedded...)
	awaitAnswer(t, s, apps, `"kube-aggregator.kubernetes.io/automanaged":"onstart"`)
	expectAnswer(t, s, http.MethodDelete, apps, nil, http.StatusOK, "")
	mergePatch(t, s, batch, `{"spec":{"versionPriority":7}}`)
	harness.Must(t, s.Stop())
	s = harness.Start(t, embedded...)
	awaitAnswer(t, s, apps, "always available")
	awaitAnswer(t, s, batch, `"versionPriority":15`)
}

func TestRoutingToEndpointsRulesOutExternalNames(t *testing.T) {
	t.Parallel()
	for routing, want := range map[string]string{"false": "all checks passed", "true": "FailedDiscoveryCheck"} {
		network := &harness.Network{}
		ca, security := issue(t, "gadgets.default.svc")
		network.Serve(t, "gadgets.example.test:443", security, gadgetRoutes())
		s, _ := network.Start(t, append(clientFlags(t, ca, "--proxy-client-cert-file", "--proxy-client-key-file"), "--enable-aggregator-routing="+routing)...)
		create(t, s, "/api/v1/namespaces/default/services", `{"metadata":{"name":"gadgets"},"spec":{"type":"ExternalName","externalName":"gadgets.example.test"}}`)
		create(t, s, apiServices, "%s", gadgetsRegistration(ca, 443))
		awaitAnswer(t, s, gadgetsService, want)
	}
}

func TestAnExpiredCAIsDroppedFromThePublishedTrust(t *testing.T) {
	t.Parallel()
	clients, old := authorityNamed(t, "clients"), authorityNamed(t, "old")
	expired := *old.TLS.Leaf
	expired.NotBefore, expired.NotAfter = time.Now().Add(-48*time.Hour), time.Now().Add(-24*time.Hour)
	der, err := x509.CreateCertificate(rand.Reader, &expired, &expired, expired.PublicKey, old.TLS.PrivateKey)
	harness.Must(t, err)
	s := harness.Start(t, "--client-ca-file="+harness.File(t, "ca", clients.CertPEM))
	client := kubernetes.NewForConfigOrDie(s.Config("admin"))
	onlyClients := func(data map[string]string) bool { return data["client-ca-file"] == string(clients.CertPEM) }
	awaitTrust(t, client, onlyClients)
	mergePatch(t, s, "/api/v1/namespaces/kube-system/configmaps/"+trustConfigMap, `{"data":{"client-ca-file":%q}}`,
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
	awaitTrust(t, client, onlyClients)
}
