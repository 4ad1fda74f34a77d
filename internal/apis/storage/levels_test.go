package storage_test

import (
	"testing"

	"github.com/keelson/keelson/internal/controlplane/ruletest"
)

// switched: CSIServiceAccountTokenSecrets VolumeLimitScaling SELinuxMountReadWriteOncePod
func TestCSIDriverByLevel(t *testing.T) {
	ruletest.Table{
		Level:  "1.35",
		Object: `{apiVersion: storage.k8s.io/v1, kind: CSIDriver, metadata: {name: a}, spec: {}}`,
		At:     "spec",
		Cases: []ruletest.Case{
			{
				Name:  "tokens go in secrets",
				Patch: `{serviceAccountTokenInSecrets: true, tokenRequests: [{audience: a}]}`,
				Show:  "serviceAccountTokenInSecrets",
				Want:  []string{"serviceAccountTokenInSecrets = true"},
			},
			{
				Name:  "if there are any",
				Patch: `{serviceAccountTokenInSecrets: false}`,
				Want:  []string{"spec.serviceAccountTokenInSecrets: Invalid"},
			},
			{
				Name:  "and the gate is on",
				Level: "1.35 CSIServiceAccountTokenSecrets=false",
				Patch: `{serviceAccountTokenInSecrets: true}`,
				Show:  "serviceAccountTokenInSecrets",
				Want:  []string{"serviceAccountTokenInSecrets = null"},
			},
			{
				Name:  "limits are updated every ten seconds at most",
				Patch: `{nodeAllocatableUpdatePeriodSeconds: 9}`,
				Want:  []string{"spec.nodeAllocatableUpdatePeriodSeconds: Invalid"},
			},
			{
				Name:  "1.36 drops what a driver says of scheduling",
				Level: "1.36",
				Patch: `{preventPodSchedulingIfMissing: true}`,
				Show:  "preventPodSchedulingIfMissing",
				Want:  []string{"preventPodSchedulingIfMissing = null"},
			},
			{
				Name:  "1.37 defaults it",
				Level: "1.37",
				Show:  "preventPodSchedulingIfMissing",
				Want:  []string{"preventPodSchedulingIfMissing = false"},
			},
			{
				Name:  "seLinuxMount needs its gate",
				Level: "SELinuxMountReadWriteOncePod=false",
				Patch: `{seLinuxMount: true}`,
				Show:  "seLinuxMount",
				Want:  []string{"seLinuxMount = null"},
			},
		},
	}.Run(t)
}

// switched: MutableCSINodeAllocatableCount
func TestCSINodeByLevel(t *testing.T) {
	ruletest.Table{
		Level:  "1.35",
		Object: `{apiVersion: storage.k8s.io/v1, kind: CSINode, metadata: {name: a}, spec: {drivers: [{name: a, nodeID: a}]}}`,
		Cases: []ruletest.Case{
			{
				Name:   "a driver's limit may change",
				Stored: `{}`,
				Patch:  `{spec: {drivers: {0: {allocatable: {count: 2}}}}}`,
				Show:   "spec.drivers.0.allocatable.count",
				Want:   []string{"spec.drivers.0.allocatable.count = 2"},
			},
			{
				Name:   "the rest may not",
				Stored: `{}`,
				Patch:  `{spec: {drivers: {0: {nodeID: b}}}}`,
				Want:   []string{"spec.drivers: Invalid"},
			},
			{Name: "1.36 shows no status", Level: "1.36", Show: "status", Want: []string{"status = null"}},
			{
				Name:  "1.37 shows an empty one",
				Level: "1.37",
				Patch: `{status: {storageHealth: [{name: a}]}}`,
				Show:  "status",
				Want:  []string{"status = {}"},
			},
		},
	}.Run(t)
}

func TestVolumeErrorCode(t *testing.T) {
	ruletest.Table{
		Level: "1.35",
		Object: `{apiVersion: storage.k8s.io/v1, kind: VolumeAttachment, metadata: {name: a},
			spec: {attacher: a, nodeName: a, source: {persistentVolumeName: a}}}`,
		At: "status",
		Cases: []ruletest.Case{
			{
				Name:        "it is kept",
				Stored:      `{}`,
				Subresource: "status",
				Patch:       `{attachError: {errorCode: 8}}`,
				Show:        "attachError.errorCode",
				Want:        []string{"attachError.errorCode = 8"},
			},
			{
				Name:         "without the gate each error keeps only its own",
				Level:        "1.34",
				StoredAt:     "1.35",
				Stored:       `{}`,
				StoredStatus: `{attachError: {errorCode: 8}}`,
				Subresource:  "status",
				Patch:        `{detachError: {errorCode: 8}}`,
				Show:         "attachError.errorCode detachError.errorCode",
				Want:         []string{"attachError.errorCode = 8", "detachError.errorCode = null"},
			},
			{
				Name:        "it is not negative",
				Stored:      `{}`,
				Subresource: "status",
				Patch:       `{detachError: {errorCode: -1}}`,
				Want:        []string{"status.detachError.errorCode: Invalid"},
			},
		},
	}.Run(t)
}

func TestStorageClassAt137(t *testing.T) {
	ruletest.Table{
		Level:  "1.37",
		Object: `{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: a}, provisioner: a.test}`,
		Cases: []ruletest.Case{
			{
				Name:   "a change is invalid",
				Stored: `{}`,
				Patch:  `{provisioner: b.test, parameters: {a: b}, reclaimPolicy: Retain}`,
				Want:   []string{"parameters: Invalid", "provisioner: Invalid", "reclaimPolicy: Invalid"},
			},
		},
	}.Run(t)
}
