package batch_test

import (
	"testing"

	"github.com/keelson/keelson/internal/controlplane/ruletest"
)

const smallJob = `{apiVersion: batch/v1, kind: Job, metadata: {name: a},
	spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: i}]}}}}`

// switched: MutablePodResourcesForSuspendedJobs MutableSchedulingDirectivesForSuspendedJobs
func TestTemplateOfASuspendedJob(t *testing.T) {
	ruletest.Table{
		Level:  "1.36",
		Object: smallJob,
		Cases: []ruletest.Case{
			{
				Name:   "1.35 fixes its resources",
				Level:  "1.35",
				Stored: `{spec: {suspend: true}}`,
				Patch:  `{spec: {template: {spec: {containers: {0: {resources: {requests: {cpu: 1}}}}}}}}`,
				Want:   []string{"spec.template: Invalid"},
			},
			{
				Name:         "and its placement once it has run",
				Level:        "1.35",
				Stored:       `{spec: {suspend: true}}`,
				StoredStatus: `{startTime: "2020-01-01T00:00:00Z", conditions: [{type: Suspended, status: "True"}]}`,
				Patch:        `{spec: {template: {spec: {nodeSelector: {a: b}}}}}`,
				Want:         []string{"spec.template: Invalid"},
			},
			{
				Name:   "1.36 opens its resources",
				Stored: `{spec: {suspend: true}}`,
				Patch:  `{spec: {template: {spec: {containers: {0: {resources: {requests: {cpu: 1}}}}}}}}`,
				Show:   "spec.template.spec.containers.0.resources.requests.cpu",
				Want:   []string{`spec.template.spec.containers.0.resources.requests.cpu = "1"`},
			},
			{
				Name:         "and its placement after it has run",
				Stored:       `{spec: {suspend: true}}`,
				StoredStatus: `{startTime: "2020-01-01T00:00:00Z", conditions: [{type: Suspended, status: "True"}]}`,
				Patch:        `{spec: {template: {spec: {nodeSelector: {a: b}}}}}`,
			},
			{
				Name:         "but not until the controller has suspended it",
				Stored:       `{spec: {suspend: true}}`,
				StoredStatus: `{startTime: "2020-01-01T00:00:00Z"}`,
				Patch:        `{spec: {template: {spec: {containers: {0: {resources: {requests: {cpu: 1}}}}}}}}`,
				Want:         []string{"spec.template: Invalid"},
			},
			{
				Name:         "nor while it has pods",
				Stored:       `{spec: {suspend: true}}`,
				StoredStatus: `{active: 1}`,
				Patch:        `{spec: {template: {spec: {nodeSelector: {a: b}}}}}`,
				Want:         []string{"spec.template: Invalid"},
			},
			{
				Name:   "nothing else may change",
				Stored: `{spec: {suspend: true}}`,
				Patch:  `{spec: {template: {spec: {containers: {0: {image: j}}}}}}`,
				Want:   []string{"spec.template.spec: Invalid"},
			},
			{
				Name:   "a job that runs stays as it is",
				Stored: `{}`,
				Patch:  `{spec: {template: {spec: {containers: {0: {resources: {requests: {cpu: 1}}}}}}}}`,
				Want:   []string{"spec.template: Invalid"},
			},
			{
				Name:   "each gate opens its own part",
				Level:  "1.36 MutablePodResourcesForSuspendedJobs=false",
				Stored: `{spec: {suspend: true}}`,
				Patch:  `{spec: {template: {spec: {containers: {0: {resources: {requests: {cpu: 1}}}}}}}}`,
				Want:   []string{"spec.template: Invalid"},
			},
		},
	}.Run(t)
}

func TestStartOfARunningJob(t *testing.T) {
	ruletest.Table{
		Object: smallJob,
		At:     "status",
		Cases: []ruletest.Case{
			{
				Name:         "1.35 calls a change a removal",
				Level:        "1.35",
				Stored:       `{}`,
				StoredStatus: `{startTime: "2020-01-01T00:00:00Z"}`,
				Subresource:  "status",
				Patch:        `{startTime: "2021-01-01T00:00:00Z"}`,
				Want:         []string{"status.startTime: Required"},
			},
			{
				Name:         "1.36 calls it invalid",
				Level:        "1.36",
				Stored:       `{}`,
				StoredStatus: `{startTime: "2020-01-01T00:00:00Z"}`,
				Subresource:  "status",
				Patch:        `{startTime: "2021-01-01T00:00:00Z"}`,
				Want:         []string{"status.startTime: Invalid"},
			},
		},
	}.Run(t)
}

// switched: JobManagedBy
func TestJobWithoutManagedBy(t *testing.T) {
	ruletest.Table{
		Level:  "JobManagedBy=false",
		Object: smallJob,
		Cases: []ruletest.Case{
			{
				Name:  "a new job loses its manager",
				Patch: `{spec: {managedBy: a.test/b}}`,
				Show:  "spec.managedBy",
				Want:  []string{"spec.managedBy = null"},
			},
			{
				Name:     "a stored job keeps it",
				StoredAt: "1.34",
				Stored:   `{spec: {managedBy: a.test/b}}`,
				Show:     "spec.managedBy",
				Want:     []string{`spec.managedBy = "a.test/b"`},
			},
			{
				Name:         "a status need not be consistent",
				Stored:       `{}`,
				StoredStatus: `{failed: 2}`,
				Subresource:  "status",
				Patch:        `{status: {failed: 1, ready: 1, conditions: [{type: Complete, status: "True"}]}}`,
			},
			{
				Name:         "but success is final",
				Stored:       `{}`,
				StoredStatus: `{conditions: [{type: SuccessCriteriaMet, status: "True"}]}`,
				Subresource:  "status",
				Patch:        `{status: {conditions: null}}`,
				Want:         []string{"status.conditions: Invalid"},
			},
		},
	}.Run(t)
}
