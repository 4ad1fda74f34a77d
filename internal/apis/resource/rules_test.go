package resource_test

import (
	"testing"

	"github.com/keelson/keelson/internal/controlplane/ruletest"
)

const validResourceClaim = `{apiVersion: resource.k8s.io/v1, kind: ResourceClaim, metadata: {name: a}, spec: {devices: {requests: [{name: r,
	exactly: {deviceClassName: c}}]}}}`

func TestResourceClaim(t *testing.T) {
	ruletest.Table{
		Object: validResourceClaim,
		At:     "spec.devices",
		Cases: []ruletest.Case{
			{
				Name: "a request is for one device by default",
				Show: "requests.0.exactly",
				Want: []string{`requests.0.exactly = {"allocationMode":"ExactCount","count":1,"deviceClassName":"c"}`},
			},
			{
				Name:  "requests are unique",
				Patch: `{requests: [{name: r, exactly: {deviceClassName: c}}, {name: r, exactly: {deviceClassName: c}}]}`,
				Want:  []string{"spec.devices.requests[1].name: Duplicate"},
			},
			{
				Name:  "a request is exact or has alternatives",
				Patch: `{requests: {0: {exactly: null}}}`,
				Want:  []string{"spec.devices.requests[0]: Required"},
			},
			{
				Name:  "a request is not both",
				Patch: `{requests: {0: {firstAvailable: [{name: s, deviceClassName: c}]}}}`,
				Want:  []string{"spec.devices.requests[0]: Invalid"},
			},
			{
				Name:  "a class is required",
				Patch: `{requests: {0: {exactly: {deviceClassName: ""}}}}`,
				Want:  []string{"spec.devices.requests[0].exactly.deviceClassName: Required"},
			},
			{
				Name:  "a request for all has no count",
				Patch: `{requests: {0: {exactly: {allocationMode: All, count: 2}}}}`,
				Want:  []string{"spec.devices.requests[0].exactly.count: Invalid"},
			},
			{
				Name:  "a selector compiles",
				Patch: `{requests: {0: {exactly: {selectors: [{cel: {expression: "("}}]}}}}`,
				Want:  []string{"spec.devices.requests[0].exactly.selectors[0].cel.expression: Invalid"},
			},
			{
				Name:  "a constraint names requests that exist",
				Patch: `{constraints: [{requests: [other], matchAttribute: a.test/b}]}`,
				Want:  []string{"spec.devices.constraints[0].requests[0]: Invalid"},
			},
			{
				Name:  "a matched attribute has a domain",
				Patch: `{constraints: [{matchAttribute: b}]}`,
				Want:  []string{"spec.devices.constraints[0].matchAttribute: Invalid"},
			},
			{Name: "the spec is immutable", Stored: `{}`, Patch: `{requests: {0: {name: s}}}`, Want: []string{"spec: Invalid"}},
		},
	}.Run(t)
}

func TestResourceClaimStatus(t *testing.T) {
	ruletest.Table{
		Object: validResourceClaim,
		At:     "status",
		Cases: []ruletest.Case{
			{
				Name:        "only an allocated claim is reserved",
				Stored:      `{}`,
				Subresource: "status",
				Patch:       `{reservedFor: [{resource: pods, name: p, uid: u}]}`,
				Want:        []string{"status.reservedFor: Forbidden"},
			},
			{
				Name:        "a result is for a request that exists",
				Stored:      `{}`,
				Subresource: "status",
				Patch:       `{allocation: {devices: {results: [{request: other, driver: a.test, pool: p, device: d}]}}}`,
				Want:        []string{"status.allocation.devices.results[0].request: Invalid"},
			},
			{
				Name:         "an allocation is immutable",
				Stored:       `{}`,
				StoredStatus: `{allocation: {devices: {results: [{request: r, driver: a.test, pool: p, device: d}]}}}`,
				Subresource:  "status",
				Patch:        `{allocation: {devices: {results: {0: {device: e}}}}}`,
				Want:         []string{"status.allocation: Invalid"},
			},
			{
				Name:        "only allocated devices have a status",
				Stored:      `{}`,
				Subresource: "status",
				Patch:       `{devices: [{driver: a.test, pool: p, device: d}]}`,
				Want:        []string{"status.devices[0]: Invalid"},
			},
		},
	}.Run(t)
}

func TestDeviceClass(t *testing.T) {
	ruletest.Table{
		Object: `{apiVersion: resource.k8s.io/v1, kind: DeviceClass, metadata: {name: a}, spec: {}}`,
		At:     "spec",
		Cases: []ruletest.Case{
			{Name: "a selector has an expression", Patch: `{selectors: [{}]}`, Want: []string{"spec.selectors[0].cel: Required"}},
			{
				Name:  "a selector yields a boolean",
				Patch: `{selectors: [{cel: {expression: "1"}}]}`,
				Want:  []string{"spec.selectors[0].cel.expression: Invalid"},
			},
			{
				Name:  "parameters are an object",
				Patch: `{config: [{opaque: {driver: a.test, parameters: [a]}}]}`,
				Want:  []string{"spec.config[0].opaque.parameters: Invalid"},
			},
		},
	}.Run(t)
}

func TestResourceSlice(t *testing.T) {
	ruletest.Table{
		Object: `{apiVersion: resource.k8s.io/v1, kind: ResourceSlice, metadata: {name: a}, spec: {driver: a.test, nodeName: a,
			pool: {name: p, resourceSliceCount: 1}}}`,
		At: "spec",
		Cases: []ruletest.Case{
			{Name: "nodes are selected", Patch: `{nodeName: null}`, Want: []string{"spec: Required"}},
			{Name: "nodes are selected in one way", Patch: `{allNodes: true}`, Want: []string{"spec: Invalid"}},
			{Name: "a pool has slices", Patch: `{pool: {resourceSliceCount: 0}}`, Want: []string{"spec.pool.resourceSliceCount: Invalid"}},
			{Name: "devices are unique", Patch: `{devices: [{name: d}, {name: d}]}`, Want: []string{"spec.devices[1].name: Duplicate"}},
			{
				Name:  "an attribute has one value",
				Patch: `{devices: [{name: d, attributes: {a: {int: 1, bool: true}}}]}`,
				Want:  []string{"spec.devices[0].attributes[a]: Invalid"},
			},
			{
				Name:  "a version is semantic",
				Patch: `{devices: [{name: d, attributes: {a: {version: "1"}}}]}`,
				Want:  []string{"spec.devices[0].attributes[a].version: Invalid"},
			},
			{
				Name:   "the driver, node and pool are immutable",
				Stored: `{}`,
				Patch:  `{driver: b.test, nodeName: b, pool: {name: q}}`,
				Want:   []string{"spec.driver: Invalid", "spec.nodeName: Invalid", "spec.pool.name: Invalid"},
			},
		},
	}.Run(t)
}
