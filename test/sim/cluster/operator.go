package cluster

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	"github.com/sriov-sluice/sluice/internal/deadline"
	sriovv1 "github.com/sriov-sluice/sluice/pkg/apis/sriovnetwork/v1"
	"github.com/sriov-sluice/sluice/pkg/policy"
	"github.com/sriov-sluice/sluice/pkg/protocol"
	"github.com/sriov-sluice/sluice/pkg/protocol/workload"
	"github.com/sriov-sluice/sluice/pkg/scheduler/decide"
	"github.com/sriov-sluice/sluice/pkg/scheduler/journal"
	"github.com/sriov-sluice/sluice/pkg/scheduler/ledger"
	"github.com/sriov-sluice/sluice/pkg/scheduler/pool"
)

// operator is one life of the scheduler. Like the real one it looks at a node only when something wakes it,
// so a wake-up that package decide forgets to ask for shows as a drain that never ends.
type operator struct {
	*simulation
	seen struct {
		nodes        *cache[*corev1.Node]
		states       *cache[*sriovv1.SriovNetworkNodeState]
		drains       *cache[*sriovv1.SriovNodeDrain]
		pools        *cache[*sriovv1.SriovNetworkPoolConfig]
		pods         *cache[*workload.Pod]
		budgets      *cache[*policyv1.PodDisruptionBudget]
		policies     *cache[*sriovv1.SriovNetworkNodePolicy]
		maintenances *cache[*maintenance]
	}
	poolSet    *pool.Set
	budgetSet  decide.Budgets
	singleNode bool

	// rules are what the last review made of the policies in reviewed.
	reviewing task
	reviewed  []*sriovv1.SriovNetworkNodePolicy
	rules     policy.Set

	ledger        *ledger.Ledger
	ledgerRetryAt time.Time
	// tookOver is true once the ledger has returned the claims.
	tookOver  bool
	admission task
	members   map[string]*decide.Member
	verdicts  map[string]decide.Verdict
	tallies   map[string]*decide.Tally
	workers   []*worker
}

// task is a key of a workqueue.
type task struct {
	queued bool
	timer  time.Time
	// writes are the requests that the pass in progress has yet to make. One that returns false ends it.
	writes []func() bool
}

func (t *task) wake(at time.Time) { t.timer = deadline.Earliest(t.timer, at) }

// run takes one step, and reports whether there was one.
func (t *task) run(now time.Time, begin func()) bool {
	switch {
	case len(t.writes) > 0:
		write := t.writes[0]
		t.writes = t.writes[1:]
		if !write() {
			t.writes, t.queued = nil, true
		}
	case !t.timer.IsZero() && !now.Before(t.timer):
		t.timer, t.queued = time.Time{}, true
	case t.queued:
		t.queued = false
		begin()
	default:
		return false
	}
	return true
}

func newOperator(s *simulation) *operator {
	o := &operator{simulation: s, members: map[string]*decide.Member{}}
	for _, h := range s.hosts {
		o.workers = append(o.workers, &worker{operator: o, name: h.name})
	}
	o.seen.nodes = newCache(&s.nodes, func(node *corev1.Node) {
		o.touchSpec(node.Name)
		if o.singleNode != (len(o.seen.nodes.objects) == 1) {
			o.reconsiderAll()
		}
	})
	o.seen.states = newCache(&s.states, func(state *sriovv1.SriovNetworkNodeState) { o.touchSpec(state.Name) })
	o.seen.drains = newCache(&s.drains, func(drain *sriovv1.SriovNodeDrain) { o.touch(drain.Spec.NodeName) })
	o.seen.pods = newCache(&s.pods, func(pod *workload.Pod) { o.touch(pod.NodeName) })
	o.seen.pools = newCache(&s.pools, func(*sriovv1.SriovNetworkPoolConfig) { o.reconsiderAll() })
	o.seen.budgets = newCache(&s.budgets, func(*policyv1.PodDisruptionBudget) {
		o.budgetSet, o.admission.queued = decide.NewBudgets(o.seen.budgets.objects), true
		for _, w := range o.workers {
			w.queued = w.queued || slices.ContainsFunc(w.jobs, func(j *job) bool { return j.result.Failures > 0 })
		}
	})
	o.seen.policies = newCache(&s.policies, func(*sriovv1.SriovNetworkNodePolicy) { o.reviewing.queued = true })
	o.seen.maintenances = newCache(&s.maintenances, func(m *maintenance) { o.touch(m.node) })
	o.budgetSet = decide.NewBudgets(o.seen.budgets.objects)
	o.elect()
	o.review()
	o.reconsiderAll()
	for _, w := range o.workers {
		w.reset(decide.Inherit(w.activeDrain()))
	}
	return o
}

func (o *operator) touch(node string) {
	for _, w := range o.workers {
		if w.name == node {
			w.queued, w.dirty, o.admission.queued = true, true, true
		}
	}
}

// touchSpec is touch, and wakes the renderer too.
func (o *operator) touchSpec(node string) {
	o.touch(node)
	o.reviewing.queued = o.reviewing.queued || o.hasRefusal()
	for _, w := range o.workers {
		w.rendering.queued = w.rendering.queued || w.name == node
	}
}

func (o *operator) reconsiderAll() {
	o.poolSet, o.singleNode = pool.NewSet(o.seen.pools.objects), len(o.seen.nodes.objects) == 1
	for _, w := range o.workers {
		o.touch(w.name)
	}
}

// deliver passes on some events of each watch whose bit in stalled is clear.
func (o *operator) deliver(stalled uint32) (delivered bool) {
	seen := &o.seen
	for i, deliver := range []func(int) bool{
		seen.nodes.deliver, seen.states.deliver, seen.drains.deliver, seen.pools.deliver,
		seen.pods.deliver, seen.budgets.deliver, seen.policies.deliver, seen.maintenances.deliver,
	} {
		delivered = stalled&(1<<i) == 0 && deliver(1+o.rand.IntN(6)) || delivered
	}
	return delivered
}

// work takes one step of any task, and reports whether one had a step to take.
func (o *operator) work() bool {
	tasks := 3*len(o.workers) + 2
	first := o.rand.IntN(tasks)
	for i := range tasks {
		if o.runTask((first + i) % tasks) {
			return true
		}
	}
	return false
}

func (o *operator) runTask(n int) bool {
	switch n {
	case 0:
		return o.admission.run(o.now, o.admit)
	case 1:
		return o.reviewing.run(o.now, o.review)
	}
	switch w := o.workers[(n-2)/3]; n % 3 {
	case 0:
		return w.run(o.now, w.sync)
	case 1:
		return w.rendering.run(o.now, w.render)
	default:
		return w.remove()
	}
}

func (o *operator) nextTimer() time.Time {
	next := o.admission.timer
	for _, w := range o.workers {
		next = deadline.Earliest(deadline.Earliest(next, w.timer), w.rendering.timer)
	}
	return next
}

func (o *operator) cluster() *decide.Cluster {
	return &decide.Cluster{
		Now: o.now, Namespace: "sluice", ResourcePrefix: prefix, Patience: decide.DefaultPatience,
		Pools: o.poolSet, Budgets: o.budgetSet, SingleNode: o.singleNode, Advertiser: protocol.BuiltInPlugin{},
		PodsOn: o.podsOn,
	}
}

func (o *operator) podsOn(node string) []*workload.Pod {
	return slices.DeleteFunc(slices.Clone(o.seen.pods.objects), func(pod *workload.Pod) bool { return pod.NodeName != node })
}

// answer is what became of a request.
type answer int

const (
	accepted answer = iota
	rejected
	// lost is a request with no reply. It may have had its effect.
	lost
)

// send makes a request over a network that may lose it, or its reply.
func (o *operator) send(effect func() bool) answer {
	switch {
	case o.faulty && o.chance(6):
		o.note("lost request", "")
		return lost
	case !effect():
		o.note("rejected", "")
		return rejected
	case o.faulty && o.chance(15):
		o.note("lost reply", "")
		return lost
	default:
		return accepted
	}
}

// snapshot brings the members up to date.
func (o *operator) snapshot(claims decide.Claims) *decide.Snapshot {
	snapshot := &decide.Snapshot{
		Cluster: o.cluster(), Members: o.members, Claims: claims, Previous: o.verdicts, Busy: map[string]bool{}, IsRendered: o.isRendered,
	}
	for _, w := range o.workers {
		m := o.members[w.name]
		if w.dirty || m != nil && !m.Stale.IsZero() && !o.now.Before(m.Stale) {
			w.dirty = false
			m = decide.Summarize(w.view(snapshot.Cluster))
		}
		delete(o.members, w.name)
		if m != nil {
			o.members[w.name] = m
			o.admission.wake(m.Stale)
		}
		snapshot.Busy[w.name] = w.busy
	}
	return snapshot
}

func (o *operator) admit() {
	ctx := context.Background()
	claims, err := o.readClaims(ctx)
	if errors.Is(err, ledger.ErrDeposed) {
		o.fail("leader: the holder of the Lease was deposed")
	}
	if err != nil {
		o.admission.queued = true
		return
	}
	o.tookOver = true
	snapshot := o.snapshot(claims)
	snapshot.LedgerRefusals = o.ledger.Refusals()
	snapshot.Stages = &decide.Stages{
		Revisions: o.rules.Revisions(o.seen.pools.objects, nil), Records: o.ledger.Rollouts(),
		UnsettledSince: decide.UnsettledSince(o.tallies), Workloads: seenWorkloads{o},
	}
	if o.BreakSnapshot != nil {
		o.BreakSnapshot(snapshot)
	}
	admission := decide.Admit(snapshot)
	o.promises.judged(snapshot, admission)

	store, drop := admission.LedgerWrites(snapshot)
	for _, name := range store {
		o.admission.writes = append(o.admission.writes, func() bool {
			o.note("claims", "pool %q %v", name, admission.Claims[name])
			return o.ledger.Store(ctx, name, admission.Claims[name], admission.RecordOf(name, snapshot)) == nil
		})
	}
	for _, name := range drop {
		o.admission.writes = append(o.admission.writes, func() bool { return o.ledger.Drop(ctx, name) == nil })
	}
	o.admission.writes = append(o.admission.writes, func() bool {
		for _, w := range o.workers {
			if verdict, judged := admission.Verdicts[w.name]; judged {
				previous, known := o.verdicts[w.name]
				w.queued = w.queued || !known || verdict.Differs(previous)
			}
		}
		o.verdicts, o.tallies = admission.Verdicts, admission.Tallies
		o.admission.wake(admission.Wake)
		return true
	})
}

func (w *worker) drainsOf() []*sriovv1.SriovNodeDrain {
	return slices.DeleteFunc(slices.Clone(w.seen.drains.objects), func(d *sriovv1.SriovNodeDrain) bool { return d.Spec.NodeName != w.name })
}

func (w *worker) activeDrain() *sriovv1.SriovNodeDrain { return journal.Active(w.drainsOf()) }
