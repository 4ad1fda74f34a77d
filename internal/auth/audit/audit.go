// Package audit records requests as audit.k8s.io/v1 Events, in a log or at a webhook.
package audit

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	auditinternal "k8s.io/apiserver/pkg/apis/audit"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"
	"k8s.io/apiserver/pkg/apis/audit/validation"
	"k8s.io/apiserver/pkg/audit"
	"k8s.io/apiserver/pkg/audit/policy"

	"github.com/keelson/keelson/internal/egress"
	"github.com/keelson/keelson/internal/encoding/configfile"
	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/observability/logs"
	"github.com/keelson/keelson/internal/observability/metrics"
)

// Config holds the --audit-* flags.
type Config struct {
	PolicyFile string
	Log        LogConfig
	Webhook    WebhookConfig
}

// Defaults returns kube-apiserver's defaults, with which nothing is recorded.
func Defaults() Config {
	truncate := Truncation{MaxEventBytes: 100 << 10, MaxBatchBytes: 10 << 20}
	return Config{
		Log: LogConfig{Format: "json", Delivery: Delivery{Mode: Blocking, BufferSize: 10000, MaxBatch: 1, Truncation: truncate}},
		Webhook: WebhookConfig{InitialBackoff: 10 * time.Second, Delivery: Delivery{
			Mode: Batch, BufferSize: 10000, MaxBatch: 400, MaxWait: 30 * time.Second,
			Throttle: true, ThrottleQPS: 10, ThrottleBurst: 15, Truncation: truncate,
		}},
	}
}

// An Auditor decides what to record of each request, and delivers it.
type Auditor struct {
	policy   audit.PolicyRuleEvaluator
	backends []*backend
	now      func() time.Time
	series   *metrics.Audit
}

// New returns nil if the configuration asks for no audit. m may be nil.
func New(config Config, l level.Level, dialer egress.Dialer, log *slog.Logger, m *metrics.Metrics, now func() time.Time) (*Auditor, error) {
	recording := config.Log.Path != "" || config.Webhook.Kubeconfig != ""
	if config.PolicyFile == "" {
		if recording {
			log.Warn("nothing is audited, because there is no --audit-policy-file")
		}
		return nil, nil
	}
	rules, err := readPolicy(l, config.PolicyFile)
	if err != nil {
		return nil, fmt.Errorf("--audit-policy-file: %w", err)
	}
	if !recording {
		log.Warn("nothing is audited, because there is neither --audit-log-path nor --audit-webhook-config-file")
		return nil, nil
	}
	a := &Auditor{policy: policy.NewPolicyRuleEvaluator(rules), now: now, series: m.Audit()}
	trouble := reporter{logs.Limited(log), a.series}
	openLog := func(trouble reporter) (*backend, error) { return config.Log.open(l, trouble) }
	openWebhook := func(trouble reporter) (*backend, error) { return config.Webhook.open(dialer, trouble) }
	for _, open := range []func(reporter) (*backend, error){openLog, openWebhook} {
		b, err := open(trouble)
		if err != nil {
			return nil, errors.Join(err, a.Close())
		}
		if b != nil {
			a.backends = append(a.backends, b)
		}
	}
	return a, nil
}

func readPolicy(l level.Level, path string) (*auditinternal.Policy, error) {
	var given auditv1.Policy
	if err := configfile.Read(path, &given); err != nil {
		return nil, err
	}
	if err := configfile.RequireKind(path, given.TypeMeta, "Policy", auditv1.SchemeGroupVersion.String()); err != nil {
		return nil, err
	}
	if len(given.Rules) == 0 {
		return nil, fmt.Errorf("%s: the policy has no rules", path)
	}
	for i, rule := range given.Rules {
		if !l.AtLeast(36) && slices.ContainsFunc(rule.Resources, func(r auditv1.GroupResources) bool { return r.Group == "*" }) {
			return nil, fmt.Errorf(`%s: rules[%d].resources: the group "*" needs Kubernetes 1.36: name each group`, path, i)
		}
	}
	rules := &auditinternal.Policy{}
	if err := auditv1.Convert_v1_Policy_To_audit_Policy(&given, rules, nil); err != nil {
		return nil, err
	}
	return rules, configfile.Invalid(path, validation.ValidatePolicy(rules))
}

// Close delivers what is still buffered. a may be nil.
func (a *Auditor) Close() error {
	if a == nil {
		return nil
	}
	var errs []error
	for _, b := range a.backends {
		errs = append(errs, b.close())
	}
	return errors.Join(errs...)
}
