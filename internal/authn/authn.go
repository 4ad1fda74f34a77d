// Package authn finds out who sent a request.
package authn

import (
	"context"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/keelson/keelson/internal/authn/accounts"
	"github.com/keelson/keelson/internal/configfile"
	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/request"
)

// Config says which credentials are accepted.
type Config struct {
	// ClientCAFile and ClientCAs hold the authorities of client certificates.
	ClientCAFile string
	ClientCAs    []*x509.Certificate
	FrontProxy   FrontProxy
	// TokenFile lists static bearer tokens.
	TokenFile       string
	ServiceAccounts accounts.Config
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
		ServiceAccounts: accounts.Config{Extend: true, Lookup: true},
		OIDC:            OIDC{UsernameClaim: "sub", SigningAlgorithms: []string{"RS256"}},
		Webhook:         Webhook{Version: "v1beta1", CacheTTL: 2 * time.Minute},
	}
}

// An Authenticator checks the credentials of requests.
type Authenticator struct {
	// Accounts issues the service account tokens that are accepted.
	Accounts *accounts.Tokens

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

// New reads the files that the configuration names, and follows those that may change.
// The authenticator works until ctx ends.
func New(ctx context.Context, config Config, g *registry.Registry, files configfile.Watcher) (*Authenticator, error) {
	a := &Authenticator{frontProxy: config.FrontProxy, anonymous: anonymity{enabled: config.Anonymous}}
	if err := a.clients.follow(files, config.ClientCAFile, config.ClientCAs); err != nil {
		return nil, fmt.Errorf("--client-ca-file: %w", err)
	}
	if err := config.FrontProxy.validate(); err != nil {
		return nil, err
	}
	if err := a.proxies.follow(files, config.FrontProxy.CAFile, config.FrontProxy.CAs); err != nil {
		return nil, fmt.Errorf("--requestheader-client-ca-file: %w", err)
	}
	return a, a.addTokenSources(ctx, config, g, files)
}

// Authenticate returns the user, or why there is none. It takes the credentials out of the request's headers.
// A request whose only credentials are bad is never anonymous.
func (a *Authenticator) Authenticate(r *request.Request) (user.Info, error) {
	defer a.frontProxy.strip(r.Header)
	token := takeToken(r.Request)
	who, err := a.byCertificate(r.Request)
	switch {
	case who != nil:
		return who, nil
	case token != "":
		found, err := a.Review(r.Context(), token, nil, &r.Notes)
		if err != nil {
			return nil, err
		}
		return found.User, nil
	case err != nil:
		return nil, err
	case a.anonymous.enabled && (len(a.anonymous.paths) == 0 || slices.Contains(a.anonymous.paths, r.URL.Path)):
		return &user.DefaultInfo{Name: user.Anonymous, Groups: []string{user.AllUnauthenticated}}, nil
	}
	return nil, errors.New("no credentials")
}

// takeToken returns the bearer token, which a browser's WebSocket can send only as a subprotocol.
func takeToken(r *http.Request) (token string) {
	if header := r.Header["Authorization"]; len(header) > 0 {
		scheme, rest, _ := strings.Cut(strings.TrimSpace(header[0]), " ")
		if strings.EqualFold(scheme, "bearer") {
			token, _, _ = strings.Cut(rest, " ")
		}
		delete(r.Header, "Authorization")
	}
	const protocolHeader, prefix = "Sec-Websocket-Protocol", "base64url.bearer.authorization.k8s.io."
	if offered := r.Header[protocolHeader]; len(offered) > 0 {
		var protocols []string
		for protocol := range strings.SplitSeq(strings.Join(offered, ","), ",") {
			protocol = strings.TrimSpace(protocol)
			if encoded, found := strings.CutPrefix(protocol, prefix); !found {
				protocols = append(protocols, protocol)
			} else if decoded, err := base64.RawURLEncoding.DecodeString(encoded); err == nil && token == "" {
				token = string(decoded)
			}
		}
		r.Header.Set(protocolHeader, strings.Join(protocols, ","))
	}
	return token
}

// authenticated adds the group that every known user is in.
func authenticated(who *user.DefaultInfo) user.Info {
	if who.Name != user.Anonymous && !slices.Contains(who.Groups, user.AllAuthenticated) && !slices.Contains(who.Groups, user.AllUnauthenticated) {
		who.Groups = append(slices.Clip(who.Groups), user.AllAuthenticated)
	}
	return who
}
