package admission

import (
	"github.com/keelson/keelson/internal/admission/plugins/noderestriction"
	"github.com/keelson/keelson/internal/admission/plugins/podsecurity"
	"github.com/keelson/keelson/internal/admission/plugins/resourcequota"
	"github.com/keelson/keelson/internal/admission/policy"
	"github.com/keelson/keelson/internal/admission/webhook"
	"github.com/keelson/keelson/internal/registry"
)

func (c Config) webhooks() webhook.Config {
	return webhook.Config{Registry: c.Registry, Authorizer: c.Authorizer, Caller: c.Webhooks, Log: c.Log, Metrics: c.Metrics}
}

func mutatingWebhooks(config Config) Plugin {
	return Plugin{Mutate: webhook.Mutating(config.webhooks(), config.earlier.Mutate)}
}

func validatingWebhooks(config Config) Plugin {
	return Plugin{Validate: webhook.Validating(config.webhooks())}
}

func validatingPolicies(config Config) Plugin {
	return Plugin{Validate: policy.Validating(config.Registry, config.Authorizer)}
}

// paramAccess cannot be switched off, since a policy that is stored now may be enforced later.
func paramAccess(config Config) Plugin {
	return Plugin{Validate: func(a *registry.Attributes) error { return policy.RequireParamAccess(a, config.Authorizer) }}
}

func podSecurity(config Config) Plugin {
	return Plugin{Validate: podsecurity.Validating(config.settings.podSecurity)}
}

func resourceQuota(config Config) Plugin {
	return Plugin{Validate: resourcequota.Validating(config.Registry, config.settings.quota)}
}

func nodeRestriction(config Config) Plugin {
	return Plugin{Mutate: func(a *registry.Attributes) error { return noderestriction.Admit(a, config.Authorizer) }}
}
