package authn

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	authenticationv1 "k8s.io/api/authentication/v1"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/apiserver/pkg/authentication/authenticator"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/keelson/keelson/internal/auth/serviceaccount"
	"github.com/keelson/keelson/internal/egress"
	"github.com/keelson/keelson/internal/resource"
)

// A tokenSource returns a token's user, and those of the audiences that it is for.
// It returns nil and no error for a token that it does not know.
type tokenSource func(ctx context.Context, token string, audiences []string, notes *resource.Notes) (*authenticator.Response, error)

// A lookup is a source of tokens that have no audience of their own.
type lookup func(ctx context.Context, token string) (user.Info, error)

func (a *Authenticator) addTokenSources(ctx context.Context, config Config, deps Deps) (err error) {
	if a.Accounts, err = serviceaccount.New(config.ServiceAccounts, deps.Registry, deps.Files.Log, deps.Origin); err != nil {
		return err
	}
	if config.ServiceAccounts.SigningEndpoint != "" && deps.Origin == nil {
		deps.Files.Spawn(a.Accounts.FollowSigner)
	}
	if config.TokenFile != "" {
		tokens, err := readTokenFile(config.TokenFile)
		if err != nil {
			return fmt.Errorf("--token-auth-file: %w", err)
		}
		a.addLookup(func(_ context.Context, token string) (user.Info, error) { return tokens[token], nil })
	}
	a.sources = append(a.sources, a.Accounts.Verify)
	if config.BootstrapTokens {
		a.addLookup(bootstrapTokens(deps.Registry))
	}
	if err := a.addIssuers(ctx, config, deps.Files, deps.Network); err != nil {
		return err
	}
	if config.Webhook.File == "" && config.Webhook.Delegate == nil {
		return nil
	}
	hook, err := newTokenWebhook(config.Webhook, a.Accounts.Audiences(), deps.Network.Dialer(egress.ControlPlane), deps.Files.Log)
	if err != nil {
		return fmt.Errorf("--authentication-token-webhook-config-file: %w", err)
	}
	a.sources = append(a.sources, hook.review)
	return nil
}

// addLookup adds a source whose tokens are for the API itself, and no other audience.
func (a *Authenticator) addLookup(find lookup) {
	a.sources = append(a.sources, func(ctx context.Context, token string, audiences []string, _ *resource.Notes) (*authenticator.Response, error) {
		who, err := find(ctx, token)
		if who == nil {
			return nil, err
		}
		if shared := serviceaccount.CommonAudiences(audiences, a.Accounts.Audiences()); len(shared) > 0 {
			return &authenticator.Response{User: who, Audiences: shared}, nil
		}
		return nil, nil
	})
}

var errBadToken = errors.New("invalid bearer token")

// Review returns a token's user and those of the audiences that it is for, or why it is not accepted.
// The audiences default to the API's own. The response is shared, and must not be changed.
func (a *Authenticator) Review(ctx context.Context, token string, audiences []string, notes *resource.Notes) (*authenticator.Response, error) {
	if len(audiences) == 0 {
		audiences = a.Accounts.Audiences()
	}
	var errs []error
	for _, source := range a.sources {
		found, err := source(ctx, token, audiences, notes)
		if err != nil {
			errs = append(errs, err)
		} else if found != nil {
			return found, nil
		}
	}
	return nil, utilerrors.NewAggregate(append([]error{errBadToken}, errs...))
}

// ReviewToken implements resource.Tokens. The hook is shown a request that has the token and nothing else.
func (a *Authenticator) ReviewToken(req *resource.Request, token string, audiences []string) (*authenticator.Response, error) {
	common := a.Audiences()
	if len(audiences) > 0 {
		common = serviceaccount.CommonAudiences(common, audiences)
	}
	if len(common) > 0 {
		bare := &http.Request{URL: &url.URL{}, Header: http.Header{"Authorization": {"Bearer " + token}}}
		who, err := a.byHook(bare.WithContext(req.Context))
		if err != nil {
			return nil, err
		}
		if who != nil {
			return &authenticator.Response{User: who, Audiences: common}, nil
		}
	}
	return a.Review(req.Context, token, audiences, nil)
}

// IssueToken implements resource.Tokens.
func (a *Authenticator) IssueToken(req *resource.Request, asked *authenticationv1.TokenRequest) error {
	return a.Accounts.Issue(req, asked)
}

// Audiences implements resource.Tokens.
func (a *Authenticator) Audiences() []string { return a.Accounts.Audiences() }
