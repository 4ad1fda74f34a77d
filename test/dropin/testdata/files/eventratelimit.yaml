apiVersion: eventratelimit.admission.k8s.io/v1alpha1
kind: Configuration
limits:
- {type: Server, qps: 5000, burst: 20000}
- {type: Namespace, qps: 50, burst: 100, cacheSize: 2000}
- {type: User, qps: 50, burst: 100}
