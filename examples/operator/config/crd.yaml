apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: websites.example.com
spec:
  group: example.com
  scope: Namespaced
  names: {plural: websites, kind: Website}
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema:
        type: object
        required: [spec]
        properties:
          spec:
            type: object
            required: [page]
            properties:
              host: {type: string}
              page: {type: string}
              image: {type: string}
          status:
            type: object
            properties:
              publishedGeneration: {type: integer}
              phase: {type: string}
