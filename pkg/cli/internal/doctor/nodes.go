package doctor

import (
	"cmp"
	"slices"

	"github.com/sriov-sluice/sluice/internal/prose"
	sriovv1 "github.com/sriov-sluice/sluice/pkg/apis/sriovnetwork/v1"
	"github.com/sriov-sluice/sluice/pkg/cli/internal/cluster"
	"github.com/sriov-sluice/sluice/pkg/cli/report"
	"github.com/sriov-sluice/sluice/pkg/policy"
)

// nodesWhere names some of the managed nodes.
func (p *patient) nodesWhere(is func(*policy.Node) bool) []string {
	var names []string
	for _, node := range p.managed {
		if is(&node) {
			names = append(names, node.Name)
		}
	}
	return names
}

func (p *patient) checkNodes() report.Check {
	if len(p.managed) == 0 {
		return problem("No node is managed.", cluster.HowToManageNodes)
	}
	faulty := p.nodesWhere(func(node *policy.Node) bool { return node.State != nil && len(node.State.Status.Faults) > 0 })
	if len(faulty) > 0 {
		return note("A PF is missing or lacks carrier on "+prose.Named("node", faulty)+".", "See: kubectl sluice vfs --unhealthy")
	}
	bare := p.nodesWhere(func(node *policy.Node) bool { return node.Reported() && len(node.PFs()) == 0 })
	if len(bare) > 0 {
		return note("No supported card is found on "+prose.Named("node", bare)+".",
			"If there is one, switch SR-IOV on in the firmware, or list the card in supportedExtraNICs.")
	}
	return fine("Sluice manages %d of %s.", len(p.managed), prose.Count(len(p.Snapshot.Value.Nodes), "node"))
}

func (p *patient) checkAgents() report.Check {
	ready, runInPods := p.readyOn("agent"), p.daemonSet("agent") != nil
	down := p.nodesWhere(func(node *policy.Node) bool {
		return !node.Reported() || runInPods && !slices.Contains(ready, node.Name)
	})
	if len(down) > 0 {
		return problem("No agent is at work on "+prose.Named("node", down)+".",
			"Its namespace must allow privileged pods. See: "+p.describePods("agent"))
	}
	for _, node := range p.managed {
		host := &node.State.Status.Host
		if cause := cmp.Or(host.KubeletError, host.ReadError, host.BootUnitsError, host.CloudError, host.ExporterError); cause != "" {
			return problem("On node "+node.Name+": "+prose.Sentence(cause), "See: kubectl sluice why "+node.Name)
		}
	}
	return fine("One has reported from each of %s.", prose.Count(len(p.managed), "managed node"))
}

func (p *patient) checkIOMMU() report.Check {
	without := p.nodesWhere(func(node *policy.Node) bool {
		return slices.ContainsFunc(node.PFs(), func(pf sriovv1.InterfaceStatus) bool { return !pf.IOMMU && pf.NetFilter == "" })
	})
	if len(without) > 0 {
		return note("It is off on "+prose.Named("node", without)+". Only deviceType: vfio-pci needs it.",
			"Such a policy reboots the node to switch it on. The firmware must allow that, as VT-d or AMD-Vi.")
	}
	return fine("No PF lacks one.")
}
