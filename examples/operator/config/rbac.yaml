apiVersion: v1
kind: Namespace
metadata: {name: websites}
---
apiVersion: v1
kind: ServiceAccount
metadata: {namespace: websites, name: operator}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: website-operator}
rules:
- {apiGroups: [example.com], resources: [websites, websites/status], verbs: [get, list, watch, update]}
- {apiGroups: [""], resources: [configmaps], verbs: [get, list, watch, create, update]}
- {apiGroups: [apps], resources: [deployments], verbs: [get, list, watch, create, update]}
- {apiGroups: [batch], resources: [jobs], verbs: [get, list, watch, create, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: website-operator}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: website-operator}
subjects:
- {kind: ServiceAccount, namespace: websites, name: operator}
