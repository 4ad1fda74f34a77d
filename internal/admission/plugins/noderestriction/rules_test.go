package noderestriction_test

import (
	"testing"

	"github.com/keelson/keelson/internal/controlplane/ruletest"
)

func TestMirrorPods(t *testing.T) {
	ruletest.Table{
		Plugins: []string{"NodeRestriction"},
		Given: []string{
			`{apiVersion: v1, kind: Node, metadata: {name: own}}`,
			`{apiVersion: v1, kind: ServiceAccount, metadata: {name: default}}`,
		},
		Object: `{apiVersion: v1, kind: Pod, metadata: {name: p, annotations: {kubernetes.io/config.mirror: a},
			ownerReferences: [{apiVersion: v1, kind: Node, name: own, uid: "UID(own)", controller: true}]},
			spec: {nodeName: own, containers: [{name: a, image: i}]}}`,
		Node: "own",
		Cases: []ruletest.Case{
			{Name: "a kubelet creates its own mirror pod"},
			{
				Name:  "it creates no other kind of pod",
				Patch: `{metadata: {annotations: null}}`,
				Want:  []string{`403 pods "p" is forbidden: pod does not have "kubernetes.io/config.mirror" annotation, node "own" can only create mirror pods`},
			},
			{
				Name:  "the pod is on its node",
				Patch: `{spec: {nodeName: other}}`,
				Want:  []string{`403 pods "p" is forbidden: node "own" can only create pods with spec.nodeName set to itself`},
			},
			{
				Name:  "the pod has an owner",
				Patch: `{metadata: {ownerReferences: null}}`,
				Want:  []string{`403 pods "p" is forbidden: node "own" can only create pods with an owner reference set to itself`},
			},
			{
				Name: "the pod has only one owner",
				Patch: `{metadata: {ownerReferences: [{apiVersion: v1, kind: Node, name: own, uid: a}, {apiVersion: v1, kind: Node,
			name: other, uid: b}]}}`,
				Want: []string{`403 pods "p" is forbidden: node "own" can only create pods with a single owner reference set to itself`},
			},
			{
				Name:  "the owner is its node",
				Patch: `{metadata: {ownerReferences: {0: {name: other}}}}`,
				Want:  []string{`403 pods "p" is forbidden: node "own" can only create pods with an owner reference set to itself`},
			},
			{
				Name:  "the owner is the controller",
				Patch: `{metadata: {ownerReferences: {0: {controller: false}}}}`,
				Want:  []string{`403 pods "p" is forbidden: node "own" can only create pods with a controller owner reference set to itself`},
			},
			{
				Name:  "the owner's deletion is not blocked",
				Patch: `{metadata: {ownerReferences: {0: {blockOwnerDeletion: true}}}}`,
				Want:  []string{`403 pods "p" is forbidden: node "own" must not set blockOwnerDeletion on an owner reference`},
			},
			{
				Name:  "the pod uses no claim",
				Patch: `{spec: {volumes: [{name: v, persistentVolumeClaim: {claimName: c}}]}}`,
				Want:  []string{`403 pods "p" is forbidden: node "own" can not create pods that reference persistentvolumeclaims`},
			},
			{
				Name:  "the pod uses no config map",
				Patch: `{spec: {containers: {0: {envFrom: [{configMapRef: {name: c}}]}}}}`,
				Want:  []string{`403 pods "p" is forbidden: node "own" can not create pods that reference configmaps`},
			},
			{
				Name:  "the pod uses no resource claim",
				Patch: `{spec: {resourceClaims: [{name: c, resourceClaimName: c}]}}`,
				Want:  []string{`403 pods "p" is forbidden: node "own" can not create pods that reference resourceclaims`},
			},
			{
				Name:  "the pod uses no CSI driver",
				Patch: `{spec: {volumes: [{name: v, csi: {driver: a.test}}]}}`,
				Want:  []string{`403 pods "p" is forbidden: node "own" can not create pods that reference csidrivers (via CSI volumes)`},
			},
			{
				Name:  "the pod uses no endpoints",
				Patch: `{spec: {volumes: [{name: v, glusterfs: {endpoints: e, path: p}}]}}`,
				Want:  []string{`403 pods "p" is forbidden: node "own" can not create pods that reference endpoints (via glusterFS volumes)`},
			},
			{
				Name:  "the pod uses no ephemeral volume",
				Patch: `{spec: {volumes: [{name: v, ephemeral: {}}]}}`,
				Want:  []string{`403 pods "p" is forbidden: node "own" can not create pods that reference persistentvolumeclaims (via ephemeral volumes)`},
			},
			{Name: "the pod may use the downward API", Patch: `{spec: {volumes: [{name: v, projected: {sources: [{downwardAPI: {}}]}}]}}`},
		},
	}.Run(t)
}

func TestPods(t *testing.T) {
	ruletest.Table{
		Plugins: []string{"NodeRestriction"},
		Given: []string{
			`{apiVersion: v1, kind: ServiceAccount, metadata: {name: default}}`,
		},
		Object: `{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {nodeName: own, containers: [{name: a, image: i}]}}`,
		Node:   "own",
		Cases: []ruletest.Case{
			{Name: "a kubelet reports on its own pod", Stored: `{}`, Subresource: "status", Patch: `{status: {phase: Running}}`},
			{
				Name:        "it reports on no other node's pod",
				Stored:      `{spec: {nodeName: other}}`,
				Subresource: "status",
				Patch:       `{status: {phase: Running}}`,
				Want:        []string{`403 pods "p" is forbidden: node "own" can only update pod status for pods with spec.nodeName set to itself`},
			},
			{
				Name:        "it changes no labels through status",
				Stored:      `{}`,
				Subresource: "status",
				Patch:       `{metadata: {labels: {a: b}}}`,
				Want:        []string{`403 pods "p" is forbidden: node "own" cannot update labels through pod status`},
			},
			{
				Name:        "it changes no claim statuses",
				Stored:      `{}`,
				Subresource: "status",
				Patch:       `{status: {resourceClaimStatuses: [{name: c}]}}`,
				Want:        []string{`403 pods "p" is forbidden: node "own" cannot update resource claim statues`}, //nolint:misspell // kube-apiserver's words
			},
			{
				Name:   "it does not update a pod",
				Stored: `{}`,
				Patch:  `{metadata: {labels: {a: b}}}`,
				Want:   []string{`403 pods "p" is forbidden: unexpected operation "UPDATE", node "own" can only create and delete mirror pods`},
			},
			{
				Name:        "it does not resize a pod",
				Stored:      `{}`,
				Subresource: "resize",
				Want:        []string{`403 pods "p" is forbidden: unexpected pod subresource "resize", only 'status' and 'eviction' are allowed`},
			},
			{Name: "it deletes its own pod", Stored: `{}`, Delete: true},
			{
				Name:   "it deletes no other node's pod",
				Stored: `{spec: {nodeName: other}}`,
				Delete: true,
				Want:   []string{`403 pods "p" is forbidden: node "own" can only delete pods with spec.nodeName set to itself`},
			},
		},
	}.Run(t)
}

func TestNodes(t *testing.T) {
	ruletest.Table{
		Plugins: []string{"NodeRestriction"},
		Object:  `{apiVersion: v1, kind: Node, metadata: {name: own}}`,
		Node:    "own",
		Cases: []ruletest.Case{
			{Name: "a kubelet registers its node, with taints", Patch: `{spec: {taints: [{key: a, effect: NoSchedule}]}}`},
			{
				Name:  "it registers no other node",
				Patch: `{metadata: {name: other}}`,
				Want:  []string{`403 nodes "other" is forbidden: node "own" is not allowed to modify node "other"`},
			},
			{
				Name:   "it updates no other node",
				Stored: `{metadata: {name: other}}`,
				Want:   []string{`403 nodes "other" is forbidden: node "own" is not allowed to modify node "other"`},
			},
			{
				Name:  "it sets no reserved label",
				Patch: `{metadata: {labels: {node-restriction.kubernetes.io/a: b, a.k8s.io/b: c}}}`,
				Want:  []string{`403 nodes "own" is forbidden: node "own" is not allowed to set the following labels: a.k8s.io/b, node-restriction.kubernetes.io/a`},
			},
			{
				Name:  "it sets the labels that are a kubelet's",
				Patch: `{metadata: {labels: {kubernetes.io/hostname: a, node.kubernetes.io/a: b, a.kubelet.kubernetes.io/a: b, a.test/b: c}}}`,
			},
			{
				Name:   "it changes no reserved label",
				Stored: `{metadata: {labels: {node-role.kubernetes.io/a: b}}}`,
				Patch:  `{metadata: {labels: {node-role.kubernetes.io/a: c}}}`,
				Want:   []string{`403 nodes "own" is forbidden: is not allowed to modify labels: node-role.kubernetes.io/a`},
			},
			{
				Name:   "it removes no reserved label",
				Stored: `{metadata: {labels: {node-role.kubernetes.io/a: b}}}`,
				Patch:  `{metadata: {labels: null}}`,
				Want:   []string{`403 nodes "own" is forbidden: is not allowed to modify labels: node-role.kubernetes.io/a`},
			},
			{
				Name:   "it changes no taints",
				Stored: `{}`,
				Patch:  `{spec: {taints: [{key: a, effect: NoSchedule}]}}`,
				Want:   []string{`403 nodes "own" is forbidden: node "own" is not allowed to modify taints`},
			},
			{
				Name:   "it changes no owners",
				Stored: `{}`,
				Patch:  `{metadata: {ownerReferences: [{apiVersion: v1, kind: Node, name: a, uid: a}]}}`,
				Want:   []string{`403 nodes "own" is forbidden: node "own" is not allowed to modify ownerReferences`},
			},
		},
	}.Run(t)
}

func TestLeases(t *testing.T) {
	ruletest.Table{
		Plugins: []string{"NodeRestriction"},
		Object:  `{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: own, namespace: kube-node-lease}}`,
		Node:    "own",
		Cases: []ruletest.Case{
			{Name: "a kubelet creates its own lease"},
			{
				Name:  "it creates no other node's",
				Patch: `{metadata: {name: other}}`,
				Want:  []string{`403 leases.coordination.k8s.io "other" is forbidden: can only access node lease with the same name as the requesting node`},
			},
			{
				Name:   "it deletes no other node's",
				Stored: `{metadata: {name: other}}`,
				Delete: true,
				Want:   []string{`403 leases.coordination.k8s.io "other" is forbidden: can only access node lease with the same name as the requesting node`},
			},
			{
				Name:  "it keeps to the namespace of node leases",
				Patch: `{metadata: {namespace: default}}`,
				Want:  []string{`403 leases.coordination.k8s.io "own" is forbidden: can only access leases in the "kube-node-lease" system namespace`},
			},
		},
	}.Run(t)
}

func TestCSINodes(t *testing.T) {
	ruletest.Table{
		Plugins: []string{"NodeRestriction"},
		Object:  `{apiVersion: storage.k8s.io/v1, kind: CSINode, metadata: {name: own}, spec: {drivers: []}}`,
		Node:    "own",
		Cases: []ruletest.Case{
			{Name: "a kubelet creates its own CSINode"},
			{
				Name:  "it creates no other node's",
				Patch: `{metadata: {name: other}}`,
				Want:  []string{`403 csinodes.storage.k8s.io "other" is forbidden: can only access CSINode with the same name as the requesting node`},
			},
		},
	}.Run(t)
}

func TestResourceSlices(t *testing.T) {
	ruletest.Table{
		Plugins: []string{"NodeRestriction"},
		Object: `{apiVersion: resource.k8s.io/v1, kind: ResourceSlice, metadata: {name: s}, spec: {driver: a.test, nodeName: own,
			pool: {name: p, resourceSliceCount: 1}}}`,
		At:   "spec",
		Node: "own",
		Cases: []ruletest.Case{
			{Name: "a kubelet creates its own node's slice"},
			{
				Name:  "it creates no other node's",
				Patch: `{nodeName: other}`,
				Want:  []string{`403 resourceslices.resource.k8s.io "s" is forbidden: can only create ResourceSlice with the same NodeName as the requesting node`},
			},
			{
				Name:   "it deletes no other node's",
				Stored: `{nodeName: other}`,
				Delete: true,
				Want:   []string{`403 resourceslices.resource.k8s.io "s" is forbidden: can only delete ResourceSlice with the same NodeName as the requesting node`},
			},
		},
	}.Run(t)
}

func TestClaims(t *testing.T) {
	ruletest.Table{
		Plugins: []string{"NodeRestriction"},
		Object: `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: c}, spec: {accessModes: [ReadWriteOnce],
			resources: {requests: {storage: 1Gi}}}}`,
		Node: "own",
		Cases: []ruletest.Case{
			{Name: "a kubelet reports a claim's capacity", Stored: `{}`, Subresource: "status", Patch: `{status: {capacity: {storage: 2Gi}}}`},
			{
				Name:   "it writes only the status",
				Stored: `{}`,
				Patch:  `{metadata: {labels: {a: b}}}`,
				Want:   []string{`403 persistentvolumeclaims "c" is forbidden: may only update PVC status`},
			},
		},
	}.Run(t)
}
