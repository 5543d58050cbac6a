package staging

import (
	"slices"
	"time"

	"github.com/sriov-sluice/sluice/pkg/scheduler/revision"
)

// A later change has the stages begin again. But the nodes of the batch under way may keep what they were trying out, and a new
// rollout would neither look at them nor count the pods that they have lost. So the old rollout is superseded first: it
// starts no more nodes, and gives way once its batch has proved healthy.

// isDomainOnTrial reports whether nodes of a domain have begun a change that has yet to prove healthy.
func (o *Outcome) isDomainOnTrial() bool {
	batch := o.Rollout.Batch
	return batch != nil && !batch.isCanary() && !o.Rollout.Returning && len(batch.Turns) > 0
}

// awaitsCorrection reports whether a node of the batch asks for a slot to replace the change that it was trying. That may be an
// undo, without which the batch could never be healthy. It may as well be a worse change, so it must pass the stages like any.
func (o *Outcome) awaitsCorrection() bool {
	for name, turn := range o.Rollout.Batch.Turns {
		n := o.in.Find(name)
		if turn.Started && n != nil && n.Waiting && n.isStaged() && !revision.Includes(n.Wanted, turn.Changes) {
			return true
		}
	}
	return false
}

// giveWay is for a rollout whose members have come to wait for more than it is about.
func (o *Outcome) giveWay() {
	if o.isDomainOnTrial() && !o.awaitsCorrection() {
		o.Rollout.Superseded = true
		return
	}
	o.begin()
}

// needsRetrial is for a batch whose change an edit has replaced. It reports whether the batch's nodes take that edit with no drain.
// Such an edit may have left the harm as it was, and those nodes would get no turn in which that could show.
func (o *Outcome) needsRetrial() bool {
	rollout := o.Rollout
	if rollout == nil || rollout.Batch == nil || rollout.Returning || !o.in.Pool.Stages.Any() || o.Revision == o.Finished.ID {
		return false
	}
	if rollout.Stop != nil && rollout.Stop.Failed != "" {
		return false // that canary has rolled back
	}
	turns := o.editedTurns()
	for name, turn := range turns {
		n := o.in.Find(name)
		isToCome := func(mark string) bool { return slices.Contains(n.Changes, mark) }
		// A canary that waits for anything is the next canary, and passes its Ready counts on.
		getsAnotherTurn := slices.ContainsFunc(turn.Changes, isToCome) || rollout.Batch.isCanary() && n.isStaged()
		if n.isOutstanding() && getsAnotherTurn {
			return false
		}
	}
	return len(turns) > 0
}

// beginRetrial has the batch judged afresh, with the Ready pods from before its first change.
func (o *Outcome) beginRetrial() {
	batch := o.Rollout.Batch
	batch.Turns = o.editedTurns()
	batch.WaitingSince, batch.SoakSince = time.Time{}, time.Time{}
	o.Rollout.Stop, o.Rollout.Superseded = nil, true
}

// editedTurns returns the batch's started turns, each with the marks of what is now asked of the PFs that it changed.
func (o *Outcome) editedTurns() map[string]Turn {
	turns := map[string]Turn{}
	for name, turn := range o.Rollout.Batch.Turns {
		n := o.in.Find(name)
		if !turn.Started || n == nil || n.Object.UID != turn.UID || n.State == nil {
			continue
		}
		turn.Changes = revision.MarksOfPFs(n.State, slices.Concat(turn.Carriers, turn.OtherPFs))
		if len(turn.Changes) > 0 {
			turns[name] = turn
		}
	}
	return turns
}
