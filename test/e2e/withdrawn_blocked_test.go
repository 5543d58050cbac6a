package e2e

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	sriovv1 "github.com/sriov-sluice/sluice/pkg/apis/sriovnetwork/v1"
	"github.com/sriov-sluice/sluice/test/lab"
	"github.com/sriov-sluice/sluice/test/lab/stage"
)

// lateNodePatches holds back an agent's writes to its Node while late is set.
type lateNodePatches struct {
	http.RoundTripper
	late *atomic.Bool
}

func (l lateNodePatches) RoundTrip(r *http.Request) (*http.Response, error) {
	if l.late.Load() && r.Method == http.MethodPatch && strings.Contains(r.URL.Path, "/nodes/") {
		time.Sleep(time.Second)
	}
	return l.RoundTripper.RoundTrip(r)
}

// The agent writes its status before it takes the request back, and the operator may act between the two.
func TestABlockedNodeIsNotCordonedWhileItTakesItsRequestBack(t *testing.T) {
	s := operated(t)
	var late atomic.Bool
	node := s.AddNodes(2, func(_ int, options *lab.NodeOptions) {
		options.Connection = func(config *rest.Config) {
			config.Wrap(func(next http.RoundTripper) http.RoundTripper { return lateNodePatches{next, &late} })
		}
	})[0]
	s.Roll("net", stage.VFs(2))
	s.RunPod("holder", node.Name, stage.WithVF("net"))
	s.SetBudget("holder", 1)
	s.SetPolicy("net", stage.VFs(3))
	s.AwaitPhase(node.Name, sriovv1.PhaseBlocked)

	late.Store(true)
	s.SetPolicy("net", stage.VFs(2))
	s.AwaitPhase(node.Name, sriovv1.PhaseCancelled)
	if admitted := s.Entries(node.Name, sriovv1.EventDrainAdmitted); len(admitted) > 0 {
		t.Errorf("the node was admitted: %+v", admitted)
	}
}
