package policy

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	sriovv1 "github.com/sriov-sluice/sluice/pkg/apis/sriovnetwork/v1"
	"github.com/sriov-sluice/sluice/pkg/nodeagent/plan"
	"github.com/sriov-sluice/sluice/pkg/protocol"
	"github.com/sriov-sluice/sluice/pkg/protocol/workload"
)

// Node is a managed node.
type Node struct {
	Name   string
	Labels map[string]string
	// State is nil until it has been created.
	State *sriovv1.SriovNetworkNodeState
	// Refused quotes the API server, if that refuses a write that the node needs. Only statuses depend on it.
	Refused string
	// Halt says why the node's pool starts no drain until someone acts, or is empty. Only statuses depend on it, and on the rest.
	Halt string
	// Trials may be of a pool that the node has since left.
	Trials      []Trial
	Allocatable corev1.ResourceList
}

// Trial is a change to a node that a pool's stage has yet to find healthy.
type Trial struct {
	// PFs has the addresses of those that it changed.
	PFs []string
	// Stop says why the pool has given up on it, or is empty.
	Stop string
}

// Managed reports whether a node with these labels gets an agent. config may be nil.
func Managed(labels map[string]string, config *sriovv1.SriovOperatorConfig) bool {
	if config == nil {
		return protocol.Managed(labels, nil)
	}
	return protocol.Managed(labels, config.Spec.ConfigDaemonNodeSelector)
}

// ManagedNodes returns those of the nodes that get an agent, in name order. config may be nil.
func ManagedNodes(
	all []*corev1.Node, config *sriovv1.SriovOperatorConfig, stateOf func(node string) *sriovv1.SriovNetworkNodeState,
) []Node {
	var nodes []Node
	for _, node := range all {
		if Managed(node.Labels, config) {
			state := stateOf(node.Name)
			nodes = append(nodes, Node{Name: node.Name, Labels: node.Labels, State: state, Allocatable: node.Status.Allocatable})
		}
	}
	slices.SortFunc(nodes, func(a, b Node) int { return cmp.Compare(a.Name, b.Name) })
	return nodes
}

// PFs are the PFs that the node's agent has reported.
func (n *Node) PFs() []sriovv1.InterfaceStatus {
	if n.State == nil {
		return nil
	}
	return n.State.Status.Interfaces
}

// Reported is true once an agent has listed the node's PFs, even if there are none.
func (n *Node) Reported() bool {
	return n.State != nil && (len(n.State.Status.Interfaces) > 0 || n.State.Status.ObservedGeneration > 0)
}

func (n *Node) hasRecords() bool {
	return slices.ContainsFunc(n.PFs(), func(pf sriovv1.InterfaceStatus) bool { return pf.Record != nil })
}

// InUse reports whether any of the node's pods holds one of its VFs. Until its agent has reported, any resource under the prefix counts.
func (n *Node) InUse(pods []*workload.Pod, resourcePrefix string) bool {
	offered := map[string]bool{}
	var claimants []string
	for i := range n.PFs() {
		for _, vf := range n.PFs()[i].VFs {
			if plan.IsDRA(vf.AssignedResource) {
				claimants = append(claimants, plan.HolderNames(&vf)...)
			}
		}
		if applied := plan.Applied(&n.PFs()[i]); applied != nil {
			for _, group := range applied.VfGroups {
				offered[plan.Resource(resourcePrefix, &group)] = true
			}
		}
	}
	return slices.ContainsFunc(pods, func(pod *workload.Pod) bool {
		holds := slices.ContainsFunc(pod.Devices, func(r workload.Request) bool { return offered[r.Resource] })
		holds = holds || slices.Contains(claimants, pod.Key())
		return !pod.Finished() && (holds || !n.Reported() && pod.AsksUnder(resourcePrefix))
	})
}
