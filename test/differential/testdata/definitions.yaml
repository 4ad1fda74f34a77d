# Each has the versions v1 and v2. Widgets' versions differ in their defaults, fields and scale paths.
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata: {name: widgets.differential.test}
  spec:
    group: differential.test
    scope: Namespaced
    names: {plural: widgets, kind: Widget}
    versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}, scale: {specReplicasPath: .spec.size, statusReplicasPath: .status.size}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              x-kubernetes-validations: [{rule: "!has(self.size) || !has(self.count) || self.size <= self.count + 5"}]
              properties: &spec
                size: {type: integer, x-kubernetes-validations: [{rule: self >= 0}]}
                count: {type: integer, maximum: 9}
                ratio: {type: number}
                mode: {type: string, default: slow}
                note: {type: string, nullable: true}
                tags: {type: array, x-kubernetes-list-type: set, items: {type: string}}
                steps: {type: array, items: {type: object, properties: {run: {type: string}, tries: {type: integer, default: 1}}}}
                limits: {type: object, additionalProperties: {x-kubernetes-int-or-string: true}}
                extra: {type: object, x-kubernetes-preserve-unknown-fields: true}
                inner: {type: object, x-kubernetes-embedded-resource: true, x-kubernetes-preserve-unknown-fields: true}
                ports:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [port, protocol]
                  items:
                    type: object
                    required: [port]
                    properties: {port: {type: integer}, protocol: {type: string, default: TCP}, name: {type: string}}
            status:
              type: object
              default: {phase: New}
              properties: &status {phase: {type: string}, size: {type: integer}}
    - name: v2
      served: true
      storage: false
      subresources: {status: {}, scale: {specReplicasPath: .spec.count, statusReplicasPath: .status.size}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                <<: *spec
                colour: {type: string, default: red}
            status: {type: object, properties: *status}
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata: {name: gadgets.differential.test}
  spec:
    group: differential.test
    scope: Cluster
    names: {plural: gadgets, kind: Gadget}
    versions:
    - name: v1
      served: true
      storage: false
      subresources: {status: {}, scale: {specReplicasPath: .spec.size, statusReplicasPath: .status.size}}
      schema: &open {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
    - {name: v2, served: true, storage: true, schema: *open}
