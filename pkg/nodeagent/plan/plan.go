// Package plan decides what it takes to bring a host to its spec, as a list of actions. It does no I/O, and
// it works from the status that agents publish, so a preview and the agent cannot disagree.
//
// A PF's configuration becomes a Goal (goal.go). One small function for each subject (listed in subjects.go;
// kernel.go, firmware.go and units.go have those of the host) compares that with what was found, and adds actions. work.go judges which of
// them need a drain, and job.go holds what a transaction needs to finish or undo them.
package plan

import (
	"cmp"
	"fmt"
	"slices"

	sriovv1 "github.com/sriov-sluice/sluice/pkg/apis/sriovnetwork/v1"
	"github.com/sriov-sluice/sluice/pkg/protocol/workload"
)

// Input is a spec and a host.
type Input struct {
	Spec *sriovv1.SriovNetworkNodeStateSpec
	// Status supplies the host: its Interfaces, System and Host.
	Status *sriovv1.SriovNetworkNodeStateStatus
	// Pods are the node's pods.
	Pods []*workload.Pod
	// Withheld has the resources that the agent refuses to every new pod.
	Withheld []string
	// Failed means that this spec was tried and failed, so no change is planned.
	Failed bool
	// WasUnsupported means that an earlier release refused part of this spec for a feature that it lacked.
	WasUnsupported bool
	// NoUpkeep lists the PFs that are neither restored nor repaired: that has failed, or a transaction has them.
	NoUpkeep []string
	// FailingUpkeep lists the PFs whose upkeep is being tried again. A change does not count on that to succeed.
	FailingUpkeep []string
	// NoSlots is true where no pool limits changes: with disableDrain, and under an external drainer.
	NoSlots bool
	// ConfigurationMode is the SriovOperatorConfig's, or empty while that is not known.
	ConfigurationMode string
}

// Need is what must happen to the node before work may start.
type Need int

// The needs, from least to most disruptive.
const (
	Nothing Need = iota
	// Slot is a turn in the node's pool, with no cordon and no eviction.
	Slot
	Drain
	Reboot
)

func (n Need) String() string { return [...]string{"nothing", "slot", "drain", "reboot"}[n] }

// Plan is all that stands between a host and its spec.
type Plan struct {
	// Kernel has the host's own actions.
	Kernel Kernel
	// Units has the actions on the units that restore VFs at boot. They disturb nothing, and wait for nothing.
	Units []Action
	// Work has the PFs' actions. A PF may have upkeep and, after it, a change.
	Work []Work
	// Deferred has the repairs of whole PFs whose VFs may be in use, and which no drain is known to free. None is asked for.
	Deferred []Work
	// Afterwards has the cards whose firmware a later plan restores, once the work has reset their last PF.
	Afterwards []CardChange
	Need       Need
	// Problems are the parts of the spec that cannot be applied.
	Problems []Problem
	// Unknown are the PFs about which nothing can be decided yet.
	Unknown []Unknown
	// Notices are sentences on what is left as it is, and is no problem.
	Notices []string
}

// Actions lists everything that carrying out the plan would write to the host.
func (p *Plan) Actions() []Action {
	actions := slices.Concat(p.Units, p.Kernel.Actions())
	for _, work := range p.Work {
		actions = append(actions, work.Actions...)
	}
	return actions
}

// ChangeOf returns the change that is planned for a PF, or nil.
func (p *Plan) ChangeOf(address string) *Work {
	for i := range p.Work {
		if work := &p.Work[i]; work.Kind == Change && work.Address() == address {
			return work
		}
	}
	return nil
}

// NeedsUpkeep reports whether a restore or repair is planned for a PF.
func (p *Plan) NeedsUpkeep(address string) bool {
	return slices.ContainsFunc(p.Work, func(w Work) bool { return w.Kind != Change && w.Address() == address })
}

// Problem is why part of a spec cannot be applied.
type Problem struct {
	// PF is a PCI address, or empty for the host as a whole.
	PF      string
	Reason  string
	Message string
}

// Unknown is why a PF is left alone for now.
type Unknown struct {
	// PF is a PCI address, or empty for the host as a whole.
	PF      string
	Message string
	// Unseen is true if the PF is there, but it or its spec cannot be read. That should pass by itself.
	Unseen bool
}

// Make plans a host.
func Make(in Input) Plan {
	p := &planner{Input: in, usage: newUsage(in), wanted: map[string]*sriovv1.Interface{}}
	for i := range in.Status.Interfaces {
		p.classify(&in.Status.Interfaces[i])
	}
	for _, want := range in.Spec.Interfaces {
		if FindPF(in.Status.Interfaces, want.PciAddress) == nil && !p.held(want.PciAddress) {
			p.Unknown = append(p.Unknown, Unknown{PF: want.PciAddress, Message: "PF " + want.PciAddress + " is not on the host"})
		}
	}
	p.planKernel()
	p.planFirmware()
	p.planOVSOffload()
	p.planUnits()
	for i := range in.Status.Interfaces {
		p.planPF(&in.Status.Interfaces[i])
	}
	for _, work := range p.Work {
		p.Need = max(p.Need, work.Need)
	}
	return p.Plan
}

type planner struct {
	Input
	Plan
	usage usage
	// wanted has the PFs that follow the spec, with nil for a reset. The others keep what they have.
	wanted map[string]*sriovv1.Interface
}

func (p *planner) unseen(pf, format string, args ...any) {
	p.Unknown = append(p.Unknown, Unknown{PF: pf, Message: fmt.Sprintf(format, args...), Unseen: true})
}

func (p *planner) held(address string) bool {
	return slices.ContainsFunc(p.Spec.Held, func(h sriovv1.HeldInterface) bool { return h.PciAddress == address })
}

func (p *planner) rendered(address string) bool {
	return FindInterface(p.Spec.Interfaces, address) != nil || slices.Contains(p.Spec.Unclaimed, address) || p.orphaned(address)
}

func (p *planner) orphaned(address string) bool { return slices.Contains(p.Spec.Orphaned, address) }

// classify settles whether a PF follows the spec.
func (p *planner) classify(pf *sriovv1.InterfaceStatus) {
	address := pf.PciAddress
	want := FindInterface(p.Spec.Interfaces, address)
	switch {
	case p.held(address):
		for _, h := range p.Spec.Held {
			if h.PciAddress == address {
				p.Problems = append(p.Problems, Problem{address, h.Reason, fmt.Sprintf("policy %s: %s", h.PolicyName, h.Message)})
			}
		}
	case pf.ReadError != "":
		p.unseen(address, "PF %s cannot be read: %s", Name(pf), pf.ReadError)
	case !p.rendered(address):
		p.unseen(address, "the operator has not rendered a spec for PF %s yet", Name(pf))
	case want == nil && (pf.Record == nil || p.orphaned(address)): // it is not ours to reset
	case bridgeError(pf) != "":
		p.unseen(address, "Open vSwitch cannot be asked about the bridge of PF %s: %s", Name(pf), bridgeError(pf))
	case awaitsGate(want, pf):
		p.unseen(address, "PF %s is given a bridge, and the gate %s is off", Name(pf), sriovv1.GateBridges)
	case p.WasUnsupported && IsChange(want, pf) && (inSwitchdev(pf) || isInfiniBand(pf) || NeedsFirmware(want, pf)):
		const format = "PF %s stays as it is, as an earlier release did not support it; to go ahead, retry the node or change its VFs"
		p.Problems = append(p.Problems, Problem{address, sriovv1.ReasonUnsupported, fmt.Sprintf(format, Name(pf))})
	case NeedsFirmware(want, pf) && pf.Firmware != nil && pf.Firmware.Unread:
		p.unseen(address, "a SriovOperatorConfig may be on its way that forbids changing the firmware of PF %s", Name(pf))
	default:
		if problem := cmp.Or(Check(want, pf), p.checkCard(want, pf), p.checkHostVFs(want, pf)); problem != nil {
			p.Problems = append(p.Problems, *problem)
		} else if !p.Failed || !IsChange(want, pf) {
			p.wanted[address] = want
		}
		if fault := BridgeFault(Applied(pf), pf); fault != "" {
			p.Problems = append(p.Problems, Problem{PF: address, Reason: sriovv1.ReasonCannotBeMet, Message: fault})
		}
	}
}

// checkHostVFs refuses a change that would reset a VF with the host's own traffic. No drain frees that.
func (p *planner) checkHostVFs(want *sriovv1.Interface, pf *sriovv1.InterfaceStatus) *Problem {
	vfs := HostVFs(pf)
	if len(vfs) == 0 || Check(want, pf) != nil || !IsChange(want, pf) || !p.change(want, pf).WholePF {
		return nil
	}
	const format = "PF %s keeps its VF count and MTU, as the host's own default route, bond or bridge is on %s; move that first"
	return &Problem{PF: pf.PciAddress, Reason: sriovv1.ReasonCannotBeMet, Message: fmt.Sprintf(format, Name(pf), NameVFs(vfs))}
}

// planPF plans a PF's way to its two targets: back to the last good configuration, and on to the spec.
func (p *planner) planPF(pf *sriovv1.InterfaceStatus) {
	if pf.ReadError != "" {
		return
	}
	want, follows := p.wanted[pf.PciAddress]
	changes := follows && IsChange(want, pf)

	upkeep, deferred := p.upkeepOf(pf)
	failing := slices.Contains(p.FailingUpkeep, pf.PciAddress)
	switch {
	case upkeep == nil, changes && (deferred || p.supersedes(want, pf, upkeep)): // the change is all that the PF gets
	case deferred:
		message := "PF " + Name(pf) + " has drifted, and is left alone while its VFs may be in use"
		p.Unknown = append(p.Unknown, Unknown{PF: pf.PciAddress, Message: message})
		p.Deferred = append(p.Deferred, *upkeep)
	case upkeep.Need == Drain && p.Need == Reboot:
		upkeep.deferToReboot()
		p.Work = append(p.Work, *upkeep)
	default:
		p.Work = append(p.Work, *upkeep)
		if upkeep.WholePF && !failing {
			// Judge the change by the VFs that will be back. By the empty PF that a boot leaves it would
			// disturb nothing, and would pass a paused or halted pool by.
			pf = &upkeep.Goal().compare(pf, nil).pf
		}
	}
	if !changes {
		p.noteKeptMTU(want, pf)
		return
	}
	if p.Need != Reboot {
		change := p.change(want, pf)
		// A PF that has lost its VFs to a failed restore must not let a change pass a paused pool either.
		if change.Need == Nothing && !p.NoSlots && (canHurt(&change.Job) || failing) {
			change.Need = Slot
		}
		p.Work = append(p.Work, change)
		return
	}
	// Nothing new is written to a host that is about to reboot.
	change := p.change(want, p.Kernel.Goal.foresee(pf))
	change.deferToReboot()
	p.Work = append(p.Work, change)
}

// supersedes reports whether a change makes a repair of the whole PF pointless.
func (p *planner) supersedes(want *sriovv1.Interface, pf *sriovv1.InterfaceStatus, upkeep *Work) bool {
	if upkeep.Kind != Repair || !upkeep.WholePF {
		return false
	}
	oneDrainServesBoth := upkeep.Need == Drain
	// Someone has already given the PF the count and MTU of the spec.
	driftedTowardsSpec := !p.change(want, pf).WholePF
	return oneDrainServesBoth || driftedTowardsSpec
}

// upkeepOf plans the upkeep of a PF that may have some.
func (p *planner) upkeepOf(pf *sriovv1.InterfaceStatus) (work *Work, deferred bool) {
	address, last := pf.PciAddress, Applied(pf)
	if last == nil || slices.Contains(p.NoUpkeep, address) || CheckNow(last, pf) != nil {
		return nil, false
	}
	// While the spec has no word on a PF, it only gets its VFs back after a boot.
	if pf.NumVfs > 0 && (p.held(address) || !p.rendered(address)) {
		return nil, false
	}
	if want := p.wanted[address]; !IsChange(want, pf) {
		last = want // the same, but for the PF's present name
	}
	work, deferred = p.upkeep(last, pf)
	// From the moment that the spec calls a PF someone else's, its count and MTU are theirs.
	if want := FindInterface(p.Spec.Interfaces, address); want != nil && want.ExternallyManaged && work != nil && work.WholePF {
		return nil, false
	}
	return work, deferred
}
