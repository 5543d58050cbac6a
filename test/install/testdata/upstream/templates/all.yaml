apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ .Release.Name }}}
spec:
  selector: {matchLabels: {name: upstream}}
  template:
    metadata: {labels: {name: upstream}}
    spec:
      containers: [{name: operator, image: "sluice.test/upstream:v1"}]
---
apiVersion: sriovnetwork.openshift.io/v1
kind: SriovOperatorConfig
metadata:
  name: default
  finalizers: [operatorconfig.finalizers.sriovnetwork.openshift.io]
spec: {enableInjector: true, enableOperatorWebhook: true, logLevel: 2}
