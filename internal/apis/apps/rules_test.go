package apps_test

import (
	"testing"

	"github.com/keelson/keelson/internal/controlplane/ruletest"
)

const validDeployment = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: a}, spec: {selector: {matchLabels: {a: b}},
	template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: i}]}}}}`

func TestDeployment(t *testing.T) {
	ruletest.Table{
		Object: validDeployment,
		At:     "spec",
		Cases: []ruletest.Case{
			{
				Name: "unset fields get their defaults",
				Show: "replicas strategy revisionHistoryLimit progressDeadlineSeconds",
				Want: []string{
					"replicas = 1",
					`strategy = {"rollingUpdate":{"maxSurge":"25%","maxUnavailable":"25%"},"type":"RollingUpdate"}`,
					"revisionHistoryLimit = 10",
					"progressDeadlineSeconds = 600",
				},
			},
			{
				Name:  "counts are not negative",
				Patch: `{replicas: -1, minReadySeconds: -1, revisionHistoryLimit: -1}`,
				Want:  []string{"spec.minReadySeconds: Invalid", "spec.replicas: Invalid", "spec.revisionHistoryLimit: Invalid"},
			},
			{Name: "the strategy is a known one", Patch: `{strategy: {type: Other}}`, Want: []string{"spec.strategy: NotSupported"}},
			{
				Name:  "Recreate has no rolling update",
				Patch: `{strategy: {type: Recreate, rollingUpdate: {}}}`,
				Want:  []string{"spec.strategy.rollingUpdate: Forbidden"},
			},
			{
				Name:  "a rolling update can make progress",
				Patch: `{strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 0%}}}`,
				Want:  []string{"spec.strategy.rollingUpdate.maxUnavailable: Invalid"},
			},
			{
				Name:  "at most all pods are unavailable",
				Patch: `{strategy: {rollingUpdate: {maxUnavailable: 101%}}}`,
				Want:  []string{"spec.strategy.rollingUpdate.maxUnavailable: Invalid"},
			},
			{
				Name:  "the deadline is after minReadySeconds",
				Patch: `{minReadySeconds: 600}`,
				Want:  []string{"spec.progressDeadlineSeconds: Invalid"},
			},
			{
				Name:   "the selector is immutable",
				Stored: `{}`,
				Patch:  `{selector: {matchLabels: {c: d}}, template: {metadata: {labels: {c: d}}}}`,
				Want:   []string{"spec.selector: Invalid"},
			},
		},
	}.Run(t)
}

func TestDeploymentStatus(t *testing.T) {
	ruletest.Table{
		Object: validDeployment,
		Cases: []ruletest.Case{
			{
				Name:   "a change of spec raises the generation",
				Stored: `{}`,
				Patch:  `{spec: {replicas: 2}}`,
				Show:   "metadata.generation",
				Want:   []string{"metadata.generation = 2"},
			},
			{
				Name:   "so does a change of annotations",
				Stored: `{}`,
				Patch:  `{metadata: {annotations: {a: b}}}`,
				Show:   "metadata.generation",
				Want:   []string{"metadata.generation = 2"},
			},
			{
				Name:   "an update leaves the status alone",
				Stored: `{}`,
				Patch:  `{status: {replicas: 2}}`,
				Show:   "status",
				Want:   []string{"status = {}"},
			},
			{
				Name:        "no more are updated or ready than exist",
				Stored:      `{}`,
				Subresource: "status",
				Patch:       `{status: {updatedReplicas: 1, readyReplicas: 1}}`,
				Want:        []string{"status.readyReplicas: Invalid", "status.updatedReplicas: Invalid"},
			},
			{
				Name:        "no more are available than ready",
				Stored:      `{}`,
				Subresource: "status",
				Patch:       `{status: {replicas: 1, availableReplicas: 1}}`,
				Want:        []string{"status.availableReplicas: Invalid"},
			},
			{
				Name:         "collisionCount does not fall",
				Stored:       `{}`,
				StoredStatus: `{collisionCount: 2}`,
				Subresource:  "status",
				Patch:        `{status: {collisionCount: 1}}`,
				Want:         []string{"status.collisionCount: Invalid"},
			},
		},
	}.Run(t)
}

func TestStatefulSet(t *testing.T) {
	ruletest.Table{
		Object: `{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: a}, spec: {selector: {matchLabels: {a: b}},
			template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: i}]}}}}`,
		At: "spec",
		Cases: []ruletest.Case{
			{
				Name: "unset fields get their defaults",
				Show: "replicas podManagementPolicy updateStrategy persistentVolumeClaimRetentionPolicy",
				Want: []string{
					"replicas = 1",
					`podManagementPolicy = "OrderedReady"`,
					`updateStrategy = {"rollingUpdate":{"partition":0},"type":"RollingUpdate"}`,
					`persistentVolumeClaimRetentionPolicy = {"whenDeleted":"Retain","whenScaled":"Retain"}`,
				},
			},
			{
				Name:  "policies are known ones",
				Patch: `{podManagementPolicy: Other, persistentVolumeClaimRetentionPolicy: {whenDeleted: Other, whenScaled: Other}}`,
				Want: []string{
					"spec.persistentVolumeClaimRetentionPolicy.whenDeleted: NotSupported",
					"spec.persistentVolumeClaimRetentionPolicy.whenScaled: NotSupported",
					"spec.podManagementPolicy: Invalid",
				},
			},
			{
				Name:  "OnDelete has no rolling update",
				Patch: `{updateStrategy: {type: OnDelete, rollingUpdate: {}}}`,
				Want:  []string{"spec.updateStrategy.rollingUpdate: Invalid"},
			},
			{
				Name:  "the partition and first ordinal are not negative",
				Patch: `{updateStrategy: {rollingUpdate: {partition: -1}}, ordinals: {start: -1}}`,
				Want:  []string{"spec.ordinals.start: Invalid", "spec.updateStrategy.rollingUpdate.partition: Invalid"},
			},
			{Name: "serviceName is a DNS label", Patch: `{serviceName: a.b}`, Want: []string{"spec.serviceName: Invalid"}},
			{Name: "serviceName is immutable", Stored: `{}`, Patch: `{serviceName: other}`, Want: []string{"spec: Forbidden"}},
			{
				Name:   "replicas and the template may change",
				Stored: `{}`,
				Patch:  `{replicas: 2, template: {spec: {containers: {0: {image: other}}}}}`,
			},
		},
	}.Run(t)
}

func TestDaemonSet(t *testing.T) {
	ruletest.Table{
		Object: `{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: a}, spec: {selector: {matchLabels: {a: b}},
			template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: i}]}}}}`,
		At: "spec",
		Cases: []ruletest.Case{
			{
				Name: "unset fields get their defaults",
				Show: "updateStrategy revisionHistoryLimit",
				Want: []string{
					`updateStrategy = {"rollingUpdate":{"maxSurge":0,"maxUnavailable":1},"type":"RollingUpdate"}`,
					"revisionHistoryLimit = 10",
				},
			},
			{
				Name:  "surge excludes unavailability",
				Patch: `{updateStrategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 1}}}`,
				Want:  []string{"spec.updateStrategy.rollingUpdate.maxSurge: Invalid"},
			},
			{
				Name:  "a rolling update can make progress",
				Patch: `{updateStrategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 0}}}`,
				Want:  []string{"spec.updateStrategy.rollingUpdate.maxUnavailable: Required"},
			},
			{
				Name:   "the selector is immutable",
				Stored: `{}`,
				Patch:  `{selector: {matchLabels: {c: d}}, template: {metadata: {labels: {c: d}}}}`,
				Want:   []string{"spec.selector: Invalid"},
			},
		},
	}.Run(t)
}

func TestReplicaSet(t *testing.T) {
	ruletest.Table{
		Object: `{apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: a}, spec: {selector: {matchLabels: {a: b}},
			template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: i}]}}}}`,
		At: "spec",
		Cases: []ruletest.Case{
			{Name: "there is one replica by default", Show: "replicas", Want: []string{"replicas = 1"}},
			{Name: "replicas is not negative", Patch: `{replicas: -1}`, Want: []string{"spec.replicas: Invalid"}},
			{
				Name:   "the selector is immutable",
				Stored: `{}`,
				Patch:  `{selector: {matchLabels: {c: d}}, template: {metadata: {labels: {c: d}}}}`,
				Want:   []string{"spec.selector: Invalid"},
			},
		},
	}.Run(t)
}

func TestControllerRevision(t *testing.T) {
	ruletest.Table{
		Object: `{apiVersion: apps/v1, kind: ControllerRevision, metadata: {name: a}, revision: 1, data: {a: b}}`,
		Cases: []ruletest.Case{
			{Name: "data is required", Patch: `{data: null}`, Want: []string{"data: Required"}},
			{Name: "the revision is not negative", Patch: `{revision: -1}`, Want: []string{"revision: Invalid"}},
			{Name: "data is immutable", Stored: `{}`, Patch: `{data: {a: c}}`, Want: []string{"data: Invalid"}},
		},
	}.Run(t)
}
