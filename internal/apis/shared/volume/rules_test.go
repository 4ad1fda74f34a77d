package volume_test

import (
	"testing"

	"github.com/keelson/keelson/internal/controlplane/ruletest"
)

const validPod = `{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {serviceAccountName: s, containers: [{name: a, image: i}],
	volumes: [{name: v}]}}`

func TestSources(t *testing.T) {
	ruletest.Table{
		Object: validPod,
		At:     "spec.volumes.0",
		Cases: []ruletest.Case{
			{Name: "no source means an empty directory", Show: "emptyDir", Want: []string{"emptyDir = {}"}},
			{
				Name:  "a volume has only one source",
				Patch: `{emptyDir: {}, hostPath: {path: /a}}`,
				Want:  []string{"spec.volumes[0].hostPath: Forbidden"},
			},
			{
				Name:  "an empty directory's limit is not negative",
				Patch: `{emptyDir: {sizeLimit: -1}}`,
				Want:  []string{"spec.volumes[0].emptyDir.sizeLimit: Forbidden"},
			},
			{Name: "a host path is required", Patch: `{hostPath: {}}`, Want: []string{"spec.volumes[0].hostPath.path: Required"}},
			{Name: "a host path has no backsteps", Patch: `{hostPath: {path: /a/../b}}`, Want: []string{"spec.volumes[0].hostPath.path: Invalid"}},
			{
				Name:  "a host path's type is a known one",
				Patch: `{hostPath: {path: /a, type: Other}}`,
				Want:  []string{"spec.volumes[0].hostPath.type: NotSupported"},
			},
			{
				Name:  "gitRepo has a repository and a descending directory",
				Patch: `{gitRepo: {directory: ../a}}`,
				Want:  []string{"spec.volumes[0].gitRepo.directory: Invalid", "spec.volumes[0].gitRepo.repository: Required"},
			},
			{
				Name:  "a claim has a name",
				Patch: `{persistentVolumeClaim: {}}`,
				Want:  []string{"spec.volumes[0].persistentVolumeClaim.claimName: Required"},
			},
			{
				Name:  "a GCE disk has a name and a partition up to 255",
				Patch: `{gcePersistentDisk: {partition: 256}}`,
				Want:  []string{"spec.volumes[0].persistentDisk.partition: Invalid", "spec.volumes[0].persistentDisk.pdName: Required"},
			},
			{
				Name:  "an AWS disk has an ID and a partition up to 255",
				Patch: `{awsElasticBlockStore: {partition: 256}}`,
				Want: []string{
					"spec.volumes[0].awsElasticBlockStore.partition: Invalid",
					"spec.volumes[0].awsElasticBlockStore.volumeID: Required",
				},
			},
			{
				Name:  "NFS has a server and an absolute path",
				Patch: `{nfs: {path: a}}`,
				Want:  []string{"spec.volumes[0].nfs.path: Invalid", "spec.volumes[0].nfs.server: Required"},
			},
			{
				Name:  "iSCSI has a portal, a name and a LUN up to 255",
				Patch: `{iscsi: {lun: 256}}`,
				Want: []string{
					"spec.volumes[0].iscsi.iqn: Required",
					"spec.volumes[0].iscsi.lun: Invalid",
					"spec.volumes[0].iscsi.targetPortal: Required",
				},
			},
			{
				Name:  "an iSCSI name has a known prefix",
				Patch: `{iscsi: {targetPortal: a, iqn: other}}`,
				Want:  []string{"spec.volumes[0].iscsi.iqn: Invalid"},
			},
			{
				Name:  "iSCSI names are well formed",
				Patch: `{iscsi: {targetPortal: a, iqn: iqn.a, initiatorName: eui.1}}`,
				Want:  []string{"spec.volumes[0].iscsi.initiatorname: Invalid", "spec.volumes[0].iscsi.iqn: Invalid"},
			},
			{
				Name:  "iSCSI has a default interface",
				Patch: `{iscsi: {targetPortal: a, iqn: "iqn.2001-04.test.a:b"}}`,
				Show:  "iscsi.iscsiInterface",
				Want:  []string{`iscsi.iscsiInterface = "default"`},
			},
			{
				Name:  "CHAP needs a secret",
				Patch: `{iscsi: {targetPortal: a, iqn: eui.0123456789abcdef, chapAuthSession: true}}`,
				Want:  []string{"spec.volumes[0].iscsi.secretRef: Required"},
			},
			{
				Name:  "an initiator bounds the name and portal",
				Patch: `{iscsi: {targetPortal: "REPEAT(a,63)", iqn: eui.0123456789abcdef, initiatorName: eui.0123456789abcdef}}`,
				Want:  []string{"spec.volumes[0].name: Invalid"},
			},
			{
				Name:  "GlusterFS has endpoints and a path",
				Patch: `{glusterfs: {}}`,
				Want:  []string{"spec.volumes[0].glusterfs.endpoints: Required", "spec.volumes[0].glusterfs.path: Required"},
			},
			{Name: "Flocker has a dataset", Patch: `{flocker: {}}`, Want: []string{"spec.volumes[0].flocker: Required"}},
			{
				Name:  "Flocker has a name or a UUID, not both",
				Patch: `{flocker: {datasetName: a, datasetUUID: b}}`,
				Want:  []string{"spec.volumes[0].flocker: Invalid"},
			},
			{
				Name:  "a Flocker name has no slash",
				Patch: `{flocker: {datasetName: a/b}}`,
				Want:  []string{"spec.volumes[0].flocker.datasetName: Invalid"},
			},
			{
				Name:  "RBD has monitors and an image",
				Patch: `{rbd: {}}`,
				Want:  []string{"spec.volumes[0].rbd.image: Required", "spec.volumes[0].rbd.monitors: Required"},
			},
			{
				Name:  "RBD has a default pool, user and keyring",
				Patch: `{rbd: {monitors: [a], image: i}}`,
				Show:  "rbd",
				Want: []string{
					"warning: spec.volumes[0].rbd: deprecated in v1.28, non-functional in v1.31+",
					`rbd = {"image":"i","keyring":"/etc/ceph/keyring","monitors":["a"],"pool":"rbd","user":"admin"}`,
				},
			},
			{
				Name:  "Cinder has an ID and a named secret",
				Patch: `{cinder: {secretRef: {}}}`,
				Want:  []string{"spec.volumes[0].cinder.secretRef.name: Required", "spec.volumes[0].cinder.volumeID: Required"},
			},
			{Name: "CephFS has monitors", Patch: `{cephfs: {}}`, Want: []string{"spec.volumes[0].cephfs.monitors: Required"}},
			{
				Name:  "Quobyte has a registry and a volume",
				Patch: `{quobyte: {}}`,
				Want:  []string{"spec.volumes[0].quobyte.registry: Required", "spec.volumes[0].quobyte.volume: Required"},
			},
			{
				Name:  "a Quobyte registry has a port",
				Patch: `{quobyte: {registry: a, volume: v}}`,
				Want:  []string{"spec.volumes[0].quobyte.registry: Invalid"},
			},
			{
				Name:  "a Quobyte tenant has at most 64 characters",
				Patch: `{quobyte: {registry: "a:1", volume: v, tenant: "REPEAT(a,65)"}}`,
				Want:  []string{"spec.volumes[0].quobyte.tenant: Required"},
			},
			{Name: "Fibre Channel has targets or IDs", Patch: `{fc: {}}`, Want: []string{"spec.volumes[0].fc.targetWWNs: Required"}},
			{
				Name:  "Fibre Channel has not both targets and IDs",
				Patch: `{fc: {targetWWNs: [a], wwids: [a], lun: 0}}`,
				Want:  []string{"spec.volumes[0].fc.targetWWNs: Invalid"},
			},
			{Name: "Fibre Channel targets need a LUN", Patch: `{fc: {targetWWNs: [a]}}`, Want: []string{"spec.volumes[0].fc.lun: Required"}},
			{
				Name:  "FlexVolume has a driver and no reserved options",
				Patch: `{flexVolume: {options: {a.k8s.io/b: c}}}`,
				Want:  []string{"spec.volumes[0].flexVolume.driver: Required", "spec.volumes[0].flexVolume.options[a.k8s.io/b]: Invalid"},
			},
			{
				Name:  "an Azure file has a secret and a share",
				Patch: `{azureFile: {}}`,
				Want:  []string{"spec.volumes[0].azureFile.secretName: Required", "spec.volumes[0].azureFile.shareName: Required"},
			},
			{
				Name:  "an Azure disk has defaults",
				Patch: `{azureDisk: {diskName: a, diskURI: "https://a.test"}}`,
				Show:  "azureDisk",
				Want:  []string{`azureDisk = {"cachingMode":"ReadWrite","diskName":"a","diskURI":"https://a.test","fsType":"ext4","kind":"Shared","readOnly":false}`},
			},
			{
				Name:  "an Azure disk has a known caching mode and kind",
				Patch: `{azureDisk: {diskName: a, diskURI: "https://a.test", cachingMode: Other, kind: Other}}`,
				Want:  []string{"spec.volumes[0].azureDisk.cachingMode: NotSupported", "spec.volumes[0].azureDisk.kind: NotSupported"},
			},
			{
				Name:  "a managed Azure disk is in a subscription",
				Patch: `{azureDisk: {diskName: a, diskURI: "https://a.test", kind: Managed}}`,
				Want:  []string{"spec.volumes[0].azureDisk.diskURI: NotSupported"},
			},
			{Name: "vSphere has a path", Patch: `{vsphereVolume: {}}`, Want: []string{"spec.volumes[0].vsphereVolume.volumePath: Required"}},
			{Name: "Photon has an ID", Patch: `{photonPersistentDisk: {}}`, Want: []string{"spec.volumes[0].photonPersistentDisk.pdID: Required"}},
			{Name: "Portworx has an ID", Patch: `{portworxVolume: {}}`, Want: []string{"spec.volumes[0].portworxVolume.volumeID: Required"}},
			{
				Name:  "StorageOS has valid names",
				Patch: `{storageos: {volumeName: A_, volumeNamespace: A_, secretRef: {}}}`,
				Want: []string{
					"spec.volumes[0].storageos.secretRef.name: Required",
					"spec.volumes[0].storageos.volumeName: Invalid",
					"spec.volumes[0].storageos.volumeNamespace: Invalid",
				},
			},
			{
				Name:  "ScaleIO has a gateway, a system and a volume",
				Patch: `{scaleIO: {}}`,
				Want: []string{
					"spec.volumes[0].scaleIO.gateway: Required",
					"spec.volumes[0].scaleIO.system: Required",
					"spec.volumes[0].scaleIO.volumeName: Required",
				},
			},
			{
				Name:  "a CSI driver's name has at most 63 characters",
				Patch: `{csi: {driver: "REPEAT(a,64)"}}`,
				Want:  []string{"spec.volumes[0].csi.driver: TooLong"},
			},
			{Name: "a CSI driver's name is a subdomain", Patch: `{csi: {driver: a_}}`, Want: []string{"spec.volumes[0].csi.driver: Invalid"}},
			{Name: "a CSI driver's name may have capitals", Patch: `{csi: {driver: A.test}}`},
			{
				Name:  "a CSI secret has a name",
				Patch: `{csi: {driver: a, nodePublishSecretRef: {}}}`,
				Want:  []string{"spec.volumes[0].csi.nodePublishSecretRef.name: Required"},
			},
			{
				Name:  "an ephemeral volume has a template",
				Patch: `{ephemeral: {}}`,
				Want:  []string{"spec.volumes[0].ephemeral.volumeClaimTemplate: Required"},
			},
			{
				Name: "a claim template's metadata is only labels and annotations",
				Patch: `{ephemeral: {volumeClaimTemplate: {metadata: {name: a, namespace: a, uid: a, finalizers: [a], labels: {a: b}},
			spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1}}}}}}`,
				Want: []string{
					"spec.volumes[0].ephemeral.volumeClaimTemplate.metadata.finalizers: Forbidden",
					"spec.volumes[0].ephemeral.volumeClaimTemplate.metadata.name: Forbidden",
					"spec.volumes[0].ephemeral.volumeClaimTemplate.metadata.namespace: Forbidden",
					"spec.volumes[0].ephemeral.volumeClaimTemplate.metadata.uID: Forbidden",
				},
			},
			{
				Name:  "a claim template's spec is validated",
				Patch: `{ephemeral: {volumeClaimTemplate: {spec: {}}}}`,
				Want: []string{
					"spec.volumes[0].ephemeral.volumeClaimTemplate.spec.accessModes: Required",
					"spec.volumes[0].ephemeral.volumeClaimTemplate.spec.resources[storage]: Required",
				},
			},
		},
	}.Run(t)
}

func TestFiles(t *testing.T) {
	ruletest.Table{
		Object: validPod,
		At:     "spec.volumes.0",
		Cases: []ruletest.Case{
			{
				Name:  "files have mode 0644 by default",
				Patch: `{secret: {secretName: s}}`,
				Show:  "secret.defaultMode",
				Want:  []string{"secret.defaultMode = 420"},
			},
			{Name: "a secret has a name", Patch: `{secret: {}}`, Want: []string{"spec.volumes[0].secret.secretName: Required"}},
			{Name: "a config map has a name", Patch: `{configMap: {}}`, Want: []string{"spec.volumes[0].configMap.name: Required"}},
			{
				Name:  "modes are at most 0777",
				Patch: `{secret: {secretName: s, defaultMode: 512, items: [{key: k, path: a, mode: 512}]}}`,
				Want:  []string{"spec.volumes[0].secret.defaultMode: Invalid", "spec.volumes[0].secret.items[0].mode: Invalid"},
			},
			{
				Name:  "an item has a key and a path",
				Patch: `{configMap: {name: c, items: [{}]}}`,
				Want:  []string{"spec.volumes[0].configMap.items[0].key: Required", "spec.volumes[0].configMap.items[0].path: Required"},
			},
			{
				Name:  "a path is relative",
				Patch: `{configMap: {name: c, items: [{key: k, path: /a}]}}`,
				Want:  []string{"spec.volumes[0].configMap.items[0].path: Invalid"},
			},
			{
				Name:  "a path has no backsteps",
				Patch: `{configMap: {name: c, items: [{key: k, path: a/../b}]}}`,
				Want:  []string{"spec.volumes[0].configMap.items[0].path: Invalid"},
			},
			{
				Name:  "a path does not begin with two dots",
				Patch: `{configMap: {name: c, items: [{key: k, path: ..a}]}}`,
				Want:  []string{"spec.volumes[0].configMap.items[0].path: Invalid"},
			},
			{
				Name:  "a downward file has a reference",
				Patch: `{downwardAPI: {items: [{path: a}]}}`,
				Want:  []string{"spec.volumes[0].downwardAPI: Required"},
			},
			{
				Name:  "a downward file has only one reference",
				Patch: `{downwardAPI: {items: [{path: a, fieldRef: {fieldPath: metadata.name}, resourceFieldRef: {}}]}}`,
				Want:  []string{"spec.volumes[0].downwardAPI: Invalid"},
			},
			{
				Name:  "a file cannot show the node's name",
				Patch: `{downwardAPI: {items: [{path: a, fieldRef: {fieldPath: spec.nodeName}}]}}`,
				Want:  []string{"spec.volumes[0].downwardAPI.fieldRef.fieldPath: NotSupported"},
			},
			{
				Name:  "a file can show all labels",
				Patch: `{downwardAPI: {items: [{path: a, fieldRef: {fieldPath: metadata.labels}}]}}`,
				Show:  "downwardAPI.items.0.fieldRef",
				Want:  []string{`downwardAPI.items.0.fieldRef = {"apiVersion":"v1","fieldPath":"metadata.labels"}`},
			},
			{
				Name:  "a file's resource names its container",
				Patch: `{downwardAPI: {items: [{path: a, resourceFieldRef: {resource: limits.cpu}}]}}`,
				Want:  []string{"spec.volumes[0].downwardAPI.resourceFieldRef.containerName: Required"},
			},
			{
				Name:  "a projection has only one source",
				Patch: `{projected: {sources: [{secret: {name: s}, configMap: {name: c}}]}}`,
				Want:  []string{"spec.volumes[0].projected.sources[0]: Forbidden"},
			},
			{
				Name: "projected paths are unique",
				Patch: `{projected: {sources: [{secret: {name: s, items: [{key: k, path: a}]}}, {configMap: {name: c, items: [{key: k,
			path: a}]}}]}}`,
				Want: []string{"spec.volumes[0].projected: Invalid"},
			},
			{
				Name:  "a token lasts an hour by default",
				Patch: `{projected: {sources: [{serviceAccountToken: {path: t}}]}}`,
				Show:  "projected",
				Want:  []string{`projected = {"defaultMode":420,"sources":[{"serviceAccountToken":{"expirationSeconds":3600,"path":"t"}}]}`},
			},
			{
				Name:  "a token lasts at least ten minutes",
				Patch: `{projected: {sources: [{serviceAccountToken: {path: t, expirationSeconds: 599}}]}}`,
				Want:  []string{"spec.volumes[0].projected.sources[0].serviceAccountToken.expirationSeconds: Invalid"},
			},
			{
				Name:  "a token lasts at most 2^32 seconds",
				Patch: `{projected: {sources: [{serviceAccountToken: {path: t, expirationSeconds: 4294967297}}]}}`,
				Want:  []string{"spec.volumes[0].projected.sources[0].serviceAccountToken.expirationSeconds: Invalid"},
			},
			{
				Name:  "a token has a path",
				Patch: `{projected: {sources: [{serviceAccountToken: {}}]}}`,
				Want:  []string{"spec.volumes[0].projected.path: Required"},
			},
		},
	}.Run(t)
}

func TestDownwardAPIInVariables(t *testing.T) {
	ruletest.Table{
		Object: `{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: a, image: i, env: [{name: a}]}]}}`,
		At:     "spec.containers.0.env.0.valueFrom",
		Cases: []ruletest.Case{
			{
				Name:  "a field path is required",
				Patch: `{fieldRef: {}}`,
				Want:  []string{"spec.containers[0].env[0].valueFrom.fieldRef.fieldPath: Required"},
			},
			{
				Name:  "the version is v1",
				Patch: `{fieldRef: {apiVersion: v2, fieldPath: metadata.name}}`,
				Want:  []string{"spec.containers[0].env[0].valueFrom.fieldRef.fieldPath: Invalid"},
			},
			{
				Name:  "the field is a known one",
				Patch: `{fieldRef: {fieldPath: spec.other}}`,
				Want:  []string{"spec.containers[0].env[0].valueFrom.fieldRef.fieldPath: Invalid"},
			},
			{
				Name:  "a variable cannot show all labels",
				Patch: `{fieldRef: {fieldPath: metadata.labels}}`,
				Want:  []string{"spec.containers[0].env[0].valueFrom.fieldRef.fieldPath: NotSupported"},
			},
			{Name: "a variable can show one label", Patch: `{fieldRef: {fieldPath: "metadata.labels['a']"}}`},
			{
				Name:  "a subscript is a qualified name",
				Patch: `{fieldRef: {fieldPath: "metadata.annotations['a b']"}}`,
				Want:  []string{"spec.containers[0].env[0].valueFrom.fieldRef: Invalid"},
			},
			{
				Name:  "only labels and annotations have subscripts",
				Patch: `{fieldRef: {fieldPath: "metadata.name['a']"}}`,
				Want:  []string{"spec.containers[0].env[0].valueFrom.fieldRef.fieldPath: Invalid"},
			},
			{Name: "spec.host is an alias of spec.nodeName", Patch: `{fieldRef: {fieldPath: spec.host}}`},
			{
				Name:  "a resource is required",
				Patch: `{resourceFieldRef: {}}`,
				Want:  []string{"spec.containers[0].env[0].valueFrom.resourceFieldRef.resource: Required"},
			},
			{
				Name:  "the resource is a known one",
				Patch: `{resourceFieldRef: {resource: limits.gpu}}`,
				Want:  []string{"spec.containers[0].env[0].valueFrom.resourceFieldRef.resource: NotSupported"},
			},
			{Name: "huge pages are known", Patch: `{resourceFieldRef: {resource: limits.hugepages-2Mi, divisor: 1Mi}}`},
			{
				Name:  "CPU is divided by 1 or 1m",
				Patch: `{resourceFieldRef: {resource: limits.cpu, divisor: 1k}}`,
				Want:  []string{"spec.containers[0].env[0].valueFrom.resourceFieldRef.divisor: Invalid"},
			},
			{
				Name:  "memory is divided by a unit",
				Patch: `{resourceFieldRef: {resource: limits.memory, divisor: 2Mi}}`,
				Want:  []string{"spec.containers[0].env[0].valueFrom.resourceFieldRef.divisor: Invalid"},
			},
		},
	}.Run(t)
}

func TestClaimSpec(t *testing.T) {
	ruletest.Table{
		Object: `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: c}, spec: {accessModes: [ReadWriteOnce],
			resources: {requests: {storage: 1Gi}}}}`,
		At: "spec",
		Cases: []ruletest.Case{
			{Name: "the mode is Filesystem by default", Show: "volumeMode", Want: []string{`volumeMode = "Filesystem"`}},
			{Name: "an access mode is required", Patch: `{accessModes: []}`, Want: []string{"spec.accessModes: Required"}},
			{Name: "access modes are known ones", Patch: `{accessModes: [Other]}`, Want: []string{"spec.accessModes: NotSupported"}},
			{
				Name:  "ReadWriteOncePod stands alone",
				Patch: `{accessModes: [ReadWriteOncePod, ReadOnlyMany]}`,
				Want:  []string{"spec.accessModes: Forbidden"},
			},
			{Name: "storage is required", Patch: `{resources: null}`, Want: []string{"spec.resources[storage]: Required"}},
			{Name: "storage is positive", Patch: `{resources: {requests: {storage: 0}}}`, Want: []string{"spec.resources[storage]: Invalid"}},
			{
				Name:  "a fraction of a byte warns",
				Patch: `{resources: {requests: {storage: 1500m}}}`,
				Want:  []string{`warning: spec.resources.requests[storage]: fractional byte value "1500m" is invalid, must be an integer`},
			},
			{Name: "the selector is valid", Patch: `{selector: {matchLabels: {a: "b c"}}}`, Want: []string{"spec.selector.matchLabels: Invalid"}},
			{
				Name:  "class names are subdomains",
				Patch: `{storageClassName: A_, volumeAttributesClassName: A_}`,
				Want:  []string{"spec.storageClassName: Invalid", "spec.volumeAttributesClassName: Invalid"},
			},
			{Name: "volumeMode is a known one", Patch: `{volumeMode: Other}`, Want: []string{"spec.volumeMode: NotSupported"}},
			{
				Name:  "a data source has a name and a kind",
				Patch: `{dataSourceRef: {apiGroup: a.test}}`,
				Want: []string{
					"spec.dataSource.kind: Required",
					"spec.dataSource.name: Required",
					"spec.dataSourceRef.kind: Required",
					"spec.dataSourceRef.name: Required",
				},
			},
			{
				Name:  "a data source in the core group is a claim",
				Patch: `{dataSourceRef: {kind: Secret, name: s}}`,
				Want:  []string{"spec.dataSource: Invalid", "spec.dataSourceRef: Invalid"},
			},
			{
				Name:  "a data source's group is a subdomain",
				Patch: `{dataSourceRef: {apiGroup: A_, kind: K, name: s}}`,
				Want:  []string{"spec.dataSource.apiGroup: Invalid", "spec.dataSourceRef.apiGroup: Invalid"},
			},
			{
				Name:  "the two data sources agree",
				Patch: `{dataSource: {kind: PersistentVolumeClaim, name: a}, dataSourceRef: {kind: PersistentVolumeClaim, name: b}}`,
				Want:  []string{"spec: Invalid"},
			},
		},
	}.Run(t)
}

func TestPersistentSpec(t *testing.T) {
	ruletest.Table{
		Object: `{apiVersion: v1, kind: PersistentVolume, metadata: {name: v}, spec: {accessModes: [ReadWriteOnce],
			capacity: {storage: 1Gi}, csi: {driver: a.test, volumeHandle: h}}}`,
		At: "spec",
		Cases: []ruletest.Case{
			{Name: "an access mode is required", Patch: `{accessModes: []}`, Want: []string{"spec.accessModes: Required"}},
			{Name: "capacity is required", Patch: `{capacity: null}`, Want: []string{"spec.capacity: NotSupported", "spec.capacity: Required"}},
			{Name: "capacity is only storage", Patch: `{capacity: {cpu: 1}}`, Want: []string{"spec.capacity: NotSupported"}},
			{Name: "capacity is positive", Patch: `{capacity: {storage: 0}}`, Want: []string{"spec.capacity[storage]: Invalid"}},
			{
				Name:  "the reclaim policy is a known one",
				Patch: `{persistentVolumeReclaimPolicy: Other}`,
				Want:  []string{"spec.persistentVolumeReclaimPolicy: NotSupported"},
			},
			{
				Name:  "the host's root is not recycled",
				Patch: `{csi: null, hostPath: {path: /}, persistentVolumeReclaimPolicy: Recycle}`,
				Want:  []string{"spec.persistentVolumeReclaimPolicy: Forbidden"},
			},
			{
				Name:  "class names are subdomains",
				Patch: `{storageClassName: A_, volumeAttributesClassName: A_}`,
				Want:  []string{"spec.storageClassName: Invalid", "spec.volumeAttributesClassName: Invalid"},
			},
			{
				Name:  "an attributes class is not empty",
				Patch: `{volumeAttributesClassName: ""}`,
				Want:  []string{"spec.volumeAttributesClassName: Required"},
			},
			{
				Name:  "an attributes class needs CSI",
				Patch: `{csi: null, hostPath: {path: /a}, volumeAttributesClassName: a}`,
				Want:  []string{"spec.csi: Required"},
			},
			{Name: "a source is required", Patch: `{csi: null}`, Want: []string{"spec: Required"}},
			{Name: "there is only one source", Patch: `{hostPath: {path: /a}}`, Want: []string{"spec.csi: Forbidden"}},
			{Name: "node affinity has required terms", Patch: `{nodeAffinity: {}}`, Want: []string{"spec.nodeAffinity.required: Required"}},
			{
				Name:  "a local volume has a path and node affinity",
				Patch: `{csi: null, local: {}}`,
				Want:  []string{"spec.local.path: Required", "spec.nodeAffinity: Required"},
			},
			{Name: "CSI has a handle", Patch: `{csi: {volumeHandle: ""}}`, Want: []string{"spec.csi.volumeHandle: Required"}},
			{
				Name: "CSI secrets have valid names and namespaces",
				Patch: `{csi: {controllerPublishSecretRef: {name: s}, controllerExpandSecretRef: {namespace: a},
			nodePublishSecretRef: {name: A_, namespace: a}, nodeExpandSecretRef: {name: s, namespace: a.b}}}`,
				Want: []string{
					"spec.csi.controllerExpandSecretRef.name: Required",
					"spec.csi.controllerPublishSecretRef.namespace: Required",
					"spec.csi.nodeExpandSecretRef.namespace: Invalid",
					"spec.csi.nodePublishSecretRef.name: Invalid",
				},
			},
			{
				Name:  "a Cinder secret has a name and a namespace",
				Patch: `{csi: null, cinder: {volumeID: a, secretRef: {}}}`,
				Want:  []string{"spec.cinder.secretRef.name: Required", "spec.cinder.secretRef.namespace: Required"},
			},
			{
				Name:  "a GlusterFS namespace is not empty",
				Patch: `{csi: null, glusterfs: {endpoints: e, path: p, endpointsNamespace: ""}}`,
				Want:  []string{"spec.glusterfs.endpointsNamespace: Invalid"},
			},
			{
				Name:  "an Azure secret's namespace is not empty",
				Patch: `{csi: null, azureFile: {secretName: s, shareName: s, secretNamespace: ""}}`,
				Want:  []string{"spec.azureFile.secretNamespace: Required"},
			},
			{
				Name:  "an iSCSI secret has a name",
				Patch: `{csi: null, iscsi: {targetPortal: a, iqn: eui.0123456789abcdef, secretRef: {}}}`,
				Want:  []string{"spec.iscsi.secretRef.name: Required"},
			},
		},
	}.Run(t)
}

func TestInlineSpec(t *testing.T) {
	ruletest.Table{
		Object: `{apiVersion: storage.k8s.io/v1, kind: VolumeAttachment, metadata: {name: a}, spec: {attacher: a.test,
			nodeName: node, source: {inlineVolumeSpec: {accessModes: [ReadWriteOnce], csi: {driver: a.test,
			volumeHandle: h}}}}}`,
		At: "spec.source.inlineVolumeSpec",
		Cases: []ruletest.Case{
			{Name: "the source is CSI", Patch: `{csi: null, hostPath: {path: /a}}`, Want: []string{"spec.source.inlineVolumeSpec.csi: Required"}},
			{
				Name:  "there is no claim, capacity, affinity or class",
				Patch: `{claimRef: {}, capacity: {storage: 1}, nodeAffinity: {}, storageClassName: a}`,
				Want: []string{
					"spec.source.inlineVolumeSpec.capacity: Forbidden",
					"spec.source.inlineVolumeSpec.claimRef: Forbidden",
					"spec.source.inlineVolumeSpec.nodeAffinity: Forbidden",
					"spec.source.inlineVolumeSpec.storageClassName: Forbidden",
				},
			},
			{
				Name:  "the volume is retained",
				Patch: `{persistentVolumeReclaimPolicy: Delete}`,
				Want:  []string{"spec.source.inlineVolumeSpec.persistentVolumeReclaimPolicy: Forbidden"},
			},
			{
				Name:  "the volume is a file system",
				Patch: `{volumeMode: Block}`,
				Want:  []string{"spec.source.inlineVolumeSpec.volumeMode: Forbidden"},
			},
		},
	}.Run(t)
}
