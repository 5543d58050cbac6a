package staging

import (
	"cmp"
	"fmt"

	"github.com/sriov-sluice/sluice/internal/prose"
	sriovv1 "github.com/sriov-sluice/sluice/pkg/apis/sriovnetwork/v1"
	"github.com/sriov-sluice/sluice/pkg/scheduler/revision"
)

// Advance takes a pool's record as far as it can go. It leaves the stored one as it is.
func Advance(stored Record, in *Input) *Outcome {
	o := &Outcome{Record: stored.clone(), in: in, now: in.Now.UTC().Round(0)}
	o.advance()
	o.noteStoppedChanges()
	return o
}

func (o *Outcome) advance() {
	in := o.in
	switch {
	case o.Revision != in.Revision.ID && !o.mayAdopt():
		o.Undecided = true
		return
	case o.Revision != in.Revision.ID:
		o.adopt()
	case o.Rollout == nil && in.Pool.Stages.Any() && in.hasUntriedChange():
		o.Undecided = !o.isSettled()
		if !o.Undecided {
			o.begin()
		}
	}
	if o.Rollout == nil {
		o.Finished = in.Revision
		return
	}
	for o.step() {
	}
}

// StandStill is Advance for a pool with no member. They may be gone only for a moment, so its rollout stays as it is.
func StandStill(stored Record, in *Input) *Outcome {
	o := &Outcome{Record: stored, in: in, standsStill: true}
	if o.IsStopped() {
		o.Halt = o.stopMessage()
	}
	o.noteStoppedChanges()
	return o
}

// mayAdopt reports whether enough is known of a new revision. To choose among the nodes that it affects, all must have answered.
func (o *Outcome) mayAdopt() bool {
	asksForIt := func(n *Node) bool { return (n.Waiting || n.Active) && !n.Unanswered && o.in.IsRendered(n.Name()) }
	return !o.Binds(o.in.Pool) && o.in.any(asksForIt) || o.isSettled()
}

// isSettled reports whether every member has its spec and has answered it. One that stays silent holds up no other for long.
func (o *Outcome) isSettled() bool {
	silent := o.in.any(func(n *Node) bool { return n.Unanswered && !n.Down })
	if !silent && !o.in.any(func(n *Node) bool { return !o.in.IsRendered(n.Name()) }) {
		return true
	}
	o.UnsettledSince = cmp.Or(o.in.UnsettledSince, o.now)
	return o.reached(o.UnsettledSince.Add(o.in.Patience))
}

// adopt moves the record on to a new revision.
func (o *Outcome) adopt() {
	o.Revision = o.in.Revision.ID
	switch {
	case o.Rollout != nil && o.goesOn():
		if o.isDomainOnTrial() {
			o.Rollout.Superseded = !revision.Includes(o.Rollout.Changes, o.in.changes())
		}
	case o.needsRetrial():
		o.beginRetrial()
	case o.in.any((*Node).isOutstanding):
		o.begin()
		o.Rollout.Returning = o.Revision == o.Finished.ID
	case o.Rollout != nil:
		o.finish()
	}
}

// goesOn reports whether the rollout is the same under the new revision.
func (o *Outcome) goesOn() bool {
	if !o.Binds(o.in.Pool) || o.Rollout.Batch != nil && !o.isInPlace(o.Rollout.Batch) {
		return false
	}
	// A return to the finished revision waits for no trial of a step on the way there.
	if o.Revision == o.Finished.ID && (o.Rollout.Superseded || o.isDomainOnTrial() && !o.IsStopped()) {
		return false
	}
	// A stop and a trial outlast whatever else is added, as each node would get their change with it.
	isOnTrial := o.Rollout.Batch != nil && o.Rollout.Batch.isCanary() || o.isDomainOnTrial()
	return o.Rollout.Stop != nil || isOnTrial || revision.Includes(o.Rollout.Changes, o.in.changes())
}

// isInPlace reports whether the change that a batch tries out is still asked for.
func (o *Outcome) isInPlace(batch *Batch) bool { return o.in.asksForAny(o.in.changesOnTrial(batch)) }

func (o *Outcome) begin() {
	next := &Rollout{StartedAt: o.now, Changes: o.in.changes()}
	if last := o.Rollout; last != nil {
		next.Inherited = last.Inherited
		if last.Batch != nil && last.Batch.isCanary() {
			next.Inherited = last.Batch
		}
	}
	// An undo leads to the finished revision, and so differs from that in nothing. It concerns those of the rollout that it ends.
	if changed := o.in.Revision.ChangedSince(o.Finished); len(changed) > 0 || o.Rollout == nil {
		o.Policies = changed
	}
	o.Rollout, o.Paused, o.Halt, o.Notes = next, false, "", nil
	o.note(sriovv1.EventRolloutStarted, "Revision %s has begun to roll out in %s.", o.Revision, o.in.Pool)
}

func (o *Outcome) finish() {
	o.Rollout, o.Finished = nil, o.in.Revision
	o.note(sriovv1.EventRolloutFinished, "Every node of %s has revision %s.", o.in.Pool, o.Revision)
}

// step takes the rollout one stage further, and reports whether there may be more to do.
func (o *Outcome) step() bool {
	rollout, stages := o.Rollout, &o.in.Pool.Stages
	switch {
	case rollout.Stop != nil:
		return o.liftStop()
	case rollout.Superseded && rollout.Batch != nil && !o.awaitsCorrection():
		return o.followBatch()
	case rollout.Superseded, o.hasGrown():
		o.Undecided = !o.isSettled()
		if !o.Undecided {
			o.giveWay() // supersede.go
		}
		return !o.Undecided
	case !o.needsCanary() && o.needsPromotion() && o.isPromoted():
		o.promote() // a domain may be under way, if the revision or the pool has changed since it began
		return true
	case rollout.Batch != nil:
		return o.followBatch() // batch.go
	case !o.in.any((*Node).isOutstanding):
		if o.isSettled() {
			o.finish()
		}
		return false
	case o.needsCanary():
		return o.openCanary()
	case o.needsPromotion():
		return false
	case stages.TopologyKey != "":
		return o.openDomain()
	default:
		return false
	}
}

// hasGrown reports whether nodes have come to wait for something that is no part of what the canary tried.
func (o *Outcome) hasGrown() bool {
	isPastCanary := o.in.Pool.Stages.HasCanary() && !o.needsCanary()
	return isPastCanary && !revision.Includes(o.Rollout.Changes, o.in.changes()) && o.in.hasUntriedChange()
}

func (o *Outcome) needsCanary() bool {
	return o.in.Pool.Stages.HasCanary() && !o.Rollout.CanaryPassed && !o.Rollout.Returning
}

func (o *Outcome) needsPromotion() bool {
	return o.in.Pool.Stages.Manual && o.Rollout.Promoted != o.Revision && !o.Rollout.Returning
}

func (o *Outcome) isPromoted() bool {
	return o.in.Pool.Stages.PromotedRevision == o.Revision || o.in.Pool.Stages.PromotedToken == o.token()
}

// token is what a promotion by command must name. It never comes twice, so one that is left on the pool lets nothing else through.
func (o *Outcome) token() string {
	since := o.Rollout.StartedAt
	if stop := o.Rollout.Stop; stop != nil {
		since = stop.At
	}
	return fmt.Sprintf("%s-%d", o.Revision, since.UnixMicro())
}

func (o *Outcome) promote() {
	o.Rollout.Promoted = o.Revision
	o.note(sriovv1.EventRolloutPromoted, "Revision %s is promoted, and goes on in %s.", o.Revision, o.in.Pool)
}

func (o *Outcome) stop(cause sriovv1.Cause, format string, args ...any) {
	o.Rollout.Stop = &Stop{At: o.now, Cause: cause, Why: prose.Truncate(fmt.Sprintf(format, args...), 600)}
}

// liftStop reports whether the stop has ended.
func (o *Outcome) liftStop() bool {
	rollout := o.Rollout
	failed := o.in.Find(rollout.Stop.Failed)
	switch {
	case rollout.Batch == nil:
	case o.in.Pool.Stages.PromotedToken == o.token():
		o.promote()
		o.passBatch()
		rollout.Superseded = false // it is the present revision that is promoted
	case !o.isInPlace(rollout.Batch) && o.isSettled():
		if o.needsRetrial() {
			o.beginRetrial()
		} else {
			o.begin()
		}
	case failed == nil || !failed.isAtRest() || !failed.hasTaken(rollout.Batch.Turns[failed.Name()]):
		return false
	}
	o.Rollout.Stop = nil
	return true
}
