package workload_test

import (
	"testing"

	"github.com/keelson/keelson/internal/controlplane/ruletest"
)

const validReplicaSet = `{apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: a}, spec: {selector: {matchLabels: {a: b}},
	template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: i}]}}}}`

func TestSelectorAndTemplate(t *testing.T) {
	ruletest.Table{
		Object: validReplicaSet,
		At:     "spec",
		Cases: []ruletest.Case{
			{
				Name:  "a selector is required",
				Patch: `{selector: null}`,
				Want:  []string{"spec.selector: Required", "spec.template.metadata.labels: Invalid"},
			},
			{Name: "the selector is not empty", Patch: `{selector: {matchLabels: null}}`, Want: []string{"spec.selector: Invalid"}},
			{
				Name:  "the selector is valid",
				Patch: `{selector: {matchExpressions: [{key: a, operator: Other}]}}`,
				Want:  []string{"spec.selector.matchExpressions[0].operator: Invalid", "spec.selector: Invalid"},
			},
			{
				Name:  "the selector matches the template",
				Patch: `{selector: {matchLabels: {a: c}}}`,
				Want:  []string{"spec.template.metadata.labels: Invalid"},
			},
			{
				Name:  "pods always restart",
				Patch: `{template: {spec: {restartPolicy: Never}}}`,
				Want:  []string{"spec.template.spec.restartPolicy: NotSupported"},
			},
			{
				Name:  "pods have no deadline",
				Patch: `{template: {spec: {activeDeadlineSeconds: 1}}}`,
				Want:  []string{"spec.template.spec.activeDeadlineSeconds: Forbidden"},
			},
			{
				Name:  "the template is validated",
				Patch: `{template: {spec: {containers: []}}}`,
				Want:  []string{"spec.template.spec.containers: Required"},
			},
		},
	}.Run(t)
}

func TestReplicaCounts(t *testing.T) {
	ruletest.Table{
		Object: validReplicaSet,
		At:     "status",
		Cases: []ruletest.Case{
			{
				Name:        "counts are not negative",
				Stored:      `{}`,
				Subresource: "status",
				Patch:       `{replicas: -1, observedGeneration: -1}`,
				Want: []string{
					"status.availableReplicas: Invalid",
					"status.fullyLabeledReplicas: Invalid",
					"status.observedGeneration: Invalid",
					"status.readyReplicas: Invalid",
					"status.replicas: Invalid",
				},
			},
			{
				Name:        "no more are labelled or ready than exist",
				Stored:      `{}`,
				Subresource: "status",
				Patch:       `{fullyLabeledReplicas: 1, readyReplicas: 1}`,
				Want:        []string{"status.fullyLabeledReplicas: Invalid", "status.readyReplicas: Invalid"},
			},
			{
				Name:        "no more are available than ready",
				Stored:      `{}`,
				Subresource: "status",
				Patch:       `{replicas: 1, availableReplicas: 1}`,
				Want:        []string{"status.availableReplicas: Invalid"},
			},
		},
	}.Run(t)
}
