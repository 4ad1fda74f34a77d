apiVersion: apiserver.config.k8s.io/v1beta1
kind: TracingConfiguration
endpoint: $COLLECTOR
samplingRatePerMillion: 100
