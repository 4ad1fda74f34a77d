package coordination_test

import (
	"testing"

	"github.com/keelson/keelson/internal/controlplane/ruletest"
)

func TestLease(t *testing.T) {
	ruletest.Table{
		Object: `{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: a}}`,
		At:     "spec",
		Cases: []ruletest.Case{
			{Name: "the duration is positive", Patch: `{leaseDurationSeconds: 0}`, Want: []string{"spec.leaseDurationSeconds: Invalid"}},
			{Name: "transitions are not negative", Patch: `{leaseTransitions: -1}`, Want: []string{"spec.leaseTransitions: Invalid"}},
			{
				Name:  "coordinated election is gated off",
				Patch: `{strategy: OldestEmulationVersion}`,
				Show:  "strategy",
				Want:  []string{"strategy = null"},
			},
		},
	}.Run(t)
}
