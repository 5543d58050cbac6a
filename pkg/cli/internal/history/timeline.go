package history

import (
	"cmp"
	"slices"
	"time"

	sriovv1 "github.com/sriov-sluice/sluice/pkg/apis/sriovnetwork/v1"
	"github.com/sriov-sluice/sluice/pkg/cli/internal/cluster"
	"github.com/sriov-sluice/sluice/pkg/cli/report"
	"github.com/sriov-sluice/sluice/pkg/scheduler/journal"
)

// lull is how long no drain must be open for the next to count as another rollout.
const lull = 10 * time.Second

// HoldUp returns the entry that says what holds a drain up, or nil. folded is what the entries add up to.
// To the scheduler, a drain with a refused eviction or an overdue change is not Blocked; to a person it is held up.
func HoldUp(folded *journal.State, entries []sriovv1.JournalEntry) *sriovv1.JournalEntry {
	if folded.Block != nil || folded.Phase != sriovv1.PhaseDraining && folded.Phase != sriovv1.PhaseDrained {
		return folded.Block
	}
	for i := len(entries) - 1; i >= 0 && entries[i].Time.After(cmp.Or(folded.GrantedAt, folded.AdmittedAt)); i-- {
		switch e := &entries[i]; {
		case e.Force:
			return nil
		case e.Cause == sriovv1.CauseChangeOverdue, e.Reason == sriovv1.EventEvictionRefused && e.Pod != nil && !folded.Removed[e.Pod.UID]:
			return e
		}
	}
	return nil
}

// Spans divides a drain by phase. If it is not over, its last span ends at now.
func Spans(drain *sriovv1.SriovNodeDrain, now time.Time) []report.Span {
	var spans []report.Span
	folded, entries := journal.Fold(nil), drain.Status.Journal
	for i := range entries {
		folded.Apply(&entries[i])
		at, last := entries[i].Time.UTC(), len(spans)-1
		if last >= 0 {
			spans[last].End = at
		}
		if journal.Finished(folded.Phase) {
			return spans
		}
		phase := report.Phase(folded.Phase)
		if folded.Phase == sriovv1.PhaseDrained {
			phase = report.Configuring
		} else if HoldUp(folded, entries[:i+1]) != nil {
			phase = report.Blocked
		}
		if last < 0 || spans[last].Phase != phase {
			spans = append(spans, report.Span{Phase: phase, Start: at, End: at, Message: entries[i].Message})
		}
	}
	if last := len(spans) - 1; last >= 0 && now.After(spans[last].End) {
		spans[last].End = now.UTC()
	}
	return spans
}

// Timeline charts the drains that were open at some time after since or, if that is zero, the latest rollout.
// pool, if set, narrows it to one.
func Timeline(s *cluster.Snapshot, since time.Time, pool string) *report.Timeline {
	timeline := &report.Timeline{Header: report.NewHeader("Timeline", s.Namespace, s.Now), Rows: []report.Row{}}
	var drains []report.Row
	for _, ofNode := range s.Drains {
		for _, drain := range ofNode {
			row := report.Row{Node: drain.Spec.NodeName, Pool: drain.Status.Pool, Result: drain.Status.Phase, Spans: Spans(drain, timeline.Time)}
			for _, entry := range drain.Status.Journal {
				if journal.IsRemoval(entry.Reason) {
					row.PodsRemoved++
				}
			}
			if len(row.Spans) > 0 && !end(row).Before(since) && (pool == "" || pool == row.Pool) {
				drains = append(drains, row)
			}
		}
	}
	slices.SortFunc(drains, func(a, b report.Row) int { return a.Spans[0].Start.Compare(b.Spans[0].Start) })

	index := map[string]int{}
	for _, drain := range drains {
		if start := drain.Spans[0].Start; timeline.Start.IsZero() || since.IsZero() && start.Sub(timeline.End) > lull {
			timeline.Start, timeline.Rows = start, nil
			clear(index)
		}
		if end(drain).After(timeline.End) {
			timeline.End = end(drain)
		}
		if i, known := index[drain.Node]; known {
			earlier := timeline.Rows[i]
			drain.Spans, drain.PodsRemoved = slices.Concat(earlier.Spans, drain.Spans), earlier.PodsRemoved+drain.PodsRemoved
			timeline.Rows[i] = drain
		} else {
			index[drain.Node], timeline.Rows = len(timeline.Rows), append(timeline.Rows, drain)
		}
	}
	slices.SortFunc(timeline.Rows, func(a, b report.Row) int {
		return cmp.Or(cmp.Compare(a.Pool, b.Pool), began(a, timeline.End).Compare(began(b, timeline.End)), cmp.Compare(a.Node, b.Node))
	})
	return timeline
}

func end(row report.Row) time.Time { return row.Spans[len(row.Spans)-1].End }

// began is when a node was first taken out of service, or else never.
func began(row report.Row, never time.Time) time.Time {
	if i := slices.IndexFunc(row.Spans, func(s report.Span) bool { return s.Phase == report.Draining }); i >= 0 {
		return row.Spans[i].Start
	}
	return never
}
