package staging

import (
	"maps"
	"slices"
	"time"

	sriovv1 "github.com/sriov-sluice/sluice/pkg/apis/sriovnetwork/v1"
)

// maxWorkloads bounds those that one batch waits for, and so the size of the record.
const maxWorkloads = 1000

// mayOpen reports whether a batch can begin. It goes alone, so drains from before it must have ended.
func (o *Outcome) mayOpen() bool {
	return len(o.in.waiting()) > 0 && !o.in.any(func(n *Node) bool { return n.Active && n.isStaged() })
}

func (o *Outcome) openCanary() bool {
	if !o.mayOpen() {
		return false
	}
	batch := &Batch{Canaries: o.in.Pool.Stages.Canaries(len(o.in.waiting()))}
	// What the last canary broke has to come back under this one.
	if inherited := o.Rollout.Inherited; inherited != nil {
		batch.Workloads = maps.Clone(inherited.Workloads)
	}
	o.Rollout.Batch, o.Rollout.Changes = batch, o.in.changes()
	o.fillCanaries()
	o.Rollout.Inherited = nil
	return false
}

func (o *Outcome) openDomain() bool {
	if o.mayOpen() {
		o.Rollout.Batch = &Batch{Domain: o.in.nextDomain()}
	}
	return false
}

func (o *Outcome) passBatch() {
	o.Rollout.CanaryPassed = o.Rollout.CanaryPassed || o.Rollout.Batch.isCanary()
	o.Rollout.Batch = nil
}

// has reports whether it is a node's turn.
func (o *Outcome) has(n *Node) bool {
	switch batch := o.Rollout.Batch; {
	case o.Rollout.Superseded:
		return n.Active && batch.Turns[n.Name()].Started
	case batch.isCanary():
		return batch.Turns[n.Name()].Changes != nil
	default:
		return o.in.domainOf(n) == batch.Domain
	}
}

// Start notes a node that has a slot, and how many Ready pods the workloads have whose pods it is to remove.
func (o *Outcome) Start(n *Node) {
	if o.Rollout == nil || o.Rollout.Batch == nil || !n.isStaged() || !o.has(n) {
		return
	}
	batch := o.Rollout.Batch
	isNew := !batch.Turns[n.Name()].Started
	if isNew {
		turn := n.turn()
		turn.Started = true
		batch.setTurn(n.Name(), turn)
	}
	batch.WaitingSince = time.Time{}
	for _, pod := range n.Victims {
		key := pod.WorkloadKey()
		before, known := batch.Workloads[key]
		if known && isNew {
			batch.Workloads[key] = max(before, o.in.Workloads.Ready(key))
		}
		// A pod may name any owner. Only one that exists is followed, and so has a name of bounded size.
		if known || key == "" || o.in.Workloads.Wanted(key) == 0 || len(batch.Workloads) >= maxWorkloads {
			continue
		}
		if batch.Workloads == nil {
			batch.Workloads = map[string]int{}
		}
		batch.Workloads[key] = o.in.Workloads.Ready(key)
	}
}

// followBatch reports whether the batch has ended.
func (o *Outcome) followBatch() bool {
	batch, stages := o.Rollout.Batch, &o.in.Pool.Stages
	// The pool's stages may be edited in the middle of one.
	if batch.isCanary() != o.needsCanary() || !batch.isCanary() && stages.TopologyKey == "" {
		o.Rollout.Batch = nil
		return true
	}
	o.followTurns()
	if o.Rollout.Stop != nil {
		return false
	}
	if !batch.SoakSince.IsZero() {
		return o.soak()
	}
	takesCanaries := batch.isCanary() && !o.Rollout.Superseded
	if takesCanaries {
		o.fillCanaries()
	}

	best, anyWaits := o.bestReadiness()
	changed := o.changed()
	switch {
	case best == Free, o.in.any(func(n *Node) bool { return n.Active && o.has(n) }):
		return false
	case len(changed) == 0 && !anyWaits:
		o.Rollout.Batch = nil
		return true
	case len(changed) > 0 && !o.Rollout.Returning && !o.isHealthy(), best == Recovering:
		return false
	case takesCanaries && o.replaceBlockedCanaries():
		return false
	case len(changed) == 0:
		if !batch.isCanary() {
			batch.Domain = o.in.nextDomain()
		}
		return false
	case o.Rollout.Returning:
		o.passBatch()
		return true
	}
	batch.SoakSince = o.now
	return o.soak()
}

// followTurns stops the rollout for a canary that has failed or is gone, and drops the turns that will prove nothing.
func (o *Outcome) followTurns() {
	batch := o.Rollout.Batch
	for _, name := range batch.names() {
		turn, n := batch.Turns[name], o.in.Find(name)
		gone := n == nil || n.Object.UID != turn.UID
		switch {
		case gone && batch.isCanary():
			o.stop(sriovv1.CauseHalted, "its canary %s was deleted", name)
		case !gone && n.Failed && batch.isCanary():
			o.stop(sriovv1.CauseHalted, "the change failed on its canary %s", name)
			o.Rollout.Stop.Failed = name
		case gone, n.Failed:
			delete(batch.Turns, name) // maxFailures judges a failure in a domain
		case !turn.Started && !slices.Contains(o.in.Members, n):
			delete(batch.Turns, name) // it has left the pool
		case n.isAtRest() && !n.hasTaken(turn):
			delete(batch.Turns, name) // it took its request back
		case n.Waiting && turn.Started && !n.hasTaken(turn):
			turn.Started = false // it has lost its slot, and its workloads are counted again when it gets another
			batch.setTurn(name, turn)
		}
	}
}

// bestReadiness is that of the batch's waiting node which is nearest to starting.
func (o *Outcome) bestReadiness() (best Readiness, anyWaits bool) {
	best = Blocked
	for _, n := range o.in.waiting() {
		if best != Free && o.has(n) {
			best, anyWaits = min(best, o.in.Readiness(n.Name())), true
		}
	}
	return best, anyWaits
}

// changed returns the nodes that have had their turn. One may since have asked for something else, such as a repair.
func (o *Outcome) changed() []*Node {
	var nodes []*Node
	for _, name := range o.Rollout.Batch.names() {
		turn, n := o.Rollout.Batch.Turns[name], o.in.Find(name)
		if turn.Started && (!n.isOutstanding() || n.hasTaken(turn)) {
			nodes = append(nodes, n)
		}
	}
	return nodes
}

// soak reports whether the soak has ended well. If the batch is not healthy at its end, another begins once it is.
func (o *Outcome) soak() bool {
	batch := o.Rollout.Batch
	if !o.reached(batch.SoakSince.Add(o.in.Pool.Stages.Soak)) {
		return false
	}
	if !o.isHealthy() {
		batch.SoakSince = time.Time{}
		return false
	}
	o.passBatch()
	return true
}
