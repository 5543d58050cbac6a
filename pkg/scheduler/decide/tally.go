package decide

import (
	"fmt"
	"math"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sriov-sluice/sluice/internal/conditions"
	"github.com/sriov-sluice/sluice/internal/prose"
	sriovv1 "github.com/sriov-sluice/sluice/pkg/apis/sriovnetwork/v1"
	"github.com/sriov-sluice/sluice/pkg/scheduler/pool"
	"github.com/sriov-sluice/sluice/pkg/scheduler/staging"
)

// Tally is how one pool stands. Its lists are of node names.
type Tally struct {
	Pool           *pool.Pool
	Members, Limit int
	// Waiting has the members that asked for a slot. Unless admitted, each is Queued or Blocked.
	Waiting []*Member
	Queued  int
	Blocked []string
	// Draining has the nodes that use a slot, and Overdue those that have for too long.
	Draining, Overdue []string
	// Unavailable has the nodes that use a slot without a drain, under countUnavailable.
	Unavailable []string
	Failed      []string
	Behind      []string
	// Block says why the pool admits nothing, or is nil.
	Block *sriovv1.JournalEntry

	// Stages is how its rollout stands, and Record what is to be stored of that. Stages may be nil.
	Stages *staging.Outcome
	Record staging.Record

	recordChanged bool
	members       []*Member
	// hasTry is true while a try runs, and hasExempt if some request may pass Block.
	hasTry, hasExempt bool
	// successors are the requests to which an ending drain could pass its slot.
	successors []*Member
	// claimants are the members whose claims are not yet journaled.
	claimants []*Member
	// refused are the members about which a write is refused.
	refused []*Member
	// reserved counts the slots kept for requests whose journals are still being opened, or by claims that are being dropped.
	reserved int
	// topUnanswered is the highest priority of a member that has yet to answer its spec.
	topUnanswered int
}

func newTally(p *pool.Pool) *Tally { return &Tally{Pool: p, topUnanswered: math.MinInt} }

func (t *Tally) add(m *Member, usesSlot bool) {
	t.Members++
	t.members = append(t.members, m)
	t.hasTry = t.hasTry || m.Trying
	t.hasExempt = t.hasExempt || m.Waiting && (m.New || m.InMaintenance)
	switch {
	case usesSlot && m.Slotless && m.InMaintenance:
	case usesSlot && m.Slotless:
		t.Behind = append(t.Behind, m.Name)
	case usesSlot:
		t.Draining = append(t.Draining, m.Name)
	case m.Waiting:
		t.Waiting = append(t.Waiting, m)
	}
	if m.Successor != nil {
		successor := *m.Successor
		successor.MachinePool = m.MachinePool
		t.successors = append(t.successors, &successor)
	}
	if !usesSlot && m.Unavailable && t.Pool.CountUnavailable {
		t.Unavailable = append(t.Unavailable, m.Name)
	}
	if m.Refusal != nil {
		t.refused = append(t.refused, m)
	}
	if m.Overdue {
		t.Overdue = append(t.Overdue, m.Name)
	}
	if m.Failed {
		t.Failed = append(t.Failed, m.Name)
	}
	if m.Behind && !m.InMaintenance && !m.Slotless {
		t.Behind = append(t.Behind, m.Name)
	}
	if m.Unanswered && !m.Delegated {
		t.topUnanswered = max(t.topUnanswered, m.Priority)
	}
}

// freeSlots counts the slots within the limit that a member could be admitted to.
func (t *Tally) freeSlots(m *Member) int {
	free := t.Limit - len(t.Draining)
	if t.Pool.CountUnavailable && m.Unavailable {
		return free // it is down already, so draining it takes nothing more away
	}
	return free - len(t.Unavailable)
}

func (t *Tally) admit(m *Member) {
	if m.Slotless {
		t.Behind = append(t.Behind, m.Name)
		return
	}
	t.Draining = append(t.Draining, m.Name)
	t.Unavailable = slices.DeleteFunc(t.Unavailable, func(name string) bool { return name == m.Name })
}

// Halted reports whether failures, or a stage, have stopped the pool.
func (t *Tally) Halted() bool { return t.haltMessage() != "" }

func (t *Tally) haltMessage() string {
	switch {
	case t.stage() == sriovv1.StageStopped:
		return t.Record.Halt
	case t.Block != nil && t.Block.Cause == sriovv1.CauseHalted:
		return t.Block.Message
	default:
		return ""
	}
}

// stage is empty in a pool that has none.
func (t *Tally) stage() sriovv1.Stage {
	if t.Stages == nil || !t.Stages.Binds(t.Pool) {
		return ""
	}
	return t.Stages.Stage()
}

// isAdmitting is false while the pool waits for a person or a window.
func (t *Tally) isAdmitting() bool {
	return t.Block == nil && t.stage() != sriovv1.StageStopped && t.stage() != sriovv1.StageAwaitingPromotion
}

// Status is the pool's status, given its present conditions.
func (t *Tally) Status(existing []metav1.Condition, now time.Time) sriovv1.SriovNetworkPoolConfigStatus {
	ready := conditions.True(sriovv1.ConditionReady, sriovv1.ReasonApplied, "No member has a change outstanding.")
	if reason, message := t.unready(); reason != "" {
		ready = conditions.False(sriovv1.ConditionReady, reason, message)
	}
	status := sriovv1.SriovNetworkPoolConfigStatus{
		ObservedGeneration: t.Pool.Generation, Members: t.Members, Limit: t.Limit,
		Queued: t.Queued, Blocked: len(t.Blocked), Draining: len(t.Draining), Failed: len(t.Failed),
		Conditions: conditions.Set(existing, t.Pool.Generation, now, ready, t.matched()),
	}
	status.Conditions = conditions.WithProgress(status.Conditions, now, sriovv1.ReasonProgressing, sriovv1.ReasonBlocked)
	if t.Stages != nil {
		status.Rollout = t.Stages.Status()
	}
	return status
}

func (t *Tally) matched() metav1.Condition {
	if t.Pool.OffloadRole != "" {
		return conditions.True(sriovv1.ConditionMatched, sriovv1.ReasonMatched, "The pool only asks for hardware offload.")
	}
	if t.Members == 0 {
		return conditions.False(sriovv1.ConditionMatched, sriovv1.ReasonNoMatch,
			"The pool has no member, so its rules apply to no node. Check its nodeSelector.")
	}
	return conditions.True(sriovv1.ConditionMatched, sriovv1.ReasonMatched, "The pool has members.")
}

func (t *Tally) unready() (reason, message string) {
	nodes := func(names []string) string { return prose.Named("node", slices.Sorted(slices.Values(names))) }
	switch {
	case t.Pool.OffloadRole == "master":
		return sriovv1.ReasonInvalid, "spec.ovsHardwareOffloadConfig.name: the control plane's nodes get no hardware offload."
	case t.Pool.Err != nil:
		return sriovv1.ReasonInvalid, fmt.Sprintf("No drain starts: %v.", t.Pool.Err)
	case t.Halted():
		return sriovv1.ReasonHalted, t.haltMessage()
	case len(t.refused) > 0:
		return sriovv1.ReasonBlocked, t.refusalsMessage()
	case len(t.Overdue) > 0:
		return sriovv1.ReasonBlocked, fmt.Sprintf(
			"The change is stuck or overdue on %s. Each keeps its slot until it is back in service or its Node is deleted.",
			nodes(t.Overdue))
	case t.Block != nil && len(t.Blocked) > 0:
		return sriovv1.ReasonBlocked, t.Block.Message
	case len(t.Draining) == 0 && t.waitsForStage():
		return sriovv1.ReasonProgressing, t.Stages.Status().Message
	case len(t.Draining) > 0:
		return sriovv1.ReasonProgressing, fmt.Sprintf(
			"Draining %s; %d queued, %d blocked.", nodes(t.Draining), t.Queued, len(t.Blocked))
	case len(t.Blocked) > 0:
		return sriovv1.ReasonBlocked, fmt.Sprintf("The drain is blocked on %s. Each one's SriovNodeDrain says why.", nodes(t.Blocked))
	case t.Queued > 0:
		return sriovv1.ReasonProgressing, prose.Count(t.Queued, "node") + " queued."
	case len(t.Failed) > 0:
		return sriovv1.ReasonFailed, fmt.Sprintf("The change failed on %s.", nodes(t.Failed))
	case len(t.Behind) > 0:
		return sriovv1.ReasonProgressing, fmt.Sprintf(
			"Waiting for %s. Each one's SriovNetworkNodeState says for what.", nodes(t.Behind))
	default:
		return "", ""
	}
}

// waitsForStage reports whether it is the stage that holds the rollout, rather than a node.
func (t *Tally) waitsForStage() bool {
	stage := t.stage()
	return stage == sriovv1.StageSoak || stage == sriovv1.StageAwaitingPromotion || stage != "" && len(t.Stages.Amiss) > 0
}
