package preview

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"

	sriovv1 "github.com/sriov-sluice/sluice/pkg/apis/sriovnetwork/v1"
	"github.com/sriov-sluice/sluice/pkg/cli/internal/cluster"
	"github.com/sriov-sluice/sluice/pkg/cli/report"
	"github.com/sriov-sluice/sluice/pkg/nodeagent/plan"
	"github.com/sriov-sluice/sluice/pkg/policy"
)

// baseline is the cluster without the change that is previewed.
type baseline struct {
	rules *cluster.Rules
	// labels is by node.
	labels map[string]map[string]string
	// isEdited is false if only what is stored is previewed. Then nothing is set apart.
	isEdited bool
	snapshot *cluster.Snapshot
}

// newBaseline takes the rules after the change, which serve for before it too if there is none.
func newBaseline(stored *cluster.Snapshot, after *cluster.Rules, isEdited bool) baseline {
	b := baseline{rules: after, labels: make(map[string]map[string]string, len(stored.Nodes)), isEdited: isEdited, snapshot: stored}
	if isEdited {
		b.rules = stored.Rules()
	}
	for _, node := range stored.Nodes {
		b.labels[node.Name] = node.Labels
	}
	return b
}

// stoppedPoolOf names a node's pool if that has stopped, and is otherwise empty.
func (b *baseline) stoppedPoolOf(node string) string {
	if name := b.rules.Pools.Of(b.labels[node])[0].Name; b.snapshot.IsRolloutStopped(name) {
		return name
	}
	return ""
}

// markPending sets apart what a node would do without the change too. spec is what it gets with it.
func (b *baseline) markPending(node *report.NodePlan, state *sriovv1.SriovNetworkNodeState, spec *sriovv1.SriovNetworkNodeStateSpec) {
	if !b.isEdited || !node.Changes() && len(node.Problems) == 0 || !policy.Managed(b.labels[node.Name], b.snapshot.Config) {
		return
	}
	before := b.rules.Policies.Render(&policy.Node{Name: node.Name, Labels: b.labels[node.Name], State: state}, b.rules.Pools)
	node.Pending = equality.Semantic.DeepEqual(&before, spec)
	for i := range node.PFs {
		address := node.PFs[i].PciAddress
		was, is := plan.FindInterface(before.Interfaces, address), plan.FindInterface(spec.Interfaces, address)
		sameConfig := equality.Semantic.DeepEqual(was, is)
		node.PFs[i].Pending = sameConfig && slices.Contains(before.Unclaimed, address) == slices.Contains(spec.Unclaimed, address)
	}
}
