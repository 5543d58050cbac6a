package decide

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	sriovv1 "github.com/sriov-sluice/sluice/pkg/apis/sriovnetwork/v1"
	"github.com/sriov-sluice/sluice/pkg/scheduler/pool"
)

// newTwoPools has a and a2 in one pool and b in another, under a limit of one across both.
func newTwoPools() *Snapshot {
	s := newSnapshot(1, "a", "a2", "b")
	s.Pools = pool.NewSet([]*sriovv1.SriovNetworkPoolConfig{
		{ObjectMeta: metav1.ObjectMeta{Name: "east"}}, {ObjectMeta: metav1.ObjectMeta{Name: "west"}},
	})
	config := &sriovv1.SriovOperatorConfig{}
	config.Spec.Drain.MaxUnavailable = new(intstr.FromInt(1))
	s.Pools.WithConfig(config)
	east, west := s.Pools.Named[:1], s.Pools.Named[1:]
	s.Members["a"].Pools, s.Members["a2"].Pools, s.Members["b"].Pools = east, east, west
	s.Members["a2"].Since = s.Now.Add(time.Second)
	s.Claims = Claims{}
	return s
}

// cycle admits, and stores the ledgers that ask for it, but for those in lost.
func (s *Snapshot) cycle(lost map[string]bool) *Admission {
	a := Admit(s)
	store, _ := a.LedgerWrites(s)
	for _, name := range store {
		if !lost[name] {
			s.Claims[name] = a.Claims[name]
		}
	}
	s.Previous = a.Verdicts
	return a
}

func TestARefusedNodesClaimInADeletedPoolHoldsUpNoOther(t *testing.T) {
	s := newSnapshot(1, "a", "b")
	s.Claims = Claims{"deleted": {"a": "a/1"}}
	s.Members["a"].FormerPool, s.Members["a"].Refusal = pool.Membership{Pool: "deleted"}, NewRefusal(nil, WriteState, "no", s.Now)
	s.cycle(nil)
	if got := describe(s.cycle(nil)); got != "a:WriteRefused b" {
		t.Errorf("got %q", got)
	}
}

func TestAClaimThatWasTakenFromARefusedNodeNeverBreaksALimit(t *testing.T) {
	for name, test := range map[string]struct {
		// moved puts a in b's pool, with no limit across pools.
		moved bool
		lost  map[string]bool
		want  string
	}{
		"the slot goes to the next":       {want: "b"},
		"its own ledger is never written": {lost: map[string]bool{"east": true}, want: "a"},
		"it has changed pools":            {moved: true, lost: map[string]bool{"east": true}, want: "a"},
	} {
		s := newTwoPools()
		if got := describe(s.cycle(nil)); got != "a" {
			t.Fatalf("%s: admitted %q at first", name, got)
		}
		refused := s.Members["a"]
		if test.moved {
			s.Pools.WithConfig(&sriovv1.SriovOperatorConfig{})
			refused.Pools = s.Members["b"].Pools
			delete(s.Members, "a2")
		}
		refused.Refusal = NewRefusal(nil, WriteCordon, "no", s.Now)
		if wake := s.cycle(test.lost).Wake; !wake.Equal(s.Now) {
			t.Errorf("%s: the freed slot is next looked at at %v", name, wake)
		}
		s.cycle(test.lost)
		refused.Refusal = nil
		if got := describe(s.cycle(nil)); got != test.want {
			t.Errorf("%s: admitted %q after the refusal, want %q", name, got, test.want)
		}
	}
}
