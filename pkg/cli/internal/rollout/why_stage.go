package rollout

import (
	"slices"

	sriovv1 "github.com/sriov-sluice/sluice/pkg/apis/sriovnetwork/v1"
	"github.com/sriov-sluice/sluice/pkg/scheduler/decide"
	"github.com/sriov-sluice/sluice/pkg/scheduler/journal"
)

// explainStage says how far the pool's revision is, for a node that has a part in that.
func (e *explainer) explainStage() {
	stage := e.out.Rollout
	if stage == nil || stage.Stage == sriovv1.StageFinished || e.out.Node.Maintenance != "" {
		return
	}
	e.say("Revision %s of %s is in the stage %s", stage.Revision, e.pool, stage.Stage)
	if slices.Contains(stage.Canaries, e.node.Name) {
		e.say("This node is a canary")
	}
	if blocker := e.out.Node.Blocker; stage.Message != "" && (blocker == nil || blocker.Message != stage.Message) {
		e.say("%s", stage.Message)
	}
	if stage.Stage == sriovv1.StageStopped {
		for _, cause := range e.stoppedCauses() {
			if cause.Kind == sriovv1.KindPolicy {
				e.advise("To see what going back would do:", "kubectl", "sluice", "undo", "--dry-run", cause.Name)
			}
		}
	}
	if stage.Stage == sriovv1.StageAwaitingPromotion {
		e.advise("To let it go on:", decide.PromoteCommand(e.pool.Name)...)
	}
}

// stoppedCauses are those of the node's drain, which is over if the rollout has stopped at this node.
func (e *explainer) stoppedCauses() []sriovv1.ChangeCause {
	stoppedHere := slices.ContainsFunc(e.out.Rollout.StoppedChanges, func(c sriovv1.StoppedChange) bool {
		return slices.Contains(c.Nodes, e.node.Name)
	})
	drains := e.Drains[e.node.Name]
	if !stoppedHere || len(drains) == 0 || len(drains[len(drains)-1].Status.Journal) == 0 {
		return e.out.Causes
	}
	return drains[len(drains)-1].Status.Journal[0].Causes
}

func (e *explainer) explainJobs() {
	if timeout := e.pool.Jobs.Timeout; timeout > 0 {
		requested := journal.Fold(e.ActiveDrain(e.node.Name).Status.Journal).RequestedAt
		e.say("It is evicted like any other from %s on", timeOfDay(requested.Add(timeout), e.Now))
	}
}

func (e *explainer) explainMaintenance() {
	e.introduce("in maintenance")
	if blocker := e.out.Node.Blocker; blocker != nil {
		e.say("%s", blocker.Message)
		e.adviseAgent()
		return
	}
	e.say("It is drained, and Sluice changes none of its cards")
	if e.out.Node.HoldsSlot {
		e.say("It keeps its slot in %s", e.pool)
	}
	e.advise("To give it back:", "kubectl", "sluice", "release", e.node.Name)
}
