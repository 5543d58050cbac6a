package staging

import (
	"slices"

	sriovv1 "github.com/sriov-sluice/sluice/pkg/apis/sriovnetwork/v1"
	"github.com/sriov-sluice/sluice/pkg/scheduler/pool"
	"github.com/sriov-sluice/sluice/pkg/scheduler/revision"
)

// OnTrial returns the addresses of a node's PFs whose change the present stage has yet to find healthy. state may be nil.
func (r *Record) OnTrial(state *sriovv1.SriovNetworkNodeState) []string {
	if state == nil || r.Rollout == nil || r.Rollout.Batch == nil {
		return nil
	}
	turn := r.Rollout.Batch.Turns[state.Name]
	if !turn.Started {
		return nil
	}
	return revision.PFsMarked(state, turn.Changes)
}

// IsStopped reports whether a canary or a domain has stopped the rollout.
func (r *Record) IsStopped() bool { return r.Rollout != nil && r.Rollout.Stop != nil }

// Binds reports whether a pool's nodes wait for their stage. A stop outlasts the settings that led to it, as reverting the
// commit that added them must not send the stopped change to every node.
func (r *Record) Binds(p *pool.Pool) bool { return p.Stages.Any() || r.IsStopped() }

// changesOnTrial groups a batch's turns by what they were to try. It names no node that has since been deleted.
func (in *Input) changesOnTrial(batch *Batch) []sriovv1.StoppedChange {
	var changes []sriovv1.StoppedChange
	for _, name := range batch.names() {
		turn := batch.Turns[name]
		i := slices.IndexFunc(changes, func(c sriovv1.StoppedChange) bool { return slices.Equal(c.Marks, turn.Changes) })
		if i < 0 {
			i = len(changes)
			changes = append(changes, sriovv1.StoppedChange{Marks: turn.Changes})
		}
		if n := in.Find(name); n != nil && n.Object.UID == turn.UID {
			changes[i].Nodes = append(changes[i].Nodes, name)
		}
	}
	return changes
}

func (o *Outcome) noteStoppedChanges() {
	if o.IsStopped() && o.Rollout.Batch != nil {
		o.stoppedChanges = o.in.changesOnTrial(o.Rollout.Batch)
	}
}

// asksForAny reports whether one of the changes is still asked for, of a node whose turn it was or of a member that waits.
// If there are none, nothing was taken away either.
func (in *Input) asksForAny(changes []sriovv1.StoppedChange) bool {
	pending := in.changes()
	for _, change := range changes {
		keepsIt := func(name string) bool {
			n := in.Find(name)
			// A node that has moved to a pool without stages has no Marks.
			return n != nil && n.State != nil && revision.Includes(revision.MarksOf(n.State).Wanted, change.Marks)
		}
		if revision.Includes(pending, change.Marks) || slices.ContainsFunc(change.Nodes, keepsIt) {
			return true
		}
	}
	return len(changes) == 0
}

// StaysStopped is Advance's judgement of a stop, for whoever has only the pool's status. Only Members and Find of the Input are read.
func StaysStopped(in *Input, status *sriovv1.RolloutStatus) bool {
	return in.asksForAny(status.StoppedChanges)
}
