package resource_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	resourcev1 "k8s.io/api/resource/v1"
	resourcev1beta1 "k8s.io/api/resource/v1beta1"
	resourcev1beta2 "k8s.io/api/resource/v1beta2"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/keelson/keelson/internal/controlplane/ruletest"
	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/registry/client"
)

// repeated joins count items, in which # stands for the index.
func repeated(count int, item string) string {
	items := make([]string, count)
	for i := range items {
		items[i] = strings.ReplaceAll(item, "#", fmt.Sprint(i))
	}
	return strings.Join(items, ", ")
}

func TestSlicesByLevel(t *testing.T) {
	const counter, taint = `counters: {c: {value: "1"}}`, `{key: k, effect: NoSchedule}`
	ranged := func(valid string) string {
		return `{devices: [{name: d, allowMultipleAllocations: true, capacity: {c: {value: "8", requestPolicy: {default: "2", validRange: ` + valid + `}}}}]}`
	}
	const validRange = "spec.devices[0].capacity[c].requestPolicy.validRange"
	ruletest.Table{
		Level:  "1.36",
		Object: `{apiVersion: resource.k8s.io/v1, kind: ResourceSlice, metadata: {name: a}, spec: {driver: a.test, nodeName: a, pool: {name: p, resourceSliceCount: 1}}}`,
		At:     "spec",
		Cases: []ruletest.Case{
			{Name: "counters or devices", Patch: `{sharedCounters: [{name: s, ` + counter + `}], devices: [{name: d}]}`, Want: []string{"spec: Invalid"}},
			{Name: "a device consumes from another slice", Patch: `{devices: [{name: d, consumesCounters: [{counterSet: s, ` + counter + `}]}]}`},
			{
				Name: "in 1.34 it does not", Level: "DRAPartitionableDevices=true",
				Patch: `{devices: [{name: d, consumesCounters: [{counterSet: s, ` + counter + `}]}]}`,
				Want:  []string{"spec.devices[0].consumesCounters[0].counterSet: Invalid"},
			},
			{
				Name:  "a device consumes from two sets",
				Patch: `{devices: [{name: d, consumesCounters: [` + repeated(3, `{counterSet: s#, `+counter+`}`) + `]}]}`,
				Want:  []string{"spec.devices[0].consumesCounters: TooMany"},
			},
			{Name: "eight full sets", Patch: `{sharedCounters: [` + repeated(8, `{name: s#, counters: {`+repeated(32, `c#: {value: "1"}`)+`}}`) + `]}`},
			{Name: "not nine", Patch: `{sharedCounters: [` + repeated(9, `{name: s#, `+counter+`}`) + `]}`, Want: []string{"spec.sharedCounters: TooMany"}},
			{
				Name:  "a set has 32 counters",
				Patch: `{sharedCounters: [{name: s, counters: {` + repeated(33, `c#: {value: "1"}`) + `}}]}`,
				Want:  []string{"spec.sharedCounters[0].counters: TooMany"},
			},
			{Name: "128 plain devices", Patch: `{devices: [` + repeated(128, `{name: d#}`) + `]}`},
			{
				Name:  "64 if one has a taint",
				Patch: `{devices: [{name: d, taints: [` + taint + `]}, ` + repeated(64, `{name: d#}`) + `]}`,
				Want:  []string{"spec.devices: TooMany"},
			},
			{Name: "16 taints", Patch: `{devices: [{name: d, taints: [` + repeated(16, `{key: k, effect: None}`) + `]}]}`},
			{Name: "not 17", Patch: `{devices: [{name: d, taints: [` + repeated(17, taint) + `]}]}`, Want: []string{"spec.devices[0].taints: TooMany"}},
			{Name: "a step is not zero", Patch: ranged(`{min: "2", step: "0"}`), Want: []string{validRange + ".step: Invalid"}},
			{Name: "a range may be negative", Patch: ranged(`{min: "-1"}`)},
			{Name: "but not in 1.37", Level: "1.37", Patch: ranged(`{min: "-1"}`), Want: []string{validRange + ".min: Invalid"}},
			{Name: "unless it is stored", Level: "1.37", StoredAt: "1.36", Stored: ranged(`{min: "-1"}`), Patch: `{pool: {generation: 1}}`},
			{Name: "a range fits 64 bits", Level: "1.37", Patch: ranged(`{min: "2", step: "1e19"}`), Want: []string{validRange + ".step: Invalid"}},
		},
	}.Run(t)
}

func TestClaimsByLevel(t *testing.T) {
	const tolerant = `{requests: {0: {exactly: {tolerations: [{key: k}]}}}}`
	const shown, kept = "requests.0.exactly.tolerations", `requests.0.exactly.tolerations = [{"key":"k","operator":"Equal"}]`
	const sorting = `{requests: {0: {exactly: {selectors: [{cel: {expression: "[2, 1].sort()[0] == 1"}}]}}}}`
	ruletest.Table{
		Object: validResourceClaim,
		At:     "spec.devices",
		Cases: []ruletest.Case{
			{Name: "1.34 keeps tolerations without their gate", Patch: tolerant, Show: shown, Want: []string{kept}},
			{Name: "1.35 drops them", Level: "1.35", Patch: tolerant, Show: shown, Want: []string{shown + " = null"}},
			{Name: "unless they are stored", Level: "1.35", StoredAt: "1.34", Stored: tolerant, Patch: `{}`, Show: shown, Want: []string{kept}},
			{
				Name: "1.35 drops a distinct attribute", Level: "1.35", Patch: `{constraints: [{distinctAttribute: a.test/b}]}`,
				Want: []string{"spec.devices.constraints[0].matchAttribute: Required"},
			},
			{Name: "1.34 cannot sort", Patch: sorting, Want: []string{"spec.devices.requests[0].exactly.selectors[0].cel.expression: Invalid"}},
			{Name: "1.35 can", Level: "1.35", Patch: sorting},
		},
	}.Run(t)
}

// switched: DRADeviceTaintRules
func TestDeviceTaintRule(t *testing.T) {
	const condition = `{type: T#, status: "True", reason: R, message: m, lastTransitionTime: "2019-01-01T00:00:00Z"}`
	const then = `spec.taint.timeAdded = "2019-01-01T00:00:00Z"`
	table := ruletest.Table{
		Level: "1.37",
		Object: `{apiVersion: resource.k8s.io/v1, kind: DeviceTaintRule, metadata: {name: a},
			spec: {taint: {key: k, effect: None, timeAdded: "2019-01-01T00:00:00Z"}}}`,
		Cases: []ruletest.Case{
			{Name: "an effect is required", Patch: `{spec: {taint: {effect: ""}}}`, Want: []string{"spec.taint.effect: Required"}},
			{
				Name: "a selector has names", Patch: `{spec: {deviceSelector: {driver: _, pool: "", device: a.b}}}`,
				Want: []string{"spec.deviceSelector.driver: Invalid", "spec.deviceSelector.pool: Required", "spec.deviceSelector.device: Invalid"},
			},
			{Name: "a new rule has no status", Patch: `{status: {conditions: [` + repeated(1, condition) + `]}}`, Show: "status", Want: []string{"status = {}"}},
			{
				Name: "a new value keeps the time", Stored: `{}`, Patch: `{spec: {taint: {value: v}}}`,
				Show: "metadata.generation spec.taint.timeAdded", Want: []string{"metadata.generation = 2", then},
			},
			{
				Name: "a new effect keeps a new time", Stored: `{spec: {taint: {effect: NoSchedule, timeAdded: "2018-01-01T00:00:00Z"}}}`,
				Patch: `{spec: {taint: {effect: NoExecute, timeAdded: "2019-01-01T00:00:00Z"}}}`, Show: "spec.taint.timeAdded", Want: []string{then},
			},
			{
				Name: "a status has eight conditions", Stored: `{}`, Subresource: "status",
				Patch: `{status: {conditions: [` + repeated(9, condition) + `]}}`, Want: []string{"status.conditions: TooMany"},
			},
		},
	}
	table.Run(t)
	table.Level, table.Object = "1.36 DRADeviceTaintRules=true", strings.Replace(table.Object, "/v1", "/v1beta2", 1)
	t.Run("v1beta2", table.Run)
}

func TestNewEffectIsDated(t *testing.T) {
	now := time.Date(2019, 5, 5, 0, 0, 0, 0, time.UTC)
	reg := ruletest.RegistryAt(t, level.At(37), func() time.Time { return now }, `{apiVersion: resource.k8s.io/v1, kind: DeviceTaintRule,
		metadata: {name: a}, spec: {taint: {key: k, effect: None, timeAdded: "2019-01-01T00:00:00Z"}}}`)
	rule, err := client.For[*resourcev1.DeviceTaintRule](reg).Update(t.Context(), "", "a", func(r *resourcev1.DeviceTaintRule) error {
		r.Spec.Taint.Effect = resourcev1.DeviceTaintEffectNoExecute
		return nil
	})
	if err != nil || !rule.Spec.Taint.TimeAdded.Time.Equal(now) {
		t.Errorf("got %v, %v", rule, err)
	}
}

func TestSlicesAreStoredAndSelectedByLevel(t *testing.T) {
	for release, want := range map[level.Release]string{34: "v1beta2 false", 35: "v1 false", 36: "v1 false", 37: "v1 true"} {
		slices := client.For[*resourcev1.ResourceSlice](ruletest.RegistryAt(t, level.At(release), time.Now)).Resource()
		_, err := slices.StoredField("spec.pool.name")
		if got := fmt.Sprint(slices.Storage.Version.Version, " ", err == nil); got != want {
			t.Errorf("%s: the storage version and whether a pool can be selected are %q, want %q", release, got, want)
		}
	}
}

func TestDeprecationsFollowTheTypes(t *testing.T) {
	type lifecycle interface {
		APILifecycleDeprecated() (major, minor int)
		APILifecycleRemoved() (major, minor int)
	}
	for version, claim := range map[string]lifecycle{"v1beta1": &resourcev1beta1.ResourceClaim{}, "v1beta2": &resourcev1beta2.ResourceClaim{}} {
		_, deprecated := claim.APILifecycleDeprecated()
		_, removed := claim.APILifecycleRemoved()
		warning := fmt.Sprintf("resource.k8s.io/%s ResourceClaim is deprecated in v1.%d+, unavailable in v1.%d+", version, deprecated, removed)
		for release, want := range map[int]string{deprecated - 1: "", deprecated: warning} {
			reg := ruletest.RegistryAt(t, level.At(level.Release(release)), time.Now)
			claims := reg.Version(schema.GroupVersion{Group: resourcev1.GroupName, Version: version}).OfKind("ResourceClaim")
			if claims.Deprecation != want {
				t.Errorf("1.%d warns %q, want %q", release, claims.Deprecation, want)
			}
		}
	}
}
