package flags

import (
	"fmt"
	"strings"

	"github.com/spf13/pflag"
	cliflag "k8s.io/component-base/cli/flag"

	"github.com/keelson/keelson/internal/auth/authn"
	"github.com/keelson/keelson/internal/auth/authz"
	"github.com/keelson/keelson/internal/config"
)

func addAuthFlags(f *pflag.FlagSet, c *config.Config) {
	addAuthenticationFlags(f, &c.Authentication)
	addAuthorizationFlags(f, &c.Authorization)
	f.Var(cliflag.NewNamedCertKeyArray(&c.TLS.Named), "tls-sni-cert-key", "A certificate for clients that ask for certain hosts, as in a.crt,a.key or a.crt,a.key:*.example.com,example.com. May be repeated.")
	f.Int32SliceVar(&c.TLS.Curves, "tls-curve-preferences", nil, "From 1.36, the key exchanges that are allowed, by their numbers in Go's crypto/tls, as in 4588,29.")
	f.StringSliceVar(&c.TLS.MoreNames, "tls-san", nil, "Further names and addresses for the certificate that the server makes itself.")
	f.StringVar(&c.TLS.MinVersion, "tls-min-version", "", "The oldest version of TLS accepted, from VersionTLS10 to VersionTLS13. The default is VersionTLS12.")
	f.StringSliceVar(&c.TLS.CipherSuites, "tls-cipher-suites", nil, "The cipher suites accepted below TLS 1.3. The default is Go's.")
	f.StringVar(&c.ExternalHostname, "external-hostname", "", "The host at which OpenID discovery says that the keys are. The default is the advertised address.")
}

func addAuthenticationFlags(f *pflag.FlagSet, c *authn.Config) {
	f.StringVar(&c.ClientCAFile, "client-ca-file", "", "CAs of client certificates, whose common name is the user and whose organizations are the groups.")
	f.StringVar(&c.TokenFile, "token-auth-file", "", `A file of lines such as: token,user,uid,"group1,group2".`)
	f.BoolVar(&c.BootstrapTokens, "enable-bootstrap-token-auth", false, "Accept the tokens in kube-system's Secrets of type bootstrap.kubernetes.io/token.")
	f.StringVar(&c.File, "authentication-config", "", "An AuthenticationConfiguration: issuers of JWTs, and where anonymous requests are let in.")
	f.BoolVar(&c.Anonymous, "anonymous-auth", c.Anonymous, "Treat a request without credentials as from system:anonymous.")
	noteGiven(f, "anonymous-auth", &c.AnonymousGiven)

	accounts := &c.ServiceAccounts
	f.StringSliceVar(&accounts.Audiences, "api-audiences", nil, "The audiences, one of which a token must be for. The default is the service account issuers.")
	f.StringArrayVar(&accounts.Issuers, "service-account-issuer", nil, "The issuer of service account tokens. If repeated, the first issues and all are accepted.")
	f.StringArrayVar(&accounts.KeyFiles, "service-account-key-file", nil, "Keys or certificates, RSA or ECDSA, that verify service account tokens. May be repeated.")
	f.StringVar(&accounts.SigningKeyFile, "service-account-signing-key-file", "", "The key that signs service account tokens. By default the server makes its own.")
	f.StringVar(&accounts.SigningEndpoint, "service-account-signing-endpoint", "", "The Unix socket of an external signer, in place of the two flags for key files. A name that begins with @ is abstract.")
	f.StringVar(&accounts.JWKSURI, "service-account-jwks-uri", "", "The URL at which OpenID discovery says that the keys are.")
	f.DurationVar(&accounts.MaxExpiration, "service-account-max-token-expiration", 0, "The longest life of a service account token.")
	f.BoolVar(&accounts.Extend, "service-account-extend-token-expiration", accounts.Extend, "Let the tokens in pods' default volumes last a year, for clients that never read them again.")
	f.BoolVar(&accounts.Lookup, "service-account-lookup", accounts.Lookup, "Accept a legacy token only while its Secret exists.")

	proxy := &c.FrontProxy
	f.StringVar(&proxy.CAFile, "requestheader-client-ca-file", "", "CAs of the proxies that may name a request's user in its headers.")
	f.StringSliceVar(&proxy.AllowedNames, "requestheader-allowed-names", nil, "The common names that those proxies may have. The default is any.")
	f.StringSliceVar(&proxy.UsernameHeaders, "requestheader-username-headers", nil, "Headers that hold the user's name, such as X-Remote-User.")
	f.StringSliceVar(&proxy.UIDHeaders, "requestheader-uid-headers", nil, "Headers that hold the user's UID. One must be X-Remote-Uid.")
	f.StringSliceVar(&proxy.GroupHeaders, "requestheader-group-headers", nil, "Headers that hold the user's groups, such as X-Remote-Group.")
	f.StringSliceVar(&proxy.ExtraPrefixes, "requestheader-extra-headers-prefix", nil, "Prefixes of the headers that hold the user's extras, such as X-Remote-Extra-.")

	oidc := &c.OIDC
	f.StringVar(&oidc.IssuerURL, "oidc-issuer-url", "", "The https URL of an OpenID issuer whose ID tokens are accepted.")
	f.StringVar(&oidc.ClientID, "oidc-client-id", "", "The audience that ID tokens must have.")
	f.StringVar(&oidc.CAFile, "oidc-ca-file", "", "CAs of the issuer's certificate. The default is the machine's.")
	f.StringVar(&oidc.UsernameClaim, "oidc-username-claim", oidc.UsernameClaim, "The claim that holds the user's name.")
	f.StringVar(&oidc.UsernamePrefix, "oidc-username-prefix", "", "A prefix for users' names, or - for none. The default is the issuer's URL and #, unless the claim is email.")
	f.StringVar(&oidc.GroupsClaim, "oidc-groups-claim", "", "The claim that holds the user's groups.")
	f.StringVar(&oidc.GroupsPrefix, "oidc-groups-prefix", "", "A prefix for groups.")
	f.StringSliceVar(&oidc.SigningAlgorithms, "oidc-signing-algs", oidc.SigningAlgorithms, "The algorithms accepted, among RS, ES and PS of 256, 384 or 512.")
	f.Var(claims{&oidc.RequiredClaims}, "oidc-required-claim", "A claim and the value that it must have. May be repeated.")
	noteGiven(f, "oidc-", &oidc.Given)

	hook := &c.Webhook
	f.StringVar(&hook.File, "authentication-token-webhook-config-file", "", "A kubeconfig whose server is asked about tokens.")
	f.Var(choice{&hook.Version, []string{"v1", "v1beta1"}}, "authentication-token-webhook-version", "The version of the TokenReviews sent to it.")
	f.DurationVar(&hook.CacheTTL, "authentication-token-webhook-cache-ttl", hook.CacheTTL, "How long its answers are kept.")
}

func addAuthorizationFlags(f *pflag.FlagSet, c *authz.Config) {
	f.StringSliceVar(&c.Modes, "authorization-mode", c.Modes, "The authorizers to ask, in order, among Node, RBAC, Webhook, ABAC, AlwaysAllow and AlwaysDeny.")
	f.StringVar(&c.File, "authorization-config", "", "An AuthorizationConfiguration, in place of --authorization-mode and the webhook's flags.")
	f.StringVar(&c.PolicyFile, "authorization-policy-file", "", "The policies of the mode ABAC, one in JSON on each line.")
	hook := &c.Webhook
	f.StringVar(&hook.File, "authorization-webhook-config-file", "", "A kubeconfig whose server is asked in the mode Webhook.")
	f.Var(choice{&hook.Version, []string{"v1", "v1beta1"}}, "authorization-webhook-version", "The version of the SubjectAccessReviews sent to it.")
	f.DurationVar(&hook.AllowedTTL, "authorization-webhook-cache-authorized-ttl", hook.AllowedTTL, "How long its permissions are kept.")
	f.DurationVar(&hook.RefusedTTL, "authorization-webhook-cache-unauthorized-ttl", hook.RefusedTTL, "How long its refusals are kept.")
	noteGiven(f, "authorization-mode", &c.FlagsGiven)
	noteGiven(f, "authorization-webhook-", &c.FlagsGiven)
}

// noteGiven has each flag whose name begins with the prefix set given, when it is itself set.
func noteGiven(f *pflag.FlagSet, prefix string, given *bool) {
	f.VisitAll(func(flag *pflag.Flag) {
		if strings.HasPrefix(flag.Name, prefix) {
			flag.Value = noted{flag.Value, given}
		}
	})
}

type noted struct {
	pflag.Value
	given *bool
}

func (n noted) Set(text string) error {
	*n.given = true
	return n.Value.Set(text)
}

// claims are key=value pairs, one to a flag, since a value may have commas.
type claims struct{ value *map[string]string }

func (claims) Type() string   { return "key=value" }
func (claims) String() string { return "" }

func (c claims) Set(text string) error {
	key, value, found := strings.Cut(text, "=")
	if !found {
		return fmt.Errorf("it must be a claim and its value, as in %s=value", key)
	}
	if *c.value == nil {
		*c.value = map[string]string{}
	}
	(*c.value)[strings.TrimSpace(key)] = strings.TrimSpace(value)
	return nil
}
