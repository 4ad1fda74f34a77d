package plugins

import (
	"github.com/keelson/keelson/internal/admission"
	"github.com/keelson/keelson/internal/admission/plugins/noderestriction"
	"github.com/keelson/keelson/internal/admission/plugins/podsecurity"
	"github.com/keelson/keelson/internal/admission/plugins/resourcequota"
	"github.com/keelson/keelson/internal/admission/policy"
	"github.com/keelson/keelson/internal/admission/webhook"
	"github.com/keelson/keelson/internal/observability/logs"
	"github.com/keelson/keelson/internal/resource"
)

func (c inputs) webhooks() webhook.Config {
	return webhook.Config{
		Registry: c.Registry, Authorizer: c.Authorizer, Caller: c.Webhooks, Credentials: c.credentials, Log: logs.Limited(c.Log), Metrics: c.Metrics,
	}
}

func mutatingWebhooks(in inputs) admission.Plugin {
	return admission.Plugin{MutateTwice: webhook.Mutating(in.webhooks(), in.manifests)}
}

func validatingWebhooks(in inputs) admission.Plugin {
	return admission.Plugin{Validate: webhook.Validating(in.webhooks(), in.manifests)}
}

func validatingPolicies(in inputs) admission.Plugin {
	return admission.Plugin{Validate: policy.Validating(in.Registry, in.Authorizer, in.manifests)}
}

func mutatingPolicies(in inputs) admission.Plugin {
	return admission.Plugin{MutateTwice: policy.Mutating(in.Registry, in.Authorizer, in.manifests)}
}

// paramAccess cannot be switched off, since a policy that is stored now may be enforced later.
func paramAccess(in inputs) admission.Plugin {
	return admission.Plugin{Validate: func(a *resource.Attributes) error { return policy.RequireParamAccess(a, in.Authorizer) }}
}

func podSecurity(in inputs) admission.Plugin {
	return admission.Plugin{Validate: podsecurity.Validating(in.Registry.Level().Release(), in.settings.podSecurity, in.Metrics)}
}

func resourceQuota(in inputs) admission.Plugin {
	return admission.Plugin{Validate: resourcequota.Validating(in.Registry, in.settings.quota)}
}

func nodeRestriction(in inputs) admission.Plugin {
	return admission.Plugin{Mutate: func(a *resource.Attributes) error { return noderestriction.Admit(a, in.Authorizer) }}
}
