package decide

import (
	"maps"
	"slices"
	"strings"

	"github.com/sriov-sluice/sluice/pkg/scheduler/staging"
)

// Claims has, for each pool, the ticket under which each node claimed a slot, and its request's goal. A claim covers the time
// between the decision and the journal, and keeps a node that changes pools counted in its old one.
type Claims map[string]map[string]string

func (c Claims) add(pool, node, claim string) {
	if c[pool] == nil {
		c[pool] = map[string]string{}
	}
	c[pool][node] = claim
}

func claimOf(m *Member) string { return strings.TrimSpace(m.Ticket + " " + m.Goal) }

func splitClaim(claim string) (ticket, goal string) {
	ticket, goal, _ = strings.Cut(claim, " ")
	return ticket, goal
}

// of reports whether a node has a claim in any pool, and whether one is for the admission that it waits for.
func (c Claims) of(m *Member) (some, current bool) {
	for _, claims := range c {
		if ticket, _ := splitClaim(claims[m.Name]); ticket != "" {
			some = true
			current = current || ticket == m.Ticket
		}
	}
	return some, current
}

// goalOf is the goal for which a node has claimed its slot.
func (c Claims) goalOf(m *Member) string {
	for _, claims := range c {
		if ticket, goal := splitClaim(claims[m.Name]); ticket == m.Ticket {
			return goal
		}
	}
	return ""
}

// keepClaims carries the stored claims over, but for those of nodes that are back in service or deleted.
func (a *admission) keepClaims() {
	for name, claims := range a.Claims {
		for node, claim := range claims {
			ticket, _ := splitClaim(claim)
			m := a.Members[node]
			if m == nil {
				continue
			}
			// A busy node's summary may be from before the write that takes the slot.
			switch {
			case m.HoldsSlot, a.Busy[node], m.Ticket == ticket && m.Refusal == nil:
				a.keepClaim(name, m, claim)
			case m.Ticket == ticket:
				a.dropClaim(name, m)
			}
		}
	}
}

func (a *admission) keepClaim(pool string, m *Member, claim string) {
	a.out.Claims.add(pool, m.Name, claim)
	if t := a.out.Tallies[pool]; t != nil && !slices.Contains(m.Pools, t.Pool) && !m.Slotless {
		t.Draining = append(t.Draining, m.Name)
	}
}

// dropClaim takes the claim from a node with a refusal, which cannot use it and does not act on its verdict.
//
// Its ticket stays the same, so the stored claim would count again when the refusal ends. In its own pool one write both
// removes it and gives the slot to another. Other ledgers are written apart, so for them the slot is in use until then.
func (a *admission) dropClaim(pool string, m *Member) {
	a.out.mustStore = withEntry(a.out.mustStore, pool, true)
	if m.Slotless {
		return
	}
	a.reserved++
	for _, other := range m.Pools {
		if other.Name != pool {
			a.out.Tallies[other.Name].reserved++
		}
	}
	if a.LedgerRefusals[pool] == "" {
		a.wake(a.Now) // by then it is stored
	}
}

// LedgerWrites names the pools whose Claims and Record must be stored, and those whose ledgers are no longer needed.
// Claims that merely lapse are left for the write that replaces them, while one is to be expected.
// A pool whose ledger is refused has no new claims, and is left out.
func (a *Admission) LedgerWrites(from *Snapshot) (store, drop []string) {
	stored := from.Claims
	for pool, tally := range a.Tallies {
		grown := false
		for node, claim := range a.Claims[pool] {
			grown = grown || stored[pool][node] != claim
		}
		if grown || a.mustStore[pool] || tally.recordChanged || tally.Queued == 0 && !maps.Equal(a.Claims[pool], stored[pool]) {
			store = append(store, pool)
		}
	}
	for pool := range stored {
		switch {
		case a.Tallies[pool] != nil:
		// A pool that is gone only for a moment must find its rollout as it left it.
		case len(a.Claims[pool]) == 0 && !from.isRemembered(pool):
			drop = append(drop, pool)
		case a.mustStore[pool]:
			store = append(store, pool)
		}
	}
	slices.Sort(store)
	slices.Sort(drop)
	refused := func(pool string) bool { return from.LedgerRefusals[pool] != "" }
	return slices.DeleteFunc(store, refused), slices.DeleteFunc(drop, refused)
}

// RecordOf is the record to store for a pool that LedgerWrites names. One that is gone keeps the stored one.
func (a *Admission) RecordOf(pool string, from *Snapshot) staging.Record {
	switch {
	case a.Tallies[pool] != nil:
		return a.Tallies[pool].Record
	case from.Stages != nil:
		return from.Stages.Records[pool]
	default:
		return staging.Record{}
	}
}

// isRemembered reports whether any node is still bound by a pool that it has left.
func (s *Snapshot) isRemembered(pool string) bool {
	for _, m := range s.Members {
		if m.FormerPool.Pool == pool {
			return true
		}
	}
	return false
}
