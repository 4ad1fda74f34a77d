package admission

import "github.com/keelson/keelson/internal/admission/webhooks"

func (c Config) webhooks() webhooks.Config {
	return webhooks.Config{Registry: c.Registry, Authorizer: c.Authorizer, Caller: c.Webhooks, Log: c.Log}
}

func mutatingWebhooks(config Config) Plugin {
	return Plugin{Mutate: webhooks.Mutating(config.webhooks(), config.earlier.Mutate)}
}

func validatingWebhooks(config Config) Plugin {
	return Plugin{Validate: webhooks.Validating(config.webhooks())}
}
