apiVersion: apiserver.config.k8s.io/v1
kind: AdmissionConfiguration
plugins:
- name: PodTolerationRestriction
  configuration:
    apiVersion: podtolerationrestriction.admission.k8s.io/v1alpha1
    kind: Configuration
    default:
    - {key: pool, operator: Equal, value: shared, effect: NoSchedule}
    whitelist:
    - {key: pool, operator: Exists}
    - {key: brief, operator: Exists, effect: NoExecute, tolerationSeconds: 60}
    - {key: node.kubernetes.io/memory-pressure, operator: Exists}
