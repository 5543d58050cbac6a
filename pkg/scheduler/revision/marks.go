package revision

import (
	"slices"

	sriovv1 "github.com/sriov-sluice/sluice/pkg/apis/sriovnetwork/v1"
	"github.com/sriov-sluice/sluice/pkg/nodeagent/plan"
)

// Marks identify what a node's spec asks for, with one mark for each PF and one for the host. Two nodes that are
// asked for the same have the same marks, whatever their PFs are called. So marks follow one change across revisions.
type Marks struct {
	// Wanted has all of the spec's, and Changes those that the node does not have yet. Both are sorted.
	Wanted, Changes []string
	// Models has the vendor and device ids of the cards that change, and Carriers the addresses of those that have carrier.
	Models, Carriers []string
	// OtherPFs has the addresses of the rest that change: those with no carrier, and those that are reset.
	OtherPFs []string
}

// MarksOf compares a node state's spec with its status.
func MarksOf(state *sriovv1.SriovNetworkNodeState) Marks {
	var marks Marks
	add := func(mark string, changes bool) {
		marks.Wanted = append(marks.Wanted, mark)
		if changes {
			marks.Changes = append(marks.Changes, mark)
		}
	}
	for i := range state.Status.Interfaces {
		pf := &state.Status.Interfaces[i]
		want, follows := wantedOf(&state.Spec, pf)
		if !follows {
			continue
		}
		changes := differs(want, pf)
		add(markOf(want, pf), changes)
		if !changes {
			continue
		}
		marks.Models = append(marks.Models, pf.Vendor+" "+pf.DeviceID)
		if want != nil && pf.Carrier {
			marks.Carriers = append(marks.Carriers, pf.PciAddress)
		} else {
			marks.OtherPFs = append(marks.OtherPFs, pf.PciAddress)
		}
	}
	add(Hash(&state.Spec.System), lacksMode(state) || state.Spec.System.OVSHardwareOffload && state.Status.Host.OVSOffload == "off")
	slices.Sort(marks.Wanted)
	slices.Sort(marks.Changes)
	return marks
}

// PFsMarked returns the addresses of the PFs for which a node state's spec asks what one of the marks stands for.
func PFsMarked(state *sriovv1.SriovNetworkNodeState, marks []string) []string {
	var addresses []string
	for i := range state.Status.Interfaces {
		pf := &state.Status.Interfaces[i]
		if want, follows := wantedOf(&state.Spec, pf); follows && slices.Contains(marks, markOf(want, pf)) {
			addresses = append(addresses, pf.PciAddress)
		}
	}
	return addresses
}

// MarksOfPFs returns the marks of what a node state's spec asks of the PFs with these addresses.
func MarksOfPFs(state *sriovv1.SriovNetworkNodeState, addresses []string) []string {
	var marks []string
	for i := range state.Status.Interfaces {
		pf := &state.Status.Interfaces[i]
		if want, follows := wantedOf(&state.Spec, pf); follows && slices.Contains(addresses, pf.PciAddress) {
			marks = append(marks, markOf(want, pf))
		}
	}
	return marks
}

// wantedOf returns a PF's configuration, or nil for a reset. follows is false if the spec leaves the PF as it is.
func wantedOf(spec *sriovv1.SriovNetworkNodeStateSpec, pf *sriovv1.InterfaceStatus) (want *sriovv1.Interface, follows bool) {
	held := slices.ContainsFunc(spec.Held, func(h sriovv1.HeldInterface) bool { return h.PciAddress == pf.PciAddress })
	want = plan.FindInterface(spec.Interfaces, pf.PciAddress)
	return want, !held && (want != nil || slices.Contains(spec.Unclaimed, pf.PciAddress))
}

func differs(want *sriovv1.Interface, pf *sriovv1.InterfaceStatus) bool {
	return (want != nil || pf.Record != nil) && plan.IsChange(want, pf)
}

func lacksMode(state *sriovv1.SriovNetworkNodeState) bool {
	mode := state.Spec.System.RdmaMode
	return mode != "" && mode != state.Status.System.RdmaMode
}

func markOf(want *sriovv1.Interface, pf *sriovv1.InterfaceStatus) string {
	if want == nil {
		return Hash(&pf.PciAddress)
	}
	asked := *want
	asked.PciAddress, asked.Name, asked.SizedBy = "", "", nil
	if want.Bridge != nil {
		asked.Bridge = want.Bridge.DeepCopy()
		asked.Bridge.Name = ""
		for i := range asked.Bridge.Uplinks {
			asked.Bridge.Uplinks[i].PciAddress, asked.Bridge.Uplinks[i].Name = "", ""
		}
	}
	return Hash(&asked)
}

// Includes reports whether all has every one of some.
func Includes(all, some []string) bool {
	return !slices.ContainsFunc(some, func(mark string) bool { return !slices.Contains(all, mark) })
}
