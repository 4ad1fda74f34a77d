// Package authn finds out who sent a request.
package authn

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/keelson/keelson/internal/auth/pki"
	"github.com/keelson/keelson/internal/auth/serviceaccount"
	"github.com/keelson/keelson/internal/egress"
	"github.com/keelson/keelson/internal/encoding/configfile"
	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/observability/metrics"
	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/request"
)

// Config says which credentials are accepted.
type Config struct {
	// ClientCAFile and ClientCAs hold the CAs of client certificates.
	ClientCAFile string
	ClientCAs    []*x509.Certificate
	FrontProxy   FrontProxy
	// TokenFile lists static bearer tokens.
	TokenFile       string
	ServiceAccounts serviceaccount.Config
	BootstrapTokens bool
	OIDC            OIDC
	Webhook         Webhook
	// Anonymous lets in a request with no credentials, as system:anonymous.
	// AnonymousGiven says that this is the operator's choice, and not a default.
	Anonymous, AnonymousGiven bool
	// File is an AuthenticationConfiguration.
	File string
}

// Defaults returns kube-apiserver's defaults.
func Defaults() Config {
	return Config{
		Anonymous:       true,
		ServiceAccounts: serviceaccount.Config{Extend: true, Lookup: true},
		OIDC:            OIDC{UsernameClaim: "sub", SigningAlgorithms: []string{"RS256"}},
		Webhook:         Webhook{Version: "v1beta1", CacheTTL: 2 * time.Minute},
	}
}

// An Authenticator checks the credentials of requests.
type Authenticator struct {
	// Accounts issues the service account tokens that are accepted.
	Accounts *serviceaccount.Tokens

	registry         *registry.Registry
	level            level.Level
	hook             Hook
	metrics          *metrics.Metrics
	clients, proxies trust
	frontProxy       FrontProxy
	sources          []tokenSource
	anonymous        anonymity
}

// anonymity says where a request needs no credentials: nowhere, at some paths, or everywhere.
type anonymity struct {
	enabled bool
	paths   []string
}

// A Hook is a program's own authenticator. It returns nil and no error for a request that it does not know.
type Hook func(r *http.Request) (user.Info, error)

// Deps are what an Authenticator needs besides its settings.
type Deps struct {
	Registry *registry.Registry
	Files    configfile.Watcher
	// Network connects to the webhook and to issuers.
	Network egress.Network
	// Hook, if set, is asked first.
	Hook Hook
	// Authority, if set, is the server's own CA, whose clients are known besides those of the settings' CAs.
	Authority *pki.Authority
	// Origin, in a fork, has the keys that service account tokens are signed with.
	Origin  *serviceaccount.Tokens
	Metrics *metrics.Metrics
}

// New reads the files that the configuration names, and follows those that may change.
// The authenticator works until ctx ends.
func New(ctx context.Context, config Config, deps Deps) (*Authenticator, error) {
	a := &Authenticator{
		registry: deps.Registry, level: deps.Registry.Level(), hook: deps.Hook, metrics: deps.Metrics,
		frontProxy: config.FrontProxy, anonymous: anonymity{enabled: config.Anonymous},
	}
	a.clients.own = deps.Authority
	if err := a.clients.follow(deps.Files, config.ClientCAFile, config.ClientCAs); err != nil {
		return nil, fmt.Errorf("--client-ca-file: %w", err)
	}
	if err := config.FrontProxy.validate(a.level); err != nil {
		return nil, err
	}
	if err := a.proxies.follow(deps.Files, config.FrontProxy.CAFile, config.FrontProxy.CAs); err != nil {
		return nil, fmt.Errorf("--requestheader-client-ca-file: %w", err)
	}
	if err := a.checkSharedCA(); err != nil {
		return nil, err
	}
	return a, a.addTokenSources(ctx, config, deps)
}

// ErrNoCredentials is why a request that has none is refused.
var ErrNoCredentials = errors.New("no credentials")

// Authenticate returns the user, or why there is none. It takes the credentials out of the request's headers.
// A request whose only credentials are bad is never anonymous.
func (a *Authenticator) Authenticate(r *request.Request) (user.Info, error) {
	defer a.frontProxy.strip(r.Header)
	// The hook sees the credentials, so it comes before they are taken out.
	who, err := a.byHook(r.Request)
	headerToken := takeHeaderToken(r.Request)
	protocolToken, protocolErr := takeProtocolToken(r.Request)
	if who != nil || err != nil {
		return who, err
	}
	who, err = a.byCertificate(r.Request)
	if who != nil {
		return who, nil
	}
	for _, token := range [...]string{headerToken, protocolToken} {
		if token == "" {
			continue
		}
		found, refusal := a.Review(r.Context(), token, nil, &r.Notes)
		if refusal == nil {
			return found.User, nil
		}
		err = refusal
	}
	if err := errors.Join(err, protocolErr); err != nil {
		return nil, err
	}
	if a.anonymous.enabled && (len(a.anonymous.paths) == 0 || slices.Contains(a.anonymous.paths, r.URL.Path)) {
		return &user.DefaultInfo{Name: user.Anonymous, Groups: []string{user.AllUnauthenticated}}, nil
	}
	return nil, ErrNoCredentials
}

func (a *Authenticator) byHook(r *http.Request) (user.Info, error) {
	if a.hook == nil {
		return nil, nil
	}
	who, err := a.hook(r)
	if who == nil || err != nil {
		return nil, err
	}
	return authenticated(&user.DefaultInfo{Name: who.GetName(), UID: who.GetUID(), Groups: who.GetGroups(), Extra: who.GetExtra()}), nil
}

// authenticated adds the group that every known user is in.
func authenticated(who *user.DefaultInfo) user.Info {
	if who.Name != user.Anonymous && !slices.Contains(who.Groups, user.AllAuthenticated) && !slices.Contains(who.Groups, user.AllUnauthenticated) {
		who.Groups = append(slices.Clip(who.Groups), user.AllAuthenticated)
	}
	return who
}
