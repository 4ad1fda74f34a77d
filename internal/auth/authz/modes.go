package authz

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/client-go/rest"

	"github.com/keelson/keelson/internal/egress"
	"github.com/keelson/keelson/internal/encoding/configfile"
	"github.com/keelson/keelson/internal/observability/logs"
	"github.com/keelson/keelson/internal/observability/metrics"
	"github.com/keelson/keelson/internal/registry"
)

// Config says which authorizers to ask.
type Config struct {
	// Modes are asked in order, until one has an opinion.
	Modes []string
	// Webhook and PolicyFile are for the modes Webhook and ABAC.
	Webhook    Webhook
	PolicyFile string
	// File is an AuthorizationConfiguration. It takes the place of Modes and Webhook,
	// and FlagsGiven says that the operator has set some of those.
	File       string
	FlagsGiven bool
}

// Webhook says who is asked in the mode of that name.
type Webhook struct {
	// File is a kubeconfig, and Version that of the SubjectAccessReviews sent to its server.
	File, Version string
	// Delegate, in place of both, is an API server to ask.
	Delegate *rest.Config
	// AllowedTTL and RefusedTTL are how long responses are kept.
	AllowedTTL, RefusedTTL time.Duration
}

// Defaults returns kube-apiserver's defaults.
func Defaults() Config {
	return Config{
		Modes:   []string{"AlwaysAllow"},
		Webhook: Webhook{Version: "v1beta1", AllowedTTL: 5 * time.Minute, RefusedTTL: 30 * time.Second},
	}
}

func modes() []string {
	return []string{"AlwaysAllow", "AlwaysDeny", "ABAC", "Webhook", "RBAC", "Node"}
}

// Deps are what a Chain needs besides its settings.
type Deps struct {
	Registry *registry.Registry
	Files    configfile.Watcher
	// Dialer connects to webhooks.
	Dialer egress.Dialer
	// Hook, if set, is a program's own authorizer, and is asked before the configured ones.
	Hook    authorizer.AuthorizerFunc
	Metrics *metrics.Metrics
}

// New returns the chain that is configured, and follows its file if it has one.
func New(config Config, deps Deps) (*Chain, error) {
	c := &Chain{
		rbac: NewRBAC(deps.Registry), registry: deps.Registry, hook: deps.Hook, dial: deps.Dialer,
		log: logs.Limited(deps.Files.Log), metrics: deps.Metrics,
	}
	if config.File != "" {
		if config.FlagsGiven {
			return nil, errors.New("--authorization-config takes the place of --authorization-mode and the --authorization-webhook flags: set one or the other")
		}
		if err := c.follow(config, deps.Files); err != nil {
			return nil, fmt.Errorf("--authorization-config: %w", err)
		}
		return c, nil
	}
	switch {
	case len(config.Modes) == 0:
		return nil, errors.New("--authorization-mode must name at least one mode")
	case slices.Contains(config.Modes, "Webhook") != (config.Webhook.File != "" || config.Webhook.Delegate != nil):
		return nil, errors.New("--authorization-mode=Webhook and --authorization-webhook-config-file go together: set both, or neither")
	case !slices.Contains(config.Modes, "ABAC") && config.PolicyFile != "":
		return nil, errors.New("--authorization-policy-file needs --authorization-mode=ABAC")
	}
	links := make([]link, len(config.Modes))
	for i, mode := range config.Modes {
		if slices.Contains(config.Modes[:i], mode) {
			return nil, fmt.Errorf("--authorization-mode names %s twice", mode)
		}
		var err error
		if links[i], err = c.newLink(mode, config); err != nil {
			return nil, err
		}
	}
	c.setLinks(links)
	return c, nil
}

func (c *Chain) newLink(mode string, config Config) (link, error) {
	switch mode {
	case "RBAC":
		return c.rbac, nil
	case "Node":
		return newNodeGraph(c.registry), nil
	case "AlwaysAllow", "AlwaysDeny":
		return always(mode == "AlwaysAllow"), nil
	case "ABAC":
		if config.PolicyFile == "" {
			return nil, errors.New("the mode ABAC needs --authorization-policy-file")
		}
		return readPolicies(config.PolicyFile)
	case "Webhook":
		hook, err := c.newRemote("default", config.Webhook)
		if err != nil {
			return nil, fmt.Errorf("--authorization-webhook-config-file: %w", err)
		}
		return hook, nil
	}
	return nil, fmt.Errorf("--authorization-mode: there is no mode %q: choose among %s", mode, strings.Join(modes(), ", "))
}

func (w *Webhook) connect(dial egress.Dialer) (*egress.Reviewer, error) {
	if w.Delegate != nil {
		w.Version = "v1"
		return egress.NewReviewer(w.Delegate, "/apis/authorization.k8s.io/v1/subjectaccessreviews")
	}
	connection, err := egress.ReadKubeconfig(w.File, dial)
	if err != nil {
		return nil, err
	}
	return egress.NewReviewer(connection, "")
}
