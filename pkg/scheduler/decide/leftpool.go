package decide

import (
	"slices"
	"time"

	sriovv1 "github.com/sriov-sluice/sluice/pkg/apis/sriovnetwork/v1"
	"github.com/sriov-sluice/sluice/pkg/protocol"
	"github.com/sriov-sluice/sluice/pkg/scheduler/pool"
)

// rememberPool keeps the node's membership on its state. It writes only when a pool or the node's labels have changed.
func (d *drain) rememberPool() {
	membership := d.Pools.Follow(pool.ReadMembership(d.State), d.pools, d.Now, d.Settle)
	d.annotateState(sriovv1.AnnotationLastPool, membership.Annotation())
	if !membership.Since.IsZero() {
		d.reached(membership.Until(d.Settle)) // to be woken when it can be forgotten
	}
}

// formerPool is the stored membership of a node that has left that pool.
func formerPool(v *View, pools []*pool.Pool) pool.Membership {
	stored := pool.ReadMembership(v.State)
	if stored.IsAmong(pools) {
		return pool.Membership{}
	}
	return stored
}

// requireFormerPoolsConsent keeps a typo, or a pool or label that is gone for a moment, from starting nodes under other rules.
func requireFormerPoolsConsent(a *admission, _ *Tally, m *Member) gateResult {
	if m.FormerPool.Pool == "" || m.Source == protocol.SourceUser {
		return pass()
	}
	former := a.Pools.Follow(m.FormerPool, m.Pools, a.Now, a.Settle)
	if former.Since.IsZero() {
		return pass()
	}
	if m.Pools[0] != a.Pools.Rest {
		until := former.Until(a.Settle)
		a.wake(until)
		return blocked(sriovv1.CauseLeftPool,
			"The node has just left pool %s for %s. It waits until %s, in case that is only for a moment.",
			former.Pool, m.Pools[0], until.UTC().Format(time.RFC3339))
	}
	wait := func(which, end string) gateResult {
		return blocked(sriovv1.CauseLeftPool, "The node is in no pool since it left pool %s%s. It waits until it has a pool again, or %s.",
			former.Pool, which, end)
	}
	old, until := a.Pools.Get(former.Pool), former.Until(a.Settle)
	if old != nil && old.IsStopped() {
		return wait(", which is paused", "that one is resumed")
	}
	if old != nil && old.Stages.Any() && a.isRollingOut(old.Name) {
		return wait(", which is in the middle of its stages", "that one has finished them")
	}
	if old != nil {
		if opens := old.Windows.Next(a.Now); !opens.Equal(a.Now) {
			a.wake(opens)
			return wait(", which has windows", "the next opens on "+opens.Format("Mon 2006-01-02 15:04 MST"))
		}
	}
	if !a.Now.Before(until) {
		return pass()
	}
	a.wake(until)
	if former.Deleted {
		return wait(", which was deleted", "until "+until.UTC().Format(time.RFC3339))
	}
	return wait("", "until "+until.UTC().Format(time.RFC3339))
}

// isRollingOut goes by this admission's own outcome where there is one, as no other admission may follow the end of a soak.
func (a *admission) isRollingOut(name string) bool {
	if t := a.out.Tallies[name]; t != nil && t.Stages != nil {
		return t.Stages.Rollout != nil
	}
	if a.Stages == nil {
		return slices.Contains(a.RollingOut, name)
	}
	return a.Stages.Records[name].Rollout != nil
}
