# Objects as earlier releases stored them, with as few fields as they could have.
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingWebhookConfiguration
metadata: {name: old-admissionregistration-v1beta1}
webhooks: [{name: a.example.com, clientConfig: {service: {namespace: default, name: a}}, rules: [{operations: [CREATE], apiGroups: [example.com], apiVersions: [v1], resources: [things]}]}]
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: ValidatingWebhookConfiguration
metadata: {name: old-admissionregistration-v1beta1}
webhooks: [{name: a.example.com, clientConfig: {service: {namespace: default, name: a}}, rules: [{operations: [CREATE], apiGroups: [example.com], apiVersions: [v1], resources: [things]}]}]
---
apiVersion: admissionregistration.k8s.io/v1alpha1
kind: ValidatingAdmissionPolicy
metadata: {name: old-admissionregistration-v1alpha1}
spec:
  matchConstraints: {resourceRules: [{operations: [CREATE], apiGroups: [example.com], apiVersions: [v1], resources: [things]}]}
  validations: [{expression: 'true'}]
---
apiVersion: admissionregistration.k8s.io/v1alpha1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: old-admissionregistration-v1alpha1}
spec: {policyName: none, validationActions: [Deny], paramRef: {name: a}, matchResources: {}}
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: ValidatingAdmissionPolicy
metadata: {name: old-admissionregistration-v1beta1}
spec:
  matchConstraints: {resourceRules: [{operations: [CREATE], apiGroups: [example.com], apiVersions: [v1], resources: [things]}]}
  validations: [{expression: 'true'}]
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: old-admissionregistration-v1beta1}
spec: {policyName: none, validationActions: [Deny], paramRef: {name: a}, matchResources: {}}
---
apiVersion: apps/v1beta1
kind: Deployment
metadata: {name: old-apps-v1beta1}
spec:
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: a, image: a}]}}
  rollbackTo: {revision: 3}
---
apiVersion: apps/v1beta1
kind: StatefulSet
metadata: {name: old-apps-v1beta1}
spec:
  serviceName: a
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: a, image: a}]}}
---
apiVersion: apps/v1beta1
kind: ControllerRevision
metadata: {name: old-apps-v1beta1}
revision: 2
data: {a: b}
---
apiVersion: apps/v1beta2
kind: Deployment
metadata: {name: old-apps-v1beta2}
spec:
  selector: {matchLabels: {app: a}}
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: a, image: a}]}}
---
apiVersion: apps/v1beta2
kind: DaemonSet
metadata: {name: old-apps-v1beta2}
spec:
  selector: {matchLabels: {app: a}}
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: a, image: a}]}}
---
apiVersion: apps/v1beta2
kind: ReplicaSet
metadata: {name: old-apps-v1beta2}
spec:
  selector: {matchLabels: {app: a}}
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: a, image: a}]}}
---
apiVersion: apps/v1beta2
kind: StatefulSet
metadata: {name: old-apps-v1beta2}
spec:
  serviceName: a
  selector: {matchLabels: {app: a}}
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: a, image: a}]}}
---
apiVersion: apps/v1beta2
kind: ControllerRevision
metadata: {name: old-apps-v1beta2}
revision: 2
data: {a: b}
---
apiVersion: extensions/v1beta1
kind: Deployment
metadata: {name: old-extensions-v1beta1}
spec:
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: a, image: a}]}}
  rollbackTo: {revision: 3}
---
apiVersion: extensions/v1beta1
kind: DaemonSet
metadata: {name: old-extensions-v1beta1}
spec:
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: a, image: a}]}}
  templateGeneration: 4
---
apiVersion: extensions/v1beta1
kind: ReplicaSet
metadata: {name: old-extensions-v1beta1}
spec:
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: a, image: a}]}}
---
apiVersion: autoscaling/v1
kind: HorizontalPodAutoscaler
metadata: {name: old-autoscaling-v1}
spec: {scaleTargetRef: {kind: Deployment, name: a}, maxReplicas: 3, targetCPUUtilizationPercentage: 50}
---
apiVersion: autoscaling/v2beta2
kind: HorizontalPodAutoscaler
metadata: {name: old-autoscaling-v2beta2}
spec: {scaleTargetRef: {kind: Deployment, name: a}, maxReplicas: 3, behavior: {scaleUp: {selectPolicy: Min}}}
---
apiVersion: batch/v1beta1
kind: CronJob
metadata: {name: old-batch-v1beta1}
spec:
  schedule: '@daily'
  jobTemplate: {spec: {template: {metadata: {labels: {app: a}}, spec: {containers: [{name: a, image: a}]}}}}
---
apiVersion: certificates.k8s.io/v1beta1
kind: CertificateSigningRequest
metadata: {name: old-certificates-v1beta1}
spec: {request: YQ==, username: a}
status: {conditions: [{type: Approved}]}
---
apiVersion: coordination.k8s.io/v1beta1
kind: Lease
metadata: {name: old-coordination-v1beta1}
spec: {holderIdentity: a}
---
apiVersion: discovery.k8s.io/v1beta1
kind: EndpointSlice
metadata: {name: old-discovery-v1beta1}
addressType: IPv4
ports: [{port: 80}]
endpoints:
- {addresses: [127.0.0.2], nodeName: a, hints: {forZones: [{name: z}]}, topology: {kubernetes.io/hostname: a, topology.kubernetes.io/zone: z, rack: r}}
- {addresses: [127.0.0.3], topology: {kubernetes.io/hostname: b}}
---
apiVersion: events.k8s.io/v1beta1
kind: Event
metadata: {name: old-events-v1beta1}
regarding: {kind: Pod, name: a}
note: a note
reason: Why
deprecatedCount: 2
---
apiVersion: events.k8s.io/v1
kind: Event
metadata: {name: old-events-v1}
regarding: {kind: Pod, name: a}
note: a note
reason: Why
deprecatedCount: 2
---
apiVersion: extensions/v1beta1
kind: Ingress
metadata: {name: old-extensions-v1beta1}
spec:
  backend: {serviceName: a, servicePort: 80}
  tls: [{hosts: [a.example.com], secretName: a}]
  rules:
  - host: a.example.com
    http: {paths: [{path: /, backend: {serviceName: b, servicePort: web}}, {path: /b, pathType: Prefix, backend: {resource: {kind: Bucket, name: b}}}]}
  - host: b.example.com
status: {loadBalancer: {ingress: [{hostname: lb.example.com}]}}
---
apiVersion: networking.k8s.io/v1beta1
kind: Ingress
metadata: {name: old-networking-v1beta1}
spec:
  backend: {serviceName: a, servicePort: 80}
  tls: [{hosts: [a.example.com], secretName: a}]
  rules:
  - host: a.example.com
    http: {paths: [{path: /, backend: {serviceName: b, servicePort: web}}, {path: /b, pathType: Prefix, backend: {resource: {kind: Bucket, name: b}}}]}
  - host: b.example.com
status: {loadBalancer: {ingress: [{hostname: lb.example.com}]}}
---
apiVersion: extensions/v1beta1
kind: NetworkPolicy
metadata: {name: old-extensions-v1beta1}
spec: {podSelector: {}, egress: [{ports: [{port: 53, protocol: UDP}]}]}
---
apiVersion: networking.k8s.io/v1beta1
kind: IngressClass
metadata: {name: old-networking-v1beta1}
spec: {controller: example.com/a, parameters: {kind: Thing, name: a, scope: Cluster}}
---
apiVersion: flowcontrol.apiserver.k8s.io/v1beta1
kind: FlowSchema
metadata: {name: old-flowcontrol-v1beta1}
spec: {priorityLevelConfiguration: {name: workload-low}}
---
apiVersion: flowcontrol.apiserver.k8s.io/v1beta1
kind: PriorityLevelConfiguration
metadata: {name: old-flowcontrol-v1beta1}
spec: {type: Limited, limited: {assuredConcurrencyShares: 7, limitResponse: {type: Queue, queuing: {}}}}
---
apiVersion: flowcontrol.apiserver.k8s.io/v1beta2
kind: FlowSchema
metadata: {name: old-flowcontrol-v1beta2}
spec: {priorityLevelConfiguration: {name: workload-low}}
---
apiVersion: flowcontrol.apiserver.k8s.io/v1beta2
kind: PriorityLevelConfiguration
metadata: {name: old-flowcontrol-v1beta2}
spec: {type: Limited, limited: {limitResponse: {type: Queue, queuing: {}}}}
---
apiVersion: flowcontrol.apiserver.k8s.io/v1beta3
kind: FlowSchema
metadata: {name: old-flowcontrol-v1beta3}
spec: {priorityLevelConfiguration: {name: workload-low}}
---
apiVersion: flowcontrol.apiserver.k8s.io/v1beta3
kind: PriorityLevelConfiguration
metadata: {name: old-flowcontrol-v1beta3}
spec: {type: Limited, limited: {limitResponse: {type: Queue, queuing: {}}}}
---
apiVersion: node.k8s.io/v1alpha1
kind: RuntimeClass
metadata: {name: old-node-v1alpha1}
spec: {runtimeHandler: a, overhead: {podFixed: {cpu: 1m}}, scheduling: {nodeSelector: {a: b}}}
---
apiVersion: node.k8s.io/v1beta1
kind: RuntimeClass
metadata: {name: old-node-v1beta1}
handler: a
---
apiVersion: policy/v1beta1
kind: PodDisruptionBudget
metadata: {name: none-policy-v1beta1}
spec: {minAvailable: 1, selector: {}}
---
apiVersion: policy/v1beta1
kind: PodDisruptionBudget
metadata: {name: all-policy-v1beta1}
spec:
  selector: {matchExpressions: [{key: pdb.kubernetes.io/deprecated-v1beta1-empty-selector-match, operator: DoesNotExist}]}
---
apiVersion: rbac.authorization.k8s.io/v1alpha1
kind: Role
metadata: {name: old-rbac-v1alpha1}
rules: [{verbs: [get], apiGroups: [''], resources: [pods], resourceNames: [a]}]
---
apiVersion: rbac.authorization.k8s.io/v1alpha1
kind: RoleBinding
metadata: {name: old-rbac-v1alpha1}
roleRef: {kind: ClusterRole, name: view}
subjects: [{kind: User, name: '*'}, {kind: Group, name: g}, {kind: ServiceAccount, name: s, namespace: default}]
---
apiVersion: rbac.authorization.k8s.io/v1alpha1
kind: ClusterRole
metadata: {name: old-rbac-v1alpha1}
rules: [{verbs: [get], apiGroups: [''], resources: [pods], resourceNames: [a]}]
---
apiVersion: rbac.authorization.k8s.io/v1alpha1
kind: ClusterRoleBinding
metadata: {name: old-rbac-v1alpha1}
roleRef: {kind: ClusterRole, name: view}
subjects: [{kind: User, name: '*'}, {kind: Group, name: g}, {kind: ServiceAccount, name: s, namespace: default}]
---
apiVersion: scheduling.k8s.io/v1alpha1
kind: PriorityClass
metadata: {name: old-scheduling-v1alpha1}
value: 5
---
apiVersion: storage.k8s.io/v1alpha1
kind: VolumeAttachment
metadata: {name: old-storage-v1alpha1}
spec: {attacher: a, nodeName: a, source: {persistentVolumeName: a}}
---
apiVersion: storage.k8s.io/v1alpha1
kind: CSIStorageCapacity
metadata: {name: old-storage-v1alpha1}
storageClassName: a
capacity: 1Gi
---
apiVersion: rbac.authorization.k8s.io/v1beta1
kind: Role
metadata: {name: old-rbac-v1beta1}
rules: [{verbs: [get], apiGroups: [''], resources: [pods], resourceNames: [a]}]
---
apiVersion: rbac.authorization.k8s.io/v1beta1
kind: RoleBinding
metadata: {name: old-rbac-v1beta1}
roleRef: {kind: ClusterRole, name: view}
subjects: [{kind: User, name: '*'}, {kind: Group, name: g}, {kind: ServiceAccount, name: s, namespace: default}]
---
apiVersion: rbac.authorization.k8s.io/v1beta1
kind: ClusterRole
metadata: {name: old-rbac-v1beta1}
rules: [{verbs: [get], apiGroups: [''], resources: [pods], resourceNames: [a]}]
---
apiVersion: rbac.authorization.k8s.io/v1beta1
kind: ClusterRoleBinding
metadata: {name: old-rbac-v1beta1}
roleRef: {kind: ClusterRole, name: view}
subjects: [{kind: User, name: '*'}, {kind: Group, name: g}, {kind: ServiceAccount, name: s, namespace: default}]
---
apiVersion: scheduling.k8s.io/v1beta1
kind: PriorityClass
metadata: {name: old-scheduling-v1beta1}
value: 5
---
apiVersion: storage.k8s.io/v1beta1
kind: VolumeAttachment
metadata: {name: old-storage-v1beta1}
spec: {attacher: a, nodeName: a, source: {persistentVolumeName: a}}
---
apiVersion: storage.k8s.io/v1beta1
kind: CSIStorageCapacity
metadata: {name: old-storage-v1beta1}
storageClassName: a
capacity: 1Gi
---
apiVersion: storage.k8s.io/v1beta1
kind: StorageClass
metadata: {name: old-storage-v1beta1}
provisioner: a
---
apiVersion: storage.k8s.io/v1beta1
kind: CSIDriver
metadata: {name: old-storage-v1beta1}
spec: {}
---
apiVersion: storage.k8s.io/v1beta1
kind: CSINode
metadata: {name: old-storage-v1beta1}
spec: {drivers: [{name: a, nodeID: a}]}
---
apiVersion: resource.k8s.io/v1beta1
kind: ResourceClaim
metadata: {name: old-resource-v1beta1}
spec: {devices: {requests: [{name: a, deviceClassName: a}]}}
