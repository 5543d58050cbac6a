package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Promotion is what lets a change go on after its canary.
// +kubebuilder:validation:Enum=Automatic;Manual
type Promotion string

// The promotions.
const (
	PromotionAutomatic Promotion = "Automatic"
	PromotionManual    Promotion = "Manual"
)

// Verify is a user's probe.
type Verify struct {
	// A pod that it selects must be Ready on each changed node.
	// +required
	PodSelector metav1.LabelSelector `json:"podSelector"`
	// Only pods of this namespace count. Unset, those of any do.
	// +kubebuilder:validation:MaxLength=63
	Namespace string `json:"namespace,omitempty"`
}

// Stage is how far a pool's revision has got.
type Stage string

// The stages.
const (
	// StageCanary: only the canaries change.
	StageCanary Stage = "Canary"
	// StageSoak: the canaries or a domain are changed, and the pool waits to see whether they stay healthy.
	StageSoak              Stage = "Soak"
	StageAwaitingPromotion Stage = "AwaitingPromotion"
	// StageRolling: the other nodes change, by domain if the pool has a topologyKey.
	StageRolling Stage = "Rolling"
	// StageStopped: a canary or its workloads have failed.
	StageStopped  Stage = "Stopped"
	StageFinished Stage = "Finished"
)

// RolloutStatus reports the stage of a pool's revision.
type RolloutStatus struct {
	// A hash of all that the pool's nodes are rendered from.
	Revision string `json:"revision,omitempty"`
	// The last revision that every member had.
	FinishedRevision string `json:"finishedRevision,omitempty"`
	// Canary, Soak, AwaitingPromotion, Rolling, Stopped or Finished.
	Stage Stage `json:"stage,omitempty"`
	// The nodes that go first, while it is their turn.
	Canaries []string `json:"canaries,omitempty"`
	// The value of topologyKey whose turn it is.
	Domain *string `json:"domain,omitempty"`
	// When the soak ends.
	SoakUntil *metav1.Time `json:"soakUntil,omitempty"`
	// The value of the annotation sriovnetwork.openshift.io/promoted that lets a stopped or waiting pool go on.
	PromotionToken string `json:"promotionToken,omitempty"`
	// True if the stage is that of an earlier change. Once its nodes have proved healthy, the stages begin again.
	Superseded bool `json:"superseded,omitempty"`
	// While the stage is Stopped: the changes that it stopped at. It stays so while any of them is asked for.
	StoppedChanges []StoppedChange `json:"stoppedChanges,omitempty"`
	// The stage in words, and what ends it.
	Message string `json:"message,omitempty"`
}

// StoppedChange is a change at which a rollout has stopped.
type StoppedChange struct {
	// A hash of the new configuration of each PF that it changes, and of the host's if that changes.
	Marks []string `json:"marks,omitempty"`
	// The nodes whose turn it was, except any that have since been deleted.
	Nodes []string `json:"nodes,omitempty"`
}

// ChangeCause is an object whose creation, edit or deletion a drain is for.
type ChangeCause struct {
	// SriovNetworkNodePolicy, SriovNetworkPoolConfig or SriovNodeMaintenance.
	// +required
	Kind string `json:"kind"`
	// Its name.
	// +required
	Name string `json:"name"`
	// Its generation; absent if it was deleted.
	Generation int64 `json:"generation,omitempty"`
	// The field manager of the edit.
	Manager string `json:"manager,omitempty"`
	// Its annotation kubernetes.io/change-cause.
	ChangeCause string `json:"changeCause,omitempty"`
}

// The kinds that a ChangeCause names.
const (
	KindPolicy      = "SriovNetworkNodePolicy"
	KindPool        = "SriovNetworkPoolConfig"
	KindMaintenance = "SriovNodeMaintenance"
)

// Reasons of the Events that a rollout has on its pool and its policies.
const (
	EventRolloutStarted  EventReason = "RolloutStarted"
	EventRolloutPaused   EventReason = "RolloutPaused"
	EventRolloutPromoted EventReason = "RolloutPromoted"
	EventRolloutHalted   EventReason = "RolloutHalted"
	EventRolloutFinished EventReason = "RolloutFinished"
)
