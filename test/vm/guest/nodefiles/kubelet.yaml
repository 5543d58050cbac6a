apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
cgroupDriver: cgroupfs
nodeStatusUpdateFrequency: 3s
# Nothing can call the kubelet, so it serves nothing.
enableServer: false
healthzPort: 0
authentication: {webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
makeIPTablesUtilChains: false
# A collected image could not be pulled again.
imageGCHighThresholdPercent: 100
# Measuring disks is costly under emulation.
localStorageCapacityIsolation: false
evictionHard: {memory.available: 50Mi}
