package decide

import (
	"fmt"

	"github.com/sriov-sluice/sluice/internal/prose"
	sriovv1 "github.com/sriov-sluice/sluice/pkg/apis/sriovnetwork/v1"
	"github.com/sriov-sluice/sluice/pkg/protocol"
	"github.com/sriov-sluice/sluice/pkg/scheduler/journal"
)

// A journal that reaches waitingLimit entries while it waits is closed, and a new one opened.
// A running drain is released at runningLimit. Together they keep a drain far below etcd's limit.
const (
	waitingLimit = 200
	runningLimit = 1200
	// The same in bytes, for entries that are full of tenants' names and denials.
	waitingBytes = 256 << 10
	runningBytes = 768 << 10
)

func (d *drain) journalReaches(entries, bytes int) bool {
	return len(d.Drain.Status.Journal) >= entries || journal.Size(d.Drain.Status.Journal) >= bytes
}

// ticket identifies the admission that a waiting drain is waiting for.
func (d *drain) ticket() string { return fmt.Sprintf("%s/%d", d.Drain.UID, d.journal.Attempts+1) }

// wait keeps a request's journal in step with its verdict, until that is to go ahead.
func (d *drain) wait() {
	if d.journal.RequestedAt.IsZero() { // it was restored from a backup without its status
		d.recordRequest("", d.requestMessage())
	}
	d.recordRemovals()
	d.unfence("as the drain was given up for now")
	if d.hasPatches() {
		return
	}
	// A verdict with another ticket is about an earlier journal or attempt. Admission will send the next.
	judged := d.Verdict.Ticket == d.ticket()
	switch {
	case d.isExternal():
		d.delegate()
	case d.Refusal != nil:
		return // Refused has recorded it. The verdict may be from before, and its claim gone
	case judged && d.Verdict.Admit:
		d.admit()
		d.drive()
	case judged && d.Verdict.Recall:
		d.giveUpClaim()
	case d.mustGiveWay():
		d.record(entry(sriovv1.EventDrainCancelled, "",
			"Another request of the node goes first. This one stands, and continues in a new journal."))
	case judged && d.journalReaches(waitingLimit, waitingBytes) && d.reached(d.journal.RetryAt):
		d.record(entry(sriovv1.EventDrainCancelled, "", "This journal is full. The request stands, and continues in a new one."))
	case judged:
		d.recordVerdict()
		d.followWaitingVerdict()
	}
}

// mustGiveWay reports whether another request is to be served first. A node has one open journal at a time.
func (d *drain) mustGiveWay() bool {
	if len(d.UserRequests) == 0 {
		return false
	}
	return d.requests()[0].Key() != d.request.Key()
}

// recordVerdict journals a block when it begins, changes or ends.
func (d *drain) recordVerdict() {
	recorded, present := d.journal.Block, d.Verdict.Block
	if present != nil {
		if isNews(present, recorded) {
			d.record(*present)
		}
		return
	}
	if recorded == nil || d.Verdict.Wait == sriovv1.CauseStageUndecided {
		return
	}
	// A budget opens and closes with every other drain of a rollout, so only its first opening is recorded.
	wasBudget := recorded.PDB != ""
	switch yields := d.Verdict.Wait == sriovv1.CauseBudgetInUse; {
	case yields && !wasBudget:
		d.record(entry(sriovv1.EventDrainUnblocked, "",
			"No longer blocked. The node waits for running drains, which are using a PodDisruptionBudget that it needs."))
	case !yields && (!wasBudget || !d.journal.BudgetCleared):
		d.record(entry(sriovv1.EventDrainUnblocked, "", "No longer blocked. The node waits for a slot in %s.", d.pool()))
	}
}

// isNews reports whether a block is worth an entry after the one recorded last, which may be nil.
func isNews(present, recorded *sriovv1.JournalEntry) bool {
	if present.Cause == sriovv1.CauseBackoff {
		return false // the entry of the timeout has said it
	}
	if recorded == nil || recorded.Cause != present.Cause || recorded.PDB != present.PDB {
		return true
	}
	// Which pods or nodes a message names may change over and over while the cause stays the same.
	namesOthers := present.Pod != nil || present.Cause == sriovv1.CauseHalted || present.Cause == sriovv1.CauseUnavailableNodes
	namesOthers = namesOthers || present.Cause == sriovv1.CauseShortage
	return !namesOthers && recorded.Message != present.Message
}

func (d *drain) admit() {
	slot := fmt.Sprintf("slot %d of %d in %s", d.Verdict.Slot, d.Verdict.Limit, d.pool())
	if d.Verdict.Slot == 0 {
		slot = "it needs no slot, as it has the startup taint"
	}
	waited := prose.Duration(d.Now.Sub(d.journal.RequestedAt))
	admitted := entry(sriovv1.EventDrainAdmitted, d.slotCause(), "Admitted after %s: %s.", waited, slot)
	admitted.Goal = d.Verdict.Goal
	if d.Verdict.Try {
		admitted.Cause = sriovv1.CauseTry
		admitted.Message += " It is a try: a PodDisruptionBudget is closed, and the cordon or an eviction may open it."
	}
	switch {
	case d.rebootsInPlace():
		admitted.Message += " As the cluster's only Node, it reboots without a cordon or an eviction."
	case d.request.Need == protocol.NeedSlot:
		admitted.Message += " The change needs neither a cordon nor an eviction."
	case d.Node.Spec.Unschedulable:
		admitted.Message += " Someone else has cordoned the node, and it will stay cordoned."
	}
	admitted.Targets = targetsOf(d.filterPods().toEvict())
	d.record(admitted)
}
