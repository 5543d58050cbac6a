package staging

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	sriovv1 "github.com/sriov-sluice/sluice/pkg/apis/sriovnetwork/v1"
	"github.com/sriov-sluice/sluice/pkg/protocol/workload"
	"github.com/sriov-sluice/sluice/pkg/scheduler/pool"
	"github.com/sriov-sluice/sluice/pkg/scheduler/revision"
)

// Input is a pool as it stands.
type Input struct {
	Now      time.Time
	Pool     *pool.Pool
	Revision revision.Revision
	// Members are the pool's nodes that a stage concerns, in no order.
	Members []*Node
	// Find returns any node of the cluster, or nil.
	Find func(name string) *Node
	// IsRendered reports whether a node's spec is that of Revision.
	IsRendered func(name string) bool
	// Readiness judges a waiting node by itself, apart from its pool and its stage.
	Readiness func(name string) Readiness
	PodsOn    func(node string) []*workload.Pod
	Workloads Workloads

	// UnsettledSince is the last Outcome's. Patience is how long the members have for answering a revision.
	UnsettledSince time.Time
	Patience       time.Duration
}

// Workloads knows the Deployments, StatefulSets and DaemonSets, by workload.Key.
type Workloads interface {
	// Ready counts one's Ready pods, and Wanted those that it asks for. One that does not exist asks for none.
	Ready(key string) int
	Wanted(key string) int
}

// Readiness is whether a node could start, if it were its turn.
type Readiness int

// The readinesses.
const (
	Free Readiness = iota
	// Recovering is kept back by a budget whose pods are on their way back.
	Recovering
	Blocked
)

// Node is what stages need to know of a node.
type Node struct {
	// Object is the Node. State may be nil.
	Object *corev1.Node
	State  *sriovv1.SriovNetworkNodeState
	// Marks are known only in a pool with stages.
	revision.Marks
	Priority int
	// Victims are the pods that its drain has yet to remove.
	Victims []*workload.Pod

	// Waiting asks for a slot, and Active has one or a claim, both for a change of its own.
	Waiting, Active bool
	Failed          bool
	// Unanswered may be about to ask, and Down is NotReady.
	Unanswered, Down bool
}

// Name is the Node's.
func (n *Node) Name() string { return n.Object.Name }

// isStaged is false for a repair of drift, which waits for no stage.
func (n *Node) isStaged() bool { return len(n.Changes) > 0 }

func (n *Node) isOutstanding() bool { return n.Waiting || n.Active || n.Failed }

// isAtRest reports whether the node is in service, and asks for nothing.
func (n *Node) isAtRest() bool { return !n.isOutstanding() && !n.Unanswered }

// hasTaken reports whether the node has made some of the change that its turn is for. Some PF may never be able to follow.
func (n *Node) hasTaken(turn Turn) bool {
	return turn.Started && !revision.Includes(n.Changes, turn.Changes)
}

// movesWorkload reports whether its drain removes a pod that is no DaemonSet's.
func (n *Node) movesWorkload() bool {
	return slices.ContainsFunc(n.Victims, func(pod *workload.Pod) bool { return !pod.OfDaemonSet() })
}

// hasDrifted reports whether the node needs a drain to get back to a spec that it has had.
func (n *Node) hasDrifted() bool { return n.isOutstanding() && !n.isStaged() }

func (n *Node) turn() Turn {
	return Turn{UID: n.Object.UID, Changes: n.Changes, Carriers: n.Carriers, OtherPFs: n.OtherPFs}
}

func (in *Input) any(is func(*Node) bool) bool { return slices.ContainsFunc(in.Members, is) }

// waiting returns the members that wait for a stage.
func (in *Input) waiting() []*Node {
	var nodes []*Node
	for _, n := range in.Members {
		if n.Waiting && n.isStaged() {
			nodes = append(nodes, n)
		}
	}
	return nodes
}

// changes returns the marks of all that the members have yet to do.
func (in *Input) changes() []string {
	marks := map[string]bool{}
	for _, n := range in.Members {
		if n.isOutstanding() {
			for _, mark := range n.Changes {
				marks[mark] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(marks))
}

// hasUntriedChange reports whether a member waits for something that no other has. A label can bring that about with no new revision.
func (in *Input) hasUntriedChange() bool {
	isTried := func(mark string) bool {
		return in.any(func(n *Node) bool { return slices.Contains(n.Wanted, mark) && !slices.Contains(n.Changes, mark) })
	}
	return len(in.waiting()) > 0 && slices.ContainsFunc(in.changes(), func(mark string) bool { return !isTried(mark) })
}

func (in *Input) domainOf(n *Node) string { return n.Object.Labels[in.Pool.Stages.TopologyKey] }
