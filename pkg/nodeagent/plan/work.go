package plan

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"

	sriovv1 "github.com/sriov-sluice/sluice/pkg/apis/sriovnetwork/v1"
	"github.com/sriov-sluice/sluice/pkg/nic"
)

func kindOf(want *sriovv1.Interface, pf *sriovv1.InterfaceStatus) Kind {
	last := Applied(pf)
	if want == nil || last == nil {
		return Change
	}
	renamed := *last
	renamed.Name, renamed.SizedBy = want.Name, want.SizedBy
	switch {
	case !equality.Semantic.DeepEqual(&renamed, want):
		return Change
	case pf.NumVfs == 0:
		return Restore
	default:
		return Repair
	}
}

// workFor plans one PF, and returns nil if there is nothing to do. deferred is true if drift
// of the PF as a whole has to stay for now.
//
// A new spec gets a drain for every VF that a pod could hold, in use or not, as only a fence keeps
// it free. Drift is repaired in place on free VFs and left alone on the others. Only drift of
// the whole PF, under a pod that is known to be there, is worth a drain.
func (p *planner) workFor(want *sriovv1.Interface, pf *sriovv1.InterfaceStatus) (work *Work, deferred bool) {
	last := Applied(pf)
	t := targetOf(want, pf)
	changed := func(vf int) bool {
		former := GroupOf(last, vf)
		return former == nil || vfTargetOf(former) != t.vfs[vf]
	}
	// With no record, an MTU that cannot be seen is not presumed wrong.
	steps := t.steps(pf, func(vf int) bool {
		former := GroupOf(last, vf)
		return former != nil && former.Mtu != t.vfs[vf].mtu
	})
	work = &Work{PF: pf, Kind: kindOf(want, pf), Want: want}
	inUse := func(vf sriovv1.VirtualFunction) bool { return p.usage.inUse(pf, &vf) }

	if slices.ContainsFunc(steps, func(s Step) bool { return !s.OnVF() && len(s.Touches(pf.NumVfs)) > 0 }) {
		assigned := slices.ContainsFunc(pf.VFs, func(vf sriovv1.VirtualFunction) bool { return vf.Assigned != "" })
		switch {
		case work.Kind == Change, assigned && p.Status.Host.KubeletError == "":
			work.Disturbs = Touched(steps, pf.NumVfs)
		case slices.ContainsFunc(pf.VFs, inUse):
			return nil, true
		}
	} else {
		for _, vf := range pf.VFs {
			own := func(s Step) bool { return s.OnVF() && s.VF == vf.VfID }
			// A missing admin MAC alone is not worth a drain.
			major := slices.ContainsFunc(steps, func(s Step) bool { return own(s) && s.Op != PinMAC })
			offered := pf.Record == nil || GroupOf(last, vf.VfID) != nil
			switch {
			case major && changed(vf.VfID) && (offered || inUse(vf)):
				work.Disturbs = append(work.Disturbs, vf.VfID)
			case inUse(vf):
				steps = slices.DeleteFunc(steps, own)
			}
		}
	}
	if len(steps) == 0 && work.Kind != Change {
		return nil, false
	}
	if len(work.Disturbs) > 0 {
		work.Need = Drain
	}
	work.Steps, work.Summary = steps, summarize(want, pf, steps)
	return work, false
}

// Remaining lists what the work has yet to achieve on the PF as it is now. It is the read-back.
func (w *Work) Remaining(now *sriovv1.InterfaceStatus) []Step {
	return w.own(targetOf(w.Want, w.PF).steps(now, func(int) bool { return false }))
}

// Undo leads from the PF as it is now to its last good configuration, or, if it has none,
// to how the work found it.
func (w *Work) Undo(now *sriovv1.InterfaceStatus) []Step {
	t := target{numVFs: w.PF.NumVfs, vfs: map[int]vfTarget{}}
	floor := 0
	if last := Applied(w.PF); last != nil && Check(last, now) == nil {
		t = targetOf(last, w.PF)
		floor = last.Mtu
	}
	t.mtu = max(w.PF.Mtu, floor)
	for _, vf := range w.PF.VFs {
		_, listed := t.vfs[vf.VfID]
		if found := (vfTarget{vfio: vf.Driver == nic.DriverVFIO, mtu: vf.Mtu}); found.bound(&vf) && (!listed || t.vfs[vf.VfID] == vfTarget{}) {
			t.vfs[vf.VfID] = found
		}
	}
	return w.own(t.steps(now, func(int) bool { return false }))
}

// own drops the steps on VFs that the work left alone, which may be in use.
func (w *Work) own(steps []Step) []Step {
	touched := Touched(w.Steps, w.PF.NumVfs)
	return slices.DeleteFunc(steps, func(s Step) bool {
		return s.OnVF() && s.VF < w.PF.NumVfs && !slices.Contains(touched, s.VF)
	})
}

// Claim is the record to write before the first step, so that a crash cannot orphan the PF.
func (w *Work) Claim() *sriovv1.InterfaceRecord {
	record := &sriovv1.InterfaceRecord{}
	if w.PF.Record != nil {
		*record = *w.PF.Record
	}
	raises := slices.ContainsFunc(w.Steps, func(s Step) bool { return s.Op == SetMTU && s.Value > w.PF.Mtu })
	if raises && record.InitialMtu == 0 {
		record.InitialMtu = w.PF.Mtu
	}
	return record
}

// Result is the record to write once the work is read back; nil after a reset.
func (w *Work) Result() *sriovv1.InterfaceRecord {
	if w.Want == nil {
		return nil
	}
	record := w.Claim()
	record.Applied = w.Want
	return record
}
