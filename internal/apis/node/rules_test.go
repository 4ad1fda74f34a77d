package node_test

import (
	"testing"

	"github.com/keelson/keelson/internal/controlplane/ruletest"
)

func TestRuntimeClass(t *testing.T) {
	ruletest.Table{
		Object: `{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: a}, handler: h}`,
		Cases: []ruletest.Case{
			{Name: "the handler is a DNS label", Patch: `{handler: a.b}`, Want: []string{"handler: Invalid"}},
			{Name: "the handler is immutable", Stored: `{}`, Patch: `{handler: other}`, Want: []string{"handler: Invalid"}},
			{Name: "overhead is not negative", Patch: `{overhead: {podFixed: {cpu: -1}}}`, Want: []string{"overhead.limits[cpu]: Invalid"}},
			{
				Name:  "tolerations are unique",
				Patch: `{scheduling: {tolerations: [{key: a}, {key: a}]}}`,
				Want:  []string{"scheduling.tolerations[1]: Duplicate"},
			},
		},
	}.Run(t)
}
