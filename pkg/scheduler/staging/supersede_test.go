package staging

import (
	"strings"
	"testing"
	"time"

	sriovv1 "github.com/sriov-sluice/sluice/pkg/apis/sriovnetwork/v1"
	"github.com/sriov-sluice/sluice/pkg/scheduler/revision"
)

func TestALaterChangeWaitsUntilTheDomainUnderWayIsHealthy(t *testing.T) {
	for name, nextRevision := range map[string]string{"by an edit": "newer", "by a label": "new"} {
		t.Run(name, func(t *testing.T) {
			f := newFleet("abcd", sriovv1.DrainSettings{Canary: one(), TopologyKey: "zone"})
			f.expect(t, sriovv1.StageCanary, "a")
			f.expect(t, sriovv1.StageRolling, "c")
			f.ready, f.Revision.ID = 2, nextRevision
			f.respecify("ad", sriovv1.System{RdmaMode: sriovv1.RdmaShared})
			if status := f.expect(t, sriovv1.StageRolling, "").Status(); !status.Superseded {
				t.Errorf("the status is %+v", status)
			}
			f.ready = 3
			f.expect(t, sriovv1.StageCanary, "a")
		})
	}
}

// askForVFs has every node's one PF differ from its spec. The nodes named in inPlace take that with no drain.
func (f *fleet) askForVFs(count int, inPlace ...string) {
	for _, n := range f.Members {
		n.State.Spec = sriovv1.SriovNetworkNodeStateSpec{Interfaces: []sriovv1.Interface{{PciAddress: "pf", NumVfs: count}}}
		n.State.Status.Interfaces = []sriovv1.InterfaceStatus{{PciAddress: "pf"}}
		n.Marks, n.Waiting = revision.MarksOf(n.State), true
	}
	for _, name := range inPlace {
		n := f.find(name)
		n.Waiting, n.Changes = false, nil
	}
}

// editedAtAStop returns a fleet that has stopped at its canary a, and then has a newer revision.
func editedAtAStop(t *testing.T, inPlace ...string) *fleet {
	t.Helper()
	f := newFleet("abc", sriovv1.DrainSettings{Canary: one()})
	f.askForVFs(2)
	f.stopAtCanary(t)
	f.Revision.ID = "newer"
	f.askForVFs(4, inPlace...)
	return f
}

func TestACanaryThatTakesAnEditInPlaceIsJudgedAgain(t *testing.T) {
	t.Run("it is still unhealthy", func(t *testing.T) {
		f := editedAtAStop(t, "a")
		f.Now = f.expect(t, sriovv1.StageCanary, "").Wake
		f.Pool.Stages.PromotedToken = f.expect(t, sriovv1.StageStopped, "").Status().PromotionToken
		f.expect(t, sriovv1.StageRolling, "bc")
	})
	t.Run("the edit has cured it", func(t *testing.T) {
		f := editedAtAStop(t, "a")
		f.ready = 3
		f.expect(t, sriovv1.StageCanary, "b")
	})
	t.Run("the edit is an undo", func(t *testing.T) {
		f := editedAtAStop(t, "a")
		f.record.Finished.ID = f.Revision.ID
		f.expect(t, sriovv1.StageRolling, "bc")
	})
	t.Run("it needs a drain after all", func(t *testing.T) {
		editedAtAStop(t).expect(t, sriovv1.StageCanary, "a")
	})
}

// inFirstDomain returns a fleet whose nodes a and c have the change, and have cost the workload a pod.
func inFirstDomain(t *testing.T) *fleet {
	t.Helper()
	f := newFleet("abcd", sriovv1.DrainSettings{TopologyKey: "zone"})
	f.expect(t, sriovv1.StageRolling, "ac")
	f.ready = 2
	return f
}

func TestADomainsTrialDoesNotHoldTheCorrectionOfOneOfItsNodes(t *testing.T) {
	f := inFirstDomain(t)
	f.Revision.ID = "newer"
	f.respecify("ab", sriovv1.System{RdmaMode: sriovv1.RdmaShared})
	f.expect(t, sriovv1.StageRolling, "a")
}

// Node e keeps the change that a and c were trying, so the domain's trial is still in place.
func TestWhatReplacesADomainsChangeGoesToACanaryFirst(t *testing.T) {
	f := newFleet("abcdefg", sriovv1.DrainSettings{Canary: one(), TopologyKey: "zone"})
	f.find("g").Priority = 1
	f.expect(t, sriovv1.StageCanary, "g")
	f.expect(t, sriovv1.StageRolling, "ace")
	f.ready, f.Revision.ID = 2, "newer"
	f.respecify("ac", sriovv1.System{RdmaMode: sriovv1.RdmaShared})
	f.expect(t, sriovv1.StageCanary, "a")
}

func TestARolloutGoesOnWhenWhatSupersededItIsWithdrawn(t *testing.T) {
	f := inFirstDomain(t)
	f.Revision.ID = "newer"
	f.respecify("b", sriovv1.System{RdmaMode: sriovv1.RdmaShared})
	f.expect(t, sriovv1.StageRolling, "")
	f.Revision.ID = "new"
	f.respecify("b", sriovv1.System{RdmaMode: sriovv1.RdmaExclusive})
	if status := f.expect(t, sriovv1.StageRolling, "").Status(); status.Superseded {
		t.Errorf("the status is %+v", status)
	}
}

func TestTheLastStepOfAnUndoWaitsForNoTrialOfTheFirst(t *testing.T) {
	f := editedAtAStop(t, "a")
	f.expect(t, sriovv1.StageCanary, "")
	f.Revision.ID, f.record.Finished.ID = "finished", "finished"
	f.expect(t, sriovv1.StageRolling, "bc")
}

func TestACanaryThatAsksForAnotherDrainIsNotJudgedBeforeIt(t *testing.T) {
	f := editedAtAStop(t, "a")
	canary := f.find("a")
	canary.Waiting, canary.Changes = true, []string{"another PF's mark"}
	f.expect(t, sriovv1.StageCanary, "a")
}

func TestAStageWaitsForARepairOfDriftWithNoTimeout(t *testing.T) {
	f := newFleet("ab", sriovv1.DrainSettings{Canary: one()})
	f.expect(t, sriovv1.StageCanary, "a")
	f.find("a").Waiting = true
	f.expect(t, sriovv1.StageCanary, "")
	f.Now = f.Now.Add(24 * time.Hour)
	if got := f.expect(t, sriovv1.StageCanary, "").Status().Message; !strings.Contains(got, "node a has drifted") {
		t.Errorf("the message is %q", got)
	}
	f.find("a").Waiting = false
	f.expect(t, sriovv1.StageRolling, "b")
}
