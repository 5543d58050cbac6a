// Package rollout says where a rollout stands, and why. It does no I/O.
package rollout

import (
	"math"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/sriov-sluice/sluice/internal/prose"
	sriovv1 "github.com/sriov-sluice/sluice/pkg/apis/sriovnetwork/v1"
	"github.com/sriov-sluice/sluice/pkg/cli/internal/cluster"
	"github.com/sriov-sluice/sluice/pkg/cli/internal/history"
	"github.com/sriov-sluice/sluice/pkg/cli/report"
	"github.com/sriov-sluice/sluice/pkg/policy"
	"github.com/sriov-sluice/sluice/pkg/protocol"
	"github.com/sriov-sluice/sluice/pkg/scheduler/journal"
	"github.com/sriov-sluice/sluice/pkg/scheduler/pool"
)

// Status says how every managed node stands.
func Status(s *cluster.Snapshot) *report.Status {
	rules := s.Rules()
	status := &report.Status{
		Header: report.NewHeader("Status", s.Namespace, s.Now), Done: true, Pools: []report.PoolStatus{}, Warnings: rules.Warnings(),
	}
	// Both are by pool. A node counts towards the size of each of its pools, but is listed only under the first.
	members := map[string]int{}
	nodes := map[string][]report.NodeStatus{}
	for _, node := range s.Nodes {
		pools := rules.Pools.Of(node.Labels)
		for _, p := range pools {
			members[p.Name]++
		}
		if standing := standingOf(s, rules, node); standing.Phase != report.Unmanaged {
			nodes[pools[0].Name] = append(nodes[pools[0].Name], standing)
			status.Done = status.Done && standing.Phase == report.Ready
		}
	}
	status.Warnings = slices.Concat(status.Warnings, absenceWarnings(s), offerWarnings(s))
	for _, p := range rules.Pools.All() {
		if p.Name == "" && len(nodes[""]) == 0 {
			continue
		}
		pool := report.PoolStatus{
			Name: p.Name, Limit: p.Limit(members[p.Name]), Paused: p.Paused || rules.Pools.Paused,
			Rollout: stageOf(s, p, rules.Revisions[p.Name].ID),
			Phases:  map[report.Phase]int{}, Nodes: append([]report.NodeStatus{}, nodes[p.Name]...),
		}
		for _, node := range pool.Nodes {
			pool.Phases[node.Phase]++
		}
		if !retriesCanary(s, pool.Rollout) {
			pool.Halted = haltOf(&pool)
		}
		// The last domain still soaks when every node is ready.
		status.Done = status.Done && (pool.Rollout == nil || pool.Rollout.Stage == sriovv1.StageFinished)
		pool.SecondsLeft = int(math.Ceil(timeLeft(s, &pool, p.GraceLimit()).Seconds()))
		status.Pools = append(status.Pools, pool)
	}
	return status
}

// stageOf is nil for a pool with no stages, unless it has stopped. revision is the one that the policies now give it.
func stageOf(s *cluster.Snapshot, p *pool.Pool, revision string) *sriovv1.RolloutStatus {
	rollout := s.RolloutOf(p.Name)
	if rollout == nil || !p.Stages.Any() && !s.IsRolloutStopped(p.Name) {
		return nil
	}
	// A stop that cannot be promoted is that of a pool with no member, where no edit is judged.
	if rollout.Revision != revision && rollout.Stage == sriovv1.StageStopped && rollout.PromotionToken != "" {
		// The operator has yet to judge an edit, which may be the cure.
		return &sriovv1.RolloutStatus{
			Revision: revision, FinishedRevision: rollout.FinishedRevision, Stage: sriovv1.StageRolling,
			Message: "No node starts until the operator has judged whether this edit ends the stop.",
		}
	}
	return rollout
}

// retriesCanary reports whether a canary that has failed is at it again. Its rollout says Stopped until that has worked.
func retriesCanary(s *cluster.Snapshot, rollout *sriovv1.RolloutStatus) bool {
	return rollout != nil && slices.ContainsFunc(rollout.Canaries, func(name string) bool {
		state := s.States[name]
		return isRetried(state) && state.Status.LastChange.Result != sriovv1.ChangeSucceeded &&
			state.Status.SyncStatus != sriovv1.SyncSucceeded
	})
}

// haltOf says why a pool will not finish by itself, or is empty.
func haltOf(pool *report.PoolStatus) string {
	if pool.Rollout != nil && pool.Rollout.Stage == sriovv1.StageStopped {
		return pool.Rollout.Message
	}
	failed := slices.IndexFunc(pool.Nodes, func(n report.NodeStatus) bool { return n.AwaitsRetry })
	if failed < 0 {
		return ""
	}
	// The journal of a waiting node may be behind, so its word counts only beside a failure that still stands.
	for _, node := range pool.Nodes {
		if node.Blocker != nil && node.Blocker.Cause == sriovv1.CauseHalted {
			return node.Blocker.Message
		}
	}
	if pool.Phases[report.Ready]+pool.Phases[report.Failed]+pool.Phases[report.Stuck] < len(pool.Nodes) {
		return ""
	}
	return "The change failed on node " + pool.Nodes[failed].Name + ", and no other is left to change."
}

// standingOf goes by the node's drain if it has one, and otherwise by its agent.
func standingOf(s *cluster.Snapshot, rules *cluster.Rules, node *corev1.Node) report.NodeStatus {
	state := s.States[node.Name]
	if drain := s.ActiveDrain(node.Name); drain != nil {
		standing := standingInDrain(drain)
		standing.AwaitsRetry = standing.AwaitsRetry && !isRetried(state)
		return standing
	}
	standing := report.NodeStatus{Name: node.Name, Phase: report.Pending}
	switch wait := protocol.ReadSettling(state); {
	case wait.Waits():
		standing.Message, standing.Settling = wait.Sentence(), wait.Absences
		return standing
	case !policy.Managed(node.Labels, s.Config):
		standing.Phase = report.Unmanaged
		return standing
	case state == nil:
		standing.Message = awaitsOperator
		return standing
	}
	spec := rules.Policies.Render(&policy.Node{Name: node.Name, Labels: node.Labels, State: state}, rules.Pools)
	specIsStale := !equality.Semantic.DeepEqual(&spec, &state.Spec)
	ready := meta.FindStatusCondition(state.Status.Conditions, sriovv1.ConditionReady)
	switch {
	case specIsStale, protocol.Read(node, state).Asking():
		standing.Message = awaitsOperator
	case ready == nil || ready.ObservedGeneration != state.Generation:
		standing.Message = awaitsAgent
	default:
		standing.Since = ready.LastTransitionTime.UTC()
		standing.Message = prose.Sentence(ready.Message)
		if ready.Reason == sriovv1.ReasonApplied {
			standing.Phase = report.Ready
		} else if ready.Reason != sriovv1.ReasonProgressing {
			standing.Phase = report.Failed
		}
		if last := state.Status.LastChange; last != nil && !isRetried(state) {
			standing.Since = last.Time.UTC()
			standing.AwaitsRetry = true
		}
	}
	return standing
}

// isRetried reports whether the last change waits for no retry, or has been given one. A journal says Stuck until that succeeds.
func isRetried(state *sriovv1.SriovNetworkNodeState) bool {
	if state == nil || state.Status.LastChange == nil {
		return false
	}
	_, asked := state.Annotations[sriovv1.AnnotationRetry]
	return asked || !state.Status.LastChange.AwaitsRetry
}

const (
	awaitsOperator = "Waiting for the operator."
	awaitsAgent    = "Waiting for the agent to answer its spec."
)

func standingInDrain(drain *sriovv1.SriovNodeDrain) report.NodeStatus {
	folded := journal.Fold(drain.Status.Journal)
	standing := report.NodeStatus{
		Name: drain.Spec.NodeName, Phase: report.Queued, Drain: drain.Name, HoldsSlot: folded.HoldsSlot, SlotOnly: folded.SlotOnly,
		Message: drain.Status.Message, Blocker: report.BlockerOf(history.HoldUp(folded, drain.Status.Journal)),
	}
	standing.Maintenance, _, _ = strings.Cut(drain.Spec.UserRequest, "/")
	standing.HoldsSlot = standing.HoldsSlot && !folded.SlotFreed
	standing.AwaitsRetry = folded.Phase == sriovv1.PhaseStuck
	if spans := history.Spans(drain, time.Time{}); len(spans) > 0 {
		standing.Phase, standing.Since = spans[len(spans)-1].Phase, spans[len(spans)-1].Start
	}
	return standing
}
