package admissionregistration_test

import (
	"testing"

	"github.com/keelson/keelson/internal/apis/admissionregistration"
	"github.com/keelson/keelson/internal/controlplane/ruletest"
	"github.com/keelson/keelson/internal/level"
)

func TestMutatingPolicy(t *testing.T) {
	expression := func(source string) string {
		return `{spec: {mutations: {0: {applyConfiguration: {expression: "` + source + `"}}}}}`
	}
	const sorts = "Object{a: [2, 1].sort()}"
	invalid := []string{"spec.mutations[0].applyConfiguration.expression: Invalid"}
	ruletest.Table{
		Level: "1.36",
		Object: `{apiVersion: admissionregistration.k8s.io/v1beta1, kind: MutatingAdmissionPolicy, metadata: {name: a}, spec: {
			matchConstraints: {resourceRules: [{operations: [CREATE], apiGroups: [a.test], apiVersions: [v1], resources: [things]}]},
			reinvocationPolicy: Never, mutations: [{patchType: ApplyConfiguration, applyConfiguration: {expression: "Object{}"}}]}}`,
		Cases: []ruletest.Case{
			{
				Name: "v1 has the defaults", Patch: `{apiVersion: admissionregistration.k8s.io/v1}`,
				Show: "spec.failurePolicy spec.matchConstraints.matchPolicy",
				Want: []string{`spec.failurePolicy = "Fail"`, `spec.matchConstraints.matchPolicy = "Equivalent"`},
			},
			{Name: "reinvocation has no default", Patch: `{spec: {reinvocationPolicy: null}}`, Want: []string{"spec.reinvocationPolicy: Required"}},
			{Name: "there is a mutation", Patch: `{spec: {mutations: []}}`, Want: []string{"spec.mutations: Required"}},
			{
				Name: "the patch is of its type", Patch: `{spec: {mutations: {0: {patchType: JSONPatch}}}}`,
				Want: []string{"spec.mutations[0].jsonPatch: Required", "spec.mutations[0].applyConfiguration: Invalid"},
			},
			{
				Name: "a deletion cannot be mutated", Patch: `{spec: {matchConstraints: {resourceRules: {0: {operations: [DELETE]}}}}}`,
				Want: []string{"spec.matchConstraints.resourceRules.operations: NotSupported"},
			},
			{Name: "the expression gives an object", Patch: expression("1"), Want: invalid},
			{Name: "it may use the functions of the release before", Level: "1.35 MutatingAdmissionPolicy=true", Patch: expression(sorts)},
			{Name: "it may use no newer ones", Level: "MutatingAdmissionPolicy=true", Patch: expression(sorts), Want: invalid},
			{
				Name: "unless it is stored", StoredAt: "1.36", Level: "MutatingAdmissionPolicy=true", Stored: expression(sorts),
				Patch: `{spec: {failurePolicy: Ignore}}`, Show: "metadata.generation", Want: []string{"metadata.generation = 2"},
			},
			{Name: "the names of files' objects are reserved", Level: "1.37", Patch: `{metadata: {name: a.static.k8s.io}}`, Want: []string{"metadata.name: Invalid"}},
			{Name: "an older object may keep such a name", StoredAt: "1.36", Level: "1.37", Stored: `{metadata: {name: a.static.k8s.io}}`},
		},
	}.Run(t)
}

func TestMutatingPoliciesAreStoredForTheReleaseBefore(t *testing.T) {
	for release, want := range map[level.Release]string{34: "v1alpha1", 35: "v1beta1", 36: "v1beta1", 37: "v1"} {
		for _, res := range admissionregistration.Resources(level.At(release)) {
			if got := res.Storage.Version.Version; res.Span.Gate != "" && got != want {
				t.Errorf("%s stores %s as %s, want %s", release, res.Body, got, want)
			}
		}
	}
}
