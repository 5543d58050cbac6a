package plan

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"

	sriovv1 "github.com/sriov-sluice/sluice/pkg/apis/sriovnetwork/v1"
)

// Kind is why a PF needs work.
type Kind string

// The kinds of work. Only a change goes to the spec. The other two, upkeep, go to the last good configuration.
const (
	// Change follows a new spec.
	Change Kind = "change"
	// Restore gives a PF that has no VFs, as after a boot, its last good configuration.
	Restore Kind = "restore"
	// Repair undoes drift.
	Repair Kind = "repair"
)

// Work is the actions that bring one PF to one of its two targets.
type Work struct {
	Job
	Kind    Kind
	Need    Need
	Summary string
	Actions []Action
	// Drain lists the VFs whose holders must go first.
	Drain []int
}

// IsChange reports whether want, or a reset if it is nil, differs from the PF's last good configuration.
func IsChange(want *sriovv1.Interface, pf *sriovv1.InterfaceStatus) bool {
	last := Applied(pf)
	if want == nil || last == nil {
		return true
	}
	renamed := *last
	renamed.Name = want.Name
	renamed.SizedBy = want.SizedBy
	return !equality.Semantic.DeepEqual(&renamed, want)
}

// change plans a PF's way to the spec. It gets a drain for every VF that a pod could hold, in use
// or not, as only a fence keeps a free VF free.
func (p *planner) change(want *sriovv1.Interface, pf *sriovv1.InterfaceStatus) Work {
	last := Applied(pf)
	goal := goalOf(want, pf).withCurrentRules(want)
	redefined := map[int]bool{}
	for index, vf := range goal.vfs {
		former := GroupOf(last, index)
		redefined[index] = former == nil && !vf.anyDriver || former != nil && vfGoalOf(former) != vf
		// With no record, an MTU that cannot be seen is not presumed wrong.
		vf.staleInPod = former != nil && former.Mtu != vf.mtu
		goal.vfs[index] = vf
	}

	work := Work{Kind: Change, Job: Job{Wanted: want, Baseline: *pf}}
	actions := p.compare(goal, pf)
	work.WholePF = slices.ContainsFunc(actions, Action.resetsPF)
	if work.WholePF {
		work.Drain = DisturbedBy(actions)
		return work.with(actions)
	}
	for i := range pf.VFs {
		vf := &pf.VFs[i]
		touched := slices.ContainsFunc(actions, func(a Action) bool { return a.onVF(vf.VfID) })
		// A missing admin MAC or a representor's name alone is not worth a drain.
		major := slices.ContainsFunc(actions, func(a Action) bool {
			return a.onVF(vf.VfID) && a.Op != PinMAC && a.Op != RenameRepresentor
		})
		// With no record, another device plugin may be offering any VF.
		offered := pf.Record == nil || GroupOf(last, vf.VfID) != nil
		inUse := p.usage.inUse(pf, vf)
		switch {
		case vf.Busy == sriovv1.BusyHost:
			work.Spared = append(work.Spared, vf.VfID)
		case major && redefined[vf.VfID] && (offered || inUse), changesAdvertiser(last, want, vf.VfID):
			work.Drain = append(work.Drain, vf.VfID)
		case inUse || !touched:
			work.Spared = append(work.Spared, vf.VfID)
		}
	}
	goal.spare(work.Spared)
	return work.with(p.compare(goal, pf))
}

// changesAdvertiser reports whether a VF moves to DRA or back. Neither side knows whom the other has given it to.
func changesAdvertiser(before, after *sriovv1.Interface, vf int) bool {
	was, is := GroupOf(before, vf), GroupOf(after, vf)
	return was != nil && is != nil && was.DRA != is.DRA
}

// upkeep plans a PF's way back to its last good configuration, and returns nil if there is nothing to do.
// deferred is true if drift of the PF as a whole has to stay for now. The work is then what a drain would allow.
//
// Drift is repaired in place on free VFs and left alone on the others. Only drift of the whole PF,
// under a pod that is known to be there, is worth a drain.
func (p *planner) upkeep(last *sriovv1.Interface, pf *sriovv1.InterfaceStatus) (_ *Work, deferred bool) {
	work := Work{Kind: Repair, Job: Job{Wanted: last, Baseline: *pf}}
	if pf.NumVfs == 0 {
		work.Kind = Restore
	}
	work.Lenient = work.Kind == Repair && !underCurrentRules(pf)
	actions := p.compare(work.Goal(), pf)
	if len(actions) == 0 {
		if work.Lenient {
			p.noteNewerRules(last, pf)
		}
		return nil, false
	}
	work.WholePF = slices.ContainsFunc(actions, Action.resetsPF)
	if work.WholePF {
		assigned := slices.ContainsFunc(pf.VFs, func(vf sriovv1.VirtualFunction) bool { return vf.Assigned != "" })
		worthADrain := assigned && p.Status.Host.KubeletError == "" && len(HostVFs(pf)) == 0
		inUse := slices.ContainsFunc(pf.VFs, func(vf sriovv1.VirtualFunction) bool { return p.usage.inUse(pf, &vf) })
		if inUse {
			work.Drain = DisturbedBy(actions)
		}
		return new(work.with(actions)), inUse && !worthADrain
	}

	touched := DisturbedBy(actions)
	for i := range pf.VFs {
		if vf := &pf.VFs[i]; !slices.Contains(touched, vf.VfID) || p.usage.inUse(pf, vf) {
			work.Spared = append(work.Spared, vf.VfID)
		}
	}
	actions = p.compare(work.Goal(), pf)
	// A PF that was taken over lacks Sluice's udev rule. That alone is no drift, and waits for other work.
	if !slices.ContainsFunc(actions, func(a Action) bool { return a.Op != WriteUdevRule }) {
		return nil, false
	}
	return new(work.with(actions)), false
}

// noteNewerRules reports what the current rules would do to a PF that an earlier release has converged.
func (p *planner) noteNewerRules(last *sriovv1.Interface, pf *sriovv1.InterfaceStatus) {
	if vfs := DisturbedBy(p.compare(goalOf(last, pf).withCurrentRules(last), pf)); len(vfs) > 0 {
		const format = "The admin MAC, GUID or representor of %s of PF %s is not as this release would set it; " +
			"the PF's next change mends that."
		p.Notices = append(p.Notices, fmt.Sprintf(format, NameVFs(vfs), Name(pf)))
	}
}

func (p *planner) compare(goal Goal, pf *sriovv1.InterfaceStatus) []Action {
	return goal.Compare(pf, p.Status.Host.UnloadedModules)
}

// with completes the work from its actions.
func (w Work) with(actions []Action) Work {
	w.Actions = actions
	w.Summary = summarize(w.Wanted, &w.Baseline, actions)
	if len(w.Drain) > 0 {
		w.Need = Drain
	}
	return w
}

// deferToReboot makes the work wait until the host has rebooted.
func (w *Work) deferToReboot() {
	w.Need = Reboot
	for i := range w.Actions {
		w.Actions[i].Effect = AfterReboot
	}
}
