package staging

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/sriov-sluice/sluice/internal/prose"
	sriovv1 "github.com/sriov-sluice/sluice/pkg/apis/sriovnetwork/v1"
	"github.com/sriov-sluice/sluice/pkg/nodeagent/plan"
	"github.com/sriov-sluice/sluice/pkg/protocol/workload"
)

// isHealthy reports whether nothing is amiss after a batch's change. If something is for the pool's timeout, that stops the rollout.
func (o *Outcome) isHealthy() bool {
	batch := o.Rollout.Batch
	o.Amiss = o.findAmiss()
	if len(o.Amiss) == 0 {
		batch.WaitingSince = time.Time{}
		o.Amiss = o.findDrift()
		return len(o.Amiss) == 0
	}
	batch.WaitingSince = cmp.Or(batch.WaitingSince, o.now)
	if o.reached(batch.WaitingSince.Add(o.in.Pool.Timeout)) {
		o.stop(sriovv1.CauseWorkloadsNotReady, "%s after the change to %s, %s",
			prose.Duration(o.in.Pool.Timeout), o.batchName(), prose.List(o.Amiss))
	}
	return false
}

// findAmiss returns a clause for each workload, node, link and probe that is not back.
func (o *Outcome) findAmiss() []string {
	batch, workloads := o.Rollout.Batch, o.in.Workloads
	var amiss []string
	for _, key := range slices.Sorted(maps.Keys(batch.Workloads)) {
		switch ready, before, wanted := workloads.Ready(key), batch.Workloads[key], workloads.Wanted(key); {
		case ready >= min(before, wanted):
		case before < wanted:
			amiss = append(amiss, fmt.Sprintf("%s has %d of %d pods Ready (%d before)", key, ready, wanted, before))
		default:
			amiss = append(amiss, fmt.Sprintf("%s has %d of %d pods Ready", key, ready, wanted))
		}
	}
	for _, n := range o.changed() {
		if n.Down || n.Unanswered || n.State == nil {
			amiss = append(amiss, "node "+n.Name()+" is not back in service")
			continue
		}
		for _, address := range batch.Turns[n.Name()].Carriers {
			if pf := plan.FindPF(n.State.Status.Interfaces, address); pf == nil || !pf.Carrier {
				amiss = append(amiss, "PF "+address+" of node "+n.Name()+" has lost its carrier")
			}
		}
		if !o.isVerified(n) {
			amiss = append(amiss, "no pod that verify selects is Ready on node "+n.Name())
		}
	}
	return amiss
}

// findDrift returns a clause for each node whose workloads may be well only because someone has undone the change by hand.
// That says nothing against the change, and a pause may hold the repair for long, so no timeout runs for it.
func (o *Outcome) findDrift() []string {
	var drift []string
	for _, n := range o.changed() {
		if n.hasDrifted() {
			drift = append(drift, "node "+n.Name()+" has drifted from its spec")
		}
	}
	return drift
}

func (o *Outcome) isVerified(n *Node) bool {
	stages := &o.in.Pool.Stages
	passes := func(pod *workload.Pod) bool { return pod.Ready && !pod.Terminating() && stages.IsProbe(pod) }
	return stages.Verify == nil || slices.ContainsFunc(o.in.PodsOn(n.Name()), passes)
}
