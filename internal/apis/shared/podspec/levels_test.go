package podspec_test

import (
	"testing"

	"github.com/keelson/keelson/internal/controlplane/ruletest"
)

// switched: ContainerRestartRules RestartAllContainersOnContainerExits
func TestRestartRules(t *testing.T) {
	ruletest.Table{
		Level:  "1.35",
		Object: validPod,
		At:     "spec",
		Cases: []ruletest.Case{
			{
				Name:  "1.34 drops a policy and its rules",
				Level: "1.34",
				Patch: `{containers: {0: {restartPolicy: Never, restartPolicyRules: [{action: Restart, exitCodes: {operator: In, values: [1]}}]}}}`,
				Show:  "containers.0.restartPolicy containers.0.restartPolicyRules",
				Want:  []string{"containers.0.restartPolicy = null", "containers.0.restartPolicyRules = null"},
			},
			{
				Name:  "any container has a policy",
				Patch: `{containers: {0: {restartPolicy: Never}}}`,
				Show:  "containers.0.restartPolicy",
				Want:  []string{`containers.0.restartPolicy = "Never"`},
			},
			{
				Name:  "the policy is a known one",
				Patch: `{initContainers: [{name: i, image: i, restartPolicy: Other}]}`,
				Want:  []string{"spec.initContainers[0].restartPolicy: NotSupported"},
			},
			{
				Name:  "rules need a policy",
				Patch: `{containers: {0: {restartPolicyRules: [{action: Restart, exitCodes: {operator: In, values: [1]}}]}}}`,
				Want:  []string{"spec.containers[0].restartPolicy: Required"},
			},
			{
				Name:  "a rule has an action and exit codes",
				Patch: `{containers: {0: {restartPolicy: Never, restartPolicyRules: [{}]}}}`,
				Want: []string{
					"spec.containers[0].restartPolicyRules[0].action: NotSupported",
					"spec.containers[0].restartPolicyRules[0].exitCodes: Required",
				},
			},
			{
				Name:  "exit codes are few and have an operator",
				Patch: `{containers: {0: {restartPolicy: Never, restartPolicyRules: [{action: Restart, exitCodes: {values: [REPEAT(1,,256)]}}]}}}`,
				Want: []string{
					"spec.containers[0].restartPolicyRules[0].exitCodes.operator: NotSupported",
					"spec.containers[0].restartPolicyRules[0].exitCodes.values: TooLong",
				},
			},
			{
				Name:  "1.36 counts rules as items",
				Level: "1.36",
				Patch: `{containers: {0: {restartPolicy: Never, restartPolicyRules: [REPEAT({action: Restart, exitCodes: {operator: In, values: [1]}},,21)]}}}`,
				Want:  []string{"spec.containers[0].restartPolicyRules: TooMany"},
			},
			{
				Name:  "a sidecar has no rules",
				Patch: `{initContainers: [{name: i, image: i, restartPolicy: Always, restartPolicyRules: [{action: Restart, exitCodes: {operator: In, values: [1]}}]}]}`,
				Want:  []string{"spec.initContainers[0].restartPolicyRules: Forbidden"},
			},
			{
				Name:  "no rule restarts all containers",
				Patch: `{containers: {0: {restartPolicy: Never, restartPolicyRules: [{action: RestartAllContainers, exitCodes: {operator: In, values: [1]}}]}}}`,
				Want:  []string{"spec.containers[0].restartPolicyRules[0].action: NotSupported"},
			},
			{
				Name:  "from 1.36 even a sidecar's rule does",
				Level: "1.36",
				Patch: `{initContainers: [{name: i, image: i, restartPolicy: Always, restartPolicyRules: [{action: RestartAllContainers, exitCodes: {operator: In, values: [1]}}]}]}`,
			},
			{
				Name:     "a stored rule outlives its gate",
				Level:    "1.36 RestartAllContainersOnContainerExits=false",
				StoredAt: "1.36",
				Stored:   `{initContainers: [{name: i, image: i, restartPolicy: Always, restartPolicyRules: [{action: RestartAllContainers, exitCodes: {operator: In, values: [1]}}]}]}`,
			},
			{
				Name:     "a stored policy outlives its gate",
				Level:    "1.34",
				StoredAt: "1.35",
				Stored:   `{containers: {0: {restartPolicy: Never}}}`,
				Show:     "containers.0.restartPolicy",
				Want:     []string{`containers.0.restartPolicy = "Never"`},
			},
		},
	}.Run(t)
}

// switched: EnvFiles
func TestVariablesFromFiles(t *testing.T) {
	ruletest.Table{
		Level:  "1.35",
		Object: validPod,
		At:     "spec",
		Cases: []ruletest.Case{
			{
				Name:  "a file is not optional by default",
				Patch: `{volumes: [{name: v, emptyDir: {}}], containers: {0: {env: [{name: A, valueFrom: {fileKeyRef: {volumeName: v, path: p, key: k}}}]}}}`,
				Show:  "containers.0.env.0.valueFrom.fileKeyRef.optional",
				Want:  []string{"containers.0.env.0.valueFrom.fileKeyRef.optional = false"},
			},
			{
				Name:  "a key and a path are required",
				Patch: `{volumes: [{name: v, emptyDir: {}}], containers: {0: {env: [{name: A, valueFrom: {fileKeyRef: {volumeName: v}}}]}}}`,
				Want: []string{
					"spec.containers[0].env[0].valueFrom.fileKeyRef.key: Required",
					"spec.containers[0].env[0].valueFrom.fileKeyRef.path: Required",
				},
			},
			{
				Name:  "the key is a name and the path stays inside",
				Patch: `{volumes: [{name: v, emptyDir: {}}], containers: {0: {env: [{name: A, valueFrom: {fileKeyRef: {volumeName: v, path: ../p, key: a=b}}}]}}}`,
				Want: []string{
					"spec.containers[0].env[0].valueFrom.fileKeyRef.key: Invalid",
					"spec.containers[0].env[0].valueFrom.fileKeyRef.path: Invalid",
				},
			},
			{
				Name:  "the volume exists",
				Patch: `{volumes: [{name: v, emptyDir: {}}], containers: {0: {env: [{name: A, valueFrom: {fileKeyRef: {volumeName: w, path: p, key: k}}}]}}}`,
				Want:  []string{"spec.containers[0].env[0].valueFrom.fileKeyRef.volumeName: NotFound"},
			},
			{
				Name:  "the volume is an empty directory",
				Patch: `{volumes: [{name: v, hostPath: {path: /a}}], containers: {0: {env: [{name: A, valueFrom: {fileKeyRef: {volumeName: v, path: p, key: k}}}]}}}`,
				Want:  []string{"spec.containers[0].env[0].valueFrom.fileKeyRef.volumeName: Invalid"},
			},
		},
	}.Run(t)
}

// switched: HostnameOverride
func TestHostnameOverride(t *testing.T) {
	ruletest.Table{
		Level:  "1.35",
		Object: validPod,
		At:     "spec",
		Cases: []ruletest.Case{
			{Name: "it is kept", Patch: `{hostnameOverride: a.b}`, Show: "hostnameOverride", Want: []string{`hostnameOverride = "a.b"`}},
			{Name: "it is a subdomain", Patch: `{hostnameOverride: A}`, Want: []string{"spec.hostnameOverride: Invalid"}},
			{Name: "it fits the kernel", Patch: `{hostnameOverride: "REPEAT(a,65)"}`, Want: []string{"spec.hostnameOverride: TooLong"}},
			{
				Name:  "the host's network excludes it",
				Patch: `{hostnameOverride: a, hostNetwork: true}`,
				Want:  []string{"spec.hostnameOverride: Forbidden"},
			},
			{
				Name:  "a qualified hostname excludes it",
				Patch: `{hostnameOverride: a, setHostnameAsFQDN: true}`,
				Want:  []string{"spec.hostnameOverride: Forbidden"},
			},
		},
	}.Run(t)
}

// switched: ImageVolume
func TestImageVolumes(t *testing.T) {
	ruletest.Table{
		Level:  "1.35",
		Object: validPod,
		At:     "spec",
		Cases: []ruletest.Case{
			{
				Name:  "the tag decides the pull policy",
				Patch: `{volumes: [{name: v, image: {reference: a}}, {name: w, image: {reference: "a:1"}}]}`,
				Show:  "volumes.0.image.pullPolicy volumes.1.image.pullPolicy",
				Want:  []string{`volumes.0.image.pullPolicy = "Always"`, `volumes.1.image.pullPolicy = "IfNotPresent"`},
			},
			{
				Name:  "a pod needs a reference and a known policy",
				Patch: `{volumes: [{name: v, image: {pullPolicy: Other}}]}`,
				Want:  []string{"spec.volumes[0].image.reference: Required", "spec.volumes[0].image.pullPolicy: NotSupported"},
			},
		},
	}.Run(t)
}

func TestImageVolumesOfTemplates(t *testing.T) {
	ruletest.Table{
		Level:  "1.37",
		Object: `{apiVersion: v1, kind: PodTemplate, metadata: {name: t}, template: {spec: {containers: [{name: a, image: i}]}}}`,
		At:     "template.spec",
		Cases: []ruletest.Case{
			{Name: "1.36 needs no reference", Level: "1.36", Patch: `{volumes: [{name: v, image: {}}]}`},
			{
				Name:  "1.37 needs one",
				Patch: `{volumes: [{name: v, image: {}}]}`,
				Want:  []string{"template.spec.volumes[0].image.reference: Required"},
			},
			{Name: "unless the stored template had none", StoredAt: "1.36", Stored: `{volumes: [{name: v, image: {}}]}`},
		},
	}.Run(t)
}

// switched: SELinuxMount SELinuxChangePolicy ProcMountType UserNamespacesSupport SupplementalGroupsPolicy
func TestSecurityByLevel(t *testing.T) {
	ruletest.Table{
		Object: validPod,
		At:     "spec",
		Cases: []ruletest.Case{
			{
				Name:  "1.36 does not label by mount option",
				Level: "1.36",
				Patch: `{securityContext: {seLinuxChangePolicy: MountOption}}`,
				Want:  []string{"spec.securityContext.seLinuxChangePolicy: NotSupported"},
			},
			{Name: "1.37 does", Level: "1.37", Patch: `{securityContext: {seLinuxChangePolicy: MountOption}}`},
			{
				Name:  "the policies need their gates",
				Level: "SELinuxChangePolicy=false,SupplementalGroupsPolicy=false",
				Patch: `{securityContext: {seLinuxChangePolicy: Recursive, supplementalGroupsPolicy: Strict}}`,
				Show:  "securityContext",
				Want:  []string{"securityContext = {}"},
			},
			{
				Name:  "a pod's own users need their gate",
				Level: "UserNamespacesSupport=false",
				Patch: `{hostUsers: false}`,
				Show:  "hostUsers",
				Want:  []string{"hostUsers = null"},
			},
			{
				Name:  "without its gate procMount is the default",
				Level: "ProcMountType=false",
				Patch: `{containers: {0: {securityContext: {procMount: Unmasked}}}}`,
				Show:  "containers.0.securityContext.procMount",
				Want:  []string{`containers.0.securityContext.procMount = "Default"`},
			},
			{
				Name:     "unless the stored pod has another",
				Level:    "ProcMountType=false",
				StoredAt: "1.34",
				Stored:   `{hostUsers: false, containers: {0: {securityContext: {procMount: Unmasked}}}}`,
				Show:     "containers.0.securityContext.procMount",
				Want:     []string{`containers.0.securityContext.procMount = "Unmasked"`},
			},
		},
	}.Run(t)
}

func TestStrictAddressesOfPods(t *testing.T) {
	ruletest.Table{
		Level:  "1.36",
		Object: validPod,
		At:     "spec",
		Cases: []ruletest.Case{
			{
				Name:  "no address has leading zeros",
				Patch: `{hostAliases: [{ip: 192.0.2.01}], dnsConfig: {nameservers: [192.0.2.01]}}`,
				Want:  []string{"spec.hostAliases[0].ip: Invalid", "spec.dnsConfig.nameservers[0]: Invalid"},
			},
			{
				Name:     "a stored alias is no exception",
				StoredAt: "1.35",
				Stored:   `{hostAliases: [{ip: 192.0.2.01}]}`,
				Want:     []string{"spec.hostAliases[0].ip: Invalid"},
			},
		},
	}.Run(t)
}

// switched: PodLevelResources PodLevelResourcesFixDefaulting PodLevelResourcesFixKubeletQOSClass
func TestPodResourcesByLevel(t *testing.T) {
	ruletest.Table{
		Level:  "1.37",
		Object: validPod,
		Cases: []ruletest.Case{
			{
				Name:  "they need their gate",
				Level: "PodLevelResources=false",
				Patch: `{spec: {resources: {limits: {cpu: 1}}}}`,
				Show:  "spec.resources status.qosClass",
				Want:  []string{"spec.resources = null", `status.qosClass = "BestEffort"`},
			},
			{
				Name:  "1.36 defaults no limit",
				Level: "1.36",
				Patch: `{spec: {resources: {requests: {cpu: 1}}, containers: {0: {resources: {limits: {cpu: 500m}}}}}}`,
				Show:  "spec.resources.limits",
				Want:  []string{"spec.resources.limits = null"},
			},
			{
				Name:  "a limit is the request, if that is above the containers' limits",
				Patch: `{spec: {resources: {requests: {cpu: 1}}, containers: {0: {resources: {limits: {cpu: 500m}}}}}}`,
				Show:  "spec.resources.limits",
				Want:  []string{`spec.resources.limits = {"cpu":"1"}`},
			},
			{
				Name:  "or else the containers' limits",
				Patch: `{spec: {resources: {requests: {cpu: 1}}, containers: {0: {resources: {requests: {cpu: 1}, limits: {cpu: 2, memory: 1Gi}}}}}}`,
				Show:  "spec.resources",
				Want:  []string{`spec.resources = {"limits":{"cpu":"2","memory":"1Gi"},"requests":{"cpu":"1","memory":"1Gi"}}`},
			},
			{
				Name: "a container without a limit leaves the pod without one",
				Patch: `{spec: {resources: {requests: {cpu: 1}}, initContainers: [{name: i, image: i}],
					containers: {0: {resources: {limits: {cpu: 1}}}}}}`,
				Show: "spec.resources.limits",
				Want: []string{"spec.resources.limits = null"},
			},
			{
				Name:   "an update that omits them keeps them",
				Stored: `{spec: {resources: {limits: {cpu: 1}}}}`,
				Patch:  `{spec: {resources: null}}`,
				Show:   "spec.resources.limits",
				Want:   []string{`spec.resources.limits = {"cpu":"1"}`},
			},
			{
				Name:  "in 1.36 empty ones decide the class",
				Level: "1.36",
				Patch: `{spec: {resources: {}, containers: {0: {resources: {requests: {cpu: 1}}}}}}`,
				Show:  "status.qosClass",
				Want:  []string{`status.qosClass = "BestEffort"`},
			},
			{
				Name:  "in 1.37 they do not",
				Patch: `{spec: {resources: {}, containers: {0: {resources: {requests: {cpu: 1}}}}}}`,
				Show:  "status.qosClass",
				Want:  []string{`status.qosClass = "Burstable"`},
			},
		},
	}.Run(t)
}

func TestPodResourcesFollowAdmission(t *testing.T) {
	ruletest.Table{
		Plugins: []string{"LimitRanger"},
		Given:   []string{`{apiVersion: v1, kind: LimitRange, metadata: {name: a}, spec: {limits: [{type: Container, defaultRequest: {cpu: 300m}}]}}`},
		Object:  `{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: a, image: i}], resources: {limits: {cpu: 2}}}}`,
		At:      "spec",
		Cases: []ruletest.Case{
			{
				Name:  "1.36 requests the pod's limit",
				Level: "1.36",
				Show:  "resources.requests.cpu",
				Want:  []string{`resources.requests.cpu = "2"`},
			},
			{
				Name:  "1.37 requests what the containers were given",
				Level: "1.37",
				Show:  "resources.requests.cpu",
				Want:  []string{`resources.requests.cpu = "300m"`},
			},
		},
	}.Run(t)
}

// switched: MatchLabelKeysInPodTopologySpread MatchLabelKeysInPodTopologySpreadSelectorMerge
func TestSpreadKeysByGate(t *testing.T) {
	ruletest.Table{
		Level: "MatchLabelKeysInPodTopologySpreadSelectorMerge=false",
		Object: `{apiVersion: v1, kind: Pod, metadata: {name: p, labels: {a: b}}, spec: {containers: [{name: a, image: i}],
			topologySpreadConstraints: [{maxSkew: 1, topologyKey: z, whenUnsatisfiable: DoNotSchedule, matchLabelKeys: [a], labelSelector: {}}]}}`,
		At: "spec.topologySpreadConstraints.0",
		Cases: []ruletest.Case{
			{
				Name: "keys are not merged",
				Show: "labelSelector matchLabelKeys",
				Want: []string{"labelSelector = {}", `matchLabelKeys = ["a"]`},
			},
			{
				Name:  "so the selector may not have them",
				Patch: `{labelSelector: {matchLabels: {a: b}}}`,
				Want:  []string{"spec.topologySpreadConstraints[0].matchLabelKeys[0]: Invalid"},
			},
			{Name: "unless they were merged before", StoredAt: "1.34", Stored: `{}`},
			{
				Name:  "keys need their gate",
				Level: "MatchLabelKeysInPodTopologySpread=false,MatchLabelKeysInPodTopologySpreadSelectorMerge=false",
				Show:  "matchLabelKeys",
				Want:  []string{"matchLabelKeys = null"},
			},
		},
	}.Run(t)
}

// switched: PodDeletionCost InPlacePodVerticalScaling DynamicResourceAllocation
func TestOtherGatesOfPods(t *testing.T) {
	ruletest.Table{
		Object: validPod,
		Cases: []ruletest.Case{
			{
				Name:  "without its gate a deletion cost is any text",
				Level: "PodDeletionCost=false",
				Patch: `{metadata: {annotations: {controller.kubernetes.io/pod-deletion-cost: a}}}`,
			},
			{
				Name:  "a resize policy needs its gate",
				Level: "InPlacePodVerticalScaling=false",
				Patch: `{spec: {containers: {0: {resizePolicy: [{resourceName: cpu, restartPolicy: NotRequired}]}}}}`,
				Show:  "spec.containers.0.resizePolicy",
				Want:  []string{"spec.containers.0.resizePolicy = null"},
			},
			{
				Name:  "claims need their gate",
				Level: "DynamicResourceAllocation=false",
				Patch: `{spec: {resourceClaims: [{name: c, resourceClaimName: c}], containers: {0: {resources: {claims: [{name: c}]}}}}}`,
				Show:  "spec.resourceClaims spec.containers.0.resources",
				Want:  []string{"spec.resourceClaims = null", "spec.containers.0.resources = {}"},
			},
		},
	}.Run(t)
}
