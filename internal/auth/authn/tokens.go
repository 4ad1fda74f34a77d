package authn

import (
	"context"
	"errors"
	"fmt"

	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/apiserver/pkg/authentication/authenticator"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/keelson/keelson/internal/auth/serviceaccount"
	"github.com/keelson/keelson/internal/encoding/configfile"
	"github.com/keelson/keelson/internal/registry"
)

// A tokenSource returns a token's user, and those of the audiences that it is for.
// It returns nil and no error for a token that it does not know.
type tokenSource func(ctx context.Context, token string, audiences []string, notes *registry.Notes) (*authenticator.Response, error)

// A lookup is a source of tokens that have no audience of their own.
type lookup func(ctx context.Context, token string) (user.Info, error)

func (a *Authenticator) addTokenSources(ctx context.Context, config Config, reg *registry.Registry, files configfile.Watcher) (err error) {
	if a.Accounts, err = serviceaccount.New(config.ServiceAccounts, reg, files.Log); err != nil {
		return err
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
		a.addLookup(bootstrapTokens(reg))
	}
	if err := a.addIssuers(ctx, config, files); err != nil {
		return err
	}
	if config.Webhook.File == "" && config.Webhook.Delegate == nil {
		return nil
	}
	hook, err := newTokenWebhook(config.Webhook, a.Accounts.Audiences())
	if err != nil {
		return fmt.Errorf("--authentication-token-webhook-config-file: %w", err)
	}
	a.sources = append(a.sources, hook.review)
	return nil
}

// addLookup adds a source whose tokens are for the API itself, and no other audience.
func (a *Authenticator) addLookup(find lookup) {
	a.sources = append(a.sources, func(ctx context.Context, token string, audiences []string, _ *registry.Notes) (*authenticator.Response, error) {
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
// The audiences default to the API's own. The answer is shared, and must not be changed.
func (a *Authenticator) Review(ctx context.Context, token string, audiences []string, notes *registry.Notes) (*authenticator.Response, error) {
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
