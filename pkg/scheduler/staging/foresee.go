package staging

import (
	"cmp"
	"slices"

	sriovv1 "github.com/sriov-sluice/sluice/pkg/apis/sriovnetwork/v1"
)

// Step is one stage of a rollout that has yet to happen.
type Step struct {
	Canary bool
	// Domain is nil unless the step is one domain.
	Domain *string
	Nodes  []*Node
	// AwaitsPromotion is true if the step begins only once someone has promoted the revision.
	AwaitsPromotion bool
	// Soaks is true if the pool waits for the step's workloads, and then for its soak.
	Soaks bool
}

// Foresee divides a pool's free nodes into the stages that its revision has left. Only Pool, Revision and Members of the
// Input are read. status is the pool's, and may be nil. A node that waits for no stage is in none.
func Foresee(in *Input, free []*Node, status *sriovv1.RolloutStatus) []Step {
	stages := &in.Pool.Stages
	left := slices.DeleteFunc(slices.Clone(free), func(n *Node) bool { return !n.isStaged() })
	ahead := stagesAhead(in, cmp.Or(status, &sriovv1.RolloutStatus{}))
	if !stages.Any() || !ahead.any || len(left) == 0 {
		return nil
	}

	var steps []Step
	if ahead.canary && stages.HasCanary() {
		canaries := ChooseCanaries(stages.Canaries(len(in.waiting())), nil, left, func(n *Node) bool {
			return status != nil && slices.Contains(status.Canaries, n.Name())
		})
		if ahead.chosen != nil {
			canaries = slices.DeleteFunc(slices.Clone(left), func(n *Node) bool { return !slices.Contains(ahead.chosen, n.Name()) })
		}
		steps = append(steps, Step{Canary: true, Nodes: canaries, Soaks: true})
		left = slices.DeleteFunc(left, func(n *Node) bool { return slices.Contains(canaries, n) })
	}
	afterCanary := len(steps)
	if stages.TopologyKey == "" {
		steps = append(steps, Step{Nodes: left})
	} else {
		for _, domain := range DomainOrder(left, stages.TopologyKey) {
			nodes := slices.DeleteFunc(slices.Clone(left), func(n *Node) bool { return in.domainOf(n) != domain })
			steps = append(steps, Step{Domain: &domain, Nodes: nodes, Soaks: !ahead.returning})
		}
	}
	if afterCanary < len(steps) {
		steps[afterCanary].AwaitsPromotion = ahead.promotion && stages.Manual && stages.PromotedRevision != in.Revision.ID
	}
	return slices.DeleteFunc(steps, func(step Step) bool { return len(step.Nodes) == 0 })
}

// remaining says which stages a revision has yet to pass.
type remaining struct {
	any, canary, promotion, returning bool
	// chosen names the canaries, if they are chosen already.
	chosen []string
}

func stagesAhead(in *Input, status *sriovv1.RolloutStatus) remaining {
	all := remaining{any: true, canary: true, promotion: true}
	isPresent := status.Revision == in.Revision.ID
	switch {
	case !isPresent && status.FinishedRevision == in.Revision.ID:
		return remaining{any: true, returning: true}
	case !isPresent, status.Superseded:
		return all
	case status.Stage == sriovv1.StageFinished:
		all.any = in.hasUntriedChange()
		return all
	case status.Stage == sriovv1.StageCanary, len(status.Canaries) > 0:
		all.chosen = status.Canaries
		return all
	default:
		isReturn := status.FinishedRevision == status.Revision
		return remaining{any: true, promotion: status.Stage == sriovv1.StageAwaitingPromotion, returning: isReturn}
	}
}
