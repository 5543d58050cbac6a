package staging

import (
	"cmp"
	"maps"
	"slices"

	"github.com/sriov-sluice/sluice/pkg/scheduler/revision"
)

// ChooseCanaries adds to the chosen nodes until there are that many, or no candidate is left.
//
// It goes by priority. Then it prefers a node that was a canary before, whose workloads are at risk already, a node on which
// the change removes a pod, as that puts the new VFs to use, and a card model that no canary has yet. A DaemonSet's pod counts
// for less than another, since a probe runs on every node.
func ChooseCanaries(count int, chosen, candidates []*Node, wasCanary func(*Node) bool) []*Node {
	candidates = slices.Clone(candidates)
	rank := func(a, b *Node) int {
		return cmp.Or(cmp.Compare(b.Priority, a.Priority), trueFirst(wasCanary(a), wasCanary(b)),
			trueFirst(a.movesWorkload(), b.movesWorkload()), trueFirst(len(a.Victims) > 0, len(b.Victims) > 0))
	}
	slices.SortFunc(candidates, func(a, b *Node) int {
		return cmp.Or(rank(a, b), cmp.Compare(len(a.Victims), len(b.Victims)), cmp.Compare(a.Name(), b.Name()))
	})
	var models []string
	for _, n := range chosen {
		models = append(models, n.Models...)
	}
	allCovered := false
	for len(chosen) < count && len(candidates) > 0 {
		next := 0
		if !allCovered {
			uncovered := slices.IndexFunc(candidates, func(n *Node) bool { return !revision.Includes(models, n.Models) })
			allCovered = uncovered < 0
			if !allCovered && candidates[uncovered].Priority == candidates[0].Priority {
				next = uncovered
			}
		}
		chosen = append(chosen, candidates[next])
		models = append(models, candidates[next].Models...)
		candidates = slices.Delete(candidates, next, next+1)
	}
	return chosen
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	default:
		return 1
	}
}

// freeCandidates returns the waiting nodes that are no canaries, and could start.
func (o *Outcome) freeCandidates() []*Node {
	return slices.DeleteFunc(o.in.waiting(), func(n *Node) bool { return o.has(n) || o.in.Readiness(n.Name()) != Free })
}

// fillCanaries makes up their number. If every node is blocked, it takes blocked ones, so that it is someone's turn.
func (o *Outcome) fillCanaries() {
	batch := o.Rollout.Batch
	if len(batch.Turns) < batch.Canaries {
		o.addCanaries(o.freeCandidates())
	}
	if len(batch.Turns) == 0 {
		o.addCanaries(o.in.waiting())
	}
}

func (o *Outcome) addCanaries(candidates []*Node) {
	batch, inherited := o.Rollout.Batch, cmp.Or(o.Rollout.Inherited, &Batch{})
	var present []*Node
	for _, name := range batch.names() {
		present = append(present, o.in.Find(name))
	}
	wasCanary := func(n *Node) bool { return inherited.Turns[n.Name()].Started }
	for _, n := range ChooseCanaries(batch.Canaries, present, candidates, wasCanary)[len(present):] {
		batch.setTurn(n.Name(), n.turn())
	}
}

// replaceBlockedCanaries is for when all that still wait are blocked. It reports whether any was replaced.
func (o *Outcome) replaceBlockedCanaries() bool {
	blocked := slices.DeleteFunc(o.Rollout.Batch.names(), func(name string) bool { return !o.in.Find(name).Waiting })
	if len(blocked) == 0 {
		return false
	}
	candidates := o.freeCandidates()
	for _, name := range blocked[:min(len(blocked), len(candidates))] {
		delete(o.Rollout.Batch.Turns, name)
	}
	o.addCanaries(candidates)
	return len(candidates) > 0
}

// DomainOrder lists the nodes' values of a label in the order of their turns: by their highest priority, and then by name.
func DomainOrder(nodes []*Node, key string) []string {
	top := map[string]int{}
	for _, n := range nodes {
		domain := n.Object.Labels[key]
		if priority, known := top[domain]; !known || n.Priority > priority {
			top[domain] = n.Priority
		}
	}
	return slices.SortedFunc(maps.Keys(top), func(a, b string) int { return cmp.Or(cmp.Compare(top[b], top[a]), cmp.Compare(a, b)) })
}

// nextDomain is the first that has a node which could start or, with none such, the first. Some node must be waiting.
func (in *Input) nextDomain() string {
	key, waiting := in.Pool.Stages.TopologyKey, in.waiting()
	free := slices.DeleteFunc(slices.Clone(waiting), func(n *Node) bool { return in.Readiness(n.Name()) != Free })
	if len(free) > 0 {
		return DomainOrder(free, key)[0]
	}
	return DomainOrder(waiting, key)[0]
}
