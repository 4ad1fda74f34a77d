package scheduling_test

import (
	"testing"

	"github.com/keelson/keelson/internal/controlplane/ruletest"
)

func TestPriorityClass(t *testing.T) {
	ruletest.Table{
		Object: `{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: a}, value: 1}`,
		Cases: []ruletest.Case{
			{Name: "a class preempts by default", Show: "preemptionPolicy", Want: []string{`preemptionPolicy = "PreemptLowerPriority"`}},
			{Name: "a user's value is at most a billion", Patch: `{value: 1000000001}`, Want: []string{"value: Forbidden"}},
			{Name: "the prefix system- is reserved", Patch: `{metadata: {name: system-a}}`, Want: []string{"metadata.name: Forbidden"}},
			{
				Name:   "the value and policy are immutable",
				Stored: `{}`,
				Patch:  `{value: 2, preemptionPolicy: Never}`,
				Want:   []string{"preemptionPolicy: Invalid", "value: Forbidden"},
			},
		},
	}.Run(t)
}
