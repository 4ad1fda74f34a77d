package podspec_test

import (
	"testing"

	"github.com/keelson/keelson/internal/controlplane/ruletest"
)

const validPod = `{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: a, image: i}]}}`

func TestPodSpec(t *testing.T) {
	ruletest.Table{
		Object: validPod,
		At:     "spec",
		Cases: []ruletest.Case{
			{
				Name: "a pod gets default policies",
				Show: "restartPolicy dnsPolicy schedulerName terminationGracePeriodSeconds enableServiceLinks securityContext",
				Want: []string{
					`restartPolicy = "Always"`,
					`dnsPolicy = "ClusterFirst"`,
					`schedulerName = "default-scheduler"`,
					"terminationGracePeriodSeconds = 30",
					"enableServiceLinks = true",
					"securityContext = {}",
				},
			},
			{
				Name:  "serviceAccount is an alias of serviceAccountName",
				Patch: `{serviceAccount: old}`,
				Show:  "serviceAccountName",
				Want:  []string{`serviceAccountName = "old"`},
			},
			{Name: "a pod needs a container", Patch: `{containers: []}`, Want: []string{"spec.containers: Required"}},
			{Name: "restartPolicy is a known one", Patch: `{restartPolicy: Sometimes}`, Want: []string{"spec.restartPolicy: NotSupported"}},
			{Name: "dnsPolicy is a known one", Patch: `{dnsPolicy: Other}`, Want: []string{"spec.dnsPolicy: NotSupported"}},
			{Name: "nodeSelector holds labels", Patch: `{nodeSelector: {"a b": c}}`, Want: []string{"spec.nodeSelector: Invalid"}},
			{Name: "serviceAccountName is a subdomain", Patch: `{serviceAccountName: A_}`, Want: []string{"spec.serviceAccountName: Invalid"}},
			{Name: "nodeName is a subdomain", Patch: `{nodeName: A_}`, Want: []string{"spec.nodeName: Invalid"}},
			{Name: "activeDeadlineSeconds is positive", Patch: `{activeDeadlineSeconds: 0}`, Want: []string{"spec.activeDeadlineSeconds: Invalid"}},
			{
				Name:  "activeDeadlineSeconds fits 32 bits",
				Patch: `{activeDeadlineSeconds: 2147483648}`,
				Want:  []string{"spec.activeDeadlineSeconds: Invalid"},
			},
			{Name: "hostname is a DNS label", Patch: `{hostname: a.b}`, Want: []string{"spec.hostname: Invalid"}},
			{Name: "subdomain is a DNS label", Patch: `{subdomain: a.b}`, Want: []string{"spec.subdomain: Invalid"}},
			{Name: "priorityClassName is a subdomain", Patch: `{priorityClassName: A_}`, Want: []string{"spec.priorityClassName: Invalid"}},
			{Name: "runtimeClassName is a subdomain", Patch: `{runtimeClassName: A_}`, Want: []string{"spec.runtimeClassName: Invalid"}},
			{Name: "preemptionPolicy is a known one", Patch: `{preemptionPolicy: Other}`, Want: []string{"spec.preemptionPolicy: NotSupported"}},
			{Name: "overhead is not negative", Patch: `{overhead: {cpu: -1}}`, Want: []string{"spec.overhead.limits[cpu]: Invalid"}},
			{
				Name:  "a toleration of every key needs Exists",
				Patch: `{tolerations: [{operator: Equal}]}`,
				Want:  []string{"spec.tolerations[0].operator: Invalid"},
			},
			{
				Name:  "tolerationSeconds needs NoExecute",
				Patch: `{tolerations: [{key: a, effect: NoSchedule, tolerationSeconds: 1}]}`,
				Want:  []string{"spec.tolerations[0].effect: Invalid"},
			},
			{
				Name:  "a readiness gate is a qualified name",
				Patch: `{readinessGates: [{conditionType: "a b"}]}`,
				Want:  []string{"spec.readinessGates[0].conditionType: Invalid"},
			},
			{
				Name:  "a scheduling gate is a qualified name",
				Patch: `{schedulingGates: [{name: "a b"}]}`,
				Want:  []string{"spec.schedulingGates[0]: Invalid"},
			},
			{
				Name:  "scheduling gates are unique",
				Patch: `{schedulingGates: [{name: a}, {name: a}]}`,
				Want:  []string{"spec.schedulingGates[1]: Duplicate"},
			},
			{Name: "a gated pod has no node", Patch: `{schedulingGates: [{name: a}], nodeName: node}`, Want: []string{"spec.nodeName: Forbidden"}},
			{
				Name:  "a new pod has no ephemeral containers",
				Patch: `{ephemeralContainers: [{name: e, image: i}]}`,
				Want:  []string{"spec.ephemeralContainers: Forbidden"},
			},
			{
				Name:  "container names are unique",
				Patch: `{containers: [{name: a, image: i}, {name: a, image: i}]}`,
				Want:  []string{"spec.containers[1].name: Duplicate"},
			},
			{
				Name:  "an init container does not share a container's name",
				Patch: `{initContainers: [{name: a, image: i}]}`,
				Want:  []string{"spec.initContainers[0].name: Duplicate"},
			},
			{
				Name:  "an init container's restartPolicy other than Always is gated off",
				Patch: `{initContainers: [{name: b, image: i, restartPolicy: Never}]}`,
				Show:  "initContainers.0.restartPolicy",
				Want:  []string{"initContainers.0.restartPolicy = null"},
			},
			{
				Name:  "an init container has no probes or hooks",
				Patch: `{initContainers: [{name: b, image: i, livenessProbe: {}, readinessProbe: {}, startupProbe: {}, lifecycle: {}}]}`,
				Want: []string{
					"spec.initContainers[0].lifecycle: Forbidden",
					"spec.initContainers[0].livenessProbe: Forbidden",
					"spec.initContainers[0].readinessProbe: Forbidden",
					"spec.initContainers[0].startupProbe: Forbidden",
				},
			},
			{
				Name:  "a sidecar may have probes",
				Patch: `{initContainers: [{name: b, image: i, restartPolicy: Always, livenessProbe: {grpc: {port: 1}}}]}`,
			},
			{
				Name:  "a sidecar's probes are validated",
				Patch: `{initContainers: [{name: b, image: i, restartPolicy: Always, livenessProbe: {}}]}`,
				Want:  []string{"spec.initContainers[0].livenessProbe: Required"},
			},
			{
				Name:  "a pod that never restarts cannot restart to resize",
				Patch: `{restartPolicy: Never, containers: {0: {resizePolicy: [{resourceName: cpu, restartPolicy: RestartContainer}]}}}`,
				Want:  []string{"spec.containers[0].resizePolicy: Invalid"},
			},
		},
	}.Run(t)
}

func TestNetwork(t *testing.T) {
	ruletest.Table{
		Object: validPod,
		At:     "spec",
		Cases: []ruletest.Case{
			{
				Name:  "the host's network defaults hostPort",
				Patch: `{hostNetwork: true, containers: {0: {ports: [{containerPort: 80}]}}}`,
				Show:  "containers.0.ports.0.hostPort",
				Want:  []string{"containers.0.ports.0.hostPort = 80"},
			},
			{
				Name:  "on the host's network hostPort is containerPort",
				Patch: `{hostNetwork: true, containers: {0: {ports: [{containerPort: 80, hostPort: 81}]}}}`,
				Want:  []string{"spec.containers[0].ports[0].hostPort: Invalid"},
			},
			{Name: "dnsPolicy None needs dnsConfig", Patch: `{dnsPolicy: None}`, Want: []string{"spec.dnsConfig: Required"}},
			{
				Name:  "dnsPolicy None needs a nameserver",
				Patch: `{dnsPolicy: None, dnsConfig: {}}`,
				Want:  []string{"spec.dnsConfig.nameservers: Required"},
			},
			{
				Name:  "at most three nameservers",
				Patch: `{dnsConfig: {nameservers: [127.0.0.1, 127.0.0.2, 127.0.0.3, 127.0.0.4]}}`,
				Want:  []string{"spec.dnsConfig.nameservers: Invalid"},
			},
			{Name: "a nameserver is an IP", Patch: `{dnsConfig: {nameservers: [a]}}`, Want: []string{"spec.dnsConfig.nameservers[0]: Invalid"}},
			{Name: "32 search paths are allowed", Patch: `{dnsConfig: {searches: [REPEAT(a,,32)]}}`},
			{Name: "at most 32 search paths", Patch: `{dnsConfig: {searches: [REPEAT(a,,33)]}}`, Want: []string{"spec.dnsConfig.searches: Invalid"}},
			{
				Name:  "search paths total at most 2048 characters",
				Patch: `{dnsConfig: {searches: [REPEAT(aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa.aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa,,32)]}}`,
				Want:  []string{"spec.dnsConfig.searches: Invalid"},
			},
			{Name: "a search path is a subdomain", Patch: `{dnsConfig: {searches: ["a b"]}}`, Want: []string{"spec.dnsConfig.searches[0]: Invalid"}},
			{Name: "a search path may be a dot, end in one or have underscores", Patch: `{dnsConfig: {searches: [".", a., _a.b]}}`},
			{Name: "a DNS option has a name", Patch: `{dnsConfig: {options: [{value: a}]}}`, Want: []string{"spec.dnsConfig.options[0]: Required"}},
			{Name: "a host alias has an IP", Patch: `{hostAliases: [{ip: a}]}`, Want: []string{"spec.hostAliases[0].ip: Invalid"}},
			{
				Name:  "a host alias has subdomains",
				Patch: `{hostAliases: [{ip: 127.0.0.1, hostnames: [A_]}]}`,
				Want:  []string{"spec.hostAliases[0].hostnames[0]: Invalid"},
			},
		},
	}.Run(t)
}

func TestContainer(t *testing.T) {
	ruletest.Table{
		Object: validPod,
		At:     "spec.containers.0",
		Cases: []ruletest.Case{
			{
				Name: "a container gets default policies",
				Show: "imagePullPolicy terminationMessagePath terminationMessagePolicy",
				Want: []string{
					`imagePullPolicy = "Always"`,
					`terminationMessagePath = "/dev/termination-log"`,
					`terminationMessagePolicy = "File"`,
				},
			},
			{
				Name:  "a tagged image is pulled if not present",
				Patch: `{image: "i:1"}`,
				Show:  "imagePullPolicy",
				Want:  []string{`imagePullPolicy = "IfNotPresent"`},
			},
			{Name: "the name is required", Patch: `{name: ""}`, Want: []string{"spec.containers[0].name: Required"}},
			{Name: "the name is a DNS label", Patch: `{name: a.b}`, Want: []string{"spec.containers[0].name: Invalid"}},
			{Name: "the image is required", Patch: `{image: ""}`, Want: []string{"spec.containers[0].image: Required"}},
			{Name: "the image has no space around it", Patch: `{image: " i"}`, Want: []string{"spec.containers[0].image: Invalid"}},
			{
				Name:  "imagePullPolicy is a known one",
				Patch: `{imagePullPolicy: Other}`,
				Want:  []string{"spec.containers[0].imagePullPolicy: NotSupported"},
			},
			{
				Name:  "terminationMessagePolicy is a known one",
				Patch: `{terminationMessagePolicy: Other}`,
				Want:  []string{"spec.containers[0].terminationMessagePolicy: NotSupported"},
			},
			{
				Name:  "a main container's restartPolicy is gated off",
				Patch: `{restartPolicy: Always}`,
				Show:  "restartPolicy",
				Want:  []string{"restartPolicy = null"},
			},
			{
				Name:  "a port is TCP by default",
				Patch: `{ports: [{containerPort: 1}]}`,
				Show:  "ports.0.protocol",
				Want:  []string{`ports.0.protocol = "TCP"`},
			},
			{
				Name:  "containerPort is required",
				Patch: `{ports: [{name: a}]}`,
				Want:  []string{"spec.containers[0].ports[0].containerPort: Required"},
			},
			{
				Name:  "ports are at most 65535",
				Patch: `{ports: [{containerPort: 65536, hostPort: 65536}]}`,
				Want:  []string{"spec.containers[0].ports[0].containerPort: Invalid", "spec.containers[0].ports[0].hostPort: Invalid"},
			},
			{
				Name:  "a port's name is a service name",
				Patch: `{ports: [{containerPort: 1, name: "1"}]}`,
				Want:  []string{"spec.containers[0].ports[0].name: Invalid"},
			},
			{
				Name:  "port names are unique",
				Patch: `{ports: [{containerPort: 1, name: a}, {containerPort: 2, name: a}]}`,
				Want:  []string{"spec.containers[0].ports[1].name: Duplicate"},
			},
			{
				Name:  "the protocol is a known one",
				Patch: `{ports: [{containerPort: 1, protocol: tcp}]}`,
				Want:  []string{"spec.containers[0].ports[0].protocol: NotSupported"},
			},
			{
				Name:  "a host port is taken once",
				Patch: `{ports: [{containerPort: 1, hostPort: 1}, {containerPort: 2, hostPort: 1}]}`,
				Want:  []string{"spec.containers[0].ports[1].hostPort: Duplicate"},
			},
			{
				Name:  "each protocol has its own host ports",
				Patch: `{ports: [{containerPort: 1, hostPort: 1}, {containerPort: 2, hostPort: 1, protocol: UDP}]}`,
			},
			{
				Name:  "a resource has one resize policy",
				Patch: `{resizePolicy: [{resourceName: cpu, restartPolicy: NotRequired}, {resourceName: cpu, restartPolicy: NotRequired}]}`,
				Want:  []string{"spec.containers[0].resizePolicy[1]: Duplicate"},
			},
			{
				Name:  "only CPU and memory are resized",
				Patch: `{resizePolicy: [{resourceName: storage, restartPolicy: NotRequired}]}`,
				Want:  []string{"spec.containers[0].resizePolicy: NotSupported"},
			},
			{
				Name:  "a resize's restartPolicy is a known one",
				Patch: `{resizePolicy: [{resourceName: cpu, restartPolicy: Other}]}`,
				Want:  []string{"spec.containers[0].resizePolicy: NotSupported"},
			},
		},
	}.Run(t)
}

func TestEnvironment(t *testing.T) {
	ruletest.Table{
		Object: validPod,
		At:     "spec.containers.0",
		Cases: []ruletest.Case{
			{Name: "a variable has a name", Patch: `{env: [{value: a}]}`, Want: []string{"spec.containers[0].env[0].name: Required"}},
			{Name: "a name has no equals sign", Patch: `{env: [{name: a=b}]}`, Want: []string{"spec.containers[0].env[0].name: Invalid"}},
			{Name: "a name may be any other printable ASCII", Patch: `{env: [{name: "1 a!"}]}`},
			{
				Name:  "valueFrom has a source",
				Patch: `{env: [{name: a, valueFrom: {}}]}`,
				Want:  []string{"spec.containers[0].env[0].valueFrom: Invalid"},
			},
			{
				Name:  "valueFrom excludes value",
				Patch: `{env: [{name: a, value: b, valueFrom: {secretKeyRef: {name: s, key: k}}}]}`,
				Want:  []string{"spec.containers[0].env[0].valueFrom: Invalid"},
			},
			{
				Name:  "valueFrom has only one source",
				Patch: `{env: [{name: a, valueFrom: {secretKeyRef: {name: s, key: k}, configMapKeyRef: {name: s, key: k}}}]}`,
				Want:  []string{"spec.containers[0].env[0].valueFrom: Invalid"},
			},
			{
				Name:  "a key reference has a name and a key",
				Patch: `{env: [{name: a, valueFrom: {secretKeyRef: {}}}]}`,
				Want: []string{
					"spec.containers[0].env[0].valueFrom.secretKeyRef.key: Required",
					"spec.containers[0].env[0].valueFrom.secretKeyRef.name: Invalid",
				},
			},
			{
				Name:  "a referenced key is a valid one",
				Patch: `{env: [{name: a, valueFrom: {configMapKeyRef: {name: s, key: a/b}}}]}`,
				Want:  []string{"spec.containers[0].env[0].valueFrom.configMapKeyRef.key: Invalid"},
			},
			{Name: "envFrom has a source", Patch: `{envFrom: [{}]}`, Want: []string{"spec.containers[0].envFrom: Invalid"}},
			{
				Name:  "envFrom has only one source",
				Patch: `{envFrom: [{secretRef: {name: s}, configMapRef: {name: s}}]}`,
				Want:  []string{"spec.containers[0].envFrom: Invalid"},
			},
			{
				Name:  "the prefix is a variable's name",
				Patch: `{envFrom: [{prefix: "=", secretRef: {name: s}}]}`,
				Want:  []string{"spec.containers[0].envFrom[0].prefix: Invalid"},
			},
			{
				Name:  "a source has a valid name",
				Patch: `{envFrom: [{secretRef: {}}, {configMapRef: {name: A_}}]}`,
				Want: []string{
					"spec.containers[0].envFrom[0].secretRef.name: Required",
					"spec.containers[0].envFrom[1].configMapRef.name: Invalid",
				},
			},
			{Name: "a source's name may end in a dash", Patch: `{envFrom: [{secretRef: {name: s-}}]}`},
		},
	}.Run(t)
}

func TestProbesAndHooks(t *testing.T) {
	ruletest.Table{
		Object: validPod,
		At:     "spec.containers.0",
		Cases: []ruletest.Case{
			{
				Name:  "a probe gets default timings, path and scheme",
				Patch: `{livenessProbe: {httpGet: {port: 1}}}`,
				Show:  "livenessProbe",
				Want:  []string{`livenessProbe = {"failureThreshold":3,"httpGet":{"path":"/","port":1,"scheme":"HTTP"},"periodSeconds":10,"successThreshold":1,"timeoutSeconds":1}`},
			},
			{Name: "a probe has a handler", Patch: `{startupProbe: {}}`, Want: []string{"spec.containers[0].startupProbe: Required"}},
			{
				Name:  "a probe has only one handler",
				Patch: `{livenessProbe: {exec: {command: [a]}, grpc: {port: 1}}}`,
				Want:  []string{"spec.containers[0].livenessProbe.grpc: Forbidden"},
			},
			{
				Name:  "exec has a command",
				Patch: `{livenessProbe: {exec: {}}}`,
				Want:  []string{"spec.containers[0].livenessProbe.exec.command: Required"},
			},
			{
				Name:  "httpGet has a port",
				Patch: `{livenessProbe: {httpGet: {port: 0}}}`,
				Want:  []string{"spec.containers[0].livenessProbe.httpGet.port: Invalid"},
			},
			{
				Name:  "httpGet has a known scheme",
				Patch: `{livenessProbe: {httpGet: {port: 1, scheme: FTP}}}`,
				Want:  []string{"spec.containers[0].livenessProbe.httpGet.scheme: NotSupported"},
			},
			{
				Name:  "httpGet has valid header names",
				Patch: `{livenessProbe: {httpGet: {port: 1, httpHeaders: [{name: "a b", value: c}]}}}`,
				Want:  []string{"spec.containers[0].livenessProbe.httpGet.httpHeaders: Invalid"},
			},
			{
				Name:  "tcpSocket has a valid port name",
				Patch: `{livenessProbe: {tcpSocket: {port: A_}}}`,
				Want:  []string{"spec.containers[0].livenessProbe.tcpSocket.port: Invalid"},
			},
			{
				Name:  "grpc has a port",
				Patch: `{livenessProbe: {grpc: {port: 0}}}`,
				Want:  []string{"spec.containers[0].livenessProbe.grpc.port: Invalid"},
			},
			{
				Name: "timings are not negative",
				Patch: `{readinessProbe: {grpc: {port: 1}, initialDelaySeconds: -1, timeoutSeconds: -1, periodSeconds: -1,
			successThreshold: -1, failureThreshold: -1}}`,
				Want: []string{
					"spec.containers[0].readinessProbe.failureThreshold: Invalid",
					"spec.containers[0].readinessProbe.initialDelaySeconds: Invalid",
					"spec.containers[0].readinessProbe.periodSeconds: Invalid",
					"spec.containers[0].readinessProbe.successThreshold: Invalid",
					"spec.containers[0].readinessProbe.timeoutSeconds: Invalid",
				},
			},
			{
				Name:  "a liveness probe succeeds at once",
				Patch: `{livenessProbe: {grpc: {port: 1}, successThreshold: 2}}`,
				Want:  []string{"spec.containers[0].livenessProbe.successThreshold: Invalid"},
			},
			{
				Name:  "a startup probe succeeds at once",
				Patch: `{startupProbe: {grpc: {port: 1}, successThreshold: 2}}`,
				Want:  []string{"spec.containers[0].startupProbe.successThreshold: Invalid"},
			},
			{Name: "a readiness probe may need several successes", Patch: `{readinessProbe: {grpc: {port: 1}, successThreshold: 2}}`},
			{
				Name:  "a probe's grace period is positive",
				Patch: `{livenessProbe: {grpc: {port: 1}, terminationGracePeriodSeconds: 0}}`,
				Want:  []string{"spec.containers[0].livenessProbe.terminationGracePeriodSeconds: Invalid"},
			},
			{
				Name:  "a readiness probe has no grace period",
				Patch: `{readinessProbe: {grpc: {port: 1}, terminationGracePeriodSeconds: 1}}`,
				Want:  []string{"spec.containers[0].readinessProbe.terminationGracePeriodSeconds: Invalid"},
			},
			{
				Name:  "a hook has a handler",
				Patch: `{lifecycle: {postStart: {}, preStop: {}}}`,
				Want:  []string{"spec.containers[0].lifecycle.postStart: Required", "spec.containers[0].lifecycle.preStop: Required"},
			},
			{
				Name:  "a hook has only one handler",
				Patch: `{lifecycle: {preStop: {exec: {command: [a]}, sleep: {seconds: 1}}}}`,
				Want:  []string{"spec.containers[0].lifecycle.preStop.sleep: Forbidden"},
			},
			{
				Name:  "a sleep ends within the grace period",
				Patch: `{lifecycle: {preStop: {sleep: {seconds: 31}}}}`,
				Want:  []string{"spec.containers[0].lifecycle.preStop.sleep: Invalid"},
			},
			{
				Name:  "a sleep may be zero or the whole grace period",
				Patch: `{lifecycle: {postStart: {sleep: {seconds: 0}}, preStop: {sleep: {seconds: 30}}}}`,
			},
		},
	}.Run(t)
}

func TestContainerResources(t *testing.T) {
	ruletest.Table{
		Object: validPod,
		At:     "spec.containers.0.resources",
		Cases: []ruletest.Case{
			{Name: "requests default to limits", Patch: `{limits: {cpu: 1}}`, Show: "requests", Want: []string{`requests = {"cpu":"1"}`}},
			{
				Name:  "amounts round up to thousandths",
				Patch: `{requests: {cpu: "0.0001"}}`,
				Show:  "requests",
				Want:  []string{`requests = {"cpu":"1m"}`},
			},
			{
				Name:  "an amount is not negative",
				Patch: `{requests: {cpu: -1}}`,
				Want:  []string{"spec.containers[0].resources.requests[cpu]: Invalid"},
			},
			{
				Name:  "a request is within its limit",
				Patch: `{requests: {cpu: 2}, limits: {cpu: 1}}`,
				Want:  []string{"spec.containers[0].resources.requests: Invalid"},
			},
			{
				Name:  "a name without a domain is a standard one",
				Patch: `{limits: {gpu: 1}}`,
				Want:  []string{"spec.containers[0].resources.limits[gpu]: Invalid", "spec.containers[0].resources.requests[gpu]: Invalid"},
			},
			{
				Name:  "an extended resource is whole",
				Patch: `{limits: {a.test/gpu: 500m}}`,
				Want: []string{
					"spec.containers[0].resources.limits[a.test/gpu]: Invalid",
					"spec.containers[0].resources.requests[a.test/gpu]: Invalid",
				},
			},
			{
				Name:  "an extended resource needs a limit",
				Patch: `{requests: {a.test/gpu: 1}}`,
				Want:  []string{"spec.containers[0].resources.limits: Required"},
			},
			{
				Name:  "an extended resource is not overcommitted",
				Patch: `{requests: {a.test/gpu: 1}, limits: {a.test/gpu: 2}}`,
				Want:  []string{"spec.containers[0].resources.requests: Invalid"},
			},
			{
				Name:  "huge pages need CPU or memory",
				Patch: `{limits: {hugepages-2Mi: 2Mi}}`,
				Want:  []string{"spec.containers[0].resources: Forbidden"},
			},
			{
				Name:  "huge pages come whole",
				Patch: `{limits: {cpu: 1, hugepages-2Mi: 3Mi}}`,
				Want: []string{
					"spec.containers[0].resources.limits[hugepages-2Mi]: Invalid",
					"spec.containers[0].resources.requests[hugepages-2Mi]: Invalid",
				},
			},
			{
				Name:  "a claim is one of the pod's",
				Patch: `{claims: [{name: c}]}`,
				Want:  []string{"spec.containers[0].resources.claims[0]: NotFound"},
			},
			{Name: "a claim has a name", Patch: `{claims: [{name: ""}]}`, Want: []string{"spec.containers[0].resources.claims[0]: Required"}},
		},
	}.Run(t)
}

func TestPodResources(t *testing.T) {
	ruletest.Table{
		Object: validPod,
		At:     "spec",
		Cases: []ruletest.Case{
			{
				Name:  "a claim has a name",
				Patch: `{resourceClaims: [{name: "", resourceClaimName: c}]}`,
				Want:  []string{"spec.resourceClaims[0].name: Required"},
			},
			{
				Name:  "a claim's name is a DNS label",
				Patch: `{resourceClaims: [{name: a.b, resourceClaimName: c}]}`,
				Want:  []string{"spec.resourceClaims[0].name: Invalid"},
			},
			{
				Name:  "claims are unique",
				Patch: `{resourceClaims: [{name: c, resourceClaimName: c}, {name: c, resourceClaimName: c}]}`,
				Want:  []string{"spec.resourceClaims[1].name: Duplicate"},
			},
			{Name: "a claim has a source", Patch: `{resourceClaims: [{name: c}]}`, Want: []string{"spec.resourceClaims[0]: Invalid"}},
			{
				Name:  "a claim has only one source",
				Patch: `{resourceClaims: [{name: c, resourceClaimName: c, resourceClaimTemplateName: c}]}`,
				Want:  []string{"spec.resourceClaims[0]: Invalid"},
			},
			{
				Name:  "a claim's source is a subdomain",
				Patch: `{resourceClaims: [{name: c, resourceClaimName: A_}, {name: d, resourceClaimTemplateName: A_}]}`,
				Want: []string{
					"spec.resourceClaims[0].resourceClaimName: Invalid",
					"spec.resourceClaims[1].resourceClaimTemplateName: Invalid",
				},
			},
			{
				Name: "a container uses a claim whole or in part",
				Patch: `{resourceClaims: [{name: c, resourceClaimName: c}], containers: {0: {resources: {claims: [{name: c,
			request: r}, {name: c}]}}}}`,
				Want: []string{"spec.containers[0].resources.claims[1]: Duplicate"},
			},
			{
				Name: "a container uses a request once",
				Patch: `{resourceClaims: [{name: c, resourceClaimName: c}], containers: {0: {resources: {claims: [{name: c,
			request: r}, {name: c, request: r}]}}}}`,
				Want: []string{"spec.containers[0].resources.claims[1]: Duplicate"},
			},
			{
				Name:  "pod-level resources have no claims",
				Patch: `{resources: {limits: {cpu: 1}, claims: [{name: c}]}, resourceClaims: [{name: c, resourceClaimName: c}]}`,
				Want:  []string{"spec.resources.claims: Forbidden"},
			},
			{
				Name:  "pod-level resources are CPU, memory or huge pages",
				Patch: `{resources: {requests: {ephemeral-storage: 1}}}`,
				Want:  []string{"spec.resources.requests[ephemeral-storage]: NotSupported"},
			},
			{
				Name:  "the pod requests at least what its containers do",
				Patch: `{resources: {requests: {cpu: 1}}, containers: {0: {resources: {requests: {cpu: 2}}}}}`,
				Want:  []string{"spec.resources.requests[cpu]: Invalid"},
			},
			{
				Name:  "a container's limit is within the pod's",
				Patch: `{resources: {limits: {cpu: 1}}, containers: {0: {resources: {requests: {cpu: 1}, limits: {cpu: 2}}}}}`,
				Want:  []string{"spec.resources.containers[0][cpu].limits: Invalid"},
			},
			{
				Name:  "a Windows pod has no pod-level resources",
				Patch: `{os: {name: windows}, resources: {limits: {cpu: 1}}}`,
				Want:  []string{"spec.resources: Forbidden"},
			},
		},
	}.Run(t)
}

func TestQOSClass(t *testing.T) {
	ruletest.Table{
		Object: validPod,
		Cases: []ruletest.Case{
			{Name: "no CPU or memory is BestEffort", Show: "status.qosClass", Want: []string{`status.qosClass = "BestEffort"`}},
			{
				Name:  "a limit on CPU alone is Burstable",
				Patch: `{spec: {containers: {0: {resources: {limits: {cpu: 1}}}}}}`,
				Show:  "status.qosClass",
				Want:  []string{`status.qosClass = "Burstable"`},
			},
			{
				Name:  "requests that equal both limits are Guaranteed",
				Patch: `{spec: {containers: {0: {resources: {limits: {cpu: 1, memory: 1}}}}}}`,
				Show:  "status.qosClass",
				Want:  []string{`status.qosClass = "Guaranteed"`},
			},
			{
				Name:  "init containers count",
				Patch: `{spec: {initContainers: [{name: b, image: i, resources: {limits: {cpu: 1, memory: 1}}}]}}`,
				Show:  "status.qosClass",
				Want:  []string{`status.qosClass = "Burstable"`},
			},
			{
				Name:  "pod-level resources decide alone",
				Patch: `{spec: {resources: {limits: {cpu: 1, memory: 1}}}}`,
				Show:  "status.qosClass",
				Want:  []string{`status.qosClass = "Guaranteed"`},
			},
		},
	}.Run(t)
}

func TestNodeAffinity(t *testing.T) {
	ruletest.Table{
		Object: validPod,
		At:     "spec.affinity.nodeAffinity",
		Cases: []ruletest.Case{
			{
				Name:  "a selector has a term",
				Patch: `{requiredDuringSchedulingIgnoredDuringExecution: {}}`,
				Want:  []string{"spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms: Required"},
			},
			{
				Name:  "In needs values",
				Patch: `{requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: a, operator: In}]}]}}`,
				Want:  []string{"spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms[0].matchExpressions[0].values: Required"},
			},
			{
				Name: "required values are label values",
				Patch: `{requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: a, operator: In,
			values: ["a b"]}]}]}}`,
				Want: []string{"spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms[0].matchExpressions[0].values[0]: Invalid"},
			},
			{
				Name: "preferred values that are not label values only warn",
				Patch: `{preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, preference: {matchExpressions: [{key: a,
			operator: In, values: ["a b"]}]}}]}`,
				Want: []string{"warning: spec.affinity.nodeAffinity.preferredDuringSchedulingIgnoredDuringExecution[0].preference.matchExpressions[0].values[0]: a b is invalid, a valid label must be an empty string or consist of alphanumeric characters, '-', '_' or '.', and must start and end with an alphanumeric character (e.g. 'MyValue',  or 'my_value',  or '12345', regex used for validation is '(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])?')"},
			},
			{
				Name:  "a weight is from 1 to 100",
				Patch: `{preferredDuringSchedulingIgnoredDuringExecution: [{weight: 0}, {weight: 100}, {weight: 101}]}`,
				Want: []string{
					"spec.affinity.nodeAffinity.preferredDuringSchedulingIgnoredDuringExecution[0].weight: Invalid",
					"spec.affinity.nodeAffinity.preferredDuringSchedulingIgnoredDuringExecution[2].weight: Invalid",
				},
			},
		},
	}.Run(t)
}

func TestPodAffinityTerm(t *testing.T) {
	ruletest.Table{
		Object: `{apiVersion: v1, kind: Pod, metadata: {name: p, labels: {app: web}}, spec: {containers: [{name: a, image: i}],
			affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: zone,
			labelSelector: {}}]}}}}`,
		At: "spec.affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution.0",
		Cases: []ruletest.Case{
			{
				Name:  "topologyKey is required",
				Patch: `{topologyKey: ""}`,
				Want: []string{
					"spec.affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution[0].topologyKey: Invalid",
					"spec.affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution[0].topologyKey: Required",
				},
			},
			{
				Name:  "namespaces are DNS labels",
				Patch: `{namespaces: [a.b]}`,
				Want:  []string{"spec.affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution[0].namespace: Invalid"},
			},
			{
				Name:  "selectors are valid",
				Patch: `{labelSelector: {matchLabels: {a: "b c"}}, namespaceSelector: {matchLabels: {a: "b c"}}}`,
				Want: []string{
					"spec.affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution[0].labelSelector.matchLabels: Invalid",
					"spec.affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution[0].namespaceSelector.matchLabels: Invalid",
				},
			},
			{
				Name:  "label keys need a selector",
				Patch: `{labelSelector: null, matchLabelKeys: [a], mismatchLabelKeys: [b]}`,
				Want: []string{
					"spec.affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution[0].matchLabelKeys: Forbidden",
					"spec.affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution[0].mismatchLabelKeys: Forbidden",
				},
			},
			{
				Name:  "label keys are label names",
				Patch: `{matchLabelKeys: ["a b"]}`,
				Want:  []string{"spec.affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution[0].matchLabelKeys[0]: Invalid"},
			},
			{
				Name:  "a key is not both matched and mismatched",
				Patch: `{matchLabelKeys: [a], mismatchLabelKeys: [a]}`,
				Want:  []string{"spec.affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution[0].matchLabelKeys[0]: Invalid"},
			},
			{
				Name:  "a matched key is not in the selector already",
				Patch: `{matchLabelKeys: [app], labelSelector: {matchLabels: {app: web}}}`,
				Want:  []string{"spec.affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution[0][0]: Invalid"},
			},
			{
				Name:  "matchLabelKeys adds the pod's value to the selector",
				Patch: `{matchLabelKeys: [app, absent]}`,
				Show:  "labelSelector",
				Want:  []string{`labelSelector = {"matchExpressions":[{"key":"app","operator":"In","values":["web"]}]}`},
			},
			{
				Name:  "mismatchLabelKeys excludes the pod's value",
				Patch: `{mismatchLabelKeys: [app]}`,
				Show:  "labelSelector",
				Want:  []string{`labelSelector = {"matchExpressions":[{"key":"app","operator":"NotIn","values":["web"]}]}`},
			},
			{
				Name:  "a null selector warns",
				Patch: `{labelSelector: null}`,
				Want:  []string{"warning: spec.affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution[0].labelSelector: a null labelSelector results in matching no pod"},
			},
		},
	}.Run(t)
}

func TestTopologySpread(t *testing.T) {
	ruletest.Table{
		Object: `{apiVersion: v1, kind: Pod, metadata: {name: p, labels: {app: web}}, spec: {containers: [{name: a, image: i}],
			topologySpreadConstraints: [{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule,
			labelSelector: {}}, {maxSkew: 1, topologyKey: rack, whenUnsatisfiable: DoNotSchedule, labelSelector: {}}]}}`,
		At: "spec.topologySpreadConstraints.0",
		Cases: []ruletest.Case{
			{Name: "maxSkew is positive", Patch: `{maxSkew: 0}`, Want: []string{"spec.topologySpreadConstraints[0].maxSkew: Invalid"}},
			{Name: "topologyKey is required", Patch: `{topologyKey: ""}`, Want: []string{"spec.topologySpreadConstraints[0].topologyKey: Required"}},
			{
				Name:  "whenUnsatisfiable is a known one",
				Patch: `{whenUnsatisfiable: Other}`,
				Want:  []string{"spec.topologySpreadConstraints[0].whenUnsatisfiable: NotSupported"},
			},
			{
				Name:  "a key and action appear once",
				Patch: `{topologyKey: rack}`,
				Want:  []string{"spec.topologySpreadConstraints[0].{topologyKey, whenUnsatisfiable}: Duplicate"},
			},
			{Name: "minDomains is positive", Patch: `{minDomains: 0}`, Want: []string{"spec.topologySpreadConstraints[0].minDomains: Invalid"}},
			{
				Name:  "minDomains needs DoNotSchedule",
				Patch: `{minDomains: 1, whenUnsatisfiable: ScheduleAnyway}`,
				Want:  []string{"spec.topologySpreadConstraints[0].minDomains: Invalid"},
			},
			{
				Name:  "inclusion policies are known ones",
				Patch: `{nodeAffinityPolicy: Other, nodeTaintsPolicy: Other}`,
				Want: []string{
					"spec.topologySpreadConstraints[0].nodeAffinityPolicy: NotSupported",
					"spec.topologySpreadConstraints[0].nodeTaintsPolicy: NotSupported",
				},
			},
			{
				Name:  "the selector is valid",
				Patch: `{labelSelector: {matchLabels: {a: "b c"}}}`,
				Want:  []string{"spec.topologySpreadConstraints[0].labelSelector.matchLabels: Invalid"},
			},
			{
				Name:  "a matched key is not in the selector already",
				Patch: `{matchLabelKeys: [app], labelSelector: {matchLabels: {app: web}}}`,
				Want:  []string{"spec.topologySpreadConstraints[0][0]: Invalid"},
			},
			{
				Name:  "matchLabelKeys adds the pod's value to the selector",
				Patch: `{matchLabelKeys: [app]}`,
				Show:  "labelSelector",
				Want:  []string{`labelSelector = {"matchExpressions":[{"key":"app","operator":"In","values":["web"]}]}`},
			},
			{
				Name:  "a null selector warns",
				Patch: `{labelSelector: null}`,
				Want:  []string{"warning: spec.topologySpreadConstraints[0].labelSelector: a null labelSelector results in matching no pod"},
			},
			{
				Name:  "a deprecated topology label warns",
				Patch: `{topologyKey: failure-domain.beta.kubernetes.io/zone}`,
				Want:  []string{`warning: spec.topologySpreadConstraints[0].topologyKey: failure-domain.beta.kubernetes.io/zone is deprecated since v1.17; use "topology.kubernetes.io/zone" instead`},
			},
		},
	}.Run(t)
}

func TestPodSecurityContext(t *testing.T) {
	ruletest.Table{
		Object: validPod,
		At:     "spec.securityContext",
		Cases: []ruletest.Case{
			{
				Name:  "users and groups are not negative",
				Patch: `{runAsUser: -1, runAsGroup: -1, fsGroup: -1, supplementalGroups: [-1]}`,
				Want: []string{
					"spec.securityContext.fsGroup: Invalid",
					"spec.securityContext.runAsGroup: Invalid",
					"spec.securityContext.runAsUser: Invalid",
					"spec.securityContext.supplementalGroups[0]: Invalid",
				},
			},
			{
				Name:  "policies are known ones",
				Patch: `{fsGroupChangePolicy: Other, supplementalGroupsPolicy: Other}`,
				Want: []string{
					"spec.securityContext.fsGroupChangePolicy: NotSupported",
					"spec.securityContext.supplementalGroupsPolicy: NotSupported",
				},
			},
			{
				Name:  "the SELinux policy MountOption is gated off",
				Patch: `{seLinuxChangePolicy: MountOption}`,
				Want:  []string{"spec.securityContext.seLinuxChangePolicy: NotSupported"},
			},
			{
				Name:  "a sysctl has a name",
				Patch: `{sysctls: [{name: "", value: a}]}`,
				Want:  []string{"spec.securityContext.sysctls[0].name: Required"},
			},
			{
				Name:  "a sysctl's name is well formed",
				Patch: `{sysctls: [{name: a..b, value: a}]}`,
				Want:  []string{"spec.securityContext.sysctls[0].name: Invalid"},
			},
			{
				Name:  "sysctls are unique",
				Patch: `{sysctls: [{name: a/b, value: a}, {name: a/b, value: a}]}`,
				Want:  []string{"spec.securityContext.sysctls[1].name: Duplicate"},
			},
			{
				Name:  "a seccomp profile has a type",
				Patch: `{seccompProfile: {}}`,
				Want:  []string{"spec.securityContext.seccompProfile.type: Required"},
			},
			{
				Name:  "a seccomp type is a known one",
				Patch: `{seccompProfile: {type: Other}}`,
				Want:  []string{"spec.securityContext.seccompProfile.type: NotSupported"},
			},
			{
				Name:  "a local seccomp profile has a path",
				Patch: `{seccompProfile: {type: Localhost}}`,
				Want:  []string{"spec.securityContext.seccompProfile.localhostProfile: Required"},
			},
			{
				Name:  "a seccomp path descends",
				Patch: `{seccompProfile: {type: Localhost, localhostProfile: ../a}}`,
				Want:  []string{"spec.securityContext.seccompProfile.localhostProfile: Invalid"},
			},
			{
				Name:  "only a local seccomp profile has a path",
				Patch: `{seccompProfile: {type: Unconfined, localhostProfile: a}}`,
				Want:  []string{"spec.securityContext.seccompProfile.localhostProfile: Invalid"},
			},
			{
				Name:  "an AppArmor profile has a type",
				Patch: `{appArmorProfile: {}}`,
				Want:  []string{"spec.securityContext.appArmorProfile.type: Required"},
			},
			{
				Name:  "an AppArmor type is a known one",
				Patch: `{appArmorProfile: {type: Other}}`,
				Want:  []string{"spec.securityContext.appArmorProfile.type: NotSupported"},
			},
			{
				Name:  "a local AppArmor profile has a name",
				Patch: `{appArmorProfile: {type: Localhost}}`,
				Want:  []string{"spec.securityContext.appArmorProfile.localhostProfile: Required"},
			},
			{
				Name:  "an AppArmor name is not padded",
				Patch: `{appArmorProfile: {type: Localhost, localhostProfile: " a"}}`,
				Want:  []string{"spec.securityContext.appArmorProfile.localhostProfile: Invalid"},
			},
			{
				Name:  "an AppArmor name has at most 4095 bytes",
				Patch: `{appArmorProfile: {type: Localhost, localhostProfile: "REPEAT(a,4096)"}}`,
				Want:  []string{"spec.securityContext.appArmorProfile.localhostProfile: TooLong"},
			},
			{
				Name:  "only a local AppArmor profile has a name",
				Patch: `{appArmorProfile: {type: Unconfined, localhostProfile: a}}`,
				Want:  []string{"spec.securityContext.appArmorProfile.localhostProfile: Invalid"},
			},
		},
	}.Run(t)
}

func TestWindowsOptions(t *testing.T) {
	ruletest.Table{
		Object: validPod,
		At:     "spec.securityContext.windowsOptions",
		Cases: []ruletest.Case{
			{
				Name:  "a credential spec's name is a subdomain",
				Patch: `{gmsaCredentialSpecName: A_}`,
				Want:  []string{"spec.securityContext.windowsOptions.gmsaCredentialSpecName: Invalid"},
			},
			{
				Name:  "a credential spec is not empty",
				Patch: `{gmsaCredentialSpec: ""}`,
				Want:  []string{"spec.securityContext.windowsOptions.gmsaCredentialSpec: Invalid"},
			},
			{
				Name:  "a credential spec has at most 64 KiB",
				Patch: `{gmsaCredentialSpec: "REPEAT(a,65537)"}`,
				Want:  []string{"spec.securityContext.windowsOptions.gmsaCredentialSpec: Invalid"},
			},
			{Name: "a user may have a domain", Patch: `{runAsUserName: 'a.test\user'}`},
			{
				Name:  "a user name is not empty",
				Patch: `{runAsUserName: ""}`,
				Want:  []string{"spec.securityContext.windowsOptions.runAsUserName: Invalid"},
			},
			{
				Name:  "a user name has no control characters",
				Patch: `{runAsUserName: "a\tb"}`,
				Want:  []string{"spec.securityContext.windowsOptions.runAsUserName: Invalid"},
			},
			{
				Name:  "a user name has at most one backslash",
				Patch: `{runAsUserName: 'a\b\c'}`,
				Want:  []string{"spec.securityContext.windowsOptions.runAsUserName: Invalid"},
			},
			{
				Name:  "a domain is a NetBIOS or DNS name",
				Patch: `{runAsUserName: '.a\b'}`,
				Want:  []string{"spec.securityContext.windowsOptions.runAsUserName: Invalid"},
			},
			{
				Name:  "a domain is followed by a user",
				Patch: `{runAsUserName: 'a\'}`,
				Want:  []string{"spec.securityContext.windowsOptions.runAsUserName: Invalid"},
			},
			{
				Name:  "a user has at most 104 characters",
				Patch: `{runAsUserName: "REPEAT(a,105)"}`,
				Want:  []string{"spec.securityContext.windowsOptions.runAsUserName: Invalid"},
			},
			{
				Name:  "a user is more than dots and spaces",
				Patch: `{runAsUserName: ". ."}`,
				Want:  []string{"spec.securityContext.windowsOptions.runAsUserName: Invalid"},
			},
			{
				Name:  "a user has no reserved characters",
				Patch: `{runAsUserName: a@b}`,
				Want:  []string{"spec.securityContext.windowsOptions.runAsUserName: Invalid"},
			},
			{Name: "host processes need the host's network", Patch: `{hostProcess: true}`, Want: []string{"spec.hostNetwork: Invalid"}},
		},
	}.Run(t)
}

func TestContainerSecurityContext(t *testing.T) {
	ruletest.Table{
		Object: validPod,
		At:     "spec.containers.0.securityContext",
		Cases: []ruletest.Case{
			{
				Name:  "users and groups are not negative",
				Patch: `{runAsUser: -1, runAsGroup: -1}`,
				Want: []string{
					"spec.containers[0].securityContext.runAsGroup: Invalid",
					"spec.containers[0].securityContext.runAsUser: Invalid",
				},
			},
			{
				Name:  "procMount is a known one",
				Patch: `{procMount: Other}`,
				Want:  []string{"spec.containers[0].securityContext.procMount: NotSupported"},
			},
			{
				Name:  "an unmasked proc needs a user namespace",
				Patch: `{procMount: Unmasked}`,
				Want:  []string{"spec.containers[0].securityContext.procMount: Invalid"},
			},
			{
				Name:  "privileged implies escalation",
				Patch: `{privileged: true, allowPrivilegeEscalation: false}`,
				Want:  []string{"spec.containers[0].securityContext: Invalid"},
			},
			{
				Name:  "CAP_SYS_ADMIN implies escalation",
				Patch: `{capabilities: {add: [CAP_SYS_ADMIN]}, allowPrivilegeEscalation: false}`,
				Want:  []string{"spec.containers[0].securityContext: Invalid"},
			},
			{
				Name:  "profiles and Windows options are validated",
				Patch: `{seccompProfile: {}, appArmorProfile: {}, windowsOptions: {runAsUserName: ""}}`,
				Want: []string{
					"spec.containers[0].securityContext.appArmorProfile.type: Required",
					"spec.containers[0].securityContext.seccompProfile.type: Required",
					"spec.containers[0].securityContext.windowsOptions.runAsUserName: Invalid",
				},
			},
		},
	}.Run(t)
}

func TestHostNamespacesAndOS(t *testing.T) {
	ruletest.Table{
		Object: validPod,
		At:     "spec",
		Cases: []ruletest.Case{
			{
				Name:  "hostPID excludes shareProcessNamespace",
				Patch: `{hostPID: true, shareProcessNamespace: true}`,
				Want:  []string{"spec.securityContext.shareProcessNamespace: Invalid"},
			},
			{
				Name:  "the host's network excludes network sysctls",
				Patch: `{hostNetwork: true, securityContext: {sysctls: [{name: net.a, value: a}]}}`,
				Want:  []string{"spec.securityContext.sysctls[0].name: Invalid"},
			},
			{
				Name:  "the host's IPC excludes IPC sysctls",
				Patch: `{hostIPC: true, securityContext: {sysctls: [{name: kernel.sem, value: a}, {name: fs/mqueue/a, value: a}]}}`,
				Want:  []string{"spec.securityContext.sysctls[0].name: Invalid", "spec.securityContext.sysctls[1].name: Invalid"},
			},
			{
				Name:  "a user namespace excludes the host's namespaces",
				Patch: `{hostUsers: false, hostNetwork: true, hostPID: true, hostIPC: true}`,
				Want:  []string{"spec.HostIPC: Forbidden", "spec.HostPID: Forbidden", "spec.hostNetwork: Forbidden"},
			},
			{Name: "the OS has a name", Patch: `{os: {name: ""}}`, Want: []string{"spec.os.name: Required"}},
			{Name: "the OS is a known one", Patch: `{os: {name: plan9}}`, Want: []string{"spec.os: NotSupported"}},
			{
				Name:  "Linux has no Windows options",
				Patch: `{os: {name: linux}, securityContext: {windowsOptions: {}}, containers: {0: {securityContext: {windowsOptions: {}}}}}`,
				Want: []string{
					"spec.containers[0].securityContext.windowsOptions: Forbidden",
					"spec.securityContext.windowsOptions: Forbidden",
				},
			},
			{
				Name:  "Windows has no Linux namespaces",
				Patch: `{os: {name: windows}, hostUsers: true, hostPID: true, hostIPC: true, shareProcessNamespace: false}`,
				Want: []string{
					"spec.hostIPC: Forbidden",
					"spec.hostPID: Forbidden",
					"spec.hostUsers: Forbidden",
					"spec.shareProcessNamespace: Forbidden",
				},
			},
			{
				Name: "a Windows pod has no Linux security settings",
				Patch: `{os: {name: windows}, securityContext: {seLinuxOptions: {}, fsGroup: 1, runAsUser: 1, runAsGroup: 1,
			supplementalGroups: [1], sysctls: [{name: a, value: a}], seccompProfile: {type: Unconfined},
			appArmorProfile: {type: Unconfined}, fsGroupChangePolicy: Always, supplementalGroupsPolicy: Merge,
			seLinuxChangePolicy: Recursive}}`,
				Want: []string{
					"spec.securityContext.appArmorProfile: Forbidden",
					"spec.securityContext.fsGroup: Forbidden",
					"spec.securityContext.fsGroupChangePolicy: Forbidden",
					"spec.securityContext.runAsGroup: Forbidden",
					"spec.securityContext.runAsUser: Forbidden",
					"spec.securityContext.seLinuxChangePolicy: Forbidden",
					"spec.securityContext.seLinuxOptions: Forbidden",
					"spec.securityContext.seccompProfile: Forbidden",
					"spec.securityContext.supplementalGroups: Forbidden",
					"spec.securityContext.supplementalGroupsPolicy: Forbidden",
					"spec.securityContext.sysctls: Forbidden",
				},
			},
			{
				Name: "a Windows container has no Linux security settings",
				Patch: `{os: {name: windows}, containers: {0: {securityContext: {seLinuxOptions: {}, capabilities: {}, privileged: false,
			readOnlyRootFilesystem: true, allowPrivilegeEscalation: true, procMount: Default, runAsUser: 1, runAsGroup: 1,
			seccompProfile: {type: Unconfined}, appArmorProfile: {type: Unconfined}}}}}`,
				Want: []string{
					"spec.containers[0].securityContext.allowPrivilegeEscalation: Forbidden",
					"spec.containers[0].securityContext.appArmorProfile: Forbidden",
					"spec.containers[0].securityContext.capabilities: Forbidden",
					"spec.containers[0].securityContext.privileged: Forbidden",
					"spec.containers[0].securityContext.procMount: Forbidden",
					"spec.containers[0].securityContext.readOnlyRootFilesystem: Forbidden",
					"spec.containers[0].securityContext.runAsGroup: Forbidden",
					"spec.containers[0].securityContext.runAsUser: Forbidden",
					"spec.containers[0].securityContext.seLinuxOptions: Forbidden",
					"spec.containers[0].securityContext.seccompProfile: Forbidden",
				},
			},
			{
				Name:  "all containers are host processes or none",
				Patch: `{hostNetwork: true, initContainers: [{name: b, image: i, securityContext: {windowsOptions: {hostProcess: true}}}]}`,
				Want:  []string{"spec: Invalid"},
			},
			{
				Name: "a container's hostProcess agrees with the pod's",
				Patch: `{securityContext: {windowsOptions: {hostProcess: true}},
			containers: {0: {securityContext: {windowsOptions: {hostProcess: false}}}}}`,
				Want: []string{"spec.containers[0].securityContext.windowsOptions.hostProcess: Invalid"},
			},
		},
	}.Run(t)
}

func TestAnnotations(t *testing.T) {
	ruletest.Table{
		Object: validPod,
		Cases: []ruletest.Case{
			{
				Name:  "a mirror pod has a node",
				Patch: `{metadata: {annotations: {kubernetes.io/config.mirror: a}}}`,
				Want:  []string{"metadata.annotations[kubernetes.io/config.mirror]: Invalid"},
			},
			{
				Name:  "tolerations are JSON",
				Patch: `{metadata: {annotations: {scheduler.alpha.kubernetes.io/tolerations: a}}}`,
				Want:  []string{"metadata.annotations: Invalid"},
			},
			{
				Name:  "a deletion cost has no plus sign",
				Patch: `{metadata: {annotations: {controller.kubernetes.io/pod-deletion-cost: "+1"}}}`,
				Want:  []string{"metadata.annotations[controller.kubernetes.io/pod-deletion-cost]: Invalid"},
			},
			{
				Name:  "a deletion cost has no leading zero",
				Patch: `{metadata: {annotations: {controller.kubernetes.io/pod-deletion-cost: "01"}}}`,
				Want:  []string{"metadata.annotations[controller.kubernetes.io/pod-deletion-cost]: Invalid"},
			},
			{Name: "a deletion cost may be negative", Patch: `{metadata: {annotations: {controller.kubernetes.io/pod-deletion-cost: "-1"}}}`},
			{
				Name:  "a seccomp profile is a known one",
				Patch: `{metadata: {annotations: {seccomp.security.alpha.kubernetes.io/pod: other}}}`,
				Want:  []string{"metadata.annotations.seccomp.security.alpha.kubernetes.io/pod: Invalid"},
			},
			{
				Name: "a seccomp annotation agrees with the field",
				Patch: `{metadata: {annotations: {seccomp.security.alpha.kubernetes.io/pod: unconfined}},
			spec: {securityContext: {seccompProfile: {type: RuntimeDefault}}}}`,
				Want: []string{"spec.securityContext.seccompProfile.type: Forbidden"},
			},
			{
				Name: "a local seccomp annotation names the field's profile",
				Patch: `{metadata: {annotations: {container.seccomp.security.alpha.kubernetes.io/a: localhost/b}},
			spec: {containers: {0: {securityContext: {seccompProfile: {type: Localhost, localhostProfile: c}}}}}}`,
				Want: []string{"spec.containers[0].securityContext.seccompProfile.localhostProfile: Forbidden"},
			},
			{
				Name:  "a seccomp annotation alone warns",
				Patch: `{metadata: {annotations: {seccomp.security.alpha.kubernetes.io/pod: docker/default}}}`,
				Want:  []string{`warning: metadata.annotations[seccomp.security.alpha.kubernetes.io/pod]: non-functional in v1.27+; use the "seccompProfile" field instead`},
			},
			{
				Name:  "an AppArmor annotation names a container",
				Patch: `{metadata: {annotations: {container.apparmor.security.beta.kubernetes.io/b: unconfined}}}`,
				Want:  []string{"metadata.annotations[container.apparmor.security.beta.kubernetes.io/b]: Invalid"},
			},
			{
				Name:  "an AppArmor profile is a known one",
				Patch: `{metadata: {annotations: {container.apparmor.security.beta.kubernetes.io/a: other}}}`,
				Want:  []string{"metadata.annotations[container.apparmor.security.beta.kubernetes.io/a]: Invalid"},
			},
			{
				Name: "an AppArmor annotation agrees with the field",
				Patch: `{metadata: {annotations: {container.apparmor.security.beta.kubernetes.io/a: unconfined}},
			spec: {containers: {0: {securityContext: {appArmorProfile: {type: RuntimeDefault}}}}}}`,
				Want: []string{"spec.containers[0].securityContext.appArmorProfile.type: Forbidden"},
			},
			{
				Name:  "an AppArmor annotation is copied to the field",
				Patch: `{metadata: {annotations: {container.apparmor.security.beta.kubernetes.io/a: localhost/b}}}`,
				Show:  "spec.containers.0.securityContext",
				Want: []string{
					`warning: metadata.annotations[container.apparmor.security.beta.kubernetes.io/a]: deprecated since v1.30; use the "appArmorProfile" field instead`,
					`spec.containers.0.securityContext = {"appArmorProfile":{"localhostProfile":"b","type":"Localhost"}}`,
				},
			},
			{
				Name:  "the critical-pod annotation warns",
				Patch: `{metadata: {annotations: {scheduler.alpha.kubernetes.io/critical-pod: ""}}}`,
				Want:  []string{`warning: metadata.annotations[scheduler.alpha.kubernetes.io/critical-pod]: non-functional in v1.16+; use the "priorityClassName" field instead`},
			},
		},
	}.Run(t)
}

func TestWarnings(t *testing.T) {
	ruletest.Table{
		Object: validPod,
		At:     "spec",
		Cases: []ruletest.Case{
			{
				Name:  "a deprecated node label",
				Patch: `{nodeSelector: {beta.kubernetes.io/os: linux}}`,
				Want:  []string{`warning: spec.nodeSelector[beta.kubernetes.io/os]: deprecated since v1.14; use "kubernetes.io/os" instead`},
			},
			{
				Name:  "a retired volume plugin",
				Patch: `{volumes: [{name: v, gitRepo: {repository: r}}]}`,
				Want:  []string{"warning: spec.volumes[0].gitRepo: deprecated in v1.11, and disabled by default in v1.33+"},
			},
			{
				Name:  "a repeated host alias",
				Patch: `{hostAliases: [{ip: 127.0.0.1}, {ip: 127.0.0.1}]}`,
				Want:  []string{`warning: spec.hostAliases[1].ip: duplicate ip "127.0.0.1"`},
			},
			{
				Name:  "an IP with leading zeros",
				Patch: `{hostAliases: [{ip: 127.0.0.01}]}`,
				Want:  []string{`warning: spec.hostAliases[0].ip: non-standard IP address "127.0.0.01" will be considered invalid in a future Kubernetes release: use "127.0.0.1"`},
			},
			{
				Name:  "a repeated or empty pull secret",
				Patch: `{imagePullSecrets: [{name: a}, {name: a}, {}]}`,
				Want: []string{
					`warning: spec.imagePullSecrets[1].name: duplicate name "a"`,
					`warning: spec.imagePullSecrets[2].name: invalid empty name ""`,
				},
			},
			{
				Name:  "a fraction of a byte",
				Patch: `{containers: {0: {resources: {requests: {memory: 1m}}}}}`,
				Want:  []string{`warning: spec.containers[0].resources.requests[memory]: fractional byte value "1m" is invalid, must be an integer`},
			},
			{
				Name:  "a variable that hides another",
				Patch: `{containers: {0: {env: [{name: a}, {name: a}]}}}`,
				Want:  []string{`warning: spec.containers[0].env[1]: hides previous definition of "a", which may be dropped when using apply`},
			},
			{Name: "none for a variable that builds on itself", Patch: `{containers: {0: {env: [{name: a}, {name: a, value: "$(a):b"}]}}}`},
			{
				Name:  "a repeated port",
				Patch: `{containers: {0: {ports: [{containerPort: 1}, {containerPort: 1}]}}}`,
				Want:  []string{"warning: spec.containers[0].ports[1]: duplicate port definition with spec.containers[0].ports[0]"},
			},
			{
				Name:  "a port with and without a host port",
				Patch: `{containers: {0: {ports: [{containerPort: 1}, {containerPort: 1, hostPort: 1}]}}}`,
				Want:  []string{"warning: spec.containers[0].ports[1]: overlapping port definition with spec.containers[0].ports[0]"},
			},
			{
				Name:  "a host IP without a host port",
				Patch: `{containers: {0: {ports: [{containerPort: 1, hostIP: 127.0.0.1}]}}}`,
				Want:  []string{"warning: spec.containers[0].ports[0]: hostIP set without hostPort: {Name: HostPort:0 ContainerPort:1 Protocol:TCP HostIP:127.0.0.1}"},
			},
			{
				Name:  "files that overlap",
				Patch: `{volumes: [{name: v, configMap: {name: c, items: [{key: a, path: a}, {key: b, path: a/b}]}}]}`,
				Want:  []string{`warning: volume "v" (ConfigMap "c"): overlapping paths: "a/b" with "a"`},
			},
		},
	}.Run(t)
}

func TestVolumes(t *testing.T) {
	ruletest.Table{
		Object: validPod,
		At:     "spec",
		Cases: []ruletest.Case{
			{Name: "a volume has a name", Patch: `{volumes: [{name: ""}]}`, Want: []string{"spec.volumes[0].name: Required"}},
			{Name: "a volume's name is a DNS label", Patch: `{volumes: [{name: a.b}]}`, Want: []string{"spec.volumes[0].name: Invalid"}},
			{Name: "volume names are unique", Patch: `{volumes: [{name: v}, {name: v}]}`, Want: []string{"spec.volumes[1].name: Duplicate"}},
			{
				Name:  "an invalid volume cannot be mounted",
				Patch: `{volumes: [{name: v, secret: {}}], containers: {0: {volumeMounts: [{name: v, mountPath: /a}]}}}`,
				Want:  []string{"spec.containers[0].volumeMounts[0].name: NotFound", "spec.volumes[0].secret.secretName: Required"},
			},
			{
				Name:  "a token needs a service account",
				Patch: `{volumes: [{name: v, projected: {sources: [{serviceAccountToken: {path: t}}]}}]}`,
				Want:  []string{"spec.volumes[0].projected.sources[0].serviceAccountToken: Forbidden"},
			},
			{
				Name: "an ephemeral volume's claim is not used by name",
				Patch: `{volumes: [{name: w, persistentVolumeClaim: {claimName: p-v}}, {name: v,
			ephemeral: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1}}}}}}]}`,
				Want: []string{"spec.volumes[0].persistentVolumeClaim.claimName: Invalid"},
			},
			{
				Name: "a user namespace excludes devices",
				Patch: `{hostUsers: false, volumes: [{name: v, persistentVolumeClaim: {claimName: c}}],
			containers: {0: {volumeDevices: [{name: v, devicePath: /a}]}}}`,
				Want: []string{"spec.containers[0].volumeDevices: Forbidden"},
			},
		},
	}.Run(t)
}

func TestEphemeralContainers(t *testing.T) {
	ruletest.Table{
		Object: validPod,
		At:     "spec",
		Cases: []ruletest.Case{
			{
				Name:        "one may target a container",
				Stored:      `{}`,
				Subresource: "ephemeralcontainers",
				Patch:       `{ephemeralContainers: [{name: e, image: i, targetContainerName: a}]}`,
			},
			{
				Name:        "the target exists",
				Stored:      `{}`,
				Subresource: "ephemeralcontainers",
				Patch:       `{ephemeralContainers: [{name: e, image: i, targetContainerName: b}]}`,
				Want:        []string{"spec.ephemeralContainers[0].targetContainerName: NotFound"},
			},
			{
				Name:        "the name is not a container's",
				Stored:      `{}`,
				Subresource: "ephemeralcontainers",
				Patch:       `{ephemeralContainers: [{name: a, image: i}]}`,
				Want:        []string{"spec.ephemeralContainers[0].name: Duplicate"},
			},
			{
				Name:        "one has no ports, resources, probes or hooks",
				Stored:      `{}`,
				Subresource: "ephemeralcontainers",
				Patch: `{ephemeralContainers: [{name: e, image: i, ports: [{containerPort: 1}], resources: {limits: {cpu: 1}},
			livenessProbe: {}, readinessProbe: {}, startupProbe: {}, lifecycle: {}}]}`,
				Want: []string{
					"spec.ephemeralContainers[0].lifecycle: Forbidden",
					"spec.ephemeralContainers[0].livenessProbe: Forbidden",
					"spec.ephemeralContainers[0].ports: Forbidden",
					"spec.ephemeralContainers[0].readinessProbe: Forbidden",
					"spec.ephemeralContainers[0].resources: Forbidden",
					"spec.ephemeralContainers[0].startupProbe: Forbidden",
				},
			},
			{
				Name:        "one mounts no subpath",
				Stored:      `{volumes: [{name: v}]}`,
				Subresource: "ephemeralcontainers",
				Patch:       `{ephemeralContainers: [{name: e, image: i, volumeMounts: [{name: v, mountPath: /a, subPath: a}]}]}`,
				Want:        []string{"spec.ephemeralContainers[0].volumeMounts[0].subPath: Forbidden"},
			},
		},
	}.Run(t)
}

func TestMountsAndDevices(t *testing.T) {
	ruletest.Table{
		Object: `{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {volumes: [{name: dir}, {name: disk,
			persistentVolumeClaim: {claimName: c}}], containers: [{name: a, image: i, volumeMounts: [{name: dir,
			mountPath: /a}], volumeDevices: [{name: disk, devicePath: /d}]}]}}`,
		At: "spec.containers.0",
		Cases: []ruletest.Case{
			{
				Name:  "a mount names a volume",
				Patch: `{volumeMounts: {0: {name: other}}}`,
				Want:  []string{"spec.containers[0].volumeMounts[0].name: NotFound"},
			},
			{
				Name:  "a mount has a path",
				Patch: `{volumeMounts: {0: {mountPath: ""}}}`,
				Want:  []string{"spec.containers[0].volumeMounts[0].mountPath: Required"},
			},
			{
				Name:  "mount paths are unique",
				Patch: `{volumeMounts: [{name: dir, mountPath: /a}, {name: dir, mountPath: /a}]}`,
				Want:  []string{"spec.containers[0].volumeMounts[1].mountPath: Invalid"},
			},
			{
				Name:  "a volume is a mount or a device",
				Patch: `{volumeMounts: {0: {name: disk}}}`,
				Want:  []string{"spec.containers[0].volumeDevices[0].name: Invalid", "spec.containers[0].volumeMounts[0].name: Invalid"},
			},
			{
				Name:  "a path is a mount's or a device's",
				Patch: `{volumeMounts: {0: {mountPath: /d}}}`,
				Want: []string{
					"spec.containers[0].volumeDevices[0].devicePath: Invalid",
					"spec.containers[0].volumeMounts[0].mountPath: Invalid",
				},
			},
			{
				Name:  "subPath is relative",
				Patch: `{volumeMounts: {0: {subPath: /a}}}`,
				Want:  []string{"spec.containers[0].volumeMounts.subPath: Invalid"},
			},
			{
				Name:  "subPathExpr descends",
				Patch: `{volumeMounts: {0: {subPathExpr: ../a}}}`,
				Want:  []string{"spec.containers[0].volumeMounts.subPathExpr: Invalid"},
			},
			{
				Name:  "subPath excludes subPathExpr",
				Patch: `{volumeMounts: {0: {subPath: a, subPathExpr: a}}}`,
				Want:  []string{"spec.containers[0].volumeMounts[0].subPathExpr: Invalid"},
			},
			{
				Name:  "mountPropagation is a known one",
				Patch: `{volumeMounts: {0: {mountPropagation: Other}}}`,
				Want:  []string{"spec.containers[0].volumeMounts.mountPropagation: NotSupported"},
			},
			{
				Name:  "Bidirectional needs privilege",
				Patch: `{volumeMounts: {0: {mountPropagation: Bidirectional}}}`,
				Want:  []string{"spec.containers[0].volumeMounts.mountPropagation: Forbidden"},
			},
			{
				Name:  "a privileged container may mount Bidirectional",
				Patch: `{volumeMounts: {0: {mountPropagation: Bidirectional}}, securityContext: {privileged: true}}`,
			},
			{
				Name:  "recursiveReadOnly is a known one",
				Patch: `{volumeMounts: {0: {recursiveReadOnly: Other}}}`,
				Want:  []string{"spec.containers[0].volumeMounts.recursiveReadOnly: NotSupported"},
			},
			{
				Name:  "recursiveReadOnly needs readOnly",
				Patch: `{volumeMounts: {0: {recursiveReadOnly: Enabled}}}`,
				Want:  []string{"spec.containers[0].volumeMounts.recursiveReadOnly: Forbidden"},
			},
			{
				Name:  "recursiveReadOnly excludes propagation",
				Patch: `{volumeMounts: {0: {recursiveReadOnly: Enabled, readOnly: true, mountPropagation: HostToContainer}}}`,
				Want:  []string{"spec.containers[0].volumeMounts.recursiveReadOnly: Forbidden"},
			},
			{
				Name:  "a device names a volume",
				Patch: `{volumeDevices: {0: {name: other}}}`,
				Want:  []string{"spec.containers[0].volumeDevices[0].name: NotFound"},
			},
			{
				Name:  "a device is a claim",
				Patch: `{volumeMounts: [], volumeDevices: {0: {name: dir}}}`,
				Want:  []string{"spec.containers[0].volumeDevices[0].name: Invalid"},
			},
			{
				Name:  "a device has a path",
				Patch: `{volumeDevices: {0: {devicePath: ""}}}`,
				Want:  []string{"spec.containers[0].volumeDevices[0].devicePath: Required"},
			},
			{
				Name:  "a device's path has no backsteps",
				Patch: `{volumeDevices: {0: {devicePath: /a/../b}}}`,
				Want:  []string{"spec.containers[0].volumeDevices[0].devicePath: Invalid"},
			},
			{
				Name:  "devices are unique",
				Patch: `{volumeDevices: [{name: disk, devicePath: /d}, {name: disk, devicePath: /d}]}`,
				Want: []string{
					"spec.containers[0].volumeDevices[1].devicePath: Invalid",
					"spec.containers[0].volumeDevices[1].name: Invalid",
				},
			},
		},
	}.Run(t)
}

func TestTemplate(t *testing.T) {
	ruletest.Table{
		Object: `{apiVersion: v1, kind: PodTemplate, metadata: {name: p}, template: {spec: {containers: [{name: a, image: i}]}}}`,
		At:     "template",
		Cases: []ruletest.Case{
			{
				Name:  "labels and annotations are valid",
				Patch: `{metadata: {labels: {"a b": c}, annotations: {"a b": c}}}`,
				Want:  []string{"template.annotations: Invalid", "template.labels: Invalid"},
			},
			{
				Name:  "a template has no ephemeral containers",
				Patch: `{spec: {ephemeralContainers: [{name: e, image: i}]}}`,
				Want:  []string{"template.spec.ephemeralContainers: Forbidden"},
			},
			{Name: "an image may be a blank placeholder", Patch: `{spec: {containers: {0: {image: " "}}}}`},
			{
				Name:  "requests do not default to limits",
				Patch: `{spec: {containers: {0: {resources: {limits: {cpu: 1}}}}}}`,
				Show:  "spec.containers.0.resources",
				Want:  []string{`spec.containers.0.resources = {"limits":{"cpu":"1"}}`},
			},
			{
				Name:  "the host's network needs no hostPort",
				Patch: `{spec: {hostNetwork: true, containers: {0: {ports: [{containerPort: 1}]}}}}`,
				Show:  "spec.containers.0.ports",
				Want:  []string{`spec.containers.0.ports = [{"containerPort":1,"protocol":"TCP"}]`},
			},
			{
				Name:  "a negative grace period warns",
				Patch: `{spec: {terminationGracePeriodSeconds: -1}}`,
				Want:  []string{"warning: template.spec.terminationGracePeriodSeconds: must be >= 0; negative values are invalid and will be treated as 1"},
			},
			{
				Name:  "an AppArmor annotation warns and is not copied",
				Patch: `{metadata: {annotations: {container.apparmor.security.beta.kubernetes.io/a: unconfined}}}`,
				Show:  "spec.containers.0.securityContext",
				Want: []string{
					`warning: template.metadata.annotations[container.apparmor.security.beta.kubernetes.io/a]: deprecated since v1.30; use the "appArmorProfile" field instead`,
					"spec.containers.0.securityContext = null",
				},
			},
			{
				Name:   "an update cannot bring in a bad deletion cost",
				Stored: `{}`,
				Patch:  `{metadata: {annotations: {controller.kubernetes.io/pod-deletion-cost: a}}}`,
				Want:   []string{"template.annotations[controller.kubernetes.io/pod-deletion-cost]: Invalid"},
			},
		},
	}.Run(t)
}
