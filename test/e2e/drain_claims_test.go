package e2e

import (
	"errors"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	sriovv1 "github.com/sriov-sluice/sluice/pkg/apis/sriovnetwork/v1"
	"github.com/sriov-sluice/sluice/pkg/scheduler/ledger"
	"github.com/sriov-sluice/sluice/test/lab"
	"github.com/sriov-sluice/sluice/test/lab/stage"
	"github.com/sriov-sluice/sluice/test/sim/simhost"
)

// startOperatorWithoutJournal replaces the operator with one that can no longer write a node's journal once cut is set.
func (s *drainStage) startOperatorWithoutJournal(node string, cut *atomic.Bool) {
	s.Check(s.operator.Stop())
	s.operator = s.StartOperator(stage.OperatorOptions{Connection: stage.Screen(func(r *http.Request) error {
		if cut.Load() && r.Method == http.MethodPut && strings.Contains(r.URL.Path, "/sriovnodedrains/"+node) {
			return errors.New("the connection is lost")
		}
		return nil
	})})
}

func (s *drainStage) awaitClaim(node string) {
	s.T.Helper()
	s.Eventually(func() error {
		slots, err := s.Kube.CoreV1().ConfigMaps(lab.Namespace).Get(s.T.Context(), ledger.NameOf("pool"), metav1.GetOptions{})
		drains := s.Drains(node)
		claimed := err == nil && strings.HasPrefix(slots.Data[node], string(drains[len(drains)-1].UID))
		return errors.Join(err, stage.Want(claimed, "%s has claimed no slot", node))
	})
}

func TestAPauseHoldsANodeWhoseSlotTheLastLeaderHadClaimed(t *testing.T) {
	s := newDrainStage(t, drainSetup{nodes: 1})
	var cut atomic.Bool
	s.startOperatorWithoutJournal("node-00", &cut)
	s.queueUp(s.askForVFs)
	cut.Store(true)
	s.pause(false)
	s.awaitClaim("node-00")
	s.Check(s.operator.Stop())

	s.SetPool("pool", func(spec *sriovv1.SriovNetworkPoolConfigSpec) { spec.Drain.Paused = true })
	s.startOperator(nil, nil)
	s.awaitEntry("node-00", sriovv1.EventDrainCancelled, sriovv1.CausePaused, "The request stands")
	s.awaitBlocked("node-00", sriovv1.CausePaused)
	s.wantAdmitted()

	s.pause(false)
	s.awaitDone("net")
	s.wantEntries("node-00", sriovv1.EventDrainAdmitted, 1)
}

func TestAFailedCanaryHoldsAnotherWhoseSlotWasClaimed(t *testing.T) {
	s := newDrainStage(t, drainSetup{nodes: 2})
	var cut atomic.Bool
	s.startOperatorWithoutJournal("node-01", &cut)
	s.SetPool("pool", stage.Limit(2))
	s.setStages(func(drain *sriovv1.DrainSettings) { drain.Canary = new(intstr.FromInt32(2)) })
	s.nodes[0].Host.Intercept(func(op simhost.Op) error {
		return stage.Want(!op.Write || !strings.Contains(op.What, "9000"), "the card said no")
	})
	s.queueUp(func() { s.SetPolicy("net", func(spec *policySpec) { spec.NumVfs, spec.Mtu = 8, 9000 }) })
	cut.Store(true)
	s.pause(false)
	s.awaitClaim("node-01")
	s.awaitStage(sriovv1.StageStopped, "failed on its canary node-00")

	s.Check(s.operator.Stop())
	s.startOperator(nil, nil)
	s.awaitEntry("node-01", sriovv1.EventDrainCancelled, sriovv1.CauseHalted, "The request stands")
	s.awaitBlocked("node-01", sriovv1.CauseHalted, "its canary node-00")
	s.wantAdmitted("node-00")
}
