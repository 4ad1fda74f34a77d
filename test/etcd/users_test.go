package etcd_test

import (
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/keelson/keelson/internal/auth/pki"
	"github.com/keelson/keelson/internal/team"
	"github.com/keelson/keelson/test/harness"
)

// flag: cluster-signing-cert-file cluster-signing-key-file
func TestARevocationHoldsAtOnceOnEveryReplica(t *testing.T) {
	t.Parallel()
	ca, err := pki.NewCA("users")
	harness.Must(t, err)
	store, caFile := onEtcd(startEtcd(t, 1)[0].url()), harness.File(t, "ca.crt", ca.CertPEM)
	if _, err := harness.TryStart(t.Context(), t, "--lifecycle-controllers=csr-signing"); !mentions(err, "--cluster-signing-cert-file") {
		t.Errorf("a signer without a CA gave %v", err)
	}
	signer := start(t, store, "--client-ca-file="+caFile, "--lifecycle-controllers=csr-signing",
		"--cluster-signing-cert-file="+caFile, "--cluster-signing-key-file="+harness.File(t, "ca.key", ca.KeyPEM))
	other := start(t, store, "--client-ca-file="+caFile)
	admin, err := team.NewClient(signer.Config("admin"))
	harness.Must(t, err)
	for range 10 {
		kubeconfig, err := admin.AddUser(t.Context(), "ada", nil, time.Hour, other.URL)
		harness.Must(t, err)
		config, err := clientcmd.RESTConfigFromKubeConfig(kubeconfig)
		harness.Must(t, err)
		config.CAData = other.CA
		ada := kubernetes.NewForConfigOrDie(config).Discovery()
		_, err = ada.ServerVersion()
		harness.Must(t, err)
		_, err = admin.Revoke(t.Context(), "ada", "")
		harness.Must(t, err)
		if _, err := ada.ServerVersion(); !apierrors.IsUnauthorized(err) {
			t.Fatalf("at the other replica, the revoked user got %v", err)
		}
	}
}
