package core_test

import (
	"testing"

	"github.com/keelson/keelson/internal/controlplane/ruletest"
)

const smallPod = `{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: a, image: i}]}}`

func TestContainersLeaveTheTerminatedState(t *testing.T) {
	ruletest.Table{
		Level:  "1.35",
		Object: smallPod,
		Cases: []ruletest.Case{
			{
				Name:         "in 1.34 by the pod's policy",
				Level:        "1.34",
				StoredAt:     "1.35",
				Stored:       `{spec: {containers: {0: {restartPolicy: Never}}}}`,
				StoredStatus: `{containerStatuses: [{name: a, state: {terminated: {exitCode: 1}}}]}`,
				Subresource:  "status",
				Patch:        `{status: {containerStatuses: [{name: a, state: {running: {}}}]}}`,
			},
			{
				Name:         "then by their own",
				Stored:       `{spec: {containers: {0: {restartPolicy: Never}}}}`,
				StoredStatus: `{containerStatuses: [{name: a, state: {terminated: {exitCode: 1}}}]}`,
				Subresource:  "status",
				Patch:        `{status: {containerStatuses: [{name: a, state: {running: {}}}]}}`,
				Want:         []string{"status.containerStatuses[0].state: Forbidden"},
			},
			{
				Name:         "or by a rule that matches",
				Stored:       `{spec: {containers: {0: {restartPolicy: Never, restartPolicyRules: [{action: Restart, exitCodes: {operator: In, values: [1]}}]}}}}`,
				StoredStatus: `{containerStatuses: [{name: a, state: {terminated: {exitCode: 1}}}]}`,
				Subresource:  "status",
				Patch:        `{status: {containerStatuses: [{name: a, state: {running: {}}}]}}`,
			},
			{
				Name:         "but by no other",
				Stored:       `{spec: {containers: {0: {restartPolicy: Never, restartPolicyRules: [{action: Restart, exitCodes: {operator: NotIn, values: [1]}}]}}}}`,
				StoredStatus: `{containerStatuses: [{name: a, state: {terminated: {exitCode: 1}}}]}`,
				Subresource:  "status",
				Patch:        `{status: {containerStatuses: [{name: a, state: {running: {}}}]}}`,
				Want:         []string{"status.containerStatuses[0].state: Forbidden"},
			},
			{
				Name:  "or because another restarts them all",
				Level: "1.36",
				Stored: `{spec: {restartPolicy: Never, initContainers: [{name: i, image: i, restartPolicy: Always,
					restartPolicyRules: [{action: RestartAllContainers, exitCodes: {operator: In, values: [1]}}]}]}}`,
				StoredStatus: `{containerStatuses: [{name: a, state: {terminated: {exitCode: 1}}}]}`,
				Subresource:  "status",
				Patch:        `{status: {containerStatuses: [{name: a, state: {running: {}}}]}}`,
			},
		},
	}.Run(t)
}

// switched: ResourceHealthStatus ResourceHealthStatusMessage
func TestResourceHealth(t *testing.T) {
	ruletest.Table{
		Level:  "1.36",
		Object: smallPod,
		Cases: []ruletest.Case{
			{
				Name:        "1.35 drops it",
				Level:       "1.35",
				Stored:      `{spec: {containers: {0: {resources: {limits: {a.test/b: 1}}}}}}`,
				Subresource: "status",
				Patch:       `{status: {containerStatuses: [{name: a, allocatedResourcesStatus: [{name: a.test/b}]}]}}`,
				Show:        "status.containerStatuses.0.allocatedResourcesStatus",
				Want:        []string{"status.containerStatuses.0.allocatedResourcesStatus = null"},
			},
			{
				Name:        "it has a message",
				Stored:      `{spec: {containers: {0: {resources: {limits: {a.test/b: 1}}}}}}`,
				Subresource: "status",
				Patch:       `{status: {containerStatuses: [{name: a, allocatedResourcesStatus: [{name: a.test/b, resources: [{health: Healthy, message: m}]}]}]}}`,
				Show:        "status.containerStatuses.0.allocatedResourcesStatus.0.resources.0.message",
				Want:        []string{`status.containerStatuses.0.allocatedResourcesStatus.0.resources.0.message = "m"`},
			},
			{
				Name:        "devices are unique, of a known health, and brief",
				Stored:      `{spec: {containers: {0: {resources: {limits: {a.test/b: 1}}}}}}`,
				Subresource: "status",
				Patch: `{status: {containerStatuses: [{name: a, allocatedResourcesStatus: [{name: a.test/b,
					resources: [{}, {health: Healthy, message: "REPEAT(m,1025)"}]}]}]}}`,
				Want: []string{
					"status.containerStatuses[0].allocatedResourcesStatus[0].resources[0].health: NotSupported",
					"status.containerStatuses[0].allocatedResourcesStatus[0].resources[1].message: TooLong",
					"status.containerStatuses[0].allocatedResourcesStatus[0].resources[1].resourceID: Duplicate",
				},
			},
			{
				Name:        "the container requests the resource",
				Stored:      `{}`,
				Subresource: "status",
				Patch:       `{status: {containerStatuses: [{name: a, allocatedResourcesStatus: [{name: a.test/b}]}]}}`,
				Want:        []string{"status.containerStatuses[0].allocatedResourcesStatus[0].name: Invalid"},
			},
			{
				Name:        "or has the claim",
				Stored:      `{spec: {resourceClaims: [{name: c, resourceClaimName: c}], containers: {0: {resources: {claims: [{name: c, request: r}]}}}}}`,
				Subresource: "status",
				Patch:       `{status: {containerStatuses: [{name: a, allocatedResourcesStatus: [{name: "claim:c/r"}]}]}}`,
			},
			{
				Name:         "in 1.36 not that of an extended resource",
				Stored:       `{spec: {containers: {0: {resources: {limits: {a.test/b: 1}}}}}}`,
				StoredStatus: `{extendedResourceClaimStatus: {resourceClaimName: c, requestMappings: [{containerName: a, resourceName: a.test/b, requestName: r}]}}`,
				Subresource:  "status",
				Patch:        `{status: {containerStatuses: [{name: a, allocatedResourcesStatus: [{name: "claim:c/r"}]}]}}`,
				Want:         []string{"status.containerStatuses[0].allocatedResourcesStatus[0].name: Invalid"},
			},
			{
				Name:         "in 1.37 that too",
				Level:        "1.37",
				Stored:       `{spec: {containers: {0: {resources: {limits: {a.test/b: 1}}}}}}`,
				StoredStatus: `{extendedResourceClaimStatus: {resourceClaimName: c, requestMappings: [{containerName: a, resourceName: a.test/b, requestName: r}]}}`,
				Subresource:  "status",
				Patch:        `{status: {containerStatuses: [{name: a, allocatedResourcesStatus: [{name: "claim:c/r"}]}]}}`,
			},
			{
				Name:        "an ephemeral container has none",
				Stored:      `{}`,
				Subresource: "status",
				Patch:       `{status: {ephemeralContainerStatuses: [{name: a, allocatedResourcesStatus: [{name: cpu}]}]}}`,
				Want:        []string{"status.ephemeralContainerStatuses[0].allocatedResourcesStatus: Forbidden"},
			},
		},
	}.Run(t)
}

// switched: DRAExtendedResource
func TestClaimStatuses(t *testing.T) {
	ruletest.Table{
		Level:  "1.36",
		Object: smallPod,
		Cases: []ruletest.Case{
			{
				Name:        "an extended claim has a name and mappings",
				Stored:      `{}`,
				Subresource: "status",
				Patch:       `{status: {extendedResourceClaimStatus: {}}}`,
				Want: []string{
					"status.extendedResourceClaimStatus.requestMappings: Required",
					"status.extendedResourceClaimStatus.resourceClaimName: Required",
				},
			},
			{
				Name:        "a mapping names a container and what it requests",
				Stored:      `{}`,
				Subresource: "status",
				Patch: `{status: {extendedResourceClaimStatus: {resourceClaimName: c, requestMappings: [{containerName: a, resourceName: a.test/b, requestName: r},
					{containerName: b, resourceName: a.test/b, requestName: r}]}}}`,
				Want: []string{
					"status.extendedResourceClaimStatus.requestMappings[0].resourceName: Invalid",
					"status.extendedResourceClaimStatus.requestMappings[1].containerName: Invalid",
				},
			},
			{
				Name:        "1.35 blames an entry's name for its claim's",
				Level:       "1.35",
				Stored:      `{spec: {resourceClaims: [{name: c, resourceClaimTemplateName: c}]}}`,
				Subresource: "status",
				Patch:       `{status: {resourceClaimStatuses: [{name: c, resourceClaimName: C}]}}`,
				Want:        []string{"status.resourceClaimStatuses[0].name: Invalid"},
			},
			{
				Name:        "1.36 names the field",
				Stored:      `{spec: {resourceClaims: [{name: c, resourceClaimTemplateName: c}]}}`,
				Subresource: "status",
				Patch:       `{status: {resourceClaimStatuses: [{name: c, resourceClaimName: C}]}}`,
				Want:        []string{"status.resourceClaimStatuses[0].resourceClaimName: Invalid"},
			},
			{
				Name:         "in 1.36 a write can omit them",
				Stored:       `{spec: {resourceClaims: [{name: c, resourceClaimTemplateName: c}]}}`,
				StoredStatus: `{resourceClaimStatuses: [{name: c}]}`,
				Subresource:  "status",
				Patch:        `{status: {resourceClaimStatuses: null}}`,
				Show:         "status.resourceClaimStatuses",
				Want:         []string{"status.resourceClaimStatuses = null"},
			},
			{
				Name:         "1.37 keeps them",
				Level:        "1.37",
				Stored:       `{spec: {resourceClaims: [{name: c, resourceClaimTemplateName: c}]}}`,
				StoredStatus: `{resourceClaimStatuses: [{name: c}]}`,
				Subresource:  "status",
				Patch:        `{status: {resourceClaimStatuses: null}}`,
				Show:         "status.resourceClaimStatuses",
				Want:         []string{`status.resourceClaimStatuses = [{"name":"c"}]`},
			},
			{
				Name:         "and the extended one",
				Level:        "1.37",
				Stored:       `{spec: {containers: {0: {resources: {limits: {a.test/b: 1}}}}}}`,
				StoredStatus: `{extendedResourceClaimStatus: {resourceClaimName: c, requestMappings: [{containerName: a, resourceName: a.test/b, requestName: r}]}}`,
				Subresource:  "status",
				Patch:        `{status: {extendedResourceClaimStatus: null}}`,
				Show:         "status.extendedResourceClaimStatus.resourceClaimName",
				Want:         []string{`status.extendedResourceClaimStatus.resourceClaimName = "c"`},
			},
		},
	}.Run(t)
}

// switched: PodObservedGenerationTracking
func TestPodStatusByLevel(t *testing.T) {
	ruletest.Table{
		Object: smallPod,
		At:     "status",
		Cases: []ruletest.Case{
			{
				Name:        "generations need their gate",
				Level:       "PodObservedGenerationTracking=false",
				Stored:      `{}`,
				Subresource: "status",
				Patch:       `{observedGeneration: 1, conditions: [{type: A, observedGeneration: 1}]}`,
				Show:        "observedGeneration conditions.0.observedGeneration",
				Want:        []string{"observedGeneration = null", "conditions.0.observedGeneration = null"},
			},
			{
				Name:         "a container's resources and user need theirs, whatever is stored",
				Level:        "InPlacePodVerticalScaling=false,SupplementalGroupsPolicy=false",
				StoredAt:     "1.34",
				Stored:       `{}`,
				StoredStatus: `{containerStatuses: [{name: a, resources: {}, user: {linux: {uid: 1}}}]}`,
				Subresource:  "status",
				Show:         "containerStatuses.0.resources containerStatuses.0.user",
				Want:         []string{"containerStatuses.0.resources = null", "containerStatuses.0.user = null"},
			},
			{
				Name:        "in 1.36 a UID has 31 bits",
				Level:       "1.36",
				Stored:      `{}`,
				Subresource: "status",
				Patch:       `{containerStatuses: [{name: a, user: {linux: {uid: 4294967295}}}]}`,
				Want:        []string{"status.containerStatuses[0].user.linux.uid: Invalid"},
			},
			{
				Name:        "in 1.37 it has 32",
				Level:       "1.37",
				Stored:      `{}`,
				Subresource: "status",
				Patch:       `{containerStatuses: [{name: a, user: {linux: {uid: 4294967295}}}]}`,
			},
			{
				Name:        "and no more",
				Level:       "1.37",
				Stored:      `{}`,
				Subresource: "status",
				Patch:       `{containerStatuses: [{name: a, user: {linux: {uid: 4294967296}}}]}`,
				Want:        []string{"status.containerStatuses[0].user.linux.uid: Invalid"},
			},
			{
				Name:        "a new address has no leading zeros",
				Level:       "1.36",
				Stored:      `{}`,
				Subresource: "status",
				Patch:       `{podIP: 192.0.2.01}`,
				Want:        []string{"status.podIPs[0]: Invalid"},
			},
			{
				Name:        "the pod's own resources are rounded",
				Level:       "1.36",
				Stored:      `{}`,
				Subresource: "status",
				Patch:       `{allocatedResources: {cpu: 1u}}`,
				Show:        "allocatedResources.cpu",
				Want:        []string{`allocatedResources.cpu = "1m"`},
			},
		},
	}.Run(t)
}

// switched: InPlacePodLevelResourcesVerticalScaling InPlacePodVerticalScalingInitContainers
func TestResizeByLevel(t *testing.T) {
	ruletest.Table{
		Level:  "1.36",
		Object: smallPod,
		At:     "spec",
		Cases: []ruletest.Case{
			{
				Name:        "1.35 resizes no pod-level resources",
				Level:       "1.35",
				Stored:      `{resources: {requests: {cpu: 1}, limits: {cpu: 2}}}`,
				Subresource: "resize",
				Patch:       `{resources: {limits: {cpu: 3}}}`,
				Want:        []string{"[]: Forbidden"},
			},
			{
				Name:        "1.36 does",
				Stored:      `{resources: {requests: {cpu: 1}, limits: {cpu: 2}}}`,
				Subresource: "resize",
				Patch:       `{resources: {limits: {cpu: 3}}}`,
				Show:        "resources.limits.cpu",
				Want:        []string{`resources.limits.cpu = "3"`},
			},
			{
				Name:        "they stay",
				Stored:      `{resources: {requests: {cpu: 1}, limits: {cpu: 2}}}`,
				Subresource: "resize",
				Patch:       `{resources: null}`,
				Want:        []string{"spec.resources: Forbidden", "spec: Invalid"},
			},
			{
				Name:        "and so does each limit",
				Stored:      `{resources: {requests: {cpu: 1}, limits: {cpu: 2}}}`,
				Subresource: "resize",
				Patch:       `{resources: {limits: null}}`,
				Want:        []string{"spec.resources.limits: Forbidden"},
			},
			{
				Name:        "and each request",
				Stored:      `{resources: {requests: {cpu: 1, memory: 1}}}`,
				Subresource: "resize",
				Patch:       `{resources: {requests: {cpu: null}}}`,
				Want:        []string{"spec.resources.requests: Forbidden"},
			},
			{
				Name:        "huge pages do not change",
				Stored:      `{resources: {requests: {cpu: 1}, limits: {cpu: 2}}}`,
				Subresource: "resize",
				Patch:       `{resources: {limits: {hugepages-2Mi: 2Mi}}}`,
				Want:        []string{"spec: Forbidden"},
			},
			{
				Name:        "nor does the class",
				Stored:      `{resources: {limits: {cpu: 1, memory: 1}}}`,
				Subresource: "resize",
				Patch:       `{resources: {limits: {cpu: 2}}}`,
				Want:        []string{"spec: Invalid"},
			},
			{
				Name:        "1.37 completes what a resize adds",
				Level:       "1.37",
				Stored:      `{resources: {requests: {cpu: 1}, limits: {cpu: 2}}}`,
				Subresource: "resize",
				Patch:       `{resources: {limits: {memory: 1Gi}}}`,
				Show:        "resources.requests.memory",
				Want:        []string{`resources.requests.memory = "1Gi"`},
			},
			{
				Name:        "1.35 resizes no init container",
				Level:       "1.35",
				Stored:      `{initContainers: [{name: i, image: i, resources: {requests: {cpu: 1}}}]}`,
				Subresource: "resize",
				Patch:       `{initContainers: {0: {resources: {requests: {cpu: 2}}}}}`,
				Want:        []string{"spec: Forbidden"},
			},
			{
				Name:        "1.36 resizes one",
				Stored:      `{initContainers: [{name: i, image: i, resources: {requests: {cpu: 1}}}]}`,
				Subresource: "resize",
				Patch:       `{initContainers: {0: {resources: {requests: {cpu: 2}}}}}`,
				Show:        "initContainers.0.resources.requests.cpu",
				Want:        []string{`initContainers.0.resources.requests.cpu = "2"`},
			},
			{
				Name:     "unless that would restart it",
				StoredAt: "1.35",
				Stored: `{initContainers: [{name: i, image: i, resources: {requests: {cpu: 1}},
					resizePolicy: [{resourceName: cpu, restartPolicy: RestartContainer}]}]}`,
				Subresource: "resize",
				Patch:       `{initContainers: {0: {resources: {requests: {cpu: 2}}}}}`,
				Want:        []string{"spec: Forbidden"},
			},
			{
				Name:  "which a new one may not ask for",
				Patch: `{initContainers: [{name: i, image: i, resizePolicy: [{resourceName: cpu, restartPolicy: RestartContainer}]}]}`,
				Want:  []string{"spec.initContainers[0].resizePolicy[0].restartPolicy: Invalid"},
			},
		},
	}.Run(t)
}
