package decide

import (
	"testing"
	"time"

	sriovv1 "github.com/sriov-sluice/sluice/pkg/apis/sriovnetwork/v1"
	"github.com/sriov-sluice/sluice/pkg/protocol"
	"github.com/sriov-sluice/sluice/pkg/scheduler/pool"
	"github.com/sriov-sluice/sluice/pkg/scheduler/shortage"
)

func TestAClaimIsRecalledIfItsPoolHasClosedSince(t *testing.T) {
	nights := func(s *Snapshot) {
		windows := []sriovv1.Window{{Start: "22:00", End: "04:00", TimeZone: "UTC"}}
		s.Cluster = newCluster(sriovv1.SriovNetworkPoolConfigSpec{Drain: sriovv1.DrainSettings{Windows: windows}})
		s.Members["a"].Pools = s.Pools.Named
	}
	for _, test := range []struct {
		want string
		edit func(s *Snapshot, a *Member)
	}{
		{"a", func(*Snapshot, *Member) {}},
		{"a:Paused", func(s *Snapshot, _ *Member) { s.Pools.Named[0].Paused = true }},
		{"a:Paused", func(s *Snapshot, _ *Member) { s.Pools.Paused = true }},
		{"a", func(s *Snapshot, a *Member) { s.Pools.Paused, a.Source = true, protocol.SourceUser }},
		{"a:Window", func(s *Snapshot, _ *Member) { nights(s) }},
		{"a", func(s *Snapshot, a *Member) { nights(s); a.New = true }},
		{"a:Halted", func(s *Snapshot, a *Member) {
			s.Members["b"] = &Member{Name: "b", Node: a.Node, Pools: a.Pools, Failed: true}
		}},
		{"a:SchemaOutdated", func(s *Snapshot, _ *Member) { s.SchemaProblem = "old" }},
		{"a:MultiplePools", func(s *Snapshot, a *Member) { a.Pools = s.Pools.All() }},
		{"a:LeftPool", func(s *Snapshot, a *Member) {
			s.Settle, a.FormerPool, a.Pools = time.Minute, pool.Membership{Pool: "pool"}, []*pool.Pool{s.Pools.Rest}
		}},
		{"a:Shortage", func(s *Snapshot, a *Member) {
			a.Takes, s.Shortages.Judgement = []string{"net"}, shortage.Judgement{{Name: "net", WithoutAfter: 1}}
		}},
	} {
		s := newSnapshot(1, "a")
		s.Claims = Admit(s).Claims
		test.edit(s, s.Members["a"])
		a := Admit(s)
		if got := describe(a); got != test.want {
			t.Errorf("got %q, want %q", got, test.want)
		}
		if a.Claims["pool"]["a"] == "" {
			t.Errorf("%s: the slot is free, though a frozen leader may yet act on the claim", test.want)
		}
	}
}

func TestARecalledClaimLapsesWithItsJournal(t *testing.T) {
	f := newFixture(t, sriovv1.RequestDrain, newPod("db", vfs))
	s := &Snapshot{Cluster: f.Cluster, Claims: Claims{}}
	judge := func() {
		s.Members = map[string]*Member{f.Name: Summarize(f.View)}
		f.Verdict = s.cycle(nil).Verdicts[f.Name]
	}
	f.expect("DrainRequested")
	judge()

	f.Pools.Paused = true
	judge()
	f.expect("DrainCancelled/Paused DrainRequested")
	judge()
	f.expect("DrainBlocked/Paused")
	if f.Node.Spec.Unschedulable || len(s.Claims["pool"]) > 0 {
		t.Errorf("cordoned: %v, claims: %v", f.Node.Spec.Unschedulable, s.Claims)
	}

	f.Pools.Paused = false
	judge()
	f.expect("DrainAdmitted NodeCordoned")
}
