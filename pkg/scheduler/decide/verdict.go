package decide

import (
	"time"

	sriovv1 "github.com/sriov-sluice/sluice/pkg/apis/sriovnetwork/v1"
)

// Verdict is admission's answer to a request. One that does not admit it has a Block, a Wait or both.
type Verdict struct {
	Ticket string
	// Admit gives the request slot Slot of Limit. Both are 0 for a node that needs none.
	Admit       bool
	Slot, Limit int
	// Goal is the request's, as it was judged.
	Goal string
	// Try is true if only a budget blocks it, and it is to be tried all the same: now with Admit, and otherwise in its turn.
	Try bool
	// Recall is true if the request has a claim, which it must give up because of Block. See recall.go.
	Recall bool
	// Steer and Close say what a node that goes on waiting is to carry meanwhile. See waiting.go.
	Steer, Close bool
	// Block is a cause that may need a person, and is journaled. With Admit or Wait, it is one that a try or Force overrides.
	Block *sriovv1.JournalEntry
	// Wait is a cause that passes by itself. It is not journaled: every admission would write to every waiting node.
	Wait sriovv1.Cause
	// BudgetSince is since when a PodDisruptionBudget has blocked it without a break, or zero.
	BudgetSince time.Time
	// OutdatedSince is since when it has been kept back for being made for an earlier spec, or zero.
	OutdatedSince time.Time
	// UnansweredSince is since when its agent has been seen to leave the present spec unanswered, or zero.
	UnansweredSince time.Time
}

// Differs reports whether a node must hear of the verdict, having heard the other.
func (v Verdict) Differs(other Verdict) bool {
	if v.Ticket != other.Ticket || v.Admit != other.Admit || v.Recall != other.Recall || v.Steer != other.Steer || v.Close != other.Close {
		return true
	}
	return v.journaledWait() != other.journaledWait() || v.blockMessage() != other.blockMessage()
}

// journaledWait is Wait if that makes a difference to what is journaled.
func (v Verdict) journaledWait() sriovv1.Cause {
	if v.Wait == sriovv1.CauseBudgetInUse || v.Wait == sriovv1.CauseStageUndecided {
		return v.Wait
	}
	return ""
}

func (v Verdict) blockMessage() string {
	if v.Block == nil {
		return ""
	}
	return v.Block.Message
}

// WaitMessage words Wait as a sentence about the node. It is empty if Wait is.
func (v Verdict) WaitMessage() string {
	switch v.Wait {
	case sriovv1.CauseNoSlot:
		return "It waits for a free slot."
	case sriovv1.CauseClusterLimit:
		return "It waits for a free slot under the SriovOperatorConfig's limit across all pools."
	case sriovv1.CauseStageUndecided:
		return "The next stage begins once every node has answered the change, and earlier drains have ended."
	case sriovv1.CauseBudgetInUse:
		return "Running drains are using up a PodDisruptionBudget that it needs too."
	case sriovv1.CauseHigherPriority:
		return "It waits a moment for nodes of higher priority, whose agents have yet to answer a new spec."
	case sriovv1.CauseSpecOutdated:
		return "Its spec is not yet rendered from the present policies, which may need no drain."
	case sriovv1.CauseSpecUnanswered:
		return "Its agent has yet to answer the present spec, which may need no drain."
	case sriovv1.CauseNoJournal:
		return "A slot is kept for it while the operator opens its journal."
	default:
		return string(v.Wait)
	}
}
