package storage_test

import (
	"testing"

	"github.com/keelson/keelson/internal/controlplane/ruletest"
)

func TestStorageClass(t *testing.T) {
	ruletest.Table{
		Object: `{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: a}, provisioner: a.test}`,
		Cases: []ruletest.Case{
			{
				Name: "unset fields get their defaults",
				Show: "reclaimPolicy volumeBindingMode",
				Want: []string{`reclaimPolicy = "Delete"`, `volumeBindingMode = "Immediate"`},
			},
			{Name: "a provisioner is required", Patch: `{provisioner: ""}`, Want: []string{"provisioner: Required"}},
			{Name: "volumes are not recycled", Patch: `{reclaimPolicy: Recycle}`, Want: []string{"reclaimPolicy: NotSupported"}},
			{Name: "the binding mode is a known one", Patch: `{volumeBindingMode: Other}`, Want: []string{"volumeBindingMode: NotSupported"}},
			{Name: "a parameter has a key", Patch: `{parameters: {"": a}}`, Want: []string{"parameters: Invalid"}},
			{
				Name: "topologies are unique",
				Patch: `{allowedTopologies: [{matchLabelExpressions: [{key: a, values: [b]}]}, {matchLabelExpressions: [{key: a,
			values: [b]}]}]}`,
				Want: []string{"allowedTopologies[1].matchLabelExpressions: Duplicate"},
			},
			{
				Name:   "how volumes are made is immutable",
				Stored: `{}`,
				Patch:  `{provisioner: b.test, parameters: {a: b}, reclaimPolicy: Retain, volumeBindingMode: WaitForFirstConsumer}`,
				Want:   []string{"parameters: Forbidden", "provisioner: Forbidden", "reclaimPolicy: Forbidden", "volumeBindingMode: Invalid"},
			},
		},
	}.Run(t)
}

func TestCSIDriver(t *testing.T) {
	ruletest.Table{
		Object: `{apiVersion: storage.k8s.io/v1, kind: CSIDriver, metadata: {name: a}, spec: {}}`,
		At:     "spec",
		Cases: []ruletest.Case{
			{
				Name: "unset fields get their defaults",
				Show: "attachRequired podInfoOnMount fsGroupPolicy volumeLifecycleModes",
				Want: []string{
					"attachRequired = true",
					"podInfoOnMount = false",
					`fsGroupPolicy = "ReadWriteOnceWithFSType"`,
					`volumeLifecycleModes = ["Persistent"]`,
				},
			},
			{
				Name:  "policies and modes are known ones",
				Patch: `{fsGroupPolicy: Other, volumeLifecycleModes: [Other]}`,
				Want:  []string{"spec.fsGroupPolicy: NotSupported", "spec.volumeLifecycleModes: NotSupported"},
			},
			{
				Name:  "audiences are unique",
				Patch: `{tokenRequests: [{audience: a}, {audience: a}]}`,
				Want:  []string{"spec.tokenRequests[1].audience: Duplicate"},
			},
			{
				Name:  "a token lasts at least ten minutes",
				Patch: `{tokenRequests: [{audience: a, expirationSeconds: 599}]}`,
				Want:  []string{"spec.tokenRequests[0].expirationSeconds: Invalid"},
			},
			{
				Name:   "attachment and modes are immutable",
				Stored: `{}`,
				Patch:  `{attachRequired: false, volumeLifecycleModes: [Ephemeral]}`,
				Want:   []string{"spec.attachedRequired: Invalid", "spec.volumeLifecycleModes: Invalid"},
			},
		},
	}.Run(t)
}

func TestCSINode(t *testing.T) {
	ruletest.Table{
		Object: `{apiVersion: storage.k8s.io/v1, kind: CSINode, metadata: {name: a}, spec: {drivers: [{name: a.test, nodeID: a}]}}`,
		At:     "spec",
		Cases: []ruletest.Case{
			{Name: "a driver has a node ID", Patch: `{drivers: {0: {nodeID: ""}}}`, Want: []string{"spec.drivers[0].nodeID: Required"}},
			{
				Name:  "drivers are unique",
				Patch: `{drivers: [{name: a.test, nodeID: a}, {name: a.test, nodeID: a}]}`,
				Want:  []string{"spec.drivers[1].name: Duplicate"},
			},
			{
				Name:  "the count is not negative",
				Patch: `{drivers: {0: {allocatable: {count: -1}}}}`,
				Want:  []string{"spec.drivers[0].allocatable.count: Invalid"},
			},
			{Name: "a driver's entry is immutable", Stored: `{}`, Patch: `{drivers: {0: {nodeID: b}}}`, Want: []string{"spec.drivers: Invalid"}},
		},
	}.Run(t)
}

func TestVolumeAttachment(t *testing.T) {
	ruletest.Table{
		Object: `{apiVersion: storage.k8s.io/v1, kind: VolumeAttachment, metadata: {name: a}, spec: {attacher: a.test, nodeName: a,
			source: {persistentVolumeName: v}}}`,
		At: "spec",
		Cases: []ruletest.Case{
			{Name: "a source is required", Patch: `{source: {persistentVolumeName: null}}`, Want: []string{"spec.source: Required"}},
			{Name: "the node's name is a subdomain", Patch: `{nodeName: A_}`, Want: []string{"spec.nodeName: Invalid"}},
			{Name: "the spec is immutable", Stored: `{}`, Patch: `{nodeName: b}`, Want: []string{"spec: Invalid"}},
		},
	}.Run(t)
}

func TestVolumeAttributesClass(t *testing.T) {
	ruletest.Table{
		Object: `{apiVersion: storage.k8s.io/v1, kind: VolumeAttributesClass, metadata: {name: a}, driverName: a.test,
			parameters: {a: b}}`,
		Cases: []ruletest.Case{
			{Name: "a parameter is required", Patch: `{parameters: null}`, Want: []string{"parameters: Required"}},
			{
				Name:   "the driver and parameters are immutable",
				Stored: `{}`,
				Patch:  `{driverName: b.test, parameters: {a: c}}`,
				Want:   []string{"driverName: Forbidden", "parameters: Forbidden"},
			},
		},
	}.Run(t)
}

func TestCSIStorageCapacity(t *testing.T) {
	ruletest.Table{
		Object: `{apiVersion: storage.k8s.io/v1, kind: CSIStorageCapacity, metadata: {name: a}, storageClassName: a}`,
		Cases: []ruletest.Case{
			{Name: "capacity is not negative", Patch: `{capacity: -1}`, Want: []string{"capacity: Invalid"}},
			{
				Name:   "the class and topology are immutable",
				Stored: `{}`,
				Patch:  `{storageClassName: b, nodeTopology: {}}`,
				Want:   []string{"nodeTopology: Invalid", "storageClassName: Invalid"},
			},
		},
	}.Run(t)
}
