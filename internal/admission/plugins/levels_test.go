package plugins_test

import (
	"testing"

	"github.com/keelson/keelson/internal/controlplane/ruletest"
)

// switched: PodTopologyLabelsAdmission
func TestPodTopologyLabels(t *testing.T) {
	const own = `labels = {"topology.kubernetes.io/zone":"own"}`
	ruletest.Table{
		Level:   "1.35",
		Plugins: []string{"PodTopologyLabels"},
		Given: []string{`{apiVersion: v1, kind: Node, metadata: {name: a,
			labels: {topology.kubernetes.io/zone: z, topology.kubernetes.io/region: r, kubernetes.io/hostname: h}}}`},
		Object: `{apiVersion: v1, kind: Pod, metadata: {name: p, labels: {topology.kubernetes.io/zone: own}},
			spec: {nodeName: a, containers: [{name: a, image: i}]}}`,
		Cases: []ruletest.Case{
			{
				Name: "a pod gets its node's zone and region", Show: "metadata.labels",
				Want: []string{`metadata.labels = {"topology.kubernetes.io/region":"r","topology.kubernetes.io/zone":"z"}`},
			},
			{Name: "not at 1.34", Level: "1.34", Show: "metadata.labels", Want: []string{"metadata." + own}},
			{Name: "not in an update", Stored: "{}", Show: "metadata.labels", Want: []string{"metadata." + own}},
			{Name: "the node may be missing", Patch: `{spec: {nodeName: absent}}`, Show: "metadata.labels", Want: []string{"metadata." + own}},
		},
	}.Run(t)
}

func TestPodResizeValidator(t *testing.T) {
	const refused = `403 pods "p" is forbidden: `
	requesting := func(amounts string) string { return `{containers: {0: {resources: {requests: {` + amounts + `}}}}}` }
	ruletest.Table{
		Level:   "1.36",
		Plugins: []string{"NamespaceLifecycle"},
		Given: []string{
			`{apiVersion: v1, kind: Node, metadata: {name: a}, status: {allocatable: {cpu: 2, memory: 1Ki}}}`,
			`{apiVersion: v1, kind: Node, metadata: {name: w, labels: {kubernetes.io/os: windows}}}`,
		},
		Object: `{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {nodeName: a, containers: [{name: a, image: i, resources: {requests: {cpu: 1, memory: 1}}}]}}`,
		At:     "spec",
		Cases: []ruletest.Case{
			{Name: "a pod may fill its node", Stored: "{}", Subresource: "resize", Patch: requesting("cpu: 2")},
			{
				Name: "it may not exceed it", Stored: "{}", Subresource: "resize", Patch: requesting("cpu: 3, memory: 2Ki"),
				Want: []string{refused + "node didn't have enough allocatable resources: " +
					"cpu, requested: 3000, allocatable: 2000; memory, requested: 2048, allocatable: 1024"},
			},
			{Name: "it may at 1.35", Level: "1.35", Stored: "{}", Subresource: "resize", Patch: requesting("cpu: 3")},
			{Name: "a pod without a node may be any size", Stored: "{nodeName: null}", Subresource: "resize", Patch: requesting("cpu: 3")},
			{Name: "a resize that changes nothing passes", Stored: "{nodeName: absent}", Subresource: "resize"},
			{
				Name: "the node exists", Stored: "{nodeName: absent}", Subresource: "resize", Patch: requesting("cpu: 2"),
				Want: []string{refused + `node "absent" not found`},
			},
			{
				Name: "the node runs Linux", Stored: "{nodeName: w}", Subresource: "resize", Patch: requesting("cpu: 2"),
				Want: []string{refused + `pod resize is only supported on linux nodes, node "w" is "windows"`},
			},
		},
	}.Run(t)
}

// switched: NodeDeclaredFeatures
func TestNodeDeclaredFeatureValidator(t *testing.T) {
	const larger = `{resources: {requests: {cpu: 2}}}`
	ruletest.Table{
		Level:   "1.36",
		Plugins: []string{"NodeDeclaredFeatureValidator"},
		Given: []string{
			`{apiVersion: v1, kind: Node, metadata: {name: plain}, status: {allocatable: {cpu: 2}}}`,
			`{apiVersion: v1, kind: Node, metadata: {name: able}, status: {allocatable: {cpu: 2}, declaredFeatures: [InPlacePodLevelResourcesVerticalScaling]}}`,
		},
		Object: `{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {nodeName: plain, resources: {requests: {cpu: 1}}, containers: [{name: a, image: i}]}}`,
		At:     "spec",
		Cases: []ruletest.Case{
			{Name: "a change may use what the node declares", Stored: "{nodeName: able}", Subresource: "resize", Patch: larger},
			{
				Name: "it may use nothing else", Stored: "{}", Subresource: "resize", Patch: larger,
				Want: []string{`403 pods "p" is forbidden: pod update requires features InPlacePodLevelResourcesVerticalScaling ` +
					`which are not available on node "plain"`},
			},
			{Name: "one that needs no feature needs no node", Stored: "{nodeName: absent}", Patch: `{containers: {0: {image: j}}}`},
		},
	}.Run(t)
}

func TestAnObjectOutlivesItsNamespace(t *testing.T) {
	missing := []string{`404 namespaces "absent" not found`}
	ruletest.Table{
		Plugins: []string{"NamespaceLifecycle"},
		Object:  `{apiVersion: v1, kind: ConfigMap, metadata: {name: c, namespace: absent}}`,
		Cases: []ruletest.Case{
			{Name: "at 1.36 it is frozen", Level: "1.36", Stored: "{}", Patch: `{data: {a: b}}`, Want: missing},
			{Name: "at 1.37 it may be updated", Level: "1.37", Stored: "{}", Patch: `{data: {a: b}}`},
			{Name: "but none may be created", Level: "1.37", Want: missing},
		},
	}.Run(t)
}
