package storagemigration_test

import (
	"strings"
	"testing"

	"github.com/keelson/keelson/internal/controlplane/ruletest"
)

func conditions(succeeded, failed string) string {
	const rest = `reason: R, message: m, lastTransitionTime: "2019-01-01T00:00:00Z"`
	return `{conditions: [{type: Succeeded, status: "` + succeeded + `", ` + rest + `}, {type: Failed, status: "` + failed + `", ` + rest + `}]}`
}

// switched: StorageVersionMigrator
func TestStorageVersionMigration(t *testing.T) {
	status := func(name, stored, written string, want ...string) ruletest.Case {
		return ruletest.Case{Name: name, Stored: `{}`, StoredStatus: stored, Subresource: "status", Patch: `{status: ` + written + `}`, Want: want}
	}
	table := ruletest.Table{
		Level:  "1.37",
		Object: `{apiVersion: storagemigration.k8s.io/v1, kind: StorageVersionMigration, metadata: {name: a}, spec: {resource: {resource: pods}}}`,
		Cases: []ruletest.Case{
			{Name: "a new one has no status", Patch: `{status: {resourceVersion: "1"}}`, Show: "status", Want: []string{"status = {}"}},
			{Name: "a resource is required", Patch: `{spec: {resource: {resource: ""}}}`, Want: []string{"spec.resource.resource: Required"}},
			{
				Name: "the resource and group are names", Patch: `{spec: {resource: {resource: 1st, group: _}}}`,
				Want: []string{"spec.resource.resource: Invalid", "spec.resource.group: Invalid"},
			},
			{Name: "the spec is immutable", Stored: `{}`, Patch: `{spec: {resource: {group: apps}}}`, Want: []string{"spec: Invalid"}},
			status("a version is well formed", `{}`, `{resourceVersion: "07"}`, "status.resourceVersion: Invalid"),
			status("a version is set once", `{resourceVersion: "7"}`, `{resourceVersion: "8"}`, "status.resourceVersion: Invalid"),
			status("it may succeed", conditions("False", "False"), conditions("True", "False")),
			status("it does not also fail", `{}`, conditions("True", "True"), "status.conditions: Invalid"),
			status("success is final", conditions("True", "False"), conditions("False", "False"), "status.conditions: Invalid"),
			status("failure is final", conditions("False", "True"), `{conditions: null}`, "status.conditions: Invalid"),
		},
	}
	table.Run(t)
	table.Level, table.Object = "1.35 StorageVersionMigrator=true", strings.Replace(table.Object, "/v1", "/v1beta1", 1)
	t.Run("v1beta1", table.Run)
}
