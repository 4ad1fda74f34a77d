package policy_test

import (
	"testing"

	"github.com/keelson/keelson/internal/controlplane/ruletest"
)

func TestPodDisruptionBudget(t *testing.T) {
	ruletest.Table{
		Object: `{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: a}}`,
		Cases: []ruletest.Case{
			{Name: "a minimum excludes a maximum", Patch: `{spec: {minAvailable: 1, maxUnavailable: 1}}`, Want: []string{"spec: Invalid"}},
			{Name: "a number is not negative", Patch: `{spec: {minAvailable: -1}}`, Want: []string{"spec.minAvailable: Invalid"}},
			{Name: "a percentage is at most 100", Patch: `{spec: {maxUnavailable: 101%}}`, Want: []string{"spec.maxUnavailable: Invalid"}},
			{
				Name:  "the selector is valid",
				Patch: `{spec: {selector: {matchLabels: {a: "b c"}}}}`,
				Want:  []string{"spec.selector.matchLabels: Invalid"},
			},
			{
				Name:  "the eviction policy is a known one",
				Patch: `{spec: {unhealthyPodEvictionPolicy: Other}}`,
				Want:  []string{"spec.unhealthyPodEvictionPolicy: NotSupported"},
			},
			{
				Name:        "counts are not negative",
				Stored:      `{}`,
				Subresource: "status",
				Patch:       `{status: {disruptionsAllowed: -1, currentHealthy: -1, desiredHealthy: -1, expectedPods: -1}}`,
				Want: []string{
					"status.currentHealthy: Invalid",
					"status.desiredHealthy: Invalid",
					"status.disruptionsAllowed: Invalid",
					"status.expectedPods: Invalid",
				},
			},
		},
	}.Run(t)
}
