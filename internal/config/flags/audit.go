package flags

import (
	"github.com/spf13/pflag"

	"github.com/keelson/keelson/internal/auth/audit"
	"github.com/keelson/keelson/internal/flowcontrol"
)

func addAudit(f *pflag.FlagSet, c *audit.Config) {
	f.StringVar(&c.PolicyFile, "audit-policy-file", "", "The audit.k8s.io/v1 Policy that says what to record.")
	f.StringVar(&c.Log.Path, "audit-log-path", "", "The file of the audit log, or - for standard output.")
	f.Var(choice{&c.Log.Format, []string{"json", "legacy"}}, "audit-log-format", "The log's format: json or legacy.")
	f.Var(optionalInt{&c.Log.MaxMegabytes}, "audit-log-maxsize", "The size in megabytes at which the log is rotated. The default is 100. 0 means the same, or from 1.36 never.")
	f.Var(optionalInt{&c.Log.MaxDays}, "audit-log-maxage", "How many days to keep rotated logs. 0 keeps them. The default is 0, or from 1.36 366.")
	f.Var(optionalInt{&c.Log.MaxFiles}, "audit-log-maxbackup", "How many rotated logs to keep. 0 keeps them all. The default is 0, or from 1.36 100.")
	f.BoolVar(&c.Log.Compress, "audit-log-compress", false, "Compress rotated logs with gzip.")
	addDelivery(f, "audit-log-", &c.Log.Delivery)
	f.StringVar(&c.Webhook.Kubeconfig, "audit-webhook-config-file", "", "A kubeconfig that names the audit webhook.")
	f.DurationVar(&c.Webhook.InitialBackoff, "audit-webhook-initial-backoff", c.Webhook.InitialBackoff, "How long to wait before trying the webhook again.")
	f.DurationVar(&c.Webhook.InitialBackoff, "audit-webhook-batch-initial-backoff", c.Webhook.InitialBackoff, "An old name of --audit-webhook-initial-backoff.")
	addDelivery(f, "audit-webhook-", &c.Webhook.Delivery)
}

func addDelivery(f *pflag.FlagSet, prefix string, d *audit.Delivery) {
	version := "audit.k8s.io/v1"
	f.Var(choice{&version, []string{version}}, prefix+"version", "The version of the events.")
	f.Var(choice{&d.Mode, []string{audit.Batch, audit.Blocking, audit.BlockingStrict}}, prefix+"mode",
		"batch delivers in the background; blocking makes requests wait; blocking-strict also refuses one that cannot be recorded.")
	f.IntVar(&d.BufferSize, prefix+"batch-buffer-size", d.BufferSize, "How many events may await a batch.")
	f.IntVar(&d.MaxBatch, prefix+"batch-max-size", d.MaxBatch, "The most events in a batch.")
	f.DurationVar(&d.MaxWait, prefix+"batch-max-wait", d.MaxWait, "How long an event waits for its batch to fill.")
	f.BoolVar(&d.Throttle, prefix+"batch-throttle-enable", d.Throttle, "Limit the rate of batches.")
	f.Float64Var(&d.ThrottleQPS, prefix+"batch-throttle-qps", d.ThrottleQPS, "Batches a second, on average.")
	f.IntVar(&d.ThrottleBurst, prefix+"batch-throttle-burst", d.ThrottleBurst, "Batches at once, after a quiet time.")
	f.BoolVar(&d.Truncation.Enabled, prefix+"truncate-enabled", false, "Bound the bytes of events and batches.")
	f.IntVar(&d.Truncation.MaxEventBytes, prefix+"truncate-max-event-size", d.Truncation.MaxEventBytes, "The size past which an event loses its bodies.")
	f.IntVar(&d.Truncation.MaxBatchBytes, prefix+"truncate-max-batch-size", d.Truncation.MaxBatchBytes, "The most bytes in a batch.")
}

func addFlowControl(f *pflag.FlagSet, c *flowcontrol.Config) {
	f.BoolVar(&c.Fair, "enable-priority-and-fairness", c.Fair, "Share the two limits below, added up, by FlowSchemas and PriorityLevelConfigurations.")
	f.IntVar(&c.MaxReading, "max-requests-inflight", c.MaxReading, "How many reading requests may run at once.")
	f.IntVar(&c.MaxMutating, "max-mutating-requests-inflight", c.MaxMutating, "How many mutating requests may run at once.")
}
