# Becomes the NetworkAttachmentDefinition default/fast, through which Multus moves a VF into a pod.
apiVersion: sriovnetwork.openshift.io/v1
kind: SriovNetwork
metadata:
  name: fast
  namespace: sriov-network-operator
spec:
  resourceName: fast
  networkNamespace: default
  vlan: 100
  ipam: '{"type": "host-local", "subnet": "192.0.2.0/24"}'
