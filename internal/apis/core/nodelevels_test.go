package core_test

import (
	"testing"

	"github.com/keelson/keelson/internal/controlplane/ruletest"
)

// switched: NodeDeclaredFeatures KubeletInUserNamespace
func TestNodeByLevel(t *testing.T) {
	ruletest.Table{
		Object: `{apiVersion: v1, kind: Node, metadata: {name: a}}`,
		Cases: []ruletest.Case{
			{
				Name:  "1.35 drops declared features",
				Level: "1.35",
				Patch: `{status: {declaredFeatures: [A]}}`,
				Show:  "status.declaredFeatures",
				Want:  []string{"status.declaredFeatures = null"},
			},
			{
				Name:  "1.36 keeps them",
				Level: "1.36",
				Patch: `{status: {declaredFeatures: [A]}}`,
				Show:  "status.declaredFeatures",
				Want:  []string{`status.declaredFeatures = ["A"]`},
			},
			{
				Name:  "1.37 keeps whether it is in a user namespace",
				Level: "1.37",
				Patch: `{status: {nodeInfo: {runningInUserNamespace: true}}}`,
				Show:  "status.nodeInfo.runningInUserNamespace",
				Want:  []string{"status.nodeInfo.runningInUserNamespace = true"},
			},
			{
				Name:  "unless the gate is off",
				Level: "1.37 KubeletInUserNamespace=false",
				Patch: `{status: {nodeInfo: {runningInUserNamespace: true}}}`,
				Show:  "status.nodeInfo.runningInUserNamespace",
				Want:  []string{"status.nodeInfo.runningInUserNamespace = null"},
			},
			{
				Name:  "a new node's features need their gate",
				Level: "SupplementalGroupsPolicy=false",
				Patch: `{status: {features: {supplementalGroupsPolicy: true}}}`,
				Show:  "status.features",
				Want:  []string{"status.features = null"},
			},
			{
				Name:  "from 1.36 a range has no host bits",
				Level: "1.36",
				Patch: `{spec: {podCIDR: 192.0.2.1/24}}`,
				Want:  []string{"spec.podCIDRs[0]: Invalid"},
			},
		},
	}.Run(t)
}
