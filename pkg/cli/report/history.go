package report

import (
	"time"

	sriovv1 "github.com/sriov-sluice/sluice/pkg/apis/sriovnetwork/v1"
)

// Audit is the output of audit.
type Audit struct {
	Header
	// Entries are oldest first.
	Entries []Entry `json:"entries"`
}

// Entry is an entry of a journal.
type Entry struct {
	Time   time.Time           `json:"time"`
	Node   string              `json:"node"`
	Pool   string              `json:"pool,omitempty"`
	Drain  string              `json:"drain"`
	Seq    int                 `json:"seq"`
	Reason sriovv1.EventReason `json:"reason"`
	Cause  sriovv1.Cause       `json:"cause,omitempty"`
	// Pod, PDB and Targets are "namespace/name". Targets are the pods that were about to be removed.
	Pod     string   `json:"pod,omitempty"`
	PDB     string   `json:"pdb,omitempty"`
	Targets []string `json:"targets,omitempty"`
	Message string   `json:"message"`
}

// EntryOf places a journal entry.
func EntryOf(drain *sriovv1.SriovNodeDrain, e *sriovv1.JournalEntry) Entry {
	entry := Entry{
		Time: e.Time.UTC(), Node: drain.Spec.NodeName, Pool: e.Pool, Drain: drain.Name, Seq: e.Seq,
		Reason: e.Reason, Cause: e.Cause, Pod: podName(e.Pod), PDB: e.PDB, Message: e.Message,
	}
	for i := range e.Targets {
		entry.Targets = append(entry.Targets, podName(&e.Targets[i].PodRef))
	}
	return entry
}

// Timeline is the output of timeline.
type Timeline struct {
	Header
	Start time.Time `json:"start,omitzero"`
	End   time.Time `json:"end,omitzero"`
	// Rows are by pool, and then in the order that the nodes' drains began.
	Rows []Row `json:"rows"`
}

// Row is one node's part in a rollout.
type Row struct {
	Node string `json:"node"`
	Pool string `json:"pool,omitempty"`
	// Result is the phase of the node's last SriovNodeDrain.
	Result      sriovv1.DrainPhase `json:"result"`
	PodsRemoved int                `json:"podsRemoved"`
	Spans       []Span             `json:"spans"`
}

// Span is a time that a node spent in one phase. One that is not over ends at the header's time.
type Span struct {
	Phase Phase     `json:"phase"`
	Start time.Time `json:"start"`
	End   time.Time `json:"end"`
	// Message is that of the entry that began it.
	Message string `json:"message,omitempty"`
}
