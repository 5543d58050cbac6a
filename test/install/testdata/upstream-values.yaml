# Values as a user of sriov-network-operator's chart would have them.
operator:
  resourcePrefix: example.com
  cniBinPath: /var/lib/cni/bin
  staleNodeStateCleanupDelayMinutes: "0"
  metricsBindAddress: ":9090"
  externalDrainer: {enabled: true}
  extraEnv: {DEV_MODE: "TRUE", ODD: 'a: "b" {{c}}'}
  admissionControllers:
    enabled: true
    certificates: {certManager: {enabled: true}}
  tls: {minVersion: VersionTLS13}
sriovOperatorConfig:
  deploy: true
  logLevel: 2
  featureGates: {parallelNicConfig: true}
images:
  operator: sluice.test/upstream:v1
  sriovCni: sluice.test/sriov-cni:v1
imagePullSecrets: [pull]
supportedExtraNICs:
  - 'Acme_100G: "1234 0001 0002"'
extraDeploy:
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: "{{ .Release.Name }}-extra"}}
