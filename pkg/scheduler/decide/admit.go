package decide

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/sriov-sluice/sluice/internal/deadline"
	sriovv1 "github.com/sriov-sluice/sluice/pkg/apis/sriovnetwork/v1"
	"github.com/sriov-sluice/sluice/pkg/scheduler/pool"
	"github.com/sriov-sluice/sluice/pkg/scheduler/staging"
)

// MachinePool is an OpenShift MachineConfigPool.
type MachinePool struct {
	// Updating is true while it is rolling out a configuration, and so rebooting nodes itself.
	Updating bool
	Paused   bool
	// Ours is true if it was paused for a drain.
	Ours bool
	// Refusal quotes the API server if it refuses to pause or resume the pool.
	Refusal string
}

// Snapshot is what admission decides from.
type Snapshot struct {
	*Cluster
	Members map[string]*Member
	Claims  Claims
	// Stages is nil where they are to be left out.
	Stages *Stages
	// RollingOut stands in for them there. It names the pools that are in the middle of their stages.
	RollingOut []string
	// LedgerRefusals quotes, for each pool whose claims cannot be stored, why not.
	LedgerRefusals map[string]string
	// Previous has the verdicts of the last admission, if any.
	Previous map[string]Verdict
	// Busy has the nodes that are being written to, whose summaries may already be out of date.
	Busy         map[string]bool
	MachinePools map[string]MachinePool
	Shortages    Shortages
	// SchemaProblem, if set, blocks every request.
	SchemaProblem string
	// IsRendered reports whether a state's spec follows from the present policies. If it is nil, all do.
	IsRendered func(*corev1.Node, *sriovv1.SriovNetworkNodeState, *pool.Set) bool
}

// Admission is the answer to every request.
type Admission struct {
	Verdicts map[string]Verdict
	// Claims must be stored before any verdict is acted on.
	Claims Claims
	// Pause has the MachineConfigPools that must be paused before that. Any other may be resumed.
	Pause   map[string]bool
	Tallies map[string]*Tally
	// LacksRoom is true if a request is blocked as its pods fit nowhere else, so that any pod that leaves may matter.
	LacksRoom bool
	// Wake is when to decide again if nothing else happens, or zero.
	Wake time.Time

	// mustStore has the pools whose ledgers hold a claim that was dropped before it lapsed.
	mustStore map[string]bool
}

// admission is one Admission in the making.
type admission struct {
	*Snapshot
	out   *Admission
	gates []gate
	// spent is what admitted drains are about to take from each budget.
	spent    Spending
	landings landings
	// inDrain counts the slots in use across all pools, and reserved those that are kept as a Tally's are.
	inDrain, reserved int
	// trying is the member that is being judged for a try, or nil.
	trying *Member
	// staged has the members as stages see them. Each is added when it is first needed.
	staged map[string]*staging.Node
}

// Admit hands out the free slots of every pool.
func Admit(s *Snapshot) *Admission {
	a := &admission{Snapshot: s, gates: gates(), spent: Spending{}, out: &Admission{
		Verdicts: make(map[string]Verdict, len(s.Previous)), Claims: Claims{}, Pause: map[string]bool{}, Tallies: map[string]*Tally{},
	}}
	a.landings.Cluster = s.Cluster
	pools := s.Pools.All()
	for _, p := range pools {
		a.out.Tallies[p.Name] = newTally(p)
	}
	a.keepClaims()
	for _, m := range s.Members {
		a.count(m)
	}
	var tallies []*Tally
	for _, p := range pools {
		tallies = append(tallies, a.out.Tallies[p.Name])
		a.judgePool(a.out.Tallies[p.Name])
	}
	a.answerRequests(tallies)
	for _, t := range tallies {
		a.recallClaims(t) // recall.go
		a.admitTry(t)     // try.go
		a.noteStarts(t)   // stages.go
		a.markWaiting(t)  // waiting.go
	}
	return a.out
}

// Waits counts a pool's requests that were not admitted, by cause.
func (a *Admission) Waits(t *Tally) map[sriovv1.Cause]int {
	counts := map[sriovv1.Cause]int{}
	for _, m := range t.Waiting {
		if verdict := a.Verdicts[m.Name]; !verdict.Admit {
			counts[cmp.Or(verdict.blockCause(), verdict.Wait)]++
		}
	}
	return counts
}

func (a *admission) wake(at time.Time) { a.out.Wake = deadline.Earliest(a.out.Wake, at) }

// count adds a node to the tallies, and accounts for a slot that it already has.
func (a *admission) count(m *Member) {
	claimed, current := a.out.Claims.of(m)
	usesSlot := m.HoldsSlot || claimed
	for _, p := range m.Pools {
		a.out.Tallies[p.Name].add(m, usesSlot)
	}
	a.landings.add(m)
	if current {
		a.repeatAdmission(m)
	}
	if usesSlot {
		a.spend(m)
	}
	if usesSlot && !m.Slotless {
		a.inDrain++
	}
}

// repeatAdmission stands by a claim that is not yet journaled. It may be the last leader's.
func (a *admission) repeatAdmission(m *Member) {
	verdict := a.Previous[m.Name]
	if !verdict.Admit || verdict.Ticket != m.Ticket {
		p := m.Pools[0]
		verdict = Verdict{Ticket: m.Ticket, Admit: true, Slot: max(1, len(a.out.Claims[p.Name])), Limit: a.limitOf(p)}
		verdict.Goal = a.out.Claims.goalOf(m)
		verdict.Try = a.mayTry(m, a.lookAhead(m).block)
	}
	t := a.out.Tallies[m.Pools[0].Name]
	t.claimants = append(t.claimants, m)
	t.hasTry = t.hasTry || verdict.Try
	a.out.Verdicts[m.Name] = verdict
}

func (a *admission) limitOf(p *pool.Pool) int {
	members := 0
	for _, m := range a.Members {
		if slices.Contains(m.Pools, p) {
			members++
		}
	}
	return p.Limit(members)
}

// spend accounts for what a node that has a slot is going to need.
func (a *admission) spend(m *Member) {
	for _, pod := range m.Victims {
		a.spent.Add(a.Budgets.Rule(pod, nil))
	}
	if m.MachinePool != "" && !m.Delegated && !m.SparesMachinePool {
		a.out.Pause[m.MachinePool] = true
	}
}

// judgePool works out what holds a whole pool, and answers the requests that need no slot of their own.
func (a *admission) judgePool(t *Tally) {
	t.Limit = t.Pool.Limit(t.Members)
	for _, names := range [][]string{t.Draining, t.Failed, t.Unavailable} {
		slices.Sort(names)
	}
	t.Block = a.poolBlock(t)
	a.advanceStages(t)

	slices.SortFunc(t.successors, a.byRank)
	for _, m := range t.successors {
		verdict := a.judge(t, m)
		if verdict.Admit {
			a.spend(m)
		}
		a.out.Verdicts[m.Name] = verdict
	}
}

func (a *admission) byRank(x, y *Member) int { return Compare(x, y, a.Now) }

// answerRequests answers the best first: pool by pool or, under a limit across all pools, in one queue.
func (a *admission) answerRequests(tallies []*Tally) {
	if _, limited := a.Pools.Limit(len(a.Members)); limited {
		var queue []*Member
		for _, t := range tallies {
			queue = append(queue, t.Waiting...)
		}
		slices.SortFunc(queue, a.byRank)
		for _, m := range slices.Compact(queue) {
			for _, p := range m.Pools {
				a.out.Verdicts[m.Name] = a.answer(a.out.Tallies[p.Name], m)
			}
		}
		return
	}
	for _, t := range tallies {
		// Sorting is most of a large pool's cost, and the order matters only if there is a slot to give.
		if len(t.Draining) < t.Limit && (t.Block == nil || t.hasExempt) {
			slices.SortFunc(t.Waiting, a.byRank)
		}
		for _, m := range t.Waiting {
			a.out.Verdicts[m.Name] = a.answer(t, m)
		}
	}
}

// answer judges a request that needs a slot, and enters the verdict in the tally.
func (a *admission) answer(t *Tally, m *Member) Verdict {
	verdict := a.judge(t, m)
	if verdict.Wait == sriovv1.CauseNoJournal && !m.Slotless {
		t.reserved++
		a.reserved++
	}
	switch {
	case verdict.Admit:
		a.claim(t, m, &verdict)
	case verdict.Block != nil:
		t.Blocked = append(t.Blocked, m.Name)
	default:
		t.Queued++
		// Resuming between two drains would let the pool start an update that the rest must wait out.
		if a.MachinePools[m.MachinePool].Ours {
			a.out.Pause[m.MachinePool] = true
		}
	}
	return verdict
}

// claim gives an admitted request its slot.
func (a *admission) claim(t *Tally, m *Member, verdict *Verdict) {
	t.admit(m)
	a.out.Claims.add(t.Pool.Name, m.Name, claimOf(m))
	a.spend(m)
	if !m.Slotless {
		a.inDrain++
		verdict.Slot, verdict.Limit = len(t.Draining), t.Limit
	}
}

// judge takes a request through the gates.
func (a *admission) judge(t *Tally, m *Member) Verdict {
	verdict := Verdict{Ticket: m.Ticket, Goal: m.Goal}
	// That clock runs on while an earlier gate holds the request. Otherwise it would start again at each free slot, which another takes.
	if previous := a.Previous[m.Name]; previous.Ticket == m.Ticket && !previous.OutdatedSince.IsZero() && isForEarlierSpec(m) {
		verdict.OutdatedSince = previous.OutdatedSince
	}
	// So does this one, or two silent nodes would take the canary's place from each other for ever.
	if previous := a.Previous[m.Name]; previous.Ticket == m.Ticket && m.Unanswered {
		verdict.UnansweredSince = previous.UnansweredSince
	}
	for _, gate := range a.gates {
		result := gate(a, t, m)
		if result.block != nil {
			verdict.Block, verdict.BudgetSince, verdict.Try = result.block, result.budgetSince, result.try
		}
		if !result.outdatedSince.IsZero() {
			verdict.OutdatedSince = result.outdatedSince
		}
		if !result.unansweredSince.IsZero() {
			verdict.UnansweredSince = result.unansweredSince
		}
		verdict.Wait = result.wait
		if !result.passes() {
			return verdict
		}
	}
	verdict.Admit = true
	return verdict
}
