package plan

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"iter"
	"slices"
	"strings"

	sriovv1 "github.com/sriov-sluice/sluice/pkg/apis/sriovnetwork/v1"
	"github.com/sriov-sluice/sluice/pkg/protocol/workload"
)

// Revision identifies what a spec asks for, across a rename of a PF or a new node state.
func Revision(spec *sriovv1.SriovNetworkNodeStateSpec) string {
	asked := sriovv1.SriovNetworkNodeStateSpec{Interfaces: slices.Clone(spec.Interfaces), System: spec.System}
	for i := range asked.Interfaces {
		asked.Interfaces[i].Name = ""
		asked.Interfaces[i].SizedBy = nil
	}
	data, _ := json.Marshal(asked) // plain data always encodes
	return fmt.Sprintf("%.8x", sha256.Sum256(data))
}

// Gated is the work that waits for a grant.
func (p *Plan) Gated() []Work {
	return slices.DeleteFunc(slices.Clone(p.Work), func(w Work) bool { return w.Need == Nothing })
}

// Request describes the drain that a plan needs, without an ID. It is nil if none is needed.
func Request(in Input, p *Plan) *sriovv1.PendingChange {
	if p.Need == Nothing {
		return nil
	}
	gated := p.Gated()
	change := &sriovv1.PendingChange{
		Summary: Summarize(gated), Revision: Revision(in.Spec), Goal: p.gatedRevision(), Reboot: p.Need == Reboot, SlotOnly: p.Need == Slot,
	}
	if change.Reboot {
		change.Summary = strings.TrimSuffix(p.Kernel.Summary()+"; "+change.Summary, "; ")
		change.PFs = managedPFs(in)
	} else {
		for _, work := range gated {
			if work.Need == Slot {
				continue // it disturbs no VF
			}
			pf := sriovv1.PendingPF{PciAddress: work.Address(), Name: work.Baseline.Name}
			if len(work.Drain) < work.Baseline.NumVfs {
				pf.VFs = work.Drain
			}
			change.PFs = append(change.PFs, pf)
		}
	}
	u := newUsage(in)
	for pf, vf := range Disturbed(in.Status, change) {
		change.Resources = append(change.Resources, u.resourceOf(pf, vf.VfID), vf.AssignedResource)
	}
	slices.Sort(change.Resources)
	change.Resources = slices.DeleteFunc(slices.Compact(change.Resources), func(r string) bool { return r == "" })
	change.Holders = Holders(in, change)
	return change
}

// gatedRevision identifies what the gated work leads to. An edit that needs no grant leaves it as it is.
func (p *Plan) gatedRevision() string {
	var spec sriovv1.SriovNetworkNodeStateSpec
	spec.System = sriovv1.System{RdmaMode: p.Kernel.Goal.RdmaMode, OVSHardwareOffload: p.Kernel.Goal.OVSOffload}
	for _, work := range p.Gated() {
		wanted := sriovv1.Interface{PciAddress: work.Address()}
		if work.Wanted != nil {
			wanted = *work.Wanted
		}
		spec.Interfaces = append(spec.Interfaces, wanted)
	}
	return Revision(&spec)
}

func managedPFs(in Input) []sriovv1.PendingPF {
	var pfs []sriovv1.PendingPF
	for _, pf := range in.Status.Interfaces {
		if pf.Record != nil || FindInterface(in.Spec.Interfaces, pf.PciAddress) != nil {
			pfs = append(pfs, sriovv1.PendingPF{PciAddress: pf.PciAddress, Name: pf.Name})
		}
	}
	return pfs
}

// Disturbed yields the VFs that a change disturbs.
func Disturbed(
	status *sriovv1.SriovNetworkNodeStateStatus, change *sriovv1.PendingChange,
) iter.Seq2[*sriovv1.InterfaceStatus, *sriovv1.VirtualFunction] {
	return func(yield func(*sriovv1.InterfaceStatus, *sriovv1.VirtualFunction) bool) {
		for _, pending := range change.PFs {
			pf := FindPF(status.Interfaces, pending.PciAddress)
			if pf == nil {
				continue
			}
			for i := range pf.VFs {
				if Includes(change, pf.PciAddress, pf.VFs[i].VfID) && !yield(pf, &pf.VFs[i]) {
					return
				}
			}
		}
	}
}

// Includes reports whether a VF is in a change's scope.
func Includes(change *sriovv1.PendingChange, address string, vf int) bool {
	return slices.ContainsFunc(change.PFs, func(pf sriovv1.PendingPF) bool {
		return pf.PciAddress == address && (len(pf.VFs) == 0 || slices.Contains(pf.VFs, vf))
	})
}

// IncludesAll reports whether every VF of a PF is in a change's scope, however many it has.
func IncludesAll(change *sriovv1.PendingChange, address string) bool {
	return slices.ContainsFunc(change.PFs, func(pf sriovv1.PendingPF) bool { return pf.PciAddress == address && len(pf.VFs) == 0 })
}

// Holders lists, by name, the pods that hold a VF that the change disturbs, or may.
func Holders(in Input, change *sriovv1.PendingChange) []sriovv1.PodRef {
	u := newUsage(in)
	var pods []*workload.Pod
	for pf, vf := range Disturbed(in.Status, change) {
		pods = append(pods, u.holders(pf, vf)...)
	}
	slices.SortFunc(pods, workload.Compare)
	var refs []sriovv1.PodRef
	for _, pod := range slices.Compact(pods) {
		refs = append(refs, pod.Ref())
	}
	return refs
}

// Concerns reports whether a change disturbs any VF of the PF. A reboot concerns every PF.
func Concerns(change *sriovv1.PendingChange, address string) bool {
	return change.Reboot || slices.ContainsFunc(change.PFs, func(pf sriovv1.PendingPF) bool { return pf.PciAddress == address })
}

// Covers reports whether a drain for the change clears the way for the work.
func Covers(change *sriovv1.PendingChange, work *Work) bool {
	if work.Need == Reboot {
		return change.Reboot
	}
	if work.Need == Slot {
		return true // every drain has one
	}
	outside := func(vf int) bool { return !Includes(change, work.Address(), vf) }
	return Concerns(change, work.Address()) && !slices.ContainsFunc(work.Drain, outside)
}

// StillServes reports whether a drain for the change is still the right one, although the plan now needs less.
// The drain itself narrows the plan as it frees VFs: drift of a whole PF needs a drain only under a pod.
func StillServes(in Input, p *Plan, change *sriovv1.PendingChange) bool {
	// Under another spec the drain may have been for an edit that is gone, and a repair alone would not have asked for it.
	if change.Revision == Revision(in.Spec) {
		p = p.withRepairsFreedBy(change)
	}
	uncovered := func(w Work) bool { return !Covers(change, &w) }
	usesIt := func(w Work) bool {
		// A VF that has left its pod may turn out to need no write. The change must still be recorded before
		// a pod gets the VF again, as it would then be presumed wrong once more.
		sameChange := w.Kind == Change && change.Revision == Revision(in.Spec)
		return Concerns(change, w.Address()) && Covers(change, &w) && (sameChange || len(DisturbedBy(w.Actions)) > 0)
	}
	if slices.ContainsFunc(p.Gated(), uncovered) || !slices.ContainsFunc(p.Work, usesIt) {
		return false
	}
	needed := cmp.Or(Request(in, p), &sriovv1.PendingChange{})
	return len(Holders(in, change)) == len(needed.Holders) || change.Revision == Revision(in.Spec) && onlyReturned(in, change, needed)
}

// withRepairsFreedBy adds the deferred repairs whose VFs the change's drain is freeing. The kubelet stops listing an evicted
// pod before the API server does, and before the kernel has its VF back. In between the repair is deferred. A drain that
// ended then would have cost the pod for nothing, and its replacement would be evicted for the same drift.
func (p *Plan) withRepairsFreedBy(change *sriovv1.PendingChange) *Plan {
	wider := *p
	wider.Work = slices.Clone(p.Work)
	for _, repair := range p.Deferred {
		if Covers(change, &repair) && len(HostVFs(&repair.Baseline)) == 0 {
			wider.Work = append(wider.Work, repair)
			wider.Need = max(wider.Need, repair.Need)
		}
	}
	return &wider
}

// onlyReturned reports whether every VF that the change has, and the plan no longer needs, is free or has its interface back
// on the host. A pod gives that up a moment before the kubelet and the API server say that it is gone. Taken for a holder that
// can now be spared, it would end the fence, and its replacement would get the VF.
func onlyReturned(in Input, change, needed *sriovv1.PendingChange) bool {
	u := newUsage(in)
	for pf, vf := range Disturbed(in.Status, change) {
		if !Includes(needed, pf.PciAddress, vf.VfID) && vf.Name == "" && u.inUse(pf, vf) {
			return false
		}
	}
	return true
}
