apiVersion: v2
name: sluice
description: Configures SR-IOV cards on Kubernetes nodes, and drains only what a change touches
type: application
# make dist sets both versions.
version: 0.0.0
appVersion: dev
# For ValidatingAdmissionPolicies, node names in tokens, and the ratcheting of CRD validation.
kubeVersion: ">=1.33.0-0"
