// Package v1 holds the types and constants of sriovnetwork.openshift.io/v1.
//
// +k8s:deepcopy-gen=package
// +groupName=sriovnetwork.openshift.io
// +kubebuilder:validation:Optional
package v1
