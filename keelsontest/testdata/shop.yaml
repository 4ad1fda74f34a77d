# Each object comes before what it needs.
apiVersion: example.com/v1
kind: Widget
metadata: {name: first, namespace: shop}
size: 3
---
apiVersion: v1
kind: Pod
metadata: {name: till, namespace: shop}
spec:
  containers: [{name: till, image: till}]
---
apiVersion: v1
kind: Namespace
metadata: {name: shop}
