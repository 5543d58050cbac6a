package decide

import (
	"cmp"

	"github.com/sriov-sluice/sluice/internal/prose"
	sriovv1 "github.com/sriov-sluice/sluice/pkg/apis/sriovnetwork/v1"
	"github.com/sriov-sluice/sluice/pkg/scheduler/pool"
)

// poolBlock says why a pool admits no change, or is nil. It is worked out once for all of the pool's requests.
func (a *admission) poolBlock(t *Tally) *sriovv1.JournalEntry {
	if found := cmp.Or(a.poolFault(t.Pool), halt(t), a.zeroLimit(t), a.pause(t.Pool)); found != nil {
		return found
	}
	if len(t.Waiting)+len(t.successors)+len(t.claimants) == 0 {
		return nil
	}
	opens := t.Pool.Windows.Next(a.Now)
	if opens.Equal(a.Now) {
		return nil
	}
	a.wake(opens)
	return block(sriovv1.CauseWindow,
		"No drain starts in %s outside its windows. The next opens on %s.", t.Pool, opens.Format("Mon 2006-01-02 15:04 MST"))
}

// poolFault says why a pool's limit cannot be relied on, or is nil.
func (a *admission) poolFault(p *pool.Pool) *sriovv1.JournalEntry {
	switch {
	case a.SchemaProblem != "":
		return block(sriovv1.CauseSchemaOutdated, "%s", a.SchemaProblem)
	case a.LedgerRefusals[p.Name] != "":
		return block(sriovv1.CauseWriteRefused, "No drain starts in %s, as its slots cannot be stored: %s",
			p, prose.Sentence(a.LedgerRefusals[p.Name]))
	case p.Err != nil:
		return block(sriovv1.CauseInvalidPool, "No drain starts in %s, which is invalid: %v.", p, p.Err)
	default:
		return nil
	}
}

func halt(t *Tally) *sriovv1.JournalEntry {
	maxFailures := t.Pool.MaxFailures(t.Members)
	if len(t.Failed) < maxFailures {
		return nil
	}
	return block(sriovv1.CauseHalted,
		"No drain starts in %s: the change failed on %s, which reaches maxFailures (%d). "+
			"Fix the policy, or annotate each failed node state with %s.",
		t.Pool, prose.Named("node", t.Failed), maxFailures, sriovv1.AnnotationRetry)
}

func (a *admission) zeroLimit(t *Tally) *sriovv1.JournalEntry {
	if limit, limited := a.Pools.Limit(len(a.Members)); limited && limit == 0 {
		return block(sriovv1.CauseZeroLimit, "No drain starts, as the SriovOperatorConfig's drain.maxUnavailable is 0.")
	}
	if t.Limit == 0 {
		return block(sriovv1.CauseZeroLimit, "No drain starts in %s, as its maxUnavailable is 0.", t.Pool)
	}
	return nil
}

func (a *admission) pause(p *pool.Pool) *sriovv1.JournalEntry {
	switch {
	case a.Pools.Paused:
		return block(sriovv1.CausePaused, "No drain starts while all pools are paused. Resume them with kubectl sluice resume --all.")
	case p.Paused:
		return block(sriovv1.CausePaused, "No drain starts in %s while it is paused. Resume it with kubectl sluice resume.", p)
	case p.Held:
		return block(sriovv1.CauseUnpooled, "The node is in no pool, and the SriovOperatorConfig says unpooled: Hold. Give it a pool.")
	default:
		return nil
	}
}
