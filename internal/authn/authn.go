// Package authn finds out who sent a request.
package authn

import (
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/keelson/keelson/internal/pki"
)

// Config says which credentials are accepted.
type Config struct {
	// ClientCAFile and ClientCAs hold the authorities of client certificates.
	ClientCAFile string
	ClientCAs    []*x509.Certificate
	// TokenFile lists static bearer tokens.
	TokenFile string
	// Anonymous lets in a request with no credentials, as system:anonymous.
	Anonymous bool
}

// An Authenticator checks the credentials of requests.
type Authenticator struct {
	clientCAs *x509.CertPool
	tokens    map[string]user.Info
	anonymous user.Info
}

// New reads the files that the configuration names.
func New(config Config) (*Authenticator, error) {
	a := &Authenticator{}
	authorities := config.ClientCAs
	if config.ClientCAFile != "" {
		more, err := pki.ReadCertificates(config.ClientCAFile)
		if err != nil {
			return nil, fmt.Errorf("--client-ca-file: %w", err)
		}
		authorities = slices.Concat(authorities, more)
	}
	if len(authorities) > 0 {
		a.clientCAs = pki.Pool(authorities)
	}
	if config.TokenFile != "" {
		var err error
		if a.tokens, err = readTokenFile(config.TokenFile); err != nil {
			return nil, fmt.Errorf("--token-auth-file: %w", err)
		}
	}
	if config.Anonymous {
		a.anonymous = &user.DefaultInfo{Name: user.Anonymous, Groups: []string{user.AllUnauthenticated}}
	}
	return a, nil
}

// ClientCAs returns the authorities to name in a TLS handshake, or nil if no client certificate is wanted.
func (a *Authenticator) ClientCAs() *x509.CertPool { return a.clientCAs }

// Authenticate returns the user, or why there is none. It takes the token out of the request's headers.
// A request whose only credentials are bad is never anonymous.
func (a *Authenticator) Authenticate(r *http.Request) (user.Info, error) {
	token := takeToken(r)
	who, err := a.byCertificate(r)
	switch {
	case who != nil:
		return who, nil
	case token != "":
		if who := a.tokens[token]; who != nil {
			return who, nil
		}
		return nil, errors.New("invalid bearer token")
	case err == nil && a.anonymous == nil:
		return nil, errors.New("no credentials")
	case err == nil:
		return a.anonymous, nil
	}
	return nil, err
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
