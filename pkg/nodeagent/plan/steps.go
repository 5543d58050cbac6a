package plan

import (
	"slices"

	sriovv1 "github.com/sriov-sluice/sluice/pkg/apis/sriovnetwork/v1"
	"github.com/sriov-sluice/sluice/pkg/nic"
)

// Op is one kind of write to a card.
type Op string

// Operations on a PF.
const (
	SetNumVFs Op = "SetNumVFs"
	SetMTU    Op = "SetMTU"
	SetUp     Op = "SetUp"
)

// Operations on one VF.
const (
	BindKernel Op = "BindKernel"
	BindVFIO   Op = "BindVFIO"
	Rebind     Op = "Rebind"
	PinMAC     Op = "PinMAC"
	SetVFMTU   Op = "SetVFMTU"
)

// Step is one write to a card.
type Step struct {
	Op    Op
	VF    int // for an operation on one VF
	Value int // the count or the MTU
}

// OnVF reports whether the step concerns one VF.
func (s Step) OnVF() bool { return s.Op != SetNumVFs && s.Op != SetMTU && s.Op != SetUp }

// Touches lists the VFs whose users the step would disturb on a PF that has count VFs.
// A PF's MTU counts for all, as many drivers reset their VFs when it changes.
func (s Step) Touches(count int) []int {
	switch {
	case s.Op == SetUp:
		return nil
	case s.OnVF() && s.VF < count:
		return []int{s.VF}
	case s.OnVF():
		return nil
	}
	all := make([]int, count)
	for i := range all {
		all[i] = i
	}
	return all
}

// Touched lists, in order, the VFs that any of the steps would disturb.
func Touched(steps []Step, count int) []int {
	var all []int
	for _, step := range steps {
		all = append(all, step.Touches(count)...)
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// target is a PF as it should be.
type target struct {
	numVFs int
	mtu    int
	up     bool
	vfs    map[int]vfTarget // VFs that are not listed may be anything
}

type vfTarget struct {
	vfio bool
	mtu  int // 0 for any
	rdma bool
}

func vfTargetOf(group *sriovv1.VfGroup) vfTarget {
	if group.DeviceType == sriovv1.DeviceTypeVFIO {
		return vfTarget{vfio: true}
	}
	return vfTarget{mtu: group.Mtu, rdma: group.IsRdma}
}

// targetOf translates a configuration, or a reset if want is nil.
func targetOf(want *sriovv1.Interface, pf *sriovv1.InterfaceStatus) target {
	t := target{numVFs: pf.NumVfs, mtu: pf.Mtu, vfs: map[int]vfTarget{}}
	last := Applied(pf)
	if want == nil {
		if last == nil || !last.ExternallyManaged {
			t.numVFs = 0
			if pf.Record != nil && pf.Record.InitialMtu > 0 {
				t.mtu = min(t.mtu, pf.Record.InitialMtu)
			}
		}
		return t
	}
	if !want.ExternallyManaged {
		t.numVFs, t.mtu, t.up = want.NumVfs, max(pf.Mtu, want.Mtu), true
	}
	for vf := range t.numVFs {
		group, former := GroupOf(want, vf), GroupOf(last, vf)
		switch {
		case group != nil:
			if wanted := vfTargetOf(group); !wanted.vfio || canVFIO(pf) {
				t.vfs[vf] = wanted
			}
		case former != nil && former.DeviceType == sriovv1.DeviceTypeVFIO && t.numVFs == pf.NumVfs:
			t.vfs[vf] = vfTarget{} // its policy is gone, so it returns to the kernel
		}
	}
	return t
}

// steps leads from a PF to the target. stale says which VFs need their MTU set even though the host cannot see it.
func (t target) steps(pf *sriovv1.InterfaceStatus, stale func(vf int) bool) []Step {
	var steps []Step
	recreate := t.numVFs != pf.NumVfs
	if recreate && pf.NumVfs > 0 {
		steps = append(steps, Step{Op: SetNumVFs})
	}
	// Some VF drivers probe badly under a PF that is down.
	if t.up && pf.LinkAdminState != sriovv1.LinkUp {
		steps = append(steps, Step{Op: SetUp})
	}
	// A VF's MTU cannot exceed its PF's, so the PF's rises first and falls last.
	if t.mtu > pf.Mtu {
		steps = append(steps, Step{Op: SetMTU, Value: t.mtu})
	}
	if recreate && t.numVFs > 0 {
		steps = append(steps, Step{Op: SetNumVFs, Value: t.numVFs})
	}
	for index := range t.numVFs {
		want, listed := t.vfs[index]
		switch {
		case !listed:
		case recreate:
			steps = append(steps, want.setUp(index)...)
		case index < len(pf.VFs):
			steps = append(steps, want.steps(&pf.VFs[index], stale(index))...)
		}
	}
	if t.mtu < pf.Mtu && !pf.DefaultRoute {
		steps = append(steps, Step{Op: SetMTU, Value: t.mtu})
	}
	return steps
}

// setUp configures a VF of which nothing is known.
func (t vfTarget) setUp(vf int) []Step {
	if t.vfio {
		return []Step{{Op: PinMAC, VF: vf}, {Op: BindVFIO, VF: vf}}
	}
	steps := []Step{{Op: BindKernel, VF: vf}, {Op: PinMAC, VF: vf}}
	if t.rdma {
		steps = append(steps, Step{Op: Rebind, VF: vf})
	}
	if t.mtu > 0 {
		steps = append(steps, Step{Op: SetVFMTU, VF: vf, Value: t.mtu})
	}
	return steps
}

func (t vfTarget) steps(vf *sriovv1.VirtualFunction, stale bool) []Step {
	if !t.bound(vf) {
		return t.setUp(vf.VfID)
	}
	if t.vfio {
		return nil
	}
	var steps []Step
	visible := vf.Name != ""
	if visible && vf.AdminMac == nic.NoMAC {
		if t.rdma {
			return t.setUp(vf.VfID)
		}
		steps = append(steps, Step{Op: PinMAC, VF: vf.VfID})
	}
	if t.mtu > 0 && (visible && vf.Mtu != t.mtu || !visible && stale) {
		steps = append(steps, Step{Op: SetVFMTU, VF: vf.VfID, Value: t.mtu})
	}
	return steps
}

// bound reports whether a VF is on the right driver, and that driver has finished with it.
func (t vfTarget) bound(vf *sriovv1.VirtualFunction) bool {
	if t.vfio {
		return vf.Driver == nic.DriverVFIO
	}
	return nic.IsKernelDriver(vf.Driver) && (vf.Name != "" || vf.Busy == sriovv1.BusyNamespace)
}

// Usable reports whether a VF is fit to be handed to a pod as a member of the group.
func Usable(vf *sriovv1.VirtualFunction, group *sriovv1.VfGroup) bool {
	t := vfTargetOf(group)
	// A pod may do as it likes with the MTU of a VF that it holds.
	return group.VdpaType == "" && t.bound(vf) && (t.mtu == 0 || vf.Mtu == t.mtu || vf.Name == "" || vf.Assigned != "")
}
