package preview

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/sriov-sluice/sluice/internal/prose"
	sriovv1 "github.com/sriov-sluice/sluice/pkg/apis/sriovnetwork/v1"
	"github.com/sriov-sluice/sluice/pkg/cli/report"
	"github.com/sriov-sluice/sluice/pkg/cli/screen"
	"github.com/sriov-sluice/sluice/pkg/scheduler/decide"
	"github.com/sriov-sluice/sluice/pkg/scheduler/pool"
	"github.com/sriov-sluice/sluice/pkg/scheduler/staging"
)

// planStages divides a pool's queue into the stages that its revision has left, and sorts each.
func (p *previewer) planStages(q *poolQueue, of *pool.Pool, nodes map[string]*report.NodePlan) {
	// A try comes when no other node wants the slot.
	isTry := func(m *decide.Member) int {
		if nodes[m.Name].Try {
			return 1
		}
		return 0
	}
	slices.SortFunc(q.waiting, func(a, b *decide.Member) int { return cmp.Or(isTry(a)-isTry(b), decide.Compare(a, b, p.Now)) })
	if !of.Stages.Any() && !p.IsRolloutStopped(of.Name) {
		return
	}

	in := &staging.Input{Pool: of, Revision: p.rules.Revisions[of.Name], Find: p.stagedNode}
	var free []*staging.Node
	for _, node := range p.Nodes {
		m := p.members[node.Name]
		if m.Pools[0] != of || m.New {
			continue
		}
		staged := m.Staged(false)
		staged.Waiting = m.Asks && nodes[m.Name].Drainer == ""
		in.Members = append(in.Members, staged)
		if staged.Waiting && nodes[m.Name].Blocker == nil {
			free = append(free, staged)
		}
	}
	status := p.followStop(q, in)

	stageOf := map[string]int{}
	steps := staging.Foresee(in, free, status)
	for i, step := range steps {
		q.Stages = append(q.Stages, describeStep(step, of))
		for _, n := range step.Nodes {
			stageOf[n.Name()] = i
		}
	}
	// A node that waits for no stage goes with the first.
	groups := make([][]*decide.Member, max(len(steps), 1))
	for _, m := range q.waiting {
		groups[stageOf[m.Name]] = append(groups[stageOf[m.Name]], m)
	}
	q.waiting, q.later = groups[0], groups[1:]
}

// stagedNode returns nil for a node that does not exist.
func (p *previewer) stagedNode(name string) *staging.Node {
	if m := p.members[name]; m != nil {
		return m.Staged(false)
	}
	return nil
}

// followStop returns the pool's rollout as the edit leaves it, or nil, and says what becomes of a stop.
func (p *previewer) followStop(q *poolQueue, in *staging.Input) *sriovv1.RolloutStatus {
	status := p.RolloutOf(q.Name).DeepCopy()
	if !p.IsRolloutStopped(q.Name) {
		return status
	}
	if staging.StaysStopped(in, status) {
		q.Hold = cmp.Or(q.Hold, &report.Blocker{Cause: sriovv1.CauseHalted, Message: status.Message})
		status.Revision = q.Revision
		return status
	}
	const replaces = "This replaces the change at which pool %s has stopped, and so ends that stop, whether or not it is a cure. "
	switch {
	case q.Revision == status.FinishedRevision:
		p.note(fmt.Sprintf("This takes away the change at which pool %s has stopped, and so ends that stop.", q.Name))
	case in.Pool.Stages.Any():
		p.note(fmt.Sprintf(replaces+"If the nodes that have that change take this with no drain, they must prove healthy first.", q.Name))
	default:
		p.note(fmt.Sprintf(replaces+"The pool has no stages any more, so every node gets it.", q.Name))
	}
	return &sriovv1.RolloutStatus{FinishedRevision: status.FinishedRevision, Canaries: status.Canaries} // they go first again
}

// stageWarnings names the settings of stages that refer to nothing, as a typo leaves them.
func (p *previewer) stageWarnings() []string {
	var warnings []string
	for _, each := range p.rules.Pools.Named {
		stages := &each.Stages
		var hasMember, hasProbe, hasDomain bool
		for name, m := range p.members {
			if m.Pools[0] == each {
				_, isLabelled := m.Node.Labels[stages.TopologyKey]
				hasMember, hasDomain = true, hasDomain || isLabelled
				hasProbe = hasProbe || slices.ContainsFunc(p.Pods[name], stages.IsProbe)
			}
		}
		if hasMember && stages.Any() && stages.Verify != nil && !hasProbe {
			warnings = append(warnings, fmt.Sprintf(
				"Pool %s: spec.drain.verify selects no pod on its nodes. Without one, a change stops at its first stage.", each.Name))
		}
		if hasMember && stages.TopologyKey != "" && !hasDomain {
			warnings = append(warnings, fmt.Sprintf(
				"Pool %s: none of its nodes has the label %s of spec.drain.topologyKey, so they are one domain.",
				each.Name, stages.TopologyKey))
		}
	}
	return warnings
}

func describeStep(step staging.Step, of *pool.Pool) report.Stage {
	stage := report.Stage{Kind: "rest", AwaitsPromotion: step.AwaitsPromotion}
	switch {
	case step.Canary:
		stage.Kind = "canary"
	case step.Domain != nil:
		stage.Kind, stage.Domain = "domain", *step.Domain
	}
	if step.Soaks {
		stage.Soak = prose.Duration(of.Stages.Soak)
	}
	for _, n := range step.Nodes {
		stage.Nodes = append(stage.Nodes, n.Name())
	}
	slices.Sort(stage.Nodes)
	return stage
}

func (p printer) stages(pool report.PoolPlan) {
	shown := p.shown(len(pool.Stages), shownWaves)
	for _, stage := range pool.Stages[:shown] {
		if stage.AwaitsPromotion {
			p.item(screen.Yellow, "promote", "revision "+pool.Revision+", by command or in spec.drain.promoted")
		}
		text := p.names(stage.Nodes)
		if stage.Kind == "domain" {
			text = cmp.Or(stage.Domain, "(unlabelled)") + ": " + text
		}
		switch stage.Soak {
		case "":
		case "0s":
			text += "; then until its workloads are back"
		default:
			text += "; then a soak of " + stage.Soak
		}
		p.item(screen.Cyan, stage.Kind, text)
	}
	if rest := len(pool.Stages) - shown; rest > 0 {
		p.item(screen.Cyan, "then", prose.Count(rest, "more domain"))
	}
}
