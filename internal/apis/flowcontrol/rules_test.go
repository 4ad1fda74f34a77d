package flowcontrol_test

import (
	"testing"

	"github.com/keelson/keelson/internal/controlplane/ruletest"
)

func TestFlowSchema(t *testing.T) {
	ruletest.Table{
		Object: `{apiVersion: flowcontrol.apiserver.k8s.io/v1, kind: FlowSchema, metadata: {name: a},
			spec: {priorityLevelConfiguration: {name: l}, rules: [{subjects: [{kind: User, user: {name: u}}],
			nonResourceRules: [{verbs: [get], nonResourceURLs: [/a]}]}]}}`,
		At: "spec",
		Cases: []ruletest.Case{
			{Name: "the default precedence is 1000", Show: "matchingPrecedence", Want: []string{"matchingPrecedence = 1000"}},
			{Name: "precedence is at most 10000", Patch: `{matchingPrecedence: 10001}`, Want: []string{"spec.matchingPrecedence: Invalid"}},
			{Name: "precedence 1 is reserved", Patch: `{matchingPrecedence: 1}`, Want: []string{"spec.matchingPrecedence: Invalid"}},
			{
				Name:  "a level is required",
				Patch: `{priorityLevelConfiguration: {name: ""}}`,
				Want:  []string{"spec.priorityLevelConfiguration.name: Required"},
			},
			{Name: "a rule has subjects", Patch: `{rules: {0: {subjects: []}}}`, Want: []string{"spec.rules[0].subjects: Required"}},
			{
				Name:  "a subject has the member of its kind",
				Patch: `{rules: {0: {subjects: {0: {kind: Group}}}}}`,
				Want:  []string{"spec.rules[0].subjects[0].group: Required", "spec.rules[0].subjects[0].user: Forbidden"},
			},
			{Name: "a rule matches something", Patch: `{rules: {0: {nonResourceRules: []}}}`, Want: []string{"spec.rules[0]: Required"}},
			{
				Name:  "a wildcard ends a URL",
				Patch: `{rules: {0: {nonResourceRules: {0: {nonResourceURLs: [/*/a]}}}}}`,
				Want:  []string{"spec.rules[0].nonResourceRules[0].nonResourceURLs[0]: Invalid"},
			},
			{
				Name:  "a resource rule has namespaces or the cluster's scope",
				Patch: `{rules: {0: {resourceRules: [{verbs: [get], apiGroups: [a], resources: [b]}]}}}`,
				Want:  []string{"spec.rules[0].resourceRules[0].namespaces: Required"},
			},
		},
	}.Run(t)
}

func TestPriorityLevel(t *testing.T) {
	ruletest.Table{
		Object: `{apiVersion: flowcontrol.apiserver.k8s.io/v1, kind: PriorityLevelConfiguration, metadata: {name: a},
			spec: {type: Limited, limited: {limitResponse: {type: Queue, queuing: {}}}}}`,
		At: "spec",
		Cases: []ruletest.Case{
			{
				Name: "unset fields get their defaults",
				Show: "limited",
				Want: []string{`limited = {"lendablePercent":0,"limitResponse":{"queuing":{"handSize":8,"queueLengthLimit":50,"queues":64},"type":"Queue"},"nominalConcurrencyShares":30}`},
			},
			{Name: "a limited level has limits", Patch: `{limited: null}`, Want: []string{"spec.limited: Required"}},
			{Name: "only the level named exempt is exempt", Patch: `{type: Exempt, limited: null}`, Want: []string{"spec.type: Invalid"}},
			{
				Name:  "at most everything is lent",
				Patch: `{limited: {lendablePercent: 101}}`,
				Want:  []string{"spec.limited.lendablePercent: Invalid"},
			},
			{
				Name:  "a hand is no larger than the queues",
				Patch: `{limited: {limitResponse: {queuing: {queues: 2, handSize: 3}}}}`,
				Want:  []string{"spec.limited.limitResponse.queuing.handSize: Invalid"},
			},
			{
				Name:  "a level that rejects has no queues",
				Patch: `{limited: {limitResponse: {type: Reject}}}`,
				Want:  []string{"spec.limited.limitResponse.queuing: Forbidden"},
			},
		},
	}.Run(t)
}
