package policy_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/keelson/keelson/internal/controlplane/ruletest"
)

// mutating returns a policy for the objects of its own name, and its binding. resource is as in "apps/v1/deployments".
func mutating(name, resource, reinvocation, mutation string) []string {
	const group = "apiVersion: admissionregistration.k8s.io/v1beta1"
	parts := strings.Split(resource, "/")
	return []string{
		fmt.Sprintf(`{%s, kind: MutatingAdmissionPolicy, metadata: {name: %s}, spec: {reinvocationPolicy: %s, mutations: [%s],
			matchConstraints: {resourceRules: [{operations: ["*"], apiGroups: [%q], apiVersions: [%s], resources: [%s]}]},
			matchConditions: [{name: named, expression: "object.metadata.name == '%[2]s'"}]}}`, group, name, reinvocation, mutation, parts[0], parts[1], parts[2]),
		fmt.Sprintf(`{%s, kind: MutatingAdmissionPolicyBinding, metadata: {name: %s}, spec: {policyName: %[2]s}}`, group, name),
	}
}

func applying(expression string) string {
	return fmt.Sprintf("{patchType: ApplyConfiguration, applyConfiguration: {expression: %q}}", expression)
}

func patching(expression string) string {
	return fmt.Sprintf("{patchType: JSONPatch, jsonPatch: {expression: %q}}", expression)
}

// switched: MutatingAdmissionPolicy
func TestMutations(t *testing.T) {
	count := applying(`Object{spec: Object.spec{hostname: object.spec.?hostname.orValue('') + 'x'}}`)
	var given []string
	for name, mutation := range map[string]string{
		"once":    count,
		"sidecar": patching(`[JSONPatch{op: 'add', path: '/spec/containers/-', value: {'name': 'side', 'image': 'side'}}]`),
		"tested":  patching(`[JSONPatch{op: 'test', path: '/kind', value: 'Node'}, JSONPatch{op: 'add', path: '/spec/hostname', value: 'h'}]`),
		"newer":   patching(`[JSONPatch{op: 'add', path: '/spec/schedulingGroup', value: {}}]`),
		"kind":    patching(`[JSONPatch{op: 'replace', path: '/kind', value: 'Node'}]`),
		"copies":  patching("[" + strings.Repeat("JSONPatch{op: 'copy', from: '/spec/containers', path: '/spec/containers/-'},", 40) + "]"),
	} {
		given = append(given, mutating(name, "/v1/pods", "Never", mutation)...)
	}
	given = append(given, mutating("twice", "/v1/pods", "IfNeeded", count)...)
	named := func(name string) string { return "{metadata: {name: " + name + "}}" }
	failed := []string{": "} // the cause of a policy's failure has no field and no type
	const repeatedKey = `{metadata: {name: once}, spec: {containers: {0: {env: [{name: A}, {name: A}]}}}}`
	ruletest.Table{
		Level:   "1.36",
		Plugins: []string{"MutatingAdmissionPolicy"},
		Given:   given,
		Object:  `{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: a, image: i}]}}`,
		Cases: []ruletest.Case{
			{Name: "a policy runs once", Patch: named("once"), Show: "spec.hostname", Want: []string{`spec.hostname = "x"`}},
			{Name: "not while the gate is off", StoredAt: "1.36", Level: "1.36 MutatingAdmissionPolicy=false", Patch: named("once"), Show: "spec.hostname", Want: []string{"spec.hostname = null"}},
			{Name: "one that asks runs twice", Patch: named("twice"), Show: "spec.hostname", Want: []string{`spec.hostname = "xx"`}},
			{Name: "a deletion is left alone", Stored: named("kind"), Delete: true},
			{
				Name: "what is added gets its defaults", Patch: named("sidecar"),
				Show: "spec.containers.1.imagePullPolicy", Want: []string{`spec.containers.1.imagePullPolicy = "Always"`},
			},
			{Name: "a failed test leaves the object alone", Patch: named("tested"), Show: "spec.hostname", Want: []string{"spec.hostname = null"}},
			{
				Name: "a later release's field is unknown", Level: "MutatingAdmissionPolicy=true", Patch: named("newer"),
				Want: []string{`500 Internal error occurred: strict decoding error: unknown field "spec.schedulingGroup"`},
			},
			{
				Name: "the kind stays", Patch: named("kind"),
				Want: []string{"500 Internal error occurred: the patch changes the object's kind from /v1, Kind=Pod to /v1, Kind=Node"},
			},
			{Name: "copies are bounded", Patch: named("copies"), Want: failed},
			{
				Name: "a list may repeat a key", Patch: repeatedKey, Show: "spec.hostname",
				Want: []string{`spec.hostname = "x"`, `warning: spec.containers[0].env[1]: hides previous definition of "A", which may be dropped when using apply`},
			},
			{Name: "not before 1.36", Level: "1.35 MutatingAdmissionPolicy=true", Patch: repeatedKey, Want: failed},
		},
	}.Run(t)
}

func TestAMutationSeesTheVersionThatItNames(t *testing.T) {
	ruletest.Table{
		Level:   "1.36",
		Plugins: []string{"MutatingAdmissionPolicy"},
		Given:   mutating("a", "autoscaling/v1/horizontalpodautoscalers", "Never", applying(`Object{spec: Object.spec{targetCPUUtilizationPercentage: 7}}`)),
		Object:  `{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: a}, spec: {maxReplicas: 2, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}}}`,
		At:      "spec.metrics.0.resource.target",
		Cases:   []ruletest.Case{{Name: "its change is converted back", Show: "averageUtilization", Want: []string{"averageUtilization = 7"}}},
	}.Run(t)
}
