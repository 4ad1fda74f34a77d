package admissionregistration_test

import (
	"testing"

	"github.com/keelson/keelson/internal/controlplane/ruletest"
)

func TestWebhook(t *testing.T) {
	ruletest.Table{
		Object: `{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: a},
			webhooks: [{name: a.b.test, clientConfig: {url: "https://127.0.0.1:1"}, sideEffects: None,
			admissionReviewVersions: [v1], rules: [{operations: [CREATE], apiGroups: [a.test], apiVersions: [v1],
			resources: [things]}]}]}`,
		At: "webhooks.0",
		Cases: []ruletest.Case{
			{
				Name: "unset fields get their defaults",
				Show: "failurePolicy matchPolicy timeoutSeconds reinvocationPolicy rules.0.scope",
				Want: []string{
					`failurePolicy = "Fail"`,
					`matchPolicy = "Equivalent"`,
					"timeoutSeconds = 10",
					`reinvocationPolicy = "Never"`,
					`rules.0.scope = "*"`,
				},
			},
			{Name: "the name has three segments", Patch: `{name: a.test}`, Want: []string{"webhooks[0].name: Invalid"}},
			{
				Name:  "the URL is HTTPS",
				Patch: `{clientConfig: {url: "http://127.0.0.1:1"}}`,
				Want:  []string{"webhooks[0].clientConfig.url: Invalid"},
			},
			{
				Name:  "the URL has no query",
				Patch: `{clientConfig: {url: "https://127.0.0.1:1?a"}}`,
				Want:  []string{"webhooks[0].clientConfig.url: Invalid"},
			},
			{
				Name:  "there is a URL or a service, not both",
				Patch: `{clientConfig: {service: {namespace: a, name: a}}}`,
				Want:  []string{"webhooks[0].clientConfig: Required"},
			},
			{Name: "there are no side effects on a dry run", Patch: `{sideEffects: Some}`, Want: []string{"webhooks[0].sideEffects: NotSupported"}},
			{Name: "the timeout is at most 30 seconds", Patch: `{timeoutSeconds: 31}`, Want: []string{"webhooks[0].timeoutSeconds: Invalid"}},
			{
				Name:  "one review version is known",
				Patch: `{admissionReviewVersions: [v9]}`,
				Want:  []string{"webhooks[0].admissionReviewVersions: Invalid"},
			},
			{
				Name:  "policies are known ones",
				Patch: `{failurePolicy: Other, matchPolicy: Other, reinvocationPolicy: Other}`,
				Want: []string{
					"webhooks[0].failurePolicy: NotSupported",
					"webhooks[0].matchPolicy: NotSupported",
					"webhooks[0].reinvocationPolicy: NotSupported",
				},
			},
			{
				Name:  "a wildcard stands alone",
				Patch: `{rules: {0: {operations: ["*", CREATE], apiGroups: ["*", a], apiVersions: ["*", v1]}}}`,
				Want: []string{
					"webhooks[0].rules[0].apiGroups: Invalid",
					"webhooks[0].rules[0].apiVersions: Invalid",
					"webhooks[0].rules[0].operations: Invalid",
				},
			},
			{
				Name:  "a wildcard's subresources are not repeated",
				Patch: `{rules: {0: {resources: [a/*, a/b]}}}`,
				Want:  []string{"webhooks[0].rules[0].resources[1]: Invalid"},
			},
			{
				Name:  "a condition compiles",
				Patch: `{matchConditions: [{name: a, expression: "("}]}`,
				Want:  []string{"webhooks[0].matchConditions[0].expression: Invalid"},
			},
			{
				Name:  "conditions are unique",
				Patch: `{matchConditions: [{name: a, expression: "true"}, {name: a, expression: "true"}]}`,
				Want:  []string{"webhooks[0].matchConditions[1].name: Duplicate"},
			},
		},
	}.Run(t)
}

func TestValidatingAdmissionPolicy(t *testing.T) {
	ruletest.Table{
		Object: `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: a},
			spec: {matchConstraints: {resourceRules: [{operations: [CREATE], apiGroups: [a.test], apiVersions: [v1],
			resources: [things]}]}, validations: [{expression: "true"}]}}`,
		At: "spec",
		Cases: []ruletest.Case{
			{Name: "constraints are required", Patch: `{matchConstraints: null}`, Want: []string{"spec.matchConstraints: Required"}},
			{
				Name:  "there are validations or audit annotations",
				Patch: `{validations: null}`,
				Want:  []string{"spec.auditAnnotations: Required", "spec.validations: Required"},
			},
			{
				Name:  "a validation yields a boolean",
				Patch: `{validations: {0: {expression: "1"}}}`,
				Want:  []string{"spec.validations[0].expression: Invalid"},
			},
			{
				Name:  "a message expression yields a string",
				Patch: `{validations: {0: {messageExpression: "1"}}}`,
				Want:  []string{"spec.validations[0].messageExpression: Invalid"},
			},
			{Name: "a message is one line", Patch: `{validations: {0: {message: "a\nb"}}}`, Want: []string{"spec.validations[0].message: Invalid"}},
			{
				Name:  "the reason is a known one",
				Patch: `{validations: {0: {reason: Other}}}`,
				Want:  []string{"spec.validations[0].reason: NotSupported"},
			},
			{
				Name:  "params needs paramKind",
				Patch: `{validations: {0: {expression: "params == null"}}}`,
				Want:  []string{"spec.validations[0].expression: Invalid"},
			},
			{
				Name:  "a variable's name is an identifier",
				Patch: `{variables: [{name: a-b, expression: "1"}]}`,
				Want:  []string{"spec.variables[0].name: Invalid"},
			},
			{
				Name:  "a variable sees only earlier ones",
				Patch: `{variables: [{name: a, expression: variables.b}, {name: b, expression: "1"}]}`,
				Want:  []string{"spec.variables[0].expression: Invalid"},
			},
		},
	}.Run(t)
}

func TestValidatingAdmissionPolicyBinding(t *testing.T) {
	ruletest.Table{
		Object: `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: a},
			spec: {policyName: p, validationActions: [Deny]}}`,
		At: "spec",
		Cases: []ruletest.Case{
			{Name: "a policy is required", Patch: `{policyName: ""}`, Want: []string{"spec.policyName: Required"}},
			{Name: "an action is required", Patch: `{validationActions: []}`, Want: []string{"spec.validationActions: Required"}},
			{Name: "Deny excludes Warn", Patch: `{validationActions: [Deny, Warn]}`, Want: []string{"spec.validationActions: Invalid"}},
			{
				Name:  "a parameter has a name or a selector, not both",
				Patch: `{paramRef: {name: a, selector: {}, parameterNotFoundAction: Deny}}`,
				Want:  []string{"spec.paramRef.name: Forbidden", "spec.paramRef.selector: Forbidden"},
			},
			{
				Name:  "a parameter says what its absence means",
				Patch: `{paramRef: {name: a}}`,
				Want:  []string{"spec.paramRef.parameterNotFoundAction: Required"},
			},
		},
	}.Run(t)
}
