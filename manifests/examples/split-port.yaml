# One port shared by two policies: VFs 0-3 on the kernel's driver, VFs 4-7 on vfio-pci for DPDK.
# A node whose IOMMU is off is drained and rebooted once to turn it on.
apiVersion: sriovnetwork.openshift.io/v1
kind: SriovNetworkNodePolicy
metadata:
  name: control
  namespace: sriov-network-operator
spec:
  resourceName: control
  nodeSelector: {}
  nicSelector:
    pfNames: ["ens1f1#0-3"]
  numVfs: 8
---
apiVersion: sriovnetwork.openshift.io/v1
kind: SriovNetworkNodePolicy
metadata:
  name: dpdk
  namespace: sriov-network-operator
spec:
  resourceName: dpdk
  nodeSelector: {}
  nicSelector:
    pfNames: ["ens1f1#4-7"]
  numVfs: 8
  deviceType: vfio-pci
