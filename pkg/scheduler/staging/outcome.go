package staging

import (
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sriov-sluice/sluice/internal/deadline"
	"github.com/sriov-sluice/sluice/internal/prose"
	"github.com/sriov-sluice/sluice/internal/shell"
	sriovv1 "github.com/sriov-sluice/sluice/pkg/apis/sriovnetwork/v1"
	"github.com/sriov-sluice/sluice/pkg/protocol"
)

// Outcome is a pool's record after Advance. It must be stored before anything is admitted on its word.
type Outcome struct {
	Record
	// Undecided is true while the members' answers to a change are awaited.
	Undecided bool
	// UnsettledSince is since when some member has been seen to lack its spec, or to leave it unanswered. It may be zero.
	UnsettledSince time.Time
	// Amiss has a clause for each thing that the batch waits for.
	Amiss []string
	// Wake is when to advance again if nothing else happens, or zero.
	Wake time.Time

	in             *Input
	now            time.Time
	stoppedChanges []sriovv1.StoppedChange
	// standsStill is true for a pool with no member.
	standsStill bool
	// upNext is the domain after the one that soaks. It is worked out when it is first needed.
	upNext *string
}

// reached reports whether a time has come, and otherwise asks to be woken then.
func (o *Outcome) reached(at time.Time) bool {
	if o.now.Before(at) {
		o.Wake = deadline.Earliest(o.Wake, at)
		return false
	}
	return true
}

func (o *Outcome) note(reason sriovv1.EventReason, format string, args ...any) {
	note := protocol.Note{Time: o.now.Truncate(time.Microsecond), Reason: reason, Message: fmt.Sprintf(format, args...)}
	// Events are listed in the order of their times.
	if n := len(o.Notes); n > 0 && !note.Time.After(o.Notes[n-1].Time) {
		note.Time = o.Notes[n-1].Time.Add(time.Microsecond)
	}
	note.ID = o.in.Pool.Name + "/" + string(reason)
	o.Notes = append(slices.Clone(o.Notes[max(0, len(o.Notes)-keptNotes+1):]), note)
}

// NoteHolds records that the pool is paused, or halted by failures with a message, or neither.
func (o *Outcome) NoteHolds(paused bool, halt string) {
	if o.Revision == "" {
		return
	}
	if o.IsStopped() {
		halt = o.stopMessage()
	}
	if o.Rollout != nil && paused && !o.Paused {
		o.note(sriovv1.EventRolloutPaused, "Revision %s is paused in %s.", o.Revision, o.in.Pool)
	}
	if o.Rollout != nil && halt != "" && o.Halt == "" {
		o.note(sriovv1.EventRolloutHalted, "%s", halt)
	}
	o.Paused, o.Halt = paused && o.Rollout != nil, halt
}

// Stage says how far the rollout is.
func (o *Outcome) Stage() sriovv1.Stage {
	switch rollout := o.Rollout; {
	case rollout == nil:
		return sriovv1.StageFinished
	case rollout.Stop != nil:
		return sriovv1.StageStopped
	case rollout.Batch != nil && !rollout.Batch.SoakSince.IsZero():
		return sriovv1.StageSoak
	case o.needsCanary():
		return sriovv1.StageCanary
	case o.needsPromotion() && !rollout.Superseded:
		return sriovv1.StageAwaitingPromotion
	default:
		return sriovv1.StageRolling
	}
}

// Holds says for what a waiting node must wait, and is empty if it is that node's turn.
// The message stays the same for as long as it can, since every waiting node must hear of a new one.
func (o *Outcome) Holds(n *Node) (cause sriovv1.Cause, message string) {
	if !o.Binds(o.in.Pool) || !n.isStaged() {
		return "", ""
	}
	stage := o.Stage()
	switch {
	case stage == sriovv1.StageStopped && o.Rollout.Stop.Failed != n.Name():
		return o.Rollout.Stop.Cause, o.stopMessage()
	case o.Undecided:
		return sriovv1.CauseStageUndecided, ""
	case stage == sriovv1.StageStopped, stage == sriovv1.StageFinished:
		return "", ""
	case stage == sriovv1.StageAwaitingPromotion:
		return sriovv1.CauseAwaitingPromotion, o.promotionMessage()
	case stage == sriovv1.StageSoak && o.isUpNext(n):
		return sriovv1.CauseSoak, o.soakMessage()
	case stage == sriovv1.StageRolling && o.in.Pool.Stages.TopologyKey == "":
		return "", ""
	case o.Rollout.Batch == nil:
		return sriovv1.CauseStageUndecided, ""
	case stage != sriovv1.StageSoak && o.has(n):
		return "", ""
	case o.Rollout.Batch.isCanary():
		return sriovv1.CauseCanary, fmt.Sprintf("The change goes to the canary of %s first, which must prove healthy.", o.in.Pool)
	default:
		return sriovv1.CauseOtherDomain, fmt.Sprintf("The change goes to one %s of %s at a time, and it is not this node's turn.",
			o.in.Pool.Stages.TopologyKey, o.in.Pool)
	}
}

// isUpNext reports whether the soak is the last thing that a node's stage waits for.
func (o *Outcome) isUpNext(n *Node) bool {
	if o.Rollout.Batch.isCanary() {
		return true
	}
	if o.upNext == nil {
		o.upNext = new(o.in.nextDomain())
	}
	return o.in.domainOf(n) == *o.upNext
}

func (o *Outcome) batchName() string {
	batch, key := o.Rollout.Batch, o.in.Pool.Stages.TopologyKey
	switch {
	case batch.isCanary():
		return "the canary (" + prose.List(batch.names()) + ")"
	case batch.Domain == "":
		return "the nodes with no " + key
	default:
		return key + "=" + batch.Domain
	}
}

func (o *Outcome) promoteCommand() string {
	return shell.Join("kubectl", "sluice", "promote", o.in.Pool.Name)
}

func (o *Outcome) stopMessage() string {
	if o.standsStill {
		return fmt.Sprintf("The rollout in %s is stopped: %s. "+
			"The pool has no member, and needs one before an undo or a promotion can end that.", o.in.Pool, o.Rollout.Stop.Why)
	}
	remedy := "Undo or correct the change"
	if o.Rollout.Stop.Failed != "" {
		remedy += ", or retry the node"
	}
	return fmt.Sprintf("The rollout in %s is stopped: %s. %s. To go on all the same, run: %s",
		o.in.Pool, o.Rollout.Stop.Why, remedy, o.promoteCommand())
}

func (o *Outcome) promotionMessage() string {
	return fmt.Sprintf("Revision %s waits to be promoted in %s. Set spec.drain.promoted to that, or run: %s",
		o.Revision, o.in.Pool, o.promoteCommand())
}

func (o *Outcome) soakEnd() time.Time { return o.Rollout.Batch.SoakSince.Add(o.in.Pool.Stages.Soak) }

func (o *Outcome) soakMessage() string {
	return fmt.Sprintf("The change soaks on %s until %s.", o.batchName(), o.soakEnd().Format("2006-01-02 15:04:05 MST"))
}

// Status is the rollout as a pool's status has it, or nil before the first revision.
// It must not look at the Input's nodes: another goroutine calls it, while the next admission is changing those.
func (o *Outcome) Status() *sriovv1.RolloutStatus {
	if o.Revision == "" {
		return nil
	}
	status := &sriovv1.RolloutStatus{Revision: o.Revision, FinishedRevision: o.Finished.ID, Stage: o.Stage()}
	if o.Rollout == nil {
		return status
	}
	batch := o.Rollout.Batch
	if batch != nil && batch.isCanary() {
		status.Canaries = batch.names()
	} else if batch != nil {
		status.Domain = new(batch.Domain)
	}
	status.StoppedChanges = o.stoppedChanges
	switch {
	case o.standsStill && o.IsStopped():
		status.Message = o.stopMessage()
	case o.standsStill:
		status.Message = fmt.Sprintf("The stages of %s stand still until it has a member again.", o.in.Pool)
	case status.Stage == sriovv1.StageStopped:
		status.Message, status.PromotionToken = o.stopMessage(), o.token()
	case status.Stage == sriovv1.StageAwaitingPromotion:
		status.Message, status.PromotionToken = o.promotionMessage(), o.token()
	case status.Stage == sriovv1.StageSoak:
		status.Message, status.SoakUntil = o.soakMessage(), new(metav1.NewTime(o.soakEnd().Truncate(time.Second)))
	case batch != nil && len(o.Amiss) > 0 && batch.WaitingSince.IsZero():
		status.Message = fmt.Sprintf("After the change to %s, %s. The stage waits for the repair.", o.batchName(), prose.List(o.Amiss))
	case batch != nil && len(o.Amiss) > 0:
		status.Message = fmt.Sprintf("After the change to %s, %s. If that lasts until %s, the rollout stops.",
			o.batchName(), prose.List(o.Amiss), batch.WaitingSince.Add(o.in.Pool.Timeout).Format("2006-01-02 15:04:05 MST"))
	case batch != nil:
		status.Message = fmt.Sprintf("It is the turn of %s. The stage ends when the nodes and their workloads are back.", o.batchName())
	}
	status.Superseded = o.Rollout.Superseded && !o.IsStopped()
	if status.Superseded && batch != nil {
		status.Message += " Once this stage has passed, the stages begin again for a later change."
	}
	return status
}
