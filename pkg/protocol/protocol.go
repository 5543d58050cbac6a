// Package protocol reads and writes the annotations through which agents and drainers talk.
package protocol

import (
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	sriovv1 "github.com/sriov-sluice/sluice/pkg/apis/sriovnetwork/v1"
)

// Exchange is where the conversation about one node stands. Missing and unknown values read as Idle.
type Exchange struct {
	OnNode   sriovv1.Request
	OnState  sriovv1.Request
	Progress sriovv1.Progress
	// Granted is the id of the change that a Progress of DrainComplete covers.
	Granted string
	// Seeded is true once a drainer has written the node state's two annotations.
	Seeded bool
	// External is true if another drainer serves the node.
	External bool
	// SingleNode is true if the node may reboot with its pods on it.
	SingleNode bool
}

// Read returns the exchange on a Node and its state. Either may be nil.
func Read(node *corev1.Node, state *sriovv1.SriovNetworkNodeState) Exchange {
	var onNode, onState map[string]string
	if node != nil {
		onNode = node.Annotations
	}
	if state != nil {
		onState = state.Annotations
	}
	exchange := Exchange{
		OnNode:     request(onNode[sriovv1.AnnotationNodeRequest]),
		OnState:    request(onState[sriovv1.AnnotationDesiredState]),
		Progress:   sriovv1.Progress(onState[sriovv1.AnnotationCurrentState]),
		Granted:    onState[sriovv1.AnnotationGrantedChange],
		Seeded:     onState[sriovv1.AnnotationDesiredState] != "" && onState[sriovv1.AnnotationCurrentState] != "",
		External:   onState[sriovv1.AnnotationExternalDrainer] == "true",
		SingleNode: onState[sriovv1.AnnotationSingleNode] == "true",
	}
	if exchange.Progress != sriovv1.ProgressDraining && exchange.Progress != sriovv1.ProgressComplete {
		exchange.Progress = sriovv1.ProgressIdle
	}
	return exchange
}

func request(value string) sriovv1.Request {
	if r := sriovv1.Request(value); r == sriovv1.RequestDrain || r == sriovv1.RequestReboot {
		return r
	}
	return sriovv1.RequestIdle
}

// Says reports whether both objects carry the request. Acting only then guarantees that the
// node state in hand also has the status that the agent wrote before it.
func (e Exchange) Says(request sriovv1.Request) bool {
	return e.OnNode == request && e.OnState == request
}

// Asking reports whether both objects ask for the same drain.
func (e Exchange) Asking() bool { return e.OnNode != sriovv1.RequestIdle && e.Says(e.OnNode) }

// Underway reports whether a drainer has taken the node.
func (e Exchange) Underway() bool { return e.Progress != sriovv1.ProgressIdle }

// Quiet reports whether both sides are idle.
func (e Exchange) Quiet() bool { return e.Says(sriovv1.RequestIdle) && !e.Underway() }

// Priority is a Node's drain priority. A value that is no integer counts as 0, with ok false.
func Priority(node *corev1.Node) (priority int, ok bool) {
	value, set := node.Annotations[sriovv1.AnnotationDrainPriority]
	if !set {
		return 0, true
	}
	priority, err := strconv.Atoi(strings.TrimSpace(value))
	if err != nil {
		return 0, false
	}
	return priority, true
}
