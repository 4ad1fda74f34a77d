apiVersion: apiserver.k8s.io/v1alpha1
kind: AdmissionConfiguration
plugins:
- {name: ValidatingAdmissionWebhook, configuration: null, path: $DIR/webhooks.yaml}
- {name: MutatingAdmissionWebhook, configuration: null, path: $DIR/webhooks.yaml}
