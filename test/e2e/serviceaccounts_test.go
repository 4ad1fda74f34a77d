package e2e

import (
	"crypto/ecdsa"
	"crypto/rand"
	"crypto/rsa"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/keyutil"

	"github.com/keelson/keelson/internal/auth/pki"
	"github.com/keelson/keelson/internal/config"
	"github.com/keelson/keelson/internal/controlplane"
	"github.com/keelson/keelson/internal/host"
	"github.com/keelson/keelson/test/harness"
)

// startConfigured starts a standalone server with settings that have no flag. It returns the administrator's configuration.
func startConfigured(t *testing.T, change func(*config.Config)) (*host.Host, *rest.Config) {
	return startIn(t, controlplane.Environment{}, change)
}

func startIn(t *testing.T, env controlplane.Environment, change func(*config.Config)) (*host.Host, *rest.Config) {
	cfg := config.StandaloneDefaults()
	cfg.Port = 0
	change(&cfg)
	s, err := host.Start(t.Context(), cfg, host.Deps{Environment: env})
	harness.Must(t, err)
	t.Cleanup(func() { harness.Must(t, s.Close()) })
	c := s.Credentials()
	return s, &rest.Config{Host: s.URL(), TLSClientConfig: rest.TLSClientConfig{CAData: c.TrustedPEM, CertData: c.Admin.CertPEM, KeyData: c.Admin.KeyPEM}}
}

// createRobot returns a new service account, and the identity of its tokens.
func createRobot(t *testing.T, admin *rest.Config) (*corev1.ServiceAccount, string) {
	account, err := kubernetes.NewForConfigOrDie(admin).CoreV1().ServiceAccounts("default").
		Create(t.Context(), &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "robot"}}, metav1.CreateOptions{})
	harness.Must(t, err)
	return account, "system:serviceaccount:default:robot/" + string(account.UID) + "[system:serviceaccounts system:serviceaccounts:default system:authenticated]"
}

func robotToken(t *testing.T, admin *rest.Config, spec authenticationv1.TokenRequestSpec) string {
	issued, err := kubernetes.NewForConfigOrDie(admin).CoreV1().ServiceAccounts("default").
		CreateToken(t.Context(), "robot", &authenticationv1.TokenRequest{Spec: spec}, metav1.CreateOptions{})
	harness.Must(t, err)
	return issued.Status.Token
}

func TestTokensExpireByTheServersClock(t *testing.T) {
	t.Parallel()
	var ahead atomic.Int64
	now := func() time.Time { return time.Now().Add(time.Duration(ahead.Load())) }
	_, admin := startIn(t, controlplane.Environment{Now: now}, func(c *config.Config) {
	})
	_, robot := createRobot(t, admin)
	_, err := kubernetes.NewForConfigOrDie(admin).CoreV1().Pods("default").Create(t.Context(), &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "p"},
		Spec:       corev1.PodSpec{ServiceAccountName: "robot", Containers: []corev1.Container{{Name: "c", Image: "i"}}},
	}, metav1.CreateOptions{})
	harness.Must(t, err)
	spec := authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(3607))}
	plain := bearing(admin, robotToken(t, admin, spec))
	spec.BoundObjectRef = &authenticationv1.BoundObjectReference{Kind: "Pod", Name: "p"}
	extended := bearing(admin, robotToken(t, admin, spec))

	expectIdentity(t, plain, robot)
	ahead.Store(int64(2 * time.Hour))
	expectIdentity(t, plain, "401")
	expectIdentity(t, extended, robot)
	ahead.Store(int64(366 * 24 * time.Hour))
	expectIdentity(t, extended, "401")
}

func TestTokensOutliveRestartsAndKeyRotation(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	first, admin := startConfigured(t, func(c *config.Config) { c.DataDir = dir })
	_, robot := createRobot(t, admin)
	old := robotToken(t, admin, authenticationv1.TokenRequestSpec{})
	harness.Must(t, first.Close())

	second, admin := startConfigured(t, func(c *config.Config) { c.DataDir = dir })
	expectIdentity(t, bearing(admin, old), robot)
	harness.Must(t, second.Close())

	key, err := rsa.GenerateKey(rand.Reader, 2048)
	harness.Must(t, err)
	keyPEM, err := keyutil.MarshalPrivateKeyToPEM(key)
	harness.Must(t, err)
	path := harness.File(t, "rsa.key", keyPEM)
	_, admin = startConfigured(t, func(c *config.Config) {
		c.DataDir = dir
		c.Authentication.ServiceAccounts.SigningKeyFile, c.Authentication.ServiceAccounts.KeyFiles = path, []string{path, dir + "/pki/sa.key"}
	})
	fresh := robotToken(t, admin, authenticationv1.TokenRequestSpec{})
	expectIdentity(t, bearing(admin, old), robot)
	expectIdentity(t, bearing(admin, fresh), robot)
	mixed := slices.Replace(strings.Split(fresh, "."), 1, 2, strings.Split(old, ".")[1])
	expectIdentity(t, bearing(admin, strings.Join(mixed, ".")), "401")
}

// flag: service-account-key-file
func TestLegacyToken(t *testing.T) {
	t.Parallel()
	pair := authorityNamed(t, "signer")
	parsed, err := keyutil.ParsePrivateKeyPEM(pair.KeyPEM)
	harness.Must(t, err)
	s := harness.Start(t, "--service-account-key-file="+harness.File(t, "sa.crt", pair.CertPEM))
	account, robot := createRobot(t, s.Config("admin"))
	const prefix = "kubernetes.io/serviceaccount/"
	claims := map[string]any{
		"iss": "kubernetes/serviceaccount", "sub": "system:serviceaccount:default:robot", prefix + "namespace": "default",
		prefix + "secret.name": "s", prefix + "service-account.name": "robot", prefix + "service-account.uid": account.UID,
	}
	token := signJWT(t, parsed.(*ecdsa.PrivateKey), claims)
	expectIdentity(t, s.Config(token), "401")

	secrets := kubernetes.NewForConfigOrDie(s.Config("admin")).CoreV1().Secrets("default")
	stranger, _, err := pki.NewKey()
	harness.Must(t, err)
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "s"}, StringData: map[string]string{"token": signJWT(t, stranger, claims)}}
	_, err = secrets.Create(t.Context(), secret, metav1.CreateOptions{})
	harness.Must(t, err)
	expectIdentity(t, s.Config(secret.StringData["token"]), "401")
	expectIdentity(t, s.Config(token), "401")

	secret.StringData["token"] = token
	_, err = secrets.Update(t.Context(), secret, metav1.UpdateOptions{})
	harness.Must(t, err)
	expectIdentity(t, s.Config(token), robot)
	secret, err = secrets.Get(t.Context(), "s", metav1.GetOptions{})
	harness.Must(t, err)
	if _, err := time.Parse(time.DateOnly, secret.Labels["kubernetes.io/legacy-token-last-used"]); err != nil {
		t.Fatalf("the use is not recorded: %v", err)
	}
	secret.Labels["kubernetes.io/legacy-token-invalid-since"] = "2020-01-01"
	_, err = secrets.Update(t.Context(), secret, metav1.UpdateOptions{})
	harness.Must(t, err)
	expectIdentity(t, s.Config(token), "401")
}
