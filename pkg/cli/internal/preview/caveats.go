package preview

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/sriov-sluice/sluice/internal/prose"
	sriovv1 "github.com/sriov-sluice/sluice/pkg/apis/sriovnetwork/v1"
	"github.com/sriov-sluice/sluice/pkg/cli/report"
	"github.com/sriov-sluice/sluice/pkg/nic"
	"github.com/sriov-sluice/sluice/pkg/nodeagent/plan"
	"github.com/sriov-sluice/sluice/pkg/policy"
)

// assumeMissingStatus fills in what sriov-network-operator's agent does not publish, with the likeliest values.
// addCaveats tells the user so.
func assumeMissingStatus(foreign *sriovv1.SriovNetworkNodeState, resourcePrefix string) *sriovv1.SriovNetworkNodeState {
	state := foreign.DeepCopy()
	state.Status.Host = sriovv1.HostStatus{ResourcePrefix: resourcePrefix, BootTool: "assumed"}
	for i := range state.Status.Interfaces {
		pf := &state.Status.Interfaces[i]
		pf.IOMMU = true
		if applied := plan.FindInterface(state.Spec.Interfaces, pf.PciAddress); applied != nil {
			pf.Record = &sriovv1.InterfaceRecord{Applied: applied}
			assumeBridge(pf, state)
		}
		for j := range pf.VFs {
			if vf := &pf.VFs[j]; vf.Name == "" && nic.IsKernelDriver(vf.Driver) {
				vf.Busy = sriovv1.BusyNamespace
			}
		}
	}
	return state
}

// assumeBridge moves a recorded PF's bridge to where Sluice has it.
func assumeBridge(pf *sriovv1.InterfaceStatus, state *sriovv1.SriovNetworkNodeState) {
	own := func(bridges sriovv1.Bridges) *sriovv1.OVSBridge {
		if i := slices.IndexFunc(bridges.OVS, func(b sriovv1.OVSBridge) bool { return b.Name == plan.BridgeName(pf.PciAddress) }); i >= 0 {
			return new(plan.WithUplinkName(&bridges.OVS[i], ""))
		}
		return nil
	}
	pf.Record.Applied.Bridge = own(state.Spec.Bridges)
	pf.Bridge = &sriovv1.BridgeStatus{Found: own(state.Status.Bridges)}
}

// addCaveats adds the warnings, and notes on what the plan had to assume.
func (p *previewer) addCaveats() {
	p.out.Warnings = slices.Concat(p.configWarnings(), p.out.Warnings, p.rules.Warnings(), p.overridden(), p.gaps(), p.stageWarnings())
	p.out.Warnings = append(p.out.Warnings, p.losses.warnings()...)
	if len(p.unmanaged) > 0 {
		const format = "No longer managed: %s. The VFs stay as they are. " +
			"Once no pod holds one the agent goes, and with it the device plugin."
		p.out.Warnings = append(p.out.Warnings, fmt.Sprintf(format, prose.Named("node", p.unmanaged)))
	}

	var external []string
	for _, node := range p.out.Nodes {
		if node.Drainer == report.DrainerExternal {
			external = append(external, node.Name)
		}
	}
	p.noteOn(p.unreported, "No agent has reported from %s, so nothing is known of the cards there.")
	p.noteOn(p.settling, "The change to %s comes from an absence, so it waits for drain.settle, and is forgotten if that ends.")
	p.noteOn(p.draining, "A drain is under way on %s. The plan includes what is left of it.")
	p.noteOn(external, "An external drainer serves %s. It sets its own order and limits, and may evict more than the pods named here.")
	p.noteOn(p.foreignAgent, "Sluice's agent does not run on %s yet. "+
		"The plan assumes that the PFs in each stored spec are the ones on record, "+
		"that every pod asking for a resource holds any of its VFs, and that vfio-pci needs no new kernel arguments.")
	if len(p.foreignAgent) > 0 {
		p.note(fmt.Sprintf("The resource prefix is taken to be %s; --resource-prefix sets another.", p.scheduling.ResourcePrefix))
	}
	if p.VolumesHidden && len(p.out.Pools) > 0 {
		p.note("You may not list PersistentVolumes, so the plan takes every node to reach every volume.")
	}
	if p.ForeignCRDs {
		p.note("Sluice's CRDs are not installed yet, so the cluster would drop any field that only Sluice has.")
	}
}

func (p *previewer) note(text string) { p.out.Unknowns = append(p.out.Unknowns, text) }

// noteOn adds a note that names nodes, if there are any.
func (p *previewer) noteOn(nodes []string, format string) {
	if len(nodes) > 0 {
		p.note(fmt.Sprintf(format, prose.Named("node", nodes)))
	}
}

func (p *previewer) configWarnings() []string {
	if p.Config == nil {
		return nil
	}
	var warnings []string
	if unknown := policy.UnknownGates(&p.Config.Spec); unknown != "" {
		warnings = append(warnings, unknown)
	}
	return warnings
}

// gaps says what accepted policies ask for and do not reach.
func (p *previewer) gaps() []string {
	var warnings []string
	for i, gaps := range p.rules.Policies.Gaps(p.rules.Managed) {
		for _, gap := range gaps {
			warnings = append(warnings, fmt.Sprintf("Policy %s: %s", p.rules.Policies[i].Name, gap))
		}
	}
	return warnings
}

// overridden names the policies that are accepted, and yet lose a PF to another.
func (p *previewer) overridden() []string {
	var warnings []string
	for i, status := range p.rules.Policies.Statuses(p.rules.Managed, p.rules.Pools, p.Now) {
		ready := meta.FindStatusCondition(status.Conditions, sriovv1.ConditionReady)
		if ready != nil && ready.Reason == sriovv1.ReasonOverridden {
			warnings = append(warnings, fmt.Sprintf("Policy %s: %s", p.rules.Policies[i].Name, ready.Message))
		}
	}
	return warnings
}
