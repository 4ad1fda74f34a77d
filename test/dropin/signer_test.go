package dropin

import (
	"context"
	"crypto/ecdsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/timestamppb"
	jose "gopkg.in/go-jose/go-jose.v2"
	authenticationv1 "k8s.io/api/authentication/v1"
	externaljwtv1 "k8s.io/externaljwt/apis/v1"

	"github.com/keelson/keelson/internal/auth/pki"
	"github.com/keelson/keelson/test/harness"
)

// A signer signs with the last of its keys. One named "hidden" is left out of discovery.
type signer struct {
	externaljwtv1.UnimplementedExternalJWTSignerServer
	flag        string
	refreshHint int64
	stop        func()

	mu   sync.Mutex
	ids  []string
	keys map[string]*ecdsa.PrivateKey
}

func startSigner(t *testing.T, refreshHint int64, ids ...string) *signer {
	socket := newAuthority(t).path("signer.sock")
	listener, err := net.Listen("unix", socket)
	harness.Must(t, err)
	server := grpc.NewServer()
	s := &signer{flag: "--service-account-signing-endpoint=" + socket, refreshHint: refreshHint, stop: server.Stop, keys: map[string]*ecdsa.PrivateKey{}}
	s.use(t, ids...)
	externaljwtv1.RegisterExternalJWTSignerServer(server, s)
	go func() { _ = server.Serve(listener) }() // which reports the Stop
	t.Cleanup(server.Stop)
	return s
}

func (s *signer) use(t *testing.T, ids ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ids = ids
	for _, id := range ids {
		if s.keys[id] == nil {
			key, _, err := pki.NewKey()
			harness.Must(t, err)
			s.keys[id] = key
		}
	}
}

func (*signer) Metadata(context.Context, *externaljwtv1.MetadataRequest) (*externaljwtv1.MetadataResponse, error) {
	return &externaljwtv1.MetadataResponse{MaxTokenExpirationSeconds: 7200}, nil
}

func (s *signer) FetchKeys(context.Context, *externaljwtv1.FetchKeysRequest) (*externaljwtv1.FetchKeysResponse, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	response := &externaljwtv1.FetchKeysResponse{RefreshHintSeconds: s.refreshHint, DataTimestamp: timestamppb.Now()}
	for _, id := range s.ids {
		public, err := x509.MarshalPKIXPublicKey(s.keys[id].Public())
		if err != nil {
			return nil, err
		}
		response.Keys = append(response.Keys, &externaljwtv1.Key{KeyId: id, Key: public, ExcludeFromOidcDiscovery: id == "hidden"})
	}
	return response, nil
}

func (s *signer) Sign(_ context.Context, request *externaljwtv1.SignJWTRequest) (*externaljwtv1.SignJWTResponse, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	id := s.ids[len(s.ids)-1]
	payload, err := base64.RawURLEncoding.DecodeString(request.GetClaims())
	if err != nil {
		return nil, err
	}
	key := jose.SigningKey{Algorithm: jose.ES256, Key: jose.JSONWebKey{Key: s.keys[id], KeyID: id}}
	signing, err := jose.NewSigner(key, new(jose.SignerOptions).WithType("JWT"))
	if err != nil {
		return nil, err
	}
	signed, err := signing.Sign(payload)
	if err != nil {
		return nil, err
	}
	token, err := signed.CompactSerialize()
	header, _, _ := strings.Cut(token, ".")
	return &externaljwtv1.SignJWTResponse{Header: header, Signature: token[strings.LastIndexByte(token, '.')+1:]}, err
}

const tokenPath = "/api/v1/namespaces/default/serviceaccounts/robot/token"

func (c caller) robotToken(spec string) string {
	c.t.Helper()
	var issued authenticationv1.TokenRequest
	harness.Must(c.t, json.Unmarshal([]byte(c.create(tokenPath, `{"spec":%s}`, spec)), &issued))
	return issued.Status.Token
}

// flag: service-account-signing-endpoint
// switched: ExternalServiceAccountTokenSigner
func TestExternalSigner(t *testing.T) {
	t.Parallel()
	external := startSigner(t, 3600, "hidden", "first")
	s := start(t, external.flag)
	admin := as(t, s, "admin")
	admin.runPod(startKubelet(t, newAuthority(t)))
	first := admin.robotToken("{}")
	as(t, s, first).expect(http.MethodGet, "/api", "", http.StatusOK, "")
	if keys := admin.expect(http.MethodGet, "/openid/v1/jwks", "", http.StatusOK, `"kid":"first"`); strings.Contains(keys, "hidden") {
		t.Errorf("discovery has the hidden key: %s", keys)
	}

	// The signer's limit shortens both a long request and the extension of a pod's token.
	for _, spec := range []string{`{"expirationSeconds":9000}`, `{"expirationSeconds":3607,"boundObjectRef":{"apiVersion":"v1","kind":"Pod","name":"a"}}`} {
		payload, err := base64.RawURLEncoding.DecodeString(strings.Split(admin.robotToken(spec), ".")[1])
		harness.Must(t, err)
		var claims struct{ Exp, Iat int64 }
		harness.Must(t, json.Unmarshal(payload, &claims))
		if life := claims.Exp - claims.Iat; life != 7200 {
			t.Errorf("%s gave a token for %d seconds", spec, life)
		}
	}

	// A new key works at once, long before the next refresh.
	external.use(t, "first", "second")
	second := admin.robotToken("{}")
	as(t, s, second).expect(http.MethodGet, "/api", "", http.StatusOK, "")
	external.use(t, "first", "second", "hidden")
	if !*onReference { // which knows no more of a key than its last refresh told it
		admin.expect(http.MethodPost, tokenPath, "{}", http.StatusInternalServerError, "is excluded from OIDC discovery docs")
	}

	expectRefusal(t, "ExternalServiceAccountTokenSigner is off", external.flag, "--kubernetes-version=1.34", "--feature-gates=ExternalServiceAccountTokenSigner=false")
	expectRefusal(t, "last at most 2h0m0s", external.flag, "--service-account-max-token-expiration=3h")
	expectRefusal(t, "takes the place of", external.flag, "--service-account-signing-key-file=sa.key")
	expectRefusal(t, "refresh hint is 0", startSigner(t, 0, "first").flag)
}

func TestSignerDropsAKeyAndStops(t *testing.T) {
	t.Parallel()
	external := startSigner(t, 1, "first")
	s := start(t, external.flag)
	admin := as(t, s, "admin")
	admin.create("/api/v1/namespaces/default/serviceaccounts", `{"metadata":{"name":"robot"}}`)
	former := as(t, s, admin.robotToken("{}"))
	former.expect(http.MethodGet, "/api", "", http.StatusOK, "")
	external.use(t, "second")
	former.await(http.MethodGet, "/api", "", http.StatusUnauthorized, "")

	unused := admin.robotToken("{}")
	external.stop()
	as(t, s, unused).expect(http.MethodGet, "/api", "", http.StatusOK, "")
	if _, err := admin.try(http.MethodPost, tokenPath+"?timeout=1s", "{}", http.StatusCreated, ""); err == nil {
		t.Error("a token was issued without the signer")
	}
}
