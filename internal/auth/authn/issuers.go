package authn

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apiserver/pkg/apis/apiserver"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/server/egressselector"
	"k8s.io/apiserver/plugin/pkg/authenticator/token/oidc"

	"github.com/keelson/keelson/internal/egress"
)

// issuers accepts the JWTs of outside issuers.
type issuers struct {
	// reserved are the issuers of service account tokens, which no other may claim to be.
	reserved []string
	network  egress.Network
	current  atomic.Pointer[issuerSet]
}

type issuerSet struct {
	verifiers []oidc.AuthenticatorTokenWithHealthCheck
	users     egress.ResponseCache[user.Info]
	retire    context.CancelFunc
}

const (
	// jwtCacheTTL is how long a JWT is accepted without another look.
	jwtCacheTTL = 10 * time.Second
	// issuerTimeout is how long a reload waits for the issuers to answer.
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
		set.verifiers = append(set.verifiers, verifier)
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
	return set.users.GetOrLoad(token, func() (user.Info, time.Duration, error) {
		for _, verifier := range set.verifiers {
			switch found, accepted, err := verifier.AuthenticateToken(ctx, token); {
			case err != nil:
				return nil, 0, err
			case accepted:
				u := found.User
				return authenticated(&user.DefaultInfo{Name: u.GetName(), UID: u.GetUID(), Groups: u.GetGroups(), Extra: u.GetExtra()}), jwtCacheTTL, nil
			}
		}
		return nil, 0, nil
	})
}
