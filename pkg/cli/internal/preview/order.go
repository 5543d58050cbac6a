package preview

import (
	"cmp"
	"math"
	"slices"

	sriovv1 "github.com/sriov-sluice/sluice/pkg/apis/sriovnetwork/v1"
	"github.com/sriov-sluice/sluice/pkg/cli/report"
	"github.com/sriov-sluice/sluice/pkg/scheduler/decide"
	"github.com/sriov-sluice/sluice/pkg/scheduler/journal"
	"github.com/sriov-sluice/sluice/pkg/scheduler/pool"
)

// queue makes a member ready for admission. A drain that has begun keeps its lead.
func (p *previewer) queue(view *decide.View, member *decide.Member) {
	member.Ticket = "preview"
	if view.Drain == nil || view.Drain.Spec.UserRequest != "" {
		return
	}
	folded := journal.Fold(view.Drain.Status.Journal)
	member.Since = folded.RequestedAt
	if folded.HoldsSlot {
		member.Priority = math.MaxInt
		p.draining = append(p.draining, view.Name)
	}
}

func (p *previewer) admit() *decide.Admission {
	return decide.Admit(&decide.Snapshot{Cluster: p.scheduling, Members: p.members, Shortages: p.shortages, RollingOut: p.RollingOut()})
}

// planWaves plays the rollout through the scheduler's admission, wave by wave. It supposes that drains take
// equally long, and that each budget recovers before the next wave.
func (p *previewer) planWaves() {
	nodes := map[string]*report.NodePlan{}
	for i := range p.out.Nodes {
		nodes[p.out.Nodes[i].Name] = &p.out.Nodes[i]
	}
	pools := p.rules.Pools.All()
	asItStands := p.admit()
	// A pause or a window delays the waves, but does not change them.
	p.rules.Pools.Paused = false
	for _, each := range pools {
		each.Paused = false
		each.Windows = nil
	}
	unheld := p.admit()

	var queues []*poolQueue
	for _, each := range pools {
		tally := unheld.Tallies[each.Name]
		q := &poolQueue{refusals: map[string]*sriovv1.JournalEntry{}, PoolPlan: report.PoolPlan{
			Name: each.Name, Members: tally.Members, Limit: tally.Limit, Hold: report.BlockerOf(asItStands.Tallies[each.Name].Block),
			Revision: p.rules.Revisions[each.Name].ID,
		}}
		for _, member := range tally.Waiting {
			if member.Pools[0] == each {
				q.add(each, member, verdictFor(member, asItStands, unheld), nodes[member.Name])
			}
		}
		if len(q.waiting)+len(q.Blocked)+len(q.forced) > 0 {
			p.planStages(q, each, nodes)
			queues = append(queues, q)
		}
	}
	for more := true; more; {
		more = p.nextWave(queues)
	}
	for _, q := range queues {
		p.out.Pools = append(p.out.Pools, q.finish(nodes))
	}
}

// verdictFor keeps a node blocked by the pool that it left, as the hold of its present pool does not show that.
func verdictFor(member *decide.Member, asItStands, unheld *decide.Admission) decide.Verdict {
	if verdict := asItStands.Verdicts[member.Name]; verdict.Block != nil && verdict.Block.Cause == sriovv1.CauseLeftPool {
		return verdict
	}
	return unheld.Verdicts[member.Name]
}

// poolQueue is one pool's queue.
type poolQueue struct {
	report.PoolPlan
	// waiting has the nodes of the present stage, best first, and later those of the stages to come.
	waiting []*decide.Member
	later   [][]*decide.Member
	// stranded has the nodes of earlier stages that got no slot, and refusals the last word on any node that was passed over.
	stranded []*decide.Member
	refusals map[string]*sriovv1.JournalEntry
	// forced has the nodes that a budget blocks, in a pool that deletes their pods after its timeout.
	forced []string
	// offered is how many of waiting are put before admission. Putting all of them, wave after wave,
	// would take time that grows with the square of the pool.
	offered int
}

func (q *poolQueue) add(of *pool.Pool, member *decide.Member, verdict decide.Verdict, node *report.NodePlan) {
	member.Waiting = false // until it is offered
	node.Blocker, node.Closed = report.BlockerOf(verdict.Block), verdict.Close
	switch {
	case verdict.Try:
		node.Blocker, node.Try = nil, true
		q.waiting = append(q.waiting, member)
	case verdict.Block == nil:
		q.waiting = append(q.waiting, member)
	case !verdict.BudgetSince.IsZero() && of.OnTimeout == sriovv1.TimeoutForce:
		node.Forced = true
		q.forced = append(q.forced, member.Name)
	default:
		q.Blocked = append(q.Blocked, member.Name)
	}
}

// nextWave admits what it can in every pool, and reports whether any got further.
func (p *previewer) nextWave(queues []*poolQueue) bool {
	admission := p.fillSlots(queues)
	gotFurther := false
	for _, q := range queues {
		gotFurther = q.takeWave(admission) || gotFurther
	}
	if gotFurther {
		return true
	}
	for _, q := range queues {
		gotFurther = q.nextStage() || gotFurther
	}
	return gotFurther
}

// takeWave reports whether the admission has any of the pool's nodes.
func (q *poolQueue) takeWave(admission *decide.Admission) bool {
	var wave []string
	for _, member := range q.waiting[:q.offered] {
		if verdict := admission.Verdicts[member.Name]; verdict.Admit {
			member.Waiting = false
			wave = append(wave, member.Name)
		} else {
			q.refusals[member.Name] = verdict.Block
		}
	}
	if len(wave) == 0 {
		return false
	}
	q.Waves = append(q.Waves, wave)
	q.waiting = slices.DeleteFunc(q.waiting, func(member *decide.Member) bool { return admission.Verdicts[member.Name].Admit })
	if len(q.waiting) == 0 {
		q.nextStage()
	}
	return true
}

// nextStage reports whether there is one.
func (q *poolQueue) nextStage() bool {
	if len(q.later) == 0 {
		return false
	}
	for _, member := range q.waiting {
		member.Waiting = false
	}
	q.stranded = append(q.stranded, q.waiting...)
	q.waiting, q.later, q.offered = q.later[0], q.later[1:], 0
	return true
}

// fillSlots offers the front of each queue to admission. While a slot is left over that a node further back
// may be able to use, it offers twice as many.
func (p *previewer) fillSlots(queues []*poolQueue) *decide.Admission {
	for {
		for _, q := range queues {
			q.offered = min(max(q.offered, q.Limit), len(q.waiting))
			for _, member := range q.waiting[:q.offered] {
				member.Waiting = true
			}
		}
		admission := p.admit()
		filled := true
		for _, q := range queues {
			slotLeft := len(admission.Tallies[q.Name].Draining) < q.Limit
			if slotLeft && q.offered < len(q.waiting) {
				q.offered *= 2
				filled = false
			}
		}
		if filled {
			return admission
		}
	}
}

func (q *poolQueue) finish(nodes map[string]*report.NodePlan) report.PoolPlan {
	// Forced drains start only after the pool's timeout.
	slices.Sort(q.forced)
	q.Waves = slices.AppendSeq(q.Waves, slices.Chunk(q.forced, max(q.Limit, 1)))
	for i, wave := range q.Waves {
		slices.Sort(wave)
		for _, name := range wave {
			nodes[name].Wave = i + 1
		}
	}
	for _, member := range slices.Concat(q.stranded, q.waiting) {
		q.Blocked = append(q.Blocked, member.Name)
		noSlot := &sriovv1.JournalEntry{Cause: sriovv1.CauseNoSlot, Message: "No slot would come free for the node."}
		nodes[member.Name].Blocker = report.BlockerOf(cmp.Or(q.refusals[member.Name], noSlot))
	}
	slices.Sort(q.Blocked)
	return q.PoolPlan
}
