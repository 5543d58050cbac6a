package staging

import (
	"slices"

	sriovv1 "github.com/sriov-sluice/sluice/pkg/apis/sriovnetwork/v1"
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

// stoppedChanges groups the batch's nodes by what they were to try.
func (b *Batch) stoppedChanges() []sriovv1.StoppedChange {
	var changes []sriovv1.StoppedChange
	for _, name := range b.names() {
		marks := b.Turns[name].Changes
		i := slices.IndexFunc(changes, func(c sriovv1.StoppedChange) bool { return slices.Equal(c.Marks, marks) })
		if i < 0 {
			i, changes = len(changes), append(changes, sriovv1.StoppedChange{Marks: marks})
		}
		changes[i].Nodes = append(changes[i].Nodes, name)
	}
	return changes
}

// StaysStopped is Advance's judgement of a stop, for whoever has only the pool's status. Only Members and Find of the Input are read.
func StaysStopped(in *Input, status *sriovv1.RolloutStatus) bool {
	pending := in.changes()
	for _, stopped := range status.StoppedChanges {
		keepsIt := func(name string) bool {
			n := in.Find(name)
			return n != nil && revision.Includes(n.Wanted, stopped.Marks)
		}
		if slices.ContainsFunc(stopped.Nodes, keepsIt) || revision.Includes(pending, stopped.Marks) {
			return true
		}
	}
	return len(status.StoppedChanges) == 0
}
