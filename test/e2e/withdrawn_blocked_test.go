package e2e

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	sriovv1 "github.com/sriov-sluice/sluice/pkg/apis/sriovnetwork/v1"
	"github.com/sriov-sluice/sluice/test/lab"
	"github.com/sriov-sluice/sluice/test/lab/stage"
)

// The agent writes its status before it takes the request back, and the operator may act between the two.
func TestABlockedNodeIsNotCordonedWhileItTakesItsRequestBack(t *testing.T) {
	s := operated(t)
	var late atomic.Bool
	node := s.AddNodes(2, func(_ int, options *lab.NodeOptions) {
		options.Connection = stage.Screen(func(r *http.Request) error {
			if late.Load() && r.Method == http.MethodPatch && strings.Contains(r.URL.Path, "/nodes/") {
				time.Sleep(time.Second)
			}
			return nil
		})
	})[0]
	s.SetBudget("holder", 1)
	s.Roll("net", stage.VFs(2))
	s.RunPod("holder", node.Name, stage.WithVF("net"))
	s.SetPolicy("net", stage.VFs(3))
	s.AwaitPhase(node.Name, sriovv1.PhaseBlocked)

	late.Store(true)
	s.SetPolicy("net", stage.VFs(2))
	s.AwaitPhase(node.Name, sriovv1.PhaseCancelled)
	if admitted := s.Entries(node.Name, sriovv1.EventDrainAdmitted); len(admitted) > 0 {
		t.Errorf("the node was admitted: %+v", admitted)
	}
}
