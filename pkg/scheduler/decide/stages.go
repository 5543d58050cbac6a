package decide

import (
	"cmp"
	"reflect"
	"slices"
	"time"

	sriovv1 "github.com/sriov-sluice/sluice/pkg/apis/sriovnetwork/v1"
	"github.com/sriov-sluice/sluice/pkg/protocol"
	"github.com/sriov-sluice/sluice/pkg/scheduler/revision"
	"github.com/sriov-sluice/sluice/pkg/scheduler/staging"
)

// Stages is what admission needs for letting changes out in stages. Its maps are by pool.
type Stages struct {
	Revisions map[string]revision.Revision
	// Records are the stored ones.
	Records map[string]staging.Record
	// UnsettledSince is UnsettledSince of the last admission's tallies. A tally refers to its snapshot, so
	// holding those themselves would keep every admission there ever was in memory.
	UnsettledSince map[string]time.Time
	Workloads      staging.Workloads
}

// UnsettledSince is what one admission's stages pass on to the next.
func UnsettledSince(tallies map[string]*Tally) map[string]time.Time {
	since := map[string]time.Time{}
	for name, t := range tallies {
		if t.Stages != nil {
			since[name] = t.Stages.UnsettledSince
		}
	}
	return since
}

// Staged returns the member as stages see it. usesSlot counts a claim too.
func (m *Member) Staged(usesSlot bool) *staging.Node {
	active := usesSlot && !m.InMaintenance
	return &staging.Node{
		Object: m.Node, State: m.State, Marks: m.Marks, Priority: m.Priority, Victims: m.Victims,
		Waiting: m.Asks && !active, Active: active, Failed: m.Failed,
		Unanswered: m.Unanswered && !m.InMaintenance, Down: notReady(m.Node),
	}
}

// stagedNode returns nil for a node that does not exist.
func (a *admission) stagedNode(name string) *staging.Node {
	m := a.Members[name]
	if m != nil && a.staged[name] == nil {
		claimed, _ := a.out.Claims.of(m)
		staged := m.Staged(m.HoldsSlot || claimed)
		// A stopped pool may have lost its stages, and its members their marks with them.
		if own, record := m.Pools[0], a.Stages.Records[m.Pools[0].Name]; !own.Stages.Any() && record.IsStopped() && m.State != nil {
			staged.Marks = revision.MarksOf(m.State)
		}
		a.staged = withEntry(a.staged, name, staged)
	}
	return a.staged[name]
}

// advanceStages takes a pool's rollout as far as it can go before anything is admitted.
func (a *admission) advanceStages(t *Tally) {
	if a.Stages == nil {
		return
	}
	name := t.Pool.Name
	t.Record = a.Stages.Records[name]
	present, known := a.Stages.Revisions[name]
	if !known || a.poolFault(t.Pool) != nil {
		return
	}
	in := &staging.Input{
		Now: a.Now, Pool: t.Pool, Revision: present, Find: a.stagedNode, PodsOn: a.PodsOn, Workloads: a.Stages.Workloads,
		Patience:   a.Patience + a.Settle,
		Readiness:  func(node string) staging.Readiness { return a.readiness(t, a.Members[node]) },
		IsRendered: func(node string) bool { return a.isRendered(a.Members[node]) },
	}
	if t.Members == 0 {
		if t.Record.Rollout != nil && t.Record.Binds(t.Pool) && a.isRemembered(name) {
			t.Stages = staging.StandStill(t.Record, in)
		}
		return
	}
	for _, m := range t.members {
		if m.State != nil && !m.Delegated && isInStages(m, &t.Record) {
			in.Members = append(in.Members, a.stagedNode(m.Name))
		}
	}
	in.UnsettledSince = a.Stages.UnsettledSince[name]
	t.Stages = staging.Advance(t.Record, in)
	t.Stages.NoteHolds(a.Pools.Paused || t.Pool.Paused, cmp.Or(halt(t), &sriovv1.JournalEntry{}).Message)
	a.wake(t.Stages.Wake)
}

// isInStages leaves out a new node. One that only looks new, as its own drain has emptied it, keeps its turn.
func isInStages(m *Member, record *staging.Record) bool { return !m.New || record.HasTurn(m.Name) }

func (a *admission) isRendered(m *Member) bool {
	return a.IsRendered == nil || a.IsRendered(m.Node, m.State, a.Pools)
}

// readiness judges a node by the gates that concern it alone.
func (a *admission) readiness(t *Tally, m *Member) staging.Readiness {
	if m.InMaintenance {
		return staging.Blocked
	}
	if !m.Waiting {
		return staging.Recovering // its last drain is still ending
	}
	for _, gate := range []gate{
		requireWritableNode, requireOnePool, requireFormerPoolsConsent, requireEnoughVFs, requireDrainableNode,
		requireAnsweringAgent, requireBudgets, requireChangedHoldUp,
	} {
		result := gate(a, t, m)
		giveUpAt := result.budgetSince.Add(t.Pool.Timeout)
		switch {
		case result.passes(), result.try:
		case result.block == nil:
			return staging.Recovering
		case result.recovering && a.Now.Before(giveUpAt):
			a.wake(giveUpAt)
			return staging.Recovering
		default:
			return staging.Blocked
		}
	}
	return staging.Free
}

// requireStage passes a maintenance, and a node that has nothing yet for a change to break.
func requireStage(a *admission, t *Tally, m *Member) gateResult {
	if a.Stages == nil || !t.Record.Binds(t.Pool) || m.Source == protocol.SourceUser || m.New {
		return pass()
	}
	if t.Stages == nil {
		return queued(sriovv1.CauseStageUndecided) // the pool is newer than its revision
	}
	switch cause, message := t.Stages.Holds(a.stagedNode(m.Name)); cause {
	case "":
		return pass()
	case sriovv1.CauseStageUndecided:
		return queued(cause)
	default:
		return blocked(cause, "%s", message)
	}
}

// noteStarts completes the pool's record with the nodes that have slots.
func (a *admission) noteStarts(t *Tally) {
	if t.Stages == nil {
		return
	}
	for _, name := range t.Draining {
		m := a.Members[name]
		if next := m.Successor; next != nil && a.out.Verdicts[name].Admit {
			m = next
		}
		if !m.InMaintenance && isInStages(m, &t.Stages.Record) && slices.Contains(m.Pools, t.Pool) {
			t.Stages.Start(m.Staged(true))
		}
	}
	t.recordChanged = !reflect.DeepEqual(t.Record, t.Stages.Record)
	t.Record = t.Stages.Record
}

// yieldToStage gives the node back if its request has come to be for another change than its stage let through, and reports
// whether it did. An agent keeps a request up to date until it sees the drain begin.
func (d *drain) yieldToStage() bool {
	admitted, asked := d.journal.Goal, d.request.Goal
	if !d.pool().Stages.Any() || admitted == "" || asked == "" || admitted == asked || d.awaitsAnswers() {
		return false
	}
	d.recordRemovals()
	d.giveBack(entry(sriovv1.EventDrainTimedOut, sriovv1.CauseBackoff,
		"The node returns to service and its slot is freed, as its spec changed just as it was admitted."))
	return true
}
