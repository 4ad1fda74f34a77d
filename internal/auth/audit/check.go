package audit

import (
	"fmt"
	"log/slog"

	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/observability/metrics"
	"github.com/keelson/keelson/internal/storage/durable"
)

// Check returns all that New would refuse, and creates no log. Some of the errors may be nil.
func Check(config Config, l level.Level, log *slog.Logger) []error {
	if config.PolicyFile == "" {
		return nil
	}
	var errs []error
	if _, err := readPolicy(l, config.PolicyFile); err != nil {
		errs = append(errs, fmt.Errorf("--audit-policy-file: %w", err))
	}
	if path := config.Log.Path; path != "" && path != "-" {
		config.Log.Path = "-"
		if err := durable.MayWrite(path); err != nil {
			errs = append(errs, fmt.Errorf("cannot write the audit log (%w): check --audit-log-path", err))
		}
	}
	trial, trouble := &Auditor{}, reporter{log, metrics.New().Audit()}
	keep := func(b *backend, err error) {
		errs = append(errs, err)
		if err == nil && b != nil {
			trial.backends = append(trial.backends, b)
		}
	}
	keep(config.Log.open(l, trouble))
	keep(config.Webhook.open(nil, trouble))
	return append(errs, trial.Close())
}
