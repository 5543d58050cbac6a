# Drain a quarter of the workers at a time, and stop if the change fails on two.
apiVersion: sriovnetwork.openshift.io/v1
kind: SriovNetworkPoolConfig
metadata:
  name: workers
  namespace: sriov-network-operator
spec:
  nodeSelector:
    matchExpressions:
    - {key: node-role.kubernetes.io/worker, operator: Exists}
    - {key: example.com/site, operator: NotIn, values: [edge]}
  maxUnavailable: 25%
  drain:
    maxFailures: 2
---
# Drain edge nodes one at a time, on weekend nights, and let pods that need no VF keep landing.
apiVersion: sriovnetwork.openshift.io/v1
kind: SriovNetworkPoolConfig
metadata:
  name: edge
  namespace: sriov-network-operator
spec:
  nodeSelector:
    matchLabels: {example.com/site: edge}
  maxUnavailable: 1
  drain:
    fence: Devices
    windows:
    - {days: [Sat, Sun], start: "22:00", end: "04:00", timeZone: Europe/Berlin}
