// Package serviceaccount issues and verifies the tokens of service accounts.
package serviceaccount

import (
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/lru"

	"github.com/keelson/keelson/internal/apis/core"
	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/registry/client"
)

// Config says how tokens are signed, and which are accepted.
type Config struct {
	// Issuers are all accepted, and the first is named in new tokens.
	Issuers []string
	// Audiences are the names of the API itself. They default to Issuers.
	Audiences      []string
	KeyFiles       []string
	SigningKeyFile string
	// SigningEndpoint, in place of both, is the Unix socket of an external signer.
	SigningEndpoint string
	// OwnKeyFile is where a key is kept, from its first use, if there is no SigningKeyFile.
	// Without either, tokens end with the server.
	OwnKeyFile string
	// MaxExpiration, unless 0, shortens longer requests.
	MaxExpiration time.Duration
	// Extend lets a kubelet's default tokens outlive their stated expiry.
	Extend bool
	// Lookup requires that a legacy token's Secret still exists.
	Lookup bool
	// JWKSURI is where discovery says that the keys are.
	JWKSURI string
}

const (
	defaultIssuer = "https://kubernetes.default.svc.cluster.local"
	// maxVerified bounds the tokens whose signatures need no second check.
	maxVerified = 8192
)

// Tokens issues and verifies service account tokens.
type Tokens struct {
	config   Config
	log      *slog.Logger
	registry *registry.Registry
	now      func() time.Time
	keys     func() (*keyring, error)
	verified *lru.Cache
	// One of own and external is set, by who has the private key.
	own      *ownKeys
	external *externalSigner

	accounts client.Client[*corev1.ServiceAccount]
	pods     client.Client[*corev1.Pod]
	secrets  client.Client[*corev1.Secret]
	nodes    client.Client[*corev1.Node]
}

// New reads the keys that the configuration names, or shares those of origin if that is not nil.
func New(config Config, reg *registry.Registry, log *slog.Logger, origin *Tokens) (*Tokens, error) {
	if len(config.Issuers) == 0 {
		config.Issuers = []string{defaultIssuer}
	}
	if len(config.Audiences) == 0 {
		config.Audiences = config.Issuers
	}
	if err := config.validate(); err != nil {
		return nil, err
	}
	t := &Tokens{
		config: config, log: log, registry: reg, now: reg.Now, verified: lru.New(maxVerified),
		accounts: client.For[*corev1.ServiceAccount](reg), pods: client.For[*corev1.Pod](reg),
		secrets: client.For[*corev1.Secret](reg), nodes: client.For[*corev1.Node](reg),
	}
	if config.SigningEndpoint != "" {
		if err := t.useSigner(origin); err != nil {
			return nil, fmt.Errorf("--service-account-signing-endpoint: %w", err)
		}
		return t, nil
	}
	t.own = &ownKeys{config: config}
	if origin != nil {
		t.own = origin.own
	}
	t.keys = t.own.get
	if config.SigningKeyFile == "" && len(config.KeyFiles) == 0 {
		return t, nil
	}
	_, err := t.keys()
	return t, err
}

func (c Config) validate() error {
	for i, issuer := range c.Issuers {
		_, err := url.Parse(issuer)
		switch {
		case issuer == "":
			return errors.New("--service-account-issuer must not be empty")
		case err != nil && strings.Contains(issuer, ":"):
			return fmt.Errorf("--service-account-issuer has a colon, so it must be a URL: %w", err)
		case slices.Contains(c.Issuers[:i], issuer):
			return fmt.Errorf("--service-account-issuer %q is given twice", issuer)
		}
	}
	if c.SigningEndpoint != "" && (c.SigningKeyFile != "" || len(c.KeyFiles) > 0) {
		return errors.New("--service-account-signing-endpoint takes the place of --service-account-signing-key-file and --service-account-key-file: set one or the others")
	}
	if c.MaxExpiration != 0 && (c.MaxExpiration < time.Hour || c.MaxExpiration > core.MaxTokenSeconds*time.Second) {
		return errors.New("--service-account-max-token-expiration must be between 1 hour and 2^32 seconds")
	}
	if keys, err := url.Parse(c.JWKSURI); c.JWKSURI != "" && (err != nil || keys.Scheme != "https") {
		return fmt.Errorf("--service-account-jwks-uri is %q: it must be an https URL", c.JWKSURI)
	}
	return nil
}

// Issuers returns the issuers that are accepted.
func (t *Tokens) Issuers() []string { return t.config.Issuers }

// Audiences returns the names of the API itself.
func (t *Tokens) Audiences() []string { return t.config.Audiences }

// CommonAudiences returns the audiences that are in both lists, in the order of the first.
func CommonAudiences(audiences, others []string) (shared []string) {
	for _, audience := range audiences {
		if slices.Contains(others, audience) {
			shared = append(shared, audience)
		}
	}
	return shared
}
