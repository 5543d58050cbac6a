package decide

import sriovv1 "github.com/sriov-sluice/sluice/pkg/apis/sriovnetwork/v1"

// A claim is journaled within a moment as a rule, but it waits for as long as no operator leads or the journal cannot be
// written. If its pool has been paused or stopped meanwhile, the claim is recalled.
//
// Admission cannot just drop it, as a frozen leader may still act on its verdict. So the node closes its journal, which
// makes that leader's write fail. The next journal has another ticket, and so the claim lapses.

// recallGates are those that say that no drain is to start. The others count the claim itself, or pass by themselves.
func recallGates() []gate {
	return []gate{requireOnePool, requireOpenPool, requireFormerPoolsConsent, requireEnoughVFs, requireUnstoppedStage}
}

func requireUnstoppedStage(a *admission, t *Tally, m *Member) gateResult {
	if t.stage() != sriovv1.StageStopped {
		return pass()
	}
	return requireStage(a, t, m)
}

// recallClaims takes back the admissions that are not yet journaled and would no longer be given.
func (a *admission) recallClaims(t *Tally) {
	for _, m := range t.claimants {
		for _, gate := range recallGates() {
			if result := gate(a, t, m); result.block != nil {
				a.out.Verdicts[m.Name] = Verdict{Ticket: m.Ticket, Recall: true, Block: result.block}
				break
			}
		}
	}
}

// giveUpClaim is the node's side of a recall.
func (d *drain) giveUpClaim() {
	d.record(entry(sriovv1.EventDrainCancelled, d.Verdict.Block.Cause,
		"The node gives up a slot that it had yet to use. The request stands, and continues in a new journal. %s", d.Verdict.Block.Message))
}
