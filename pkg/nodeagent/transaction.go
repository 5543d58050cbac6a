package nodeagent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	sriovv1 "github.com/sriov-sluice/sluice/pkg/apis/sriovnetwork/v1"
	"github.com/sriov-sluice/sluice/pkg/nic"
	"github.com/sriov-sluice/sluice/pkg/nodeagent/host"
	"github.com/sriov-sluice/sluice/pkg/nodeagent/plan"
)

// transaction applies work to several PFs at once, and to all of them or none.
type transaction struct {
	cards   *nic.Host
	machine host.Machine
	work    []plan.Work
	// holders tells which pod has a VF. If it is nil, VFs are changed even when in use.
	holders func(context.Context) (func(address string) string, error)
}

// inUseError stops work that would have disturbed a VF that is not known to be free. It is no failure.
type inUseError struct{ reason string }

func (e *inUseError) Error() string { return "VFs to be free: " + e.reason }

// run returns an error only if the work was interrupted, and so has no outcome.
func (t *transaction) run(ctx context.Context) (outcome, error) {
	o := outcome{kind: plan.Change, result: sriovv1.ChangeSucceeded, summary: plan.Summarize(t.work)}
	if len(t.work) > 0 && !slices.ContainsFunc(t.work, func(w plan.Work) bool { return w.Kind == plan.Change }) {
		o.kind = t.work[0].Kind
	}
	// No PF is touched until all are clear.
	for i := range t.work {
		w := &t.work[i]
		if err := t.confirmFree(ctx, w.PF.PciAddress, plan.Touched(w.Steps, w.PF.NumVfs)); err != nil {
			return o, err
		}
	}

	failed, err := t.each(func(w *plan.Work) error { return t.forward(ctx, w) })
	if err == nil {
		failed, err = t.each(t.commit)
	}
	var inUse *inUseError
	switch {
	case ctx.Err() != nil:
		return o, ctx.Err()
	case err == nil, errors.As(err, &inUse):
		return o, err
	case o.kind != plan.Change:
		// The last good configuration is what just failed, so there is nothing to go back to.
		o.result, o.cause, o.broken = sriovv1.ChangeFailed, err, failed
		return o, nil
	}

	o.result, o.cause = sriovv1.ChangeRolledBack, err
	if o.broken, o.undoError = t.each(func(w *plan.Work) error { return t.undo(ctx, w) }); o.undoError != nil {
		o.result = sriovv1.ChangeStuck
	}
	return o, ctx.Err()
}

// each runs fn on every PF in parallel. It returns the PFs on which it failed, and the earliest error.
func (t *transaction) each(fn func(*plan.Work) error) (failed []string, first error) {
	var mu sync.Mutex
	var group sync.WaitGroup
	for i := range t.work {
		group.Go(func() {
			err := fn(&t.work[i])
			if err == nil {
				return
			}
			mu.Lock()
			defer mu.Unlock()
			failed = append(failed, t.work[i].PF.PciAddress)
			// A real failure must not hide behind another PF's wait.
			if inUse := new(*inUseError); first == nil || errors.As(first, inUse) {
				first = err
			}
		})
	}
	group.Wait()
	return failed, first
}

func (t *transaction) forward(ctx context.Context, w *plan.Work) error {
	address := w.PF.PciAddress
	// A bare claim has its PF reset when the policy goes, which must not happen to someone else's VFs.
	if w.Want == nil || !w.Want.ExternallyManaged {
		if err := host.SaveRecord(t.machine, address, w.Claim()); err != nil {
			return err
		}
	}
	if w.Want != nil {
		if !w.Want.ExternallyManaged {
			if err := host.ShieldVFs(t.machine, address); err != nil {
				return err
			}
		}
		if slices.ContainsFunc(w.Want.VfGroups, func(g sriovv1.VfGroup) bool { return g.NeedVhostNet }) {
			if err := host.LoadVhostNet(ctx, t.machine); err != nil {
				return err
			}
		}
	}
	card, err := t.reach(ctx, w.PF, w.Steps, w.Remaining)
	if err != nil || !plan.WantsVFIO(w.Want) {
		return err
	}
	return confirmIsolated(card, plan.Name(w.PF))
}

// confirmIsolated fails if no pod could open the PF's vfio devices: vfio hands out an IOMMU group
// only once no kernel driver has any of its devices.
func confirmIsolated(card nic.PF, name string) error {
	if slices.ContainsFunc(card.VFs, func(vf nic.VF) bool { return vf.VFIOGroup != "" && vf.VFIOGroup == card.IOMMUGroup }) {
		return fmt.Errorf("the VFs of PF %s share its IOMMU group, so no pod could open them through vfio-pci; enable ACS in the firmware, or use another slot", name)
	}
	return nil
}

func (t *transaction) commit(w *plan.Work) error {
	if record := w.Result(); record != nil {
		return host.SaveRecord(t.machine, w.PF.PciAddress, record)
	}
	return host.ForgetPF(t.machine, w.PF.PciAddress)
}

func (t *transaction) undo(ctx context.Context, w *plan.Work) error {
	card := t.cards.Read(ctx, w.PF.PciAddress)
	if card.Err != nil {
		return card.Err
	}
	now := new(statusOf(card))
	if plan.Applied(w.PF) != nil && !plan.Applied(w.PF).ExternallyManaged {
		if err := host.ShieldVFs(t.machine, w.PF.PciAddress); err != nil {
			return err
		}
	}
	if _, err := t.reach(ctx, now, w.Undo(now), w.Undo); err != nil {
		return err
	}
	return host.RestoreRecord(t.machine, w.PF.PciAddress, w.PF.Record)
}

// reach runs steps, and reads the PF back to see that nothing remains. It returns what it read.
func (t *transaction) reach(ctx context.Context, pf *sriovv1.InterfaceStatus, steps []plan.Step, remaining func(*sriovv1.InterfaceStatus) []plan.Step) (nic.PF, error) {
	if !t.cards.HasVFIO() && slices.ContainsFunc(steps, func(s plan.Step) bool { return s.Op == plan.BindVFIO }) {
		if err := host.LoadModule(ctx, t.machine, nic.DriverVFIO); err != nil {
			return nic.PF{}, err
		}
	}
	// Only VFs from before the work can be in use, and those only until they are destroyed.
	existing, confirmed := pf.NumVfs, -1
	for _, step := range steps {
		if !step.OnVF() || step.VF != confirmed {
			if err := t.confirmFree(ctx, pf.PciAddress, step.Touches(existing)); err != nil {
				return nic.PF{}, err
			}
		}
		if err := t.execute(ctx, pf.PciAddress, step); err != nil {
			return nic.PF{}, err
		}
		if step.OnVF() {
			confirmed = step.VF
		} else if step.Op == plan.SetNumVFs {
			existing = 0
		}
	}
	card := t.cards.Read(ctx, pf.PciAddress)
	if card.Err != nil {
		return card, card.Err
	}
	now := new(statusOf(card))
	if left := remaining(now); len(left) > 0 {
		return card, fmt.Errorf("PF %s accepted every write, but reading it back shows this undone: %s", plan.Name(pf), strings.Join(plan.Describe(now, left), ", "))
	}
	return card, nil
}

// confirmFree checks with the kubelet and the kernel that nothing is using the given VFs.
func (t *transaction) confirmFree(ctx context.Context, pf string, vfs []int) error {
	if t.holders == nil || len(vfs) == 0 {
		return nil
	}
	holder, err := t.holders(ctx)
	if err != nil {
		return &inUseError{err.Error()}
	}
	for _, index := range vfs {
		vf, err := t.cards.Probe(ctx, pf, index)
		if err != nil {
			return &inUseError{err.Error()}
		}
		if reason := occupant(holder(vf.Address), busyOf(vf)); reason != "" {
			return &inUseError{fmt.Sprintf("VF %d (%s) of %s %s", index, vf.Address, pf, reason)}
		}
	}
	return nil
}

func (t *transaction) execute(ctx context.Context, pf string, step plan.Step) error {
	switch step.Op {
	case plan.SetNumVFs:
		return t.cards.SetNumVFs(ctx, pf, step.Value)
	case plan.SetMTU:
		return t.cards.SetMTU(ctx, pf, step.Value)
	case plan.SetUp:
		return t.cards.SetUp(ctx, pf)
	case plan.BindKernel:
		return t.cards.BindKernel(ctx, pf, step.VF)
	case plan.BindVFIO:
		return t.cards.BindVFIO(ctx, pf, step.VF)
	case plan.Rebind:
		return t.cards.Rebind(ctx, pf, step.VF)
	case plan.PinMAC:
		return t.cards.PinMAC(ctx, pf, step.VF)
	case plan.SetVFMTU:
		return t.cards.SetVFMTU(ctx, pf, step.VF, step.Value)
	}
	return fmt.Errorf("unknown operation %q", step.Op)
}
