package plugins_test

import (
	"testing"

	"github.com/keelson/keelson/internal/controlplane/ruletest"
)

const validPod = `{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: a, image: i}]}}`

const validPersistentVolumeClaim = `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: c}, spec: {accessModes: [ReadWriteOnce],
	resources: {requests: {storage: 1Gi}}}}`

func TestNamespaceLifecycle(t *testing.T) {
	ruletest.Table{
		Plugins: []string{"NamespaceLifecycle"},
		Object:  `{apiVersion: v1, kind: ConfigMap, metadata: {name: c}}`,
		Cases: []ruletest.Case{
			{Name: "an object goes in a namespace that exists"},
			{Name: "it goes in no other", Patch: `{metadata: {namespace: absent}}`, Want: []string{`404 namespaces "absent" not found`}},
		},
	}.Run(t)
}

func TestServiceAccount(t *testing.T) {
	ruletest.Table{
		Plugins: []string{"ServiceAccount"},
		Given: []string{
			`{apiVersion: v1, kind: ServiceAccount, metadata: {name: default}}`,
			`{apiVersion: v1, kind: ServiceAccount, metadata: {name: quiet}, automountServiceAccountToken: false,
			imagePullSecrets: [{name: pull}]}`,
			`{apiVersion: v1, kind: ServiceAccount, metadata: {name: strict,
			annotations: {kubernetes.io/enforce-mountable-secrets: "true"}}, secrets: [{name: listed}]}`,
		},
		Object: validPod,
		At:     "spec",
		Cases: []ruletest.Case{
			{
				Name: "a pod gets the default account and its token",
				Show: "serviceAccountName containers.0.volumeMounts.0.mountPath volumes.0.projected.sources.0",
				Want: []string{
					`serviceAccountName = "default"`,
					`containers.0.volumeMounts.0.mountPath = "/var/run/secrets/kubernetes.io/serviceaccount"`,
					`volumes.0.projected.sources.0 = {"serviceAccountToken":{"expirationSeconds":3607,"path":"token"}}`,
				},
			},
			{
				Name:  "the account exists",
				Patch: `{serviceAccountName: absent}`,
				Want:  []string{`403 pods "p" is forbidden: error looking up service account default/absent: serviceaccount "absent" not found`},
			},
			{Name: "a pod may decline the token", Patch: `{automountServiceAccountToken: false}`, Show: "volumes", Want: []string{"volumes = null"}},
			{Name: "an account may decline the token", Patch: `{serviceAccountName: quiet}`, Show: "volumes", Want: []string{"volumes = null"}},
			{
				Name:  "the pod's choice overrides the account's",
				Patch: `{serviceAccountName: quiet, automountServiceAccountToken: true}`,
				Show:  "containers.0.volumeMounts.0.readOnly",
				Want:  []string{"containers.0.volumeMounts.0.readOnly = true"},
			},
			{
				Name:  "a pod inherits pull secrets",
				Patch: `{serviceAccountName: quiet}`,
				Show:  "imagePullSecrets",
				Want:  []string{`imagePullSecrets = [{"name":"pull"}]`},
			},
			{
				Name:  "a pod keeps its own pull secrets",
				Patch: `{serviceAccountName: quiet, imagePullSecrets: [{name: own}]}`,
				Show:  "imagePullSecrets",
				Want:  []string{`imagePullSecrets = [{"name":"own"}]`},
			},
			{Name: "a strict account allows its secrets", Patch: `{serviceAccountName: strict, volumes: [{name: v, secret: {secretName: listed}}]}`},
			{
				Name:  "a strict account allows no other volume",
				Patch: `{serviceAccountName: strict, volumes: [{name: v, secret: {secretName: other}}]}`,
				Want:  []string{`403 pods "p" is forbidden: volume with secret.secretName="other" is not allowed because service account strict does not reference that secret`},
			},
			{
				Name:  "a strict account allows no other variable",
				Patch: `{serviceAccountName: strict, containers: {0: {envFrom: [{secretRef: {name: other}}]}}}`,
				Want:  []string{`403 pods "p" is forbidden: container a with envFrom referencing secret.secretName="other" is not allowed because service account strict does not reference that secret`},
			},
			{
				Name:  "a strict account allows no other pull secret",
				Patch: `{serviceAccountName: strict, imagePullSecrets: [{name: other}]}`,
				Want:  []string{`403 pods "p" is forbidden: imagePullSecrets[0].name="other" is not allowed because service account strict does not reference that imagePullSecret`},
			},
		},
	}.Run(t)
}

func TestLimitRanger(t *testing.T) {
	ruletest.Table{
		Plugins: []string{"LimitRanger"},
		Given: []string{
			`{apiVersion: v1, kind: LimitRange, metadata: {name: l}, spec: {limits: [{type: Container, min: {cpu: 100m},
			max: {cpu: 4}, default: {cpu: 2}, defaultRequest: {cpu: 1}, maxLimitRequestRatio: {cpu: 2}}]}}`,
		},
		Object: validPod,
		At:     "spec.containers.0.resources",
		Cases: []ruletest.Case{
			{Name: "a container gets the defaults", Show: "limits requests", Want: []string{`limits = {"cpu":"2"}`, `requests = {"cpu":"1"}`}},
			{
				Name:  "it keeps its own amounts",
				Patch: `{limits: {cpu: 3}}`,
				Show:  "limits requests",
				Want:  []string{`limits = {"cpu":"3"}`, `requests = {"cpu":"3"}`},
			},
			{
				Name:  "a limit is at most the maximum",
				Patch: `{limits: {cpu: 5}}`,
				Want:  []string{`403 pods "p" is forbidden: maximum cpu usage per Container is 4, but limit is 5`},
			},
			{
				Name:  "a request is at least the minimum",
				Patch: `{limits: {cpu: 50m}}`,
				Want:  []string{`403 pods "p" is forbidden: minimum cpu usage per Container is 100m, but request is 50m`},
			},
			{
				Name:  "the ratio of limit to request is bounded",
				Patch: `{limits: {cpu: 3}, requests: {cpu: 1}}`,
				Want:  []string{`403 pods "p" is forbidden: cpu max limit to request ratio per Container is 2, but provided ratio is 3.000000`},
			},
		},
	}.Run(t)
}

func TestPriority(t *testing.T) {
	ruletest.Table{
		Plugins: []string{"Priority"},
		Given: []string{
			`{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: usual}, value: 1, globalDefault: true}`,
			`{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: high}, value: 9, preemptionPolicy: Never}`,
		},
		Object: validPod,
		At:     "spec",
		Cases: []ruletest.Case{
			{
				Name: "a pod gets the default class",
				Show: "priorityClassName priority",
				Want: []string{`priorityClassName = "usual"`, "priority = 1"},
			},
			{
				Name:  "a class gives its value and policy",
				Patch: `{priorityClassName: high}`,
				Show:  "priority preemptionPolicy",
				Want:  []string{"priority = 9", `preemptionPolicy = "Never"`},
			},
			{
				Name:  "the class exists",
				Patch: `{priorityClassName: absent}`,
				Want:  []string{`403 pods "p" is forbidden: no PriorityClass with name absent was found`},
			},
			{
				Name:  "a pod states no other value",
				Patch: `{priority: 2}`,
				Want:  []string{`403 pods "p" is forbidden: the integer value of priority (2) must not be provided in pod spec; priority admission controller computed 1 from the given PriorityClass name`},
			},
			{
				Name:  "a pod states no other policy",
				Patch: `{preemptionPolicy: Never}`,
				Want:  []string{`403 pods "p" is forbidden: the string value of PreemptionPolicy (Never) must not be provided in pod spec; priority admission controller computed PreemptLowerPriority from the given PriorityClass name`},
			},
		},
	}.Run(t)
}

func TestRuntimeClass(t *testing.T) {
	ruletest.Table{
		Plugins: []string{"RuntimeClass"},
		Given: []string{
			`{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: r}, handler: h, overhead: {podFixed: {cpu: 1}},
			scheduling: {nodeSelector: {a: b}}}`,
		},
		Object: validPod,
		At:     "spec",
		Cases: []ruletest.Case{
			{
				Name:  "a class gives its overhead and selector",
				Patch: `{runtimeClassName: r}`,
				Show:  "overhead nodeSelector",
				Want:  []string{`overhead = {"cpu":"1"}`, `nodeSelector = {"a":"b"}`},
			},
			{
				Name:  "the class exists",
				Patch: `{runtimeClassName: absent}`,
				Want:  []string{`403 pods "p" is forbidden: pod rejected: RuntimeClass "absent" not found`},
			},
			{
				Name:  "a pod states no other overhead",
				Patch: `{runtimeClassName: r, overhead: {cpu: 2}}`,
				Want:  []string{`403 pods "p" is forbidden: pod rejected: Pod's Overhead doesn't match RuntimeClass's defined Overhead`},
			},
			{
				Name:  "overhead needs a class",
				Patch: `{overhead: {cpu: 1}}`,
				Want:  []string{`403 pods "p" is forbidden: pod rejected: Pod Overhead set without corresponding RuntimeClass defined Overhead`},
			},
			{
				Name:  "the selectors do not conflict",
				Patch: `{runtimeClassName: r, nodeSelector: {a: c}}`,
				Want:  []string{`403 pods "p" is forbidden: conflict: runtimeClass.scheduling.nodeSelector[a] = b; pod.spec.nodeSelector[a] = c`},
			},
		},
	}.Run(t)
}

func TestDefaultTolerationSeconds(t *testing.T) {
	ruletest.Table{
		Plugins: []string{"DefaultTolerationSeconds"},
		Object:  validPod,
		At:      "spec",
		Cases: []ruletest.Case{
			{
				Name: "a pod tolerates a failed node for five minutes",
				Show: "tolerations.0 tolerations.1",
				Want: []string{
					`tolerations.0 = {"effect":"NoExecute","key":"node.kubernetes.io/not-ready","operator":"Exists","tolerationSeconds":300}`,
					`tolerations.1 = {"effect":"NoExecute","key":"node.kubernetes.io/unreachable","operator":"Exists","tolerationSeconds":300}`,
				},
			},
			{
				Name:  "one that tolerates everything gets no more",
				Patch: `{tolerations: [{operator: Exists}]}`,
				Show:  "tolerations",
				Want:  []string{`tolerations = [{"operator":"Exists"}]`},
			},
		},
	}.Run(t)
}

func TestAlwaysPullImages(t *testing.T) {
	ruletest.Table{
		Plugins: []string{"AlwaysPullImages"},
		Given: []string{
			`{apiVersion: v1, kind: ServiceAccount, metadata: {name: default}}`,
		},
		Object: validPod,
		At:     "spec",
		Cases: []ruletest.Case{
			{
				Name:  "every container pulls",
				Patch: `{initContainers: [{name: b, image: "i:1"}], containers: {0: {imagePullPolicy: Never}}}`,
				Show:  "initContainers.0.imagePullPolicy containers.0.imagePullPolicy",
				Want:  []string{`initContainers.0.imagePullPolicy = "Always"`, `containers.0.imagePullPolicy = "Always"`},
			},
		},
	}.Run(t)
}

func TestPodNodeSelector(t *testing.T) {
	ruletest.Table{
		Plugins: []string{"PodNodeSelector"},
		Given: []string{
			`{apiVersion: v1, kind: Namespace, metadata: {name: selecting,
			annotations: {scheduler.alpha.kubernetes.io/node-selector: a=b}}}`,
			`{apiVersion: v1, kind: ServiceAccount, metadata: {name: default, namespace: selecting}}`,
		},
		Object: `{apiVersion: v1, kind: Pod, metadata: {name: p, namespace: selecting}, spec: {containers: [{name: a, image: i}]}}`,
		At:     "spec",
		Cases: []ruletest.Case{
			{
				Name:  "the namespace's selector is added",
				Patch: `{nodeSelector: {c: d}}`,
				Show:  "nodeSelector",
				Want:  []string{`nodeSelector = {"a":"b","c":"d"}`},
			},
			{
				Name:  "the selectors do not conflict",
				Patch: `{nodeSelector: {a: c}}`,
				Want:  []string{`403 pods "p" is forbidden: pod node label selector conflicts with its namespace node label selector`},
			},
		},
	}.Run(t)
}

func TestTaintNodesByCondition(t *testing.T) {
	ruletest.Table{
		Plugins: []string{"TaintNodesByCondition"},
		Object:  `{apiVersion: v1, kind: Node, metadata: {name: a}}`,
		At:      "spec",
		Cases: []ruletest.Case{
			{
				Name: "a new node is not ready",
				Show: "taints",
				Want: []string{`taints = [{"effect":"NoSchedule","key":"node.kubernetes.io/not-ready"}]`},
			},
		},
	}.Run(t)
}

func TestStorageObjectInUseProtection(t *testing.T) {
	ruletest.Table{
		Plugins: []string{"StorageObjectInUseProtection"},
		Object:  validPersistentVolumeClaim,
		Cases: []ruletest.Case{
			{
				Name: "a claim gets a finalizer",
				Show: "metadata.finalizers",
				Want: []string{`metadata.finalizers = ["kubernetes.io/pvc-protection"]`},
			},
		},
	}.Run(t)
}

func TestDefaultStorageClass(t *testing.T) {
	ruletest.Table{
		Plugins: []string{"DefaultStorageClass"},
		Given: []string{
			`{apiVersion: storage.k8s.io/v1, kind: StorageClass, provisioner: a.test, metadata: {name: usual,
			annotations: {storageclass.kubernetes.io/is-default-class: "true"}}}`,
		},
		Object: validPersistentVolumeClaim,
		At:     "spec",
		Cases: []ruletest.Case{
			{Name: "a claim gets the default class", Show: "storageClassName", Want: []string{`storageClassName = "usual"`}},
			{Name: "an empty class stays empty", Patch: `{storageClassName: ""}`, Show: "storageClassName", Want: []string{`storageClassName = ""`}},
		},
	}.Run(t)
}

func TestPersistentVolumeClaimResize(t *testing.T) {
	ruletest.Table{
		Plugins: []string{"PersistentVolumeClaimResize"},
		Given: []string{
			`{apiVersion: storage.k8s.io/v1, kind: StorageClass, provisioner: a.test, metadata: {name: elastic},
			allowVolumeExpansion: true}`,
			`{apiVersion: storage.k8s.io/v1, kind: StorageClass, provisioner: a.test, metadata: {name: rigid}}`,
		},
		Object: validPersistentVolumeClaim,
		At:     "spec",
		Cases: []ruletest.Case{
			{
				Name:         "a bound claim grows if its class allows",
				Stored:       `{storageClassName: elastic}`,
				StoredStatus: `{phase: Bound}`,
				Patch:        `{resources: {requests: {storage: 2Gi}}}`,
			},
			{
				Name:         "it does not grow otherwise",
				Stored:       `{storageClassName: rigid}`,
				StoredStatus: `{phase: Bound}`,
				Patch:        `{resources: {requests: {storage: 2Gi}}}`,
				Want:         []string{`403 persistentvolumeclaims "c" is forbidden: only dynamically provisioned pvc can be resized and the storageclass that provisions the pvc must support resize`},
			},
		},
	}.Run(t)
}

func TestDefaultIngressClass(t *testing.T) {
	ruletest.Table{
		Plugins: []string{"DefaultIngressClass"},
		Given: []string{
			`{apiVersion: networking.k8s.io/v1, kind: IngressClass, metadata: {name: usual,
			annotations: {ingressclass.kubernetes.io/is-default-class: "true"}}, spec: {controller: a.test/c}}`,
		},
		Object: `{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: i}, spec: {defaultBackend: {service: {name: s,
			port: {number: 1}}}}}`,
		At: "spec",
		Cases: []ruletest.Case{
			{Name: "an ingress gets the default class", Show: "ingressClassName", Want: []string{`ingressClassName = "usual"`}},
			{Name: "it keeps its own", Patch: `{ingressClassName: own}`, Show: "ingressClassName", Want: []string{`ingressClassName = "own"`}},
		},
	}.Run(t)
}

func TestDenyServiceExternalIPs(t *testing.T) {
	ruletest.Table{
		Plugins: []string{"DenyServiceExternalIPs"},
		Object:  `{apiVersion: v1, kind: Service, metadata: {name: s}, spec: {type: ExternalName, externalName: a.test}}`,
		At:      "spec",
		Cases: []ruletest.Case{
			{Name: "a service without external IPs is admitted"},
			{
				Name:  "a new one has none",
				Patch: `{externalIPs: [192.0.2.1]}`,
				Want:  []string{`403 services "s" is forbidden: Use of external IPs is denied by admission control`},
			},
			{
				Name:   "an update adds none",
				Stored: `{}`,
				Patch:  `{externalIPs: [192.0.2.1]}`,
				Want:   []string{`403 services "s" is forbidden: Use of external IPs is denied by admission control`},
			},
		},
	}.Run(t)
}
