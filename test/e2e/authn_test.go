package e2e

import (
	"context"
	"crypto/ecdsa"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	jose "gopkg.in/go-jose/go-jose.v2"
	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/keelson/keelson/internal/auth/pki"
	"github.com/keelson/keelson/internal/storage/durable"
	"github.com/keelson/keelson/test/harness"
)

// identity returns the name, UID and groups that the server sees in a client, or "401".
func identity(config *rest.Config) string {
	review, err := kubernetes.NewForConfigOrDie(config).AuthenticationV1().SelfSubjectReviews().
		Create(context.Background(), &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	if apierrors.IsUnauthorized(err) {
		return "401"
	} else if err != nil {
		return err.Error()
	}
	who := review.Status.UserInfo
	return fmt.Sprintf("%s/%s%v", who.Username, who.UID, who.Groups)
}

func expectIdentity(t *testing.T, config *rest.Config, want string) {
	t.Helper()
	if got := identity(config); got != want {
		t.Errorf("the client is %s, want %s", got, want)
	}
}

func awaitIdentity(t *testing.T, config *rest.Config, want string) {
	t.Helper()
	harness.Eventually(t, func() error {
		if got := identity(config); got != want {
			return fmt.Errorf("the client is %s, want %s", got, want)
		}
		return nil
	})
}

func replaceFile(t *testing.T, path string, content []byte) {
	t.Helper()
	harness.Must(t, durable.WriteFile(path, content, 0o600))
}

func authorityOf(s *httptest.Server) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw})
}

func signJWT(t *testing.T, key *ecdsa.PrivateKey, claims map[string]any) string {
	t.Helper()
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: key}, nil)
	harness.Must(t, err)
	payload, err := json.Marshal(claims)
	harness.Must(t, err)
	signed, err := signer.Sign(payload)
	harness.Must(t, err)
	token, err := signed.CompactSerialize()
	harness.Must(t, err)
	return token
}

type openIDIssuer struct {
	*httptest.Server
	key *ecdsa.PrivateKey
}

func startOpenIDIssuer(t *testing.T) openIDIssuer {
	key, _, err := pki.NewKey()
	harness.Must(t, err)
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if r.URL.Path == "/keys" {
			_ = json.NewEncoder(w).Encode(jose.JSONWebKeySet{Keys: []jose.JSONWebKey{{Key: key.Public()}}})
		} else {
			fmt.Fprintf(w, `{"issuer": "https://%s", "jwks_uri": "https://%[1]s/keys"}`, r.Host)
		}
	}))
	t.Cleanup(server.Close)
	return openIDIssuer{server, key}
}

// token returns a good ID token, but for one claim.
func (i openIDIssuer) token(t *testing.T, claim string, value any) string {
	claims := map[string]any{"iss": i.URL, "aud": "app", "sub": "carol", "teams": []string{"red"}, "tier": "gold", "exp": time.Now().Add(time.Hour).Unix()}
	claims[claim] = value
	return signJWT(t, i.key, claims)
}

// flag: oidc-issuer-url oidc-client-id oidc-ca-file oidc-signing-algs oidc-groups-claim oidc-groups-prefix
// flag: oidc-required-claim
func TestOIDCFlags(t *testing.T) {
	t.Parallel()
	issuer := startOpenIDIssuer(t)
	s := harness.Start(t, "--oidc-issuer-url="+issuer.URL, "--oidc-client-id=app", "--oidc-signing-algs=ES256",
		"--oidc-ca-file="+harness.File(t, "ca", authorityOf(issuer.Server)),
		"--oidc-groups-claim=teams", "--oidc-groups-prefix=team:", "--oidc-required-claim=tier=gold")
	awaitIdentity(t, s.Config(issuer.token(t, "sub", "carol")), issuer.URL+"#carol/[team:red system:authenticated]")
	for claim, value := range map[string]any{"aud": "other", "tier": "tin", "exp": 1, "iss": issuer.URL + "/other"} {
		expectIdentity(t, s.Config(issuer.token(t, claim, value)), "401")
	}
	otherKey := openIDIssuer{issuer.Server, startOpenIDIssuer(t).key}
	expectIdentity(t, s.Config(otherKey.token(t, "sub", "carol")), "401")
}

// gate: StructuredAuthenticationConfiguration AnonymousAuthConfigurableEndpoints
// flag: authentication-config
func TestAuthenticationConfig(t *testing.T) {
	t.Parallel()
	issuer := startOpenIDIssuer(t)
	content := func(prefix string) []byte {
		return fmt.Appendf(nil, `apiVersion: apiserver.config.k8s.io/v1
kind: AuthenticationConfiguration
anonymous: {enabled: true, conditions: [{path: /livez}]}
jwt:
- issuer: {url: %q, audiences: [app], certificateAuthority: %q}
  claimMappings: {username: {expression: "'%s' + claims.sub"}, uid: {claim: tier}}
  userValidationRules: [{expression: "!user.username.endsWith('root')"}]
`, issuer.URL, authorityOf(issuer.Server), prefix)
	}
	path := harness.File(t, "authn.yaml", content("old:"))
	s := harness.Start(t, "--authentication-config="+path)
	carol := s.Config(issuer.token(t, "sub", "carol"))
	awaitIdentity(t, carol, "old:carol/gold[system:authenticated]")
	expectIdentity(t, s.Config(issuer.token(t, "sub", "root")), "401")
	for path, want := range map[string]int{"/livez": http.StatusOK, "/healthz": http.StatusUnauthorized} {
		if got := statusOf(t, s.Client(t, ""), http.MethodGet, s.URL+path); got != want {
			t.Errorf("an anonymous GET of %s gave %d, want %d", path, got, want)
		}
	}
	replaceFile(t, path, content("new:"))
	awaitIdentity(t, carol, "new:carol/gold[system:authenticated]")
}

// startReviewHook starts a webhook that answers each review with what edit makes of it, and returns its kubeconfig.
func startReviewHook[T any](t *testing.T, edit func(review *T) (code int)) string {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review T
		if err := json.NewDecoder(r.Body).Decode(&review); err != nil || r.URL.Path != "/review" || r.Header.Get("Authorization") != "Bearer hook" {
			t.Errorf("the webhook got a request for %s with the headers %v: %v", r.URL, r.Header, err)
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(edit(&review))
		_ = json.NewEncoder(w).Encode(review)
	}))
	t.Cleanup(server.Close)
	return (&harness.Server{URL: server.URL + "/review", CA: authorityOf(server)}).Kubeconfig(t, "hook")
}

// flag: authentication-token-webhook-config-file
func TestTokenWebhook(t *testing.T) {
	t.Parallel()
	var asked atomic.Int32
	s := harness.Start(t, "--authentication-token-webhook-cache-ttl=1h", "--authentication-token-webhook-config-file="+
		startReviewHook(t, func(review *authenticationv1.TokenReview) int {
			asked.Add(1)
			if review.APIVersion != "authentication.k8s.io/v1beta1" || !slices.Equal(review.Spec.Audiences, []string{"https://kubernetes.default.svc"}) {
				t.Errorf("the webhook got %+v", review)
			}
			review.Status.User = authenticationv1.UserInfo{Username: "carol", UID: "7", Groups: []string{"red"}}
			review.Status.Authenticated = review.Spec.Token != "unknown"
			switch review.Spec.Token {
			case "elsewhere":
				review.Status.Audiences = []string{"vault"}
			case "failing":
				return http.StatusBadGateway
			}
			return http.StatusOK
		}))
	expectIdentity(t, s.Config("good"), "carol/7[red system:authenticated]")
	expectIdentity(t, s.Config("good"), "carol/7[red system:authenticated]")
	expectIdentity(t, s.Config("alice"), "alice/alice[developers system:authenticated]")
	if asked.Load() != 1 {
		t.Errorf("the webhook was asked %d times, want once", asked.Load())
	}
	for _, token := range []string{"unknown", "elsewhere", "failing"} {
		expectIdentity(t, s.Config(token), "401")
	}
}
