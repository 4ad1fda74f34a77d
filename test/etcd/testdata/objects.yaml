# One object of every stored kind. The test names each "sample", in the namespace "default", unless it says otherwise.
- {apiVersion: v1, kind: Namespace}
- {apiVersion: v1, kind: ConfigMap, data: {a: b}}
- {apiVersion: v1, kind: Secret, stringData: {password: correct-horse}}
- {apiVersion: v1, kind: ServiceAccount}
- {apiVersion: v1, kind: Node, spec: {podCIDR: 127.78.0.0/24}}
- {apiVersion: v1, kind: Pod, spec: {serviceAccountName: sample, containers: [{name: c, image: i}]}}
- {apiVersion: v1, kind: PodTemplate, template: &template {metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: i}]}}}
- {apiVersion: v1, kind: ReplicationController, spec: {template: *template}}
- {apiVersion: v1, kind: Service, spec: {type: NodePort, ports: [{port: 80, nodePort: 30080}]}}
- {apiVersion: v1, kind: Endpoints}
- {apiVersion: v1, kind: Event, involvedObject: {kind: Pod, namespace: default, name: sample}, reason: Made, count: 2}
- {apiVersion: v1, kind: LimitRange, spec: {limits: [{type: Container, max: {cpu: 2}}]}}
- {apiVersion: v1, kind: ResourceQuota, spec: {hard: {count/others.example.com: 1}}}
- {apiVersion: v1, kind: PersistentVolume, spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], hostPath: {path: /data}}}
- {apiVersion: v1, kind: PersistentVolumeClaim, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
- apiVersion: events.k8s.io/v1
  kind: Event
  metadata: {name: newer}
  eventTime: "2025-01-01T00:00:00.000001Z"
  reportingController: example.com/c
  reportingInstance: c
  action: Make
  reason: Made
  type: Normal
  note: a note
  regarding: {kind: Pod, namespace: default, name: sample}
- {apiVersion: apps/v1, kind: Deployment, spec: &workload {selector: {matchLabels: {a: b}}, template: *template}}
- {apiVersion: apps/v1, kind: ReplicaSet, spec: *workload}
- {apiVersion: apps/v1, kind: DaemonSet, spec: *workload}
- {apiVersion: apps/v1, kind: StatefulSet, spec: *workload}
- {apiVersion: apps/v1, kind: ControllerRevision, revision: 1, data: {a: b}}
- {apiVersion: batch/v1, kind: Job, spec: &job {template: {spec: {restartPolicy: Never, containers: [{name: c, image: i}]}}}}
- {apiVersion: batch/v1, kind: CronJob, spec: {schedule: "@daily", jobTemplate: {spec: *job}}}
- apiVersion: autoscaling/v2
  kind: HorizontalPodAutoscaler
  spec:
    scaleTargetRef: &target {apiVersion: apps/v1, kind: Deployment, name: sample}
    maxReplicas: 3
    metrics: [{type: Pods, pods: {metric: {name: m}, target: {type: AverageValue, averageValue: 1k}}}]
    behavior: {scaleDown: {stabilizationWindowSeconds: 10}}
- {apiVersion: autoscaling/v1, kind: HorizontalPodAutoscaler, metadata: {name: older}, spec: {scaleTargetRef: *target, maxReplicas: 3, targetCPUUtilizationPercentage: 50}}
- {apiVersion: policy/v1, kind: PodDisruptionBudget, spec: {minAvailable: 50%, selector: {}}}
- {apiVersion: coordination.k8s.io/v1, kind: Lease, spec: {holderIdentity: a}}
- {apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, addressType: FQDN, endpoints: [{addresses: [a.example.com]}]}
- {apiVersion: networking.k8s.io/v1, kind: Ingress, spec: {defaultBackend: {service: {name: sample, port: {number: 80}}}}}
- {apiVersion: networking.k8s.io/v1, kind: IngressClass, spec: {controller: example.com/c}}
- {apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, spec: {podSelector: {}, ingress: [{ports: [{port: 80}]}]}}
- {apiVersion: networking.k8s.io/v1, kind: ServiceCIDR, spec: {cidrs: [127.79.0.0/24]}}
- {apiVersion: networking.k8s.io/v1, kind: IPAddress, metadata: {name: 127.80.0.1}, spec: {parentRef: {resource: pods, name: sample}}}
- {apiVersion: node.k8s.io/v1, kind: RuntimeClass, handler: h}
- {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, value: 5}
- {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, rules: &rules [{verbs: [get], apiGroups: [""], resources: [pods]}]}
- {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, rules: *rules}
- {apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, roleRef: {kind: Role, name: sample}, subjects: [{kind: User, name: alice}]}
- {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, roleRef: {kind: ClusterRole, name: sample}}
- {apiVersion: storage.k8s.io/v1, kind: StorageClass, provisioner: example.com/p}
- {apiVersion: storage.k8s.io/v1, kind: CSIDriver, spec: {}}
- {apiVersion: storage.k8s.io/v1, kind: CSINode, spec: {drivers: [{name: sample, nodeID: a}]}}
- {apiVersion: storage.k8s.io/v1, kind: CSIStorageCapacity, storageClassName: sample, capacity: 1Gi}
- {apiVersion: storage.k8s.io/v1, kind: VolumeAttachment, spec: {attacher: a, nodeName: sample, source: {persistentVolumeName: sample}}}
- {apiVersion: storage.k8s.io/v1, kind: VolumeAttributesClass, driverName: sample, parameters: {a: b}}
- {apiVersion: resource.k8s.io/v1, kind: DeviceClass, spec: {selectors: [{cel: {expression: "true"}}]}}
- {apiVersion: resource.k8s.io/v1, kind: ResourceClaim, spec: &claim {devices: {requests: [{name: r, exactly: {deviceClassName: sample, count: 2}}]}}}
- {apiVersion: resource.k8s.io/v1, kind: ResourceClaimTemplate, spec: {spec: *claim}}
- apiVersion: resource.k8s.io/v1
  kind: ResourceSlice
  spec:
    driver: example.com
    nodeName: sample
    pool: {name: p, generation: 1, resourceSliceCount: 1}
    devices: [{name: d, attributes: {model: {string: m}}, capacity: {memory: {value: 1Gi}}}]
- {apiVersion: certificates.k8s.io/v1, kind: CertificateSigningRequest, spec: {signerName: example.com/s, usages: [client auth], request: REQUEST}}
- {apiVersion: flowcontrol.apiserver.k8s.io/v1, kind: PriorityLevelConfiguration, spec: {type: Limited, limited: {limitResponse: {type: Reject}}}}
- {apiVersion: flowcontrol.apiserver.k8s.io/v1, kind: FlowSchema, spec: {priorityLevelConfiguration: {name: sample}}}
# With no rules, the webhooks are never called.
- apiVersion: admissionregistration.k8s.io/v1
  kind: MutatingWebhookConfiguration
  webhooks: &hooks [{name: a.example.com, clientConfig: {service: {namespace: default, name: absent}}, sideEffects: None, admissionReviewVersions: [v1]}]
- {apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, webhooks: *hooks}
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicy
  spec:
    matchConstraints: {resourceRules: [{operations: [CREATE], apiGroups: [example.com], apiVersions: [v1], resources: [others]}]}
    validations: [{expression: "true"}]
- {apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, spec: {policyName: sample, validationActions: [Deny]}}
- {apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.local.example.com}, spec: {group: local.example.com, version: v1, groupPriorityMinimum: 10, versionPriority: 10}}
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata: {name: pandas.example.com}
  spec:
    group: example.com
    scope: Namespaced
    names: {plural: pandas, kind: Panda}
    versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns: [{name: Age, type: integer, jsonPath: .spec.age}]
      selectableFields: [{jsonPath: .spec.age}]
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              x-kubernetes-validations: [{rule: self.age < 40}]
              properties: {age: {type: integer, default: 1}, note: {type: string}}
    - {name: v2, served: true, storage: false, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
- {apiVersion: example.com/v2, kind: Panda, spec: {age: 2, note: <b>}}
