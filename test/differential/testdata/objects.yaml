# Objects beyond those of the etcd tests and the transcripts. A status is also written to the subresource.
- {apiVersion: differential.test/v1, kind: Widget, spec: {size: 1, count: 2}, status: {phase: Ready, size: 1}}
- {apiVersion: differential.test/v1, kind: Widget, spec: {size: 2, ratio: 0.5, tags: [a, b], note: null, ports: [{port: 80}, {port: 53, protocol: UDP}]}}
- {apiVersion: differential.test/v1, kind: Widget, spec: {mode: fast, tags: [], steps: [{run: a}], limits: {cpu: 1, memory: 1Gi}}, status: {size: 2}}
- {apiVersion: differential.test/v1, kind: Widget, spec: {count: 1, extra: {a: {b: [1, {}]}}, ports: [{port: 80, name: http}]}, status: {}}
- {apiVersion: differential.test/v1, kind: Widget, spec: {size: 1, inner: {apiVersion: v1, kind: ConfigMap, metadata: {name: a, labels: {}}}}}
- {apiVersion: differential.test/v1, kind: Gadget, spec: {size: 1, list: [a, b], map: {a: b}}, status: {size: 1}}
- {apiVersion: differential.test/v1, kind: Gadget, spec: {size: 2, list: [], map: {}, ratio: 1.5}, other: null, status: {ready: true}}
- {apiVersion: v1, kind: ConfigMap, immutable: true, data: {k: v}}
- {apiVersion: v1, kind: Secret, immutable: true, data: {k: dg==}}
- apiVersion: v1
  kind: Pod
  spec:
    containers: [{name: c, image: i, resources: {requests: {cpu: "0.5", memory: 1024Mi}, limits: {cpu: 1}}, ports: [{containerPort: 80}]}]
    tolerations: [{key: k, operator: Exists}]
  status: {phase: Running, podIP: 127.81.0.1, conditions: [{type: Ready, status: "True"}]}
- {apiVersion: v1, kind: LimitRange, spec: {limits: [{type: Container, max: {cpu: "0.5", memory: 1024Mi}, min: {cpu: 0.0001}}]}}
- apiVersion: apps/v1
  kind: StatefulSet
  spec:
    selector: {matchLabels: {a: b}}
    template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: i}]}}
    volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1024Mi}}}}]
  status: {replicas: 1, readyReplicas: 1}
