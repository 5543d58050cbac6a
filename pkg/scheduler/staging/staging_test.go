package staging

import (
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	sriovv1 "github.com/sriov-sluice/sluice/pkg/apis/sriovnetwork/v1"
	"github.com/sriov-sluice/sluice/pkg/protocol/workload"
	"github.com/sriov-sluice/sluice/pkg/scheduler/pool"
	"github.com/sriov-sluice/sluice/pkg/scheduler/revision"
)

// fleet is a pool whose nodes all wait for the same change, with a clock that stands still.
type fleet struct {
	*Input
	record Record
	// ready counts the Ready pods of the one workload, which wants 3.
	ready int
}

func (f *fleet) Ready(string) int  { return f.ready }
func (f *fleet) Wanted(string) int { return 3 }

// newFleet names its nodes with a letter each, and puts them in the zones x and y by turns.
func newFleet(names string, drain sriovv1.DrainSettings) *fleet {
	config := &sriovv1.SriovNetworkPoolConfig{ObjectMeta: metav1.ObjectMeta{Name: "pool"}}
	config.Spec.Drain = drain
	f := &fleet{ready: 3, Input: &Input{
		Now: time.Date(2027, 1, 4, 12, 0, 0, 0, time.UTC), Revision: revision.Revision{ID: "new"},
		Pool:       pool.NewSet([]*sriovv1.SriovNetworkPoolConfig{config}).Named[0],
		IsRendered: func(string) bool { return true }, Readiness: func(string) Readiness { return Free },
	}}
	f.Workloads, f.Find = f, f.find
	for i, name := range strings.Split(names, "") {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"zone": []string{"x", "y"}[i%2]}}}
		state := &sriovv1.SriovNetworkNodeState{}
		state.Spec.System.RdmaMode = sriovv1.RdmaExclusive
		f.Members = append(f.Members, &Node{
			Object: node, State: state, Marks: revision.MarksOf(state), Waiting: true, Victims: []*workload.Pod{{Owner: "StatefulSet/db"}},
		})
	}
	return f
}

func (f *fleet) find(name string) *Node {
	if i := slices.IndexFunc(f.Members, func(n *Node) bool { return n.Name() == name }); i >= 0 {
		return f.Members[i]
	}
	return nil
}

// expect advances, by way of the stored form, and compares the stage and the nodes whose turn it is. Those then change.
func (f *fleet) expect(t *testing.T, stage sriovv1.Stage, turn string) *Outcome {
	t.Helper()
	o, got := Advance(Decode(f.record.Encode()), f.Input), ""
	for _, n := range f.waiting() {
		if cause, _ := o.Holds(n); cause == "" {
			got += n.Name()
		}
	}
	if o.Stage() != stage || got != turn {
		t.Fatalf("it is the turn of %q in the stage %s, want %q in %s", got, o.Stage(), turn, stage)
	}
	for _, name := range strings.Split(got, "") {
		n := f.find(name)
		o.Start(n)
		n.Waiting, n.Changes = false, nil
	}
	f.record = o.Record
	return o
}

func one() *intstr.IntOrString { return new(intstr.FromInt32(1)) }

func TestStagesFollowEachOther(t *testing.T) {
	f := newFleet("abcd", sriovv1.DrainSettings{Canary: one(), Soak: "5m", Promotion: sriovv1.PromotionManual, TopologyKey: "zone"})
	f.expect(t, sriovv1.StageCanary, "a")
	f.Now = f.expect(t, sriovv1.StageSoak, "").Wake
	f.expect(t, sriovv1.StageAwaitingPromotion, "")
	f.Pool.Stages.PromotedRevision = "new"
	f.expect(t, sriovv1.StageRolling, "c")
	f.Now = f.expect(t, sriovv1.StageSoak, "").Wake
	f.expect(t, sriovv1.StageRolling, "bd")
	f.Now = f.expect(t, sriovv1.StageSoak, "").Wake
	f.expect(t, sriovv1.StageFinished, "")
}

func TestAWorkloadThatFailsDuringTheSoakStopsThePoolUntilItIsPromoted(t *testing.T) {
	f := newFleet("abc", sriovv1.DrainSettings{Canary: one(), Soak: "5m"})
	f.expect(t, sriovv1.StageCanary, "a")
	f.Now = f.expect(t, sriovv1.StageSoak, "").Wake
	f.ready = 2
	f.Now = f.expect(t, sriovv1.StageCanary, "").Wake
	token := f.expect(t, sriovv1.StageStopped, "").Status().PromotionToken
	f.ready = 3
	f.expect(t, sriovv1.StageStopped, "")
	f.Pool.Stages.PromotedToken = token
	f.expect(t, sriovv1.StageRolling, "bc")
}

func TestADeletedCanaryStopsThePool(t *testing.T) {
	f := newFleet("ab", sriovv1.DrainSettings{Canary: one()})
	f.expect(t, sriovv1.StageCanary, "a")
	f.Members = f.Members[1:]
	f.expect(t, sriovv1.StageStopped, "")
}

func TestAPromotionThatIsAskedForInTheMiddleOfADomainCanBeGiven(t *testing.T) {
	f := newFleet("abc", sriovv1.DrainSettings{TopologyKey: "zone"})
	f.record = Advance(f.record, f.Input).Record
	f.Pool.Stages.Manual = true
	f.expect(t, sriovv1.StageAwaitingPromotion, "")
	f.Pool.Stages.PromotedRevision = "new"
	f.expect(t, sriovv1.StageRolling, "ac")
}

func TestCanariesGoByPriorityThenByPodsAndCoverEachModel(t *testing.T) {
	f := newFleet("abcde", sriovv1.DrainSettings{})
	for _, n := range f.Members {
		n.Models = []string{"common"}
	}
	f.find("a").Victims, f.find("d").Models, f.find("e").Priority = nil, []string{"rare"}, 1
	got := ""
	for _, n := range ChooseCanaries(4, nil, f.Members, func(*Node) bool { return false }) {
		got += n.Name()
	}
	if got != "edbc" {
		t.Errorf("the canaries are %q", got)
	}
}

func TestACanaryRunsMoreThanTheProbe(t *testing.T) {
	f := newFleet("abc", sriovv1.DrainSettings{Canary: one()})
	probe := &workload.Pod{Owner: "DaemonSet/probe"}
	f.find("a").Victims, f.find("b").Victims = []*workload.Pod{probe}, nil
	f.find("c").Victims = append(f.find("c").Victims, probe)
	f.expect(t, sriovv1.StageCanary, "c")
}

func TestAWorkloadThatWasShortBeforeIsGivenWithAllItsPods(t *testing.T) {
	f := newFleet("ab", sriovv1.DrainSettings{Canary: one()})
	f.ready = 2
	f.expect(t, sriovv1.StageCanary, "a")
	f.ready = 1
	if got := f.expect(t, sriovv1.StageCanary, "").Status().Message; !strings.Contains(got, "has 1 of 3 pods Ready (2 before)") {
		t.Errorf("the message is %q", got)
	}
}

func TestACanaryThatStartsAgainIsJudgedByTheReadyPodsOfThatTime(t *testing.T) {
	f := newFleet("ab", sriovv1.DrainSettings{Canary: one()})
	f.ready = 1
	f.expect(t, sriovv1.StageCanary, "a")
	f.respecify("a", f.find("a").State.Spec.System) // it has lost its slot, with nothing changed
	f.ready = 3
	f.expect(t, sriovv1.StageCanary, "a")
	f.ready = 1
	f.expect(t, sriovv1.StageCanary, "")
}

// stopAtCanary lets the canary a cost its workload a pod, until the timeout stops the rollout.
func (f *fleet) stopAtCanary(t *testing.T) {
	t.Helper()
	f.expect(t, sriovv1.StageCanary, "a")
	f.ready = 2
	f.Now = f.expect(t, sriovv1.StageCanary, "").Wake
	f.expect(t, sriovv1.StageStopped, "")
}

func TestTheStatusNeedsNoNodesOnceTheAdmissionIsOver(t *testing.T) {
	f := newFleet("ab", sriovv1.DrainSettings{Canary: one()})
	f.stopAtCanary(t)
	o := Advance(f.record, f.Input)
	*f.Input = Input{Pool: f.Pool}
	if stopped := o.Status().StoppedChanges; len(stopped) != 1 || !slices.Equal(stopped[0].Nodes, []string{"a"}) {
		t.Errorf("it has stopped at %+v", stopped)
	}
}

func TestWhetherAnEditEndsAStopIsForeseen(t *testing.T) {
	cases := map[string]struct {
		befall func(canary *Node)
		want   sriovv1.Stage
	}{
		"its canary is in another pool":          {func(*Node) {}, sriovv1.StageStopped},
		"its canary is in a pool with no stages": {func(n *Node) { n.Marks = revision.Marks{} }, sriovv1.StageStopped},
		"its canary is rid of the change":        {func(n *Node) { n.State.Spec.System = sriovv1.System{} }, sriovv1.StageFinished},
		"a namesake has replaced its canary":     {func(n *Node) { n.Object.UID = "another" }, sriovv1.StageFinished},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			f := newFleet("a", sriovv1.DrainSettings{Canary: one()})
			f.stopAtCanary(t)
			canary := f.find("a")
			f.Members, f.Find = nil, func(string) *Node { return canary }
			c.befall(canary)
			foreseen := StaysStopped(f.Input, StandStill(f.record, f.Input).Status())

			f.Revision.ID = "newer"
			f.expect(t, c.want, "")
			if foreseen != (c.want == sriovv1.StageStopped) {
				t.Errorf("the stop was foreseen to stay: %v", foreseen)
			}
		})
	}
}

// respecify has the named nodes wait for another change.
func (f *fleet) respecify(names string, system sriovv1.System) {
	for _, name := range strings.Split(names, "") {
		n := f.find(name)
		n.State.Spec.System = system
		n.Marks, n.Waiting = revision.MarksOf(n.State), true
	}
}

func TestAStopOutlastsTheRepairOfItsCanary(t *testing.T) {
	f := newFleet("abc", sriovv1.DrainSettings{Canary: one()})
	f.stopAtCanary(t)
	f.find("a").State.Spec.System = sriovv1.System{}
	f.expect(t, sriovv1.StageStopped, "")
}

func TestAnotherChangeNeitherEndsACanaryNorPassesWithIt(t *testing.T) {
	f := newFleet("abcd", sriovv1.DrainSettings{Canary: one(), Soak: "5m"})
	f.expect(t, sriovv1.StageCanary, "a")
	f.Revision.ID = "newer"
	f.respecify("cd", sriovv1.System{RdmaMode: sriovv1.RdmaShared})
	f.find("c").Priority = 1
	f.Now = f.expect(t, sriovv1.StageSoak, "").Wake
	f.expect(t, sriovv1.StageCanary, "c")
}
