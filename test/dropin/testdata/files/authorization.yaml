apiVersion: apiserver.config.k8s.io/v1beta1
kind: AuthorizationConfiguration
authorizers:
- {name: node, type: Node}
- {name: rbac, type: RBAC}
