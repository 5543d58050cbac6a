package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// SriovNetworkPoolConfig groups nodes and says how many of them may be drained at once, and when.
// Nodes in no pool are drained one at a time.
//
// +genclient
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Members",type=integer,JSONPath=`.status.members`
// +kubebuilder:printcolumn:name="Limit",type=integer,JSONPath=`.status.limit`
// +kubebuilder:printcolumn:name="Queued",type=integer,JSONPath=`.status.queued`
// +kubebuilder:printcolumn:name="Blocked",type=integer,JSONPath=`.status.blocked`
// +kubebuilder:printcolumn:name="Draining",type=integer,JSONPath=`.status.draining`
// +kubebuilder:printcolumn:name="Failed",type=integer,JSONPath=`.status.failed`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type SriovNetworkPoolConfig struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// The pool's nodes and its rules for draining them.
	Spec SriovNetworkPoolConfigSpec `json:"spec,omitempty"`
	// The pool's rollout.
	Status SriovNetworkPoolConfigStatus `json:"status,omitzero"`
}

// SriovNetworkPoolConfigSpec describes a pool.
type SriovNetworkPoolConfigSpec struct {
	// The pool's nodes; unset or empty selects all. A node in two pools is not drained.
	NodeSelector *metav1.LabelSelector `json:"nodeSelector,omitempty"`
	// Most nodes in a drain at once: a number, or "1%" to "100%" of the members, rounded down but
	// never below 1. Unset is unlimited, and 0 drains nothing.
	MaxUnavailable *intstr.IntOrString `json:"maxUnavailable,omitempty"`
	// Whether RDMA devices are shared by all network namespaces or exclusive to one. Changing it
	// reboots the nodes; unset leaves them as they are.
	// +kubebuilder:validation:Enum=shared;exclusive
	RdmaMode string `json:"rdmaMode,omitempty"`
	// Open vSwitch hardware offload on OpenShift. Not supported: a pool that sets it has no members.
	OvsHardwareOffloadConfig OvsHardwareOffloadConfig `json:"ovsHardwareOffloadConfig,omitzero"`
	// When drains may start, and what happens when one is held up.
	Drain DrainSettings `json:"drain,omitzero"`
}

// OvsHardwareOffloadConfig names an OpenShift MachineConfigPool.
type OvsHardwareOffloadConfig struct {
	// Name of the MachineConfigPool.
	Name string `json:"name,omitempty"`
}

// Fence is how new pods are kept off the VFs that are about to change.
// +kubebuilder:validation:Enum=Cordon;Devices
type Fence string

// The fences.
const (
	FenceCordon  Fence = "Cordon"
	FenceDevices Fence = "Devices"
)

// TimeoutAction is what happens to a drain that is held up for too long.
// +kubebuilder:validation:Enum=Release;Force
type TimeoutAction string

// The actions.
const (
	TimeoutRelease TimeoutAction = "Release"
	TimeoutForce   TimeoutAction = "Force"
)

// DrainSettings are a pool's rules for drains.
type DrainSettings struct {
	// Start no new drain. Running drains finish.
	Paused bool `json:"paused,omitempty"`
	// Cordon (default) keeps the node cordoned throughout. Devices lifts the cordon once the VFs are
	// withdrawn, so that pods needing no VF keep landing. A reboot always keeps the cordon.
	Fence Fence `json:"fence,omitempty"`
	// How long a drain may be blocked or refused, such as "10m" (the default). A pod's own grace
	// period does not count.
	Timeout string `json:"timeout,omitempty"`
	// Release (default) gives back the node and its slot and tries again later. Force deletes the
	// pods, past their PodDisruptionBudgets.
	OnTimeout TimeoutAction `json:"onTimeout,omitempty"`
	// Failed nodes that halt the pool. The default is maxUnavailable, or 1 if that is unset.
	// +kubebuilder:validation:Minimum=1
	MaxFailures *int `json:"maxFailures,omitempty"`
	// Nodes that are NotReady, or that someone else cordoned, use up slots too.
	CountUnavailable bool `json:"countUnavailable,omitempty"`
	// Drains start only inside one of these. None means always.
	Windows []Window `json:"windows,omitempty"`
}

// Window is a weekly period in which drains may start.
type Window struct {
	// Days on which the window opens: Mon, Tue, Wed, Thu, Fri, Sat, Sun. None means every day.
	Days []string `json:"days,omitempty"`
	// When it opens, as "22:00".
	// +required
	Start string `json:"start"`
	// When it closes, as "04:00". At or before start, it closes on the next day.
	// +required
	End string `json:"end"`
	// IANA time zone, such as "Europe/Berlin". The default is UTC.
	TimeZone string `json:"timeZone,omitempty"`
}

// SriovNetworkPoolConfigStatus reports a pool's rollout.
type SriovNetworkPoolConfigStatus struct {
	// The generation this status describes.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Nodes that the selector matches.
	Members int `json:"members"`
	// Most nodes in a drain at once.
	Limit int `json:"limit"`
	// Nodes waiting for their turn.
	Queued int `json:"queued"`
	// Nodes that cannot start a drain.
	Blocked int `json:"blocked"`
	// Nodes that hold a slot.
	Draining int `json:"draining"`
	// Nodes whose change failed and awaits a retry.
	Failed int `json:"failed"`
	// Ready: the pool is valid and no member has a change outstanding.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// SriovNetworkPoolConfigList is a list of SriovNetworkPoolConfig.
//
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
type SriovNetworkPoolConfigList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []SriovNetworkPoolConfig `json:"items"`
}
