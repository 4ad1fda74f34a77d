package apps_test

import (
	"testing"

	"github.com/keelson/keelson/internal/controlplane/ruletest"
)

// switched: DeploymentReplicaSetTerminatingReplicas
func TestTerminatingReplicasOfADeployment(t *testing.T) {
	ruletest.Table{
		Level:  "1.35",
		Object: validDeployment,
		At:     "status",
		Cases: []ruletest.Case{
			{
				Name:        "1.34 drops the count",
				Level:       "1.34",
				Stored:      `{}`,
				Subresource: "status",
				Patch:       `{terminatingReplicas: 1}`,
				Show:        "terminatingReplicas",
				Want:        []string{"terminatingReplicas = null"},
			},
			{
				Name:        "1.35 keeps it",
				Stored:      `{}`,
				Subresource: "status",
				Patch:       `{terminatingReplicas: 1}`,
				Show:        "terminatingReplicas",
				Want:        []string{"terminatingReplicas = 1"},
			},
			{
				Name:        "it is not negative",
				Stored:      `{}`,
				Subresource: "status",
				Patch:       `{terminatingReplicas: -1}`,
				Want:        []string{"status.terminatingReplicas: Invalid"},
			},
		},
	}.Run(t)
}

func TestTerminatingReplicasOfAReplicaSet(t *testing.T) {
	ruletest.Table{
		Level: "1.35",
		Object: `{apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: a}, spec: {selector: {matchLabels: {a: b}},
			template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: i}]}}}}`,
		At: "status",
		Cases: []ruletest.Case{
			{
				Name:        "1.34 drops the count",
				Level:       "1.34",
				Stored:      `{}`,
				Subresource: "status",
				Patch:       `{terminatingReplicas: 1}`,
				Show:        "terminatingReplicas",
				Want:        []string{"terminatingReplicas = null"},
			},
			{
				Name:        "1.35 keeps it",
				Stored:      `{}`,
				Subresource: "status",
				Patch:       `{terminatingReplicas: 1}`,
				Show:        "terminatingReplicas",
				Want:        []string{"terminatingReplicas = 1"},
			},
			{
				Name:        "it is not negative",
				Stored:      `{}`,
				Subresource: "status",
				Patch:       `{terminatingReplicas: -1}`,
				Want:        []string{"status.terminatingReplicas: Invalid"},
			},
		},
	}.Run(t)
}

// switched: MaxUnavailableStatefulSet
func TestMaxUnavailableOfAStatefulSet(t *testing.T) {
	ruletest.Table{
		Level: "1.37",
		Object: `{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: a}, spec: {selector: {matchLabels: {a: b}},
			template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: i}]}}}}`,
		At: "spec.updateStrategy",
		Cases: []ruletest.Case{
			{
				Name:  "1.36 drops it",
				Level: "1.36",
				Patch: `{rollingUpdate: {maxUnavailable: 2}}`,
				Show:  "rollingUpdate",
				Want:  []string{`rollingUpdate = {"partition":0}`},
			},
			{Name: "it defaults to one", Show: "rollingUpdate.maxUnavailable", Want: []string{"rollingUpdate.maxUnavailable = 1"}},
			{
				Name:  "it is not zero",
				Patch: `{rollingUpdate: {maxUnavailable: 0%}}`,
				Want:  []string{"spec.updateStrategy.rollingUpdate.maxUnavailable: Invalid"},
			},
			{
				Name:  "nor more than all",
				Patch: `{rollingUpdate: {maxUnavailable: 101%}}`,
				Want:  []string{"spec.updateStrategy.rollingUpdate.maxUnavailable: Invalid"},
			},
		},
	}.Run(t)
}
