package authn

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apiserver/pkg/apis/apiserver"
	"k8s.io/apiserver/pkg/authentication/authenticator"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/server/egressselector"
	"k8s.io/apiserver/plugin/pkg/authenticator/token/oidc"

	"github.com/keelson/keelson/internal/egress"
	"github.com/keelson/keelson/internal/observability/metrics"
)

// issuers accepts the JWTs of outside issuers.
type issuers struct {
	// reserved are the issuers of service account tokens, which no other may claim to be.
	reserved []string
	network  egress.Network
	metrics  *metrics.Metrics
	current  atomic.Pointer[issuerSet]
}

type issuerSet struct {
	verifiers []jwtVerifier
	users     egress.ResponseCache[user.Info]
	retire    context.CancelFunc
}

const (
	// jwtCacheTTL is how long a JWT is accepted without another look.
	jwtCacheTTL = 10 * time.Second
	// issuerTimeout is how long a reload, or a token, waits for the issuers to answer.
	issuerTimeout = time.Minute
)

// replace puts other issuers in force. Except at first, it does so only once all of them have answered.
func (i *issuers) replace(ctx context.Context, configs []apiserver.JWTAuthenticator, algorithms []string) error {
	ctx, retire := context.WithCancel(ctx)
	set := &issuerSet{users: egress.NewResponseCache[user.Info](), retire: retire}
	for _, config := range configs {
		options := oidc.Options{JWTAuthenticator: config, SupportedSigningAlgs: algorithms, DisallowedIssuers: i.reserved}
		if authorities := config.Issuer.CertificateAuthority; authorities != "" {
			options.CAContentProvider = bundle(authorities)
		}
		// The library asks for a dialer only if a selection is named, whichever that is.
		dial := i.network.Dialer(egress.Selection(config.Issuer.EgressSelectorType))
		options.JWTAuthenticator.Issuer.EgressSelectorType = apiserver.EgressSelectorControlPlane
		options.EgressLookup = func(egressselector.NetworkContext) (utilnet.DialFunc, error) { return dial.Dial, nil }
		verifier, err := oidc.New(ctx, options)
		if err != nil {
			retire()
			return err
		}
		set.verifiers = append(set.verifiers, jwtVerifier{verifier, fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(config.Issuer.URL)))})
	}
	if i.current.Load() != nil {
		if err := set.await(ctx); err != nil {
			retire()
			return err
		}
	}
	if former := i.current.Swap(set); former != nil {
		time.AfterFunc(issuerTimeout, former.retire) // requests may still be using it
	}
	return nil
}

type bundle string

func (b bundle) CurrentCABundleContent() []byte { return []byte(b) }

func (s *issuerSet) await(ctx context.Context) (silence error) {
	// The poll's own error would say only that time ran out.
	_ = wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, issuerTimeout, true, func(context.Context) (bool, error) {
		silence = nil
		for _, verifier := range s.verifiers {
			silence = errors.Join(silence, verifier.HealthCheck())
		}
		return silence == nil, nil
	})
	if silence != nil {
		return fmt.Errorf("an issuer does not answer: %w", silence)
	}
	return nil
}

func (i *issuers) lookup(ctx context.Context, token string) (user.Info, error) {
	set := i.current.Load()
	return set.users.GetOrShare(ctx, token, func(ctx context.Context) (user.Info, time.Duration, error) {
		ctx, cancel := context.WithTimeout(ctx, issuerTimeout)
		defer cancel()
		for _, verifier := range set.verifiers {
			began := time.Now()
			found, accepted, err := verifier.verify(ctx, token)
			if err == nil && !accepted {
				continue // the token names another issuer
			}
			i.metrics.VerifiedJWT(verifier.issuerHash, err == nil, time.Since(began))
			if err != nil {
				return nil, 0, err
			}
			u := found.User
			return authenticated(&user.DefaultInfo{Name: u.GetName(), UID: u.GetUID(), Groups: u.GetGroups(), Extra: u.GetExtra()}), jwtCacheTTL, nil
		}
		return nil, 0, nil
	})
}

// A jwtVerifier checks the tokens of one issuer.
type jwtVerifier struct {
	oidc.AuthenticatorTokenWithHealthCheck
	issuerHash string
}

// verify has a token of this issuer wait for the issuer's first answer, since the server is ready before that comes.
// Readiness cannot wait instead: an issuer may run in the cluster, and need the server to start.
func (v jwtVerifier) verify(ctx context.Context, token string) (*authenticator.Response, bool, error) {
	starting := v.starting()
	found, accepted, err := v.AuthenticateToken(ctx, token)
	if err == nil || !starting {
		return found, accepted, err
	}
	// If time runs out, the second try says what is wrong.
	_ = wait.PollUntilContextCancel(ctx, 10*time.Millisecond, true, func(context.Context) (bool, error) { return !v.starting(), nil })
	return v.AuthenticateToken(ctx, token)
}

// starting reports whether the first request for the issuer's discovery document is still open.
// The library tells that from a failed one only by its words.
func (v jwtVerifier) starting() bool {
	err := v.HealthCheck()
	return err != nil && strings.HasSuffix(err.Error(), "is not initialized")
}
