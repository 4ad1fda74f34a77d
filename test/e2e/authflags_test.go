package e2e

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	jose "gopkg.in/go-jose/go-jose.v2"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"

	"github.com/keelson/keelson"
	"github.com/keelson/keelson/internal/auth/pki"
	"github.com/keelson/keelson/test/harness"
)

// flag: anonymous-auth authorization-mode storage-backend
func TestWhoIsLetIn(t *testing.T) {
	t.Parallel()
	tokens := harness.File(t, "tokens", []byte("alice,alice,1\nadmin,admin,2,system:masters"))
	for flags, want := range map[string]string{
		"--authorization-mode=RBAC":                        "[200 200 200]",
		"--authorization-mode=RBAC --anonymous-auth=false": "[401 200 200]",
		"--authorization-mode=AlwaysAllow":                 "[401 200 200]",
		"--authorization-mode=AlwaysDeny":                  "[403 403 200]",
	} {
		// The harness would put its own modes first.
		s, err := keelson.Start(t.Context(), keelson.Options{DropIn: true, Flags: append(strings.Fields(flags),
			"--bind-address=127.0.0.1", "--secure-port=0", "--storage-backend=memory", "--cert-dir="+t.TempDir(), "--token-auth-file="+tokens)})
		harness.Must(t, err)
		var codes []int
		for _, token := range []string{"", "alice", "admin"} {
			codes = append(codes, codeOf(t, bearing(s.Config(), token), "/version"))
		}
		if got := fmt.Sprint(codes); got != want {
			t.Errorf("with %s, nobody, a user and a member of system:masters got %s, want %s", flags, got, want)
		}
		harness.Must(t, s.Close())
	}
}

// flag: oidc-username-claim oidc-username-prefix
func TestOIDCUsernames(t *testing.T) {
	t.Parallel()
	issuer := startOpenIDIssuer(t)
	for flags, want := range map[string]string{
		"--oidc-username-claim=tier":                              issuer.URL + "#gold",
		"--oidc-username-claim=email":                             "carol@example.test",
		"--oidc-username-claim=email --oidc-username-prefix=our:": "our:carol@example.test",
		"--oidc-username-prefix=-":                                "carol",
	} {
		s := harness.Start(t, append(strings.Fields(flags), "--oidc-issuer-url="+issuer.URL, "--oidc-client-id=app",
			"--oidc-signing-algs=ES256", "--oidc-ca-file="+harness.File(t, "ca", authorityOf(issuer.Server)))...)
		awaitIdentity(t, s.Config(issuer.token(t, "email", "carol@example.test")), want+"/[system:authenticated]")
	}
}

// flag: authentication-token-webhook-version authentication-token-webhook-cache-ttl
func TestTokenWebhookVersionAndCache(t *testing.T) {
	t.Parallel()
	for ttl, want := range map[string]int32{"1h": 1, "1ms": 3, "0s": 3} {
		var asked atomic.Int32
		hook := startReviewHook(t, func(review *authenticationv1.TokenReview) int {
			asked.Add(1)
			review.Status.Authenticated, review.Status.User.Username = true, review.APIVersion
			return http.StatusOK
		})
		s := harness.Start(t, "--authentication-token-webhook-config-file="+hook,
			"--authentication-token-webhook-version=v1", "--authentication-token-webhook-cache-ttl="+ttl)
		for range 3 {
			expectIdentity(t, s.Config("any"), "authentication.k8s.io/v1/[system:authenticated]")
			time.Sleep(2 * time.Millisecond)
		}
		if asked.Load() != want {
			t.Errorf("with a TTL of %s, the webhook was asked %d times, want %d", ttl, asked.Load(), want)
		}
	}
}

// flag: authorization-webhook-version authorization-webhook-cache-authorized-ttl authorization-webhook-cache-unauthorized-ttl
func TestAuthorizationWebhookVersionAndCache(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		version, authorizedTTL, unauthorizedTTL string
		permissions, refusals                   int32
	}{
		{"v1", "1h", "1ms", 1, 3},
		{"v1beta1", "1ms", "1h", 3, 1},
	} {
		var permissions, refusals atomic.Int32
		hook := startReviewHook(t, func(review *authorizationv1.SubjectAccessReview) int {
			if review.APIVersion != "authorization.k8s.io/"+c.version {
				t.Errorf("the webhook got %s, want %s", review.APIVersion, c.version)
			}
			review.Status.Allowed = review.Spec.ResourceAttributes.Resource == "pods"
			if review.Status.Allowed {
				permissions.Add(1)
			} else {
				refusals.Add(1)
			}
			return http.StatusOK
		})
		s := harness.Start(t, "--authorization-mode=Webhook", "--authorization-webhook-config-file="+hook,
			"--authorization-webhook-version="+c.version, "--authorization-webhook-cache-authorized-ttl="+c.authorizedTTL,
			"--authorization-webhook-cache-unauthorized-ttl="+c.unauthorizedTTL)
		for range 3 {
			expectReads(t, s.Config("alice"), map[string]int{"pods": 200, "secrets": 403})
			time.Sleep(2 * time.Millisecond)
		}
		if permissions.Load() != c.permissions || refusals.Load() != c.refusals {
			t.Errorf("%+v: the webhook gave %d permissions and %d refusals", c, permissions.Load(), refusals.Load())
		}
	}
}

// flag: requestheader-extra-headers-prefix
func TestFrontProxyExtras(t *testing.T) {
	t.Parallel()
	proxies := authorityNamed(t, "proxies")
	for prefix, want := range map[string]string{"X-Remote-Extra-": "[red blue]", "X-Other-": "[]"} {
		s := harness.Start(t, "--requestheader-client-ca-file="+harness.File(t, "ca.crt", proxies.CertPEM),
			"--requestheader-username-headers=X-Remote-User", "--requestheader-extra-headers-prefix="+prefix)
		config := certified(t, s, proxies, "proxy")
		config.Wrap(func(next http.RoundTripper) http.RoundTripper {
			return transport.NewAuthProxyRoundTripper("carol", "", nil, map[string][]string{"example.test/team": {"red", "blue"}}, next)
		})
		review, err := kubernetes.NewForConfigOrDie(config).AuthenticationV1().SelfSubjectReviews().
			Create(t.Context(), &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
		harness.Must(t, err)
		if got := fmt.Sprint([]string(review.Status.UserInfo.Extra["example.test/team"])); got != want {
			t.Errorf("with the prefix %s, the extra is %s, want %s", prefix, got, want)
		}
	}
}

// flag: service-account-signing-key-file service-account-issuer
// flag: service-account-extend-token-expiration service-account-lookup
func TestServiceAccountFlags(t *testing.T) {
	t.Parallel()
	key, keyPEM, err := pki.NewKey()
	harness.Must(t, err)
	keyFile := harness.File(t, "sa.key", keyPEM)
	for _, on := range []bool{true, false} {
		s := harness.Start(t, "--service-account-signing-key-file="+keyFile, "--service-account-key-file="+keyFile,
			"--service-account-issuer=https://second.test",
			fmt.Sprint("--service-account-extend-token-expiration=", on), fmt.Sprint("--service-account-lookup=", on))
		account, robot := createRobot(t, s.Config("admin"))
		create(t, s, "/api/v1/namespaces/default/pods", `{"metadata":{"name":"p"},"spec":{"serviceAccountName":"robot","containers":[{"name":"c","image":"i"}]}}`)
		signed, err := jose.ParseSigned(robotToken(t, s.Config("admin"), authenticationv1.TokenRequestSpec{
			ExpirationSeconds: new(int64(3607)), BoundObjectRef: &authenticationv1.BoundObjectReference{Kind: "Pod", Name: "p"},
		}))
		harness.Must(t, err)
		payload, err := signed.Verify(key.Public())
		harness.Must(t, err)
		var claims map[string]any
		harness.Must(t, json.Unmarshal(payload, &claims))

		wantLife, wantLegacy := 3607*time.Second, robot
		if on {
			wantLife, wantLegacy = 365*24*time.Hour, "401"
		}
		life := time.Duration(claims["exp"].(float64)-claims["iat"].(float64)) * time.Second
		if life != wantLife || claims["iss"] != "https://kubernetes.default.svc" {
			t.Errorf("extending is %v, and a pod's token has %s", on, payload)
		}
		for issuer, want := range map[string]string{"https://second.test": robot, "https://third.test": "401"} {
			claims["iss"] = issuer
			expectIdentity(t, s.Config(signJWT(t, key, claims)), want)
		}
		const prefix = "kubernetes.io/serviceaccount/"
		expectIdentity(t, s.Config(signJWT(t, key, map[string]any{
			"iss": "kubernetes/serviceaccount", "sub": "system:serviceaccount:default:robot", prefix + "namespace": "default",
			prefix + "secret.name": "absent", prefix + "service-account.name": "robot", prefix + "service-account.uid": account.UID,
		})), wantLegacy)
	}
}

// flag: tls-cipher-suites
func TestCipherSuites(t *testing.T) {
	t.Parallel()
	const listed, other = tls.TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256, tls.TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384
	s := harness.Start(t, "--tls-cipher-suites="+tls.CipherSuiteName(listed))
	for _, suite := range []uint16{listed, other} {
		security, err := rest.TLSConfigFor(s.Config(""))
		harness.Must(t, err)
		security.MaxVersion, security.CipherSuites = tls.VersionTLS12, []uint16{suite}
		conn, err := tls.Dial("tcp", strings.TrimPrefix(s.URL, "https://"), security)
		if (err == nil) != (suite == listed) {
			t.Errorf("a handshake with %s gave %v", tls.CipherSuiteName(suite), err)
		}
		if err == nil {
			harness.Must(t, conn.Close())
		}
	}
}
