package e2e

import (
	"errors"
	"io/fs"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	sriovv1 "github.com/sriov-sluice/sluice/pkg/apis/sriovnetwork/v1"
	"github.com/sriov-sluice/sluice/test/lab"
	"github.com/sriov-sluice/sluice/test/lab/stage"
	"github.com/sriov-sluice/sluice/test/sim/kubelet"
	"github.com/sriov-sluice/sluice/test/sim/simhost"
)

func TestNoDrainIsAskedForWhileAProcessOutsidePodsHasAVF(t *testing.T) {
	s := operated(t)
	node := oneHost(s, simhost.Config{})
	s.Roll("net", vfioPolicy)
	pod, vf := s.RunPod("holder", node.Name, holding(node, "net", 0)...), node.Host.PF(0).VFs[1].Address
	node.Host.Hold("a virtual machine", vf)

	s.SetPolicy("net", stage.VFs(3))
	s.AwaitState(node.Name, sriovv1.ReasonProgressing, vf, "open through vfio", "no pod holds it")
	s.Check(s.Untouched(pod))
	s.Check(neverDrained(s))
	node.Host.Release("a virtual machine")
	s.AwaitPolicy("net", sriovv1.ReasonApplied)
}

func TestAWaitingRequestIsTakenBackWhenItsPFCannotBeRead(t *testing.T) {
	s := operated(t)
	node := oneHost(s, simhost.Config{})
	s.SetPool("all", pauseAll(true))
	s.Roll("net", stage.VFs(2))
	pod := s.RunPod("holder", node.Name, stage.WithVF("net"))
	s.SetPolicy("net", stage.VFs(3))
	s.AwaitPhase(node.Name, sriovv1.PhaseBlocked)

	node.Host.Intercept(func(op simhost.Op) error {
		return stage.Want(!strings.HasSuffix(op.What, simhost.Address(0)+"/sriov_totalvfs"), "the card is gone")
	})
	s.SetPool("all", pauseAll(false))
	s.AwaitPhase(node.Name, sriovv1.PhaseCancelled)
	s.AwaitState(node.Name, sriovv1.ReasonProgressing, "the card is gone")
	s.Check(s.Untouched(pod))

	node.Host.Intercept(nil)
	s.AwaitPolicy("net", sriovv1.ReasonApplied)
}

func TestANodeThatIsDeselectedWhileItWaitsIsLeftAsItIs(t *testing.T) {
	s := operated(t)
	node := oneHost(s, simhost.Config{})
	s.SetPool("all", pauseAll(true))
	s.Roll("net", stage.VFs(2))
	s.SetPolicy("net", stage.VFs(3))
	s.AwaitPhase(node.Name, sriovv1.PhaseBlocked)

	s.EditNode(node.Name, func(n *corev1.Node) { delete(n.Labels, "node-role.kubernetes.io/worker") })
	s.AwaitPhase(node.Name, sriovv1.PhaseCancelled)
	s.Eventually(func() error {
		return stage.Want(s.Node(node.Name).Labels[sriovv1.LabelAgent] == "", "it keeps its agent")
	})
	s.Check(hasLayout(node, 0, "1500: 1500 1500"))
}

// Pods that were bound for a resource that the Node only seems to have would fail for good.
func TestTheCordonStaysUntilTheNodeShowsARemovedResourceGone(t *testing.T) {
	s := operated(t)
	node := s.AddNodes(1, func(_ int, options *lab.NodeOptions) {
		options.Kubelet = func(config *kubelet.Config) { config.StatusDelay = 2 * time.Second }
	})[0]
	s.Roll("net", stage.VFs(2))
	s.DeletePolicy("net")
	s.AwaitPhase(node.Name, sriovv1.PhaseSucceeded)
	s.Check(offers(s, node, "net", 0))
}

func TestAnInterruptedFirstUseOfExternalVFsNeverMakesThemOurs(t *testing.T) {
	s := operated(t)
	node := oneHost(s, simhost.Config{})
	s.Check(node.Host.Kernel().WriteFile("bus/pci/devices/"+simhost.Address(0)+"/sriov_numvfs", "2"))
	records := make(chan error, 100)
	node.Host.Intercept(func(op simhost.Op) error {
		if strings.HasPrefix(op.What, "adminmac ") {
			_, err := node.Host.Machine().ReadFile("/var/lib/sluice/pf/" + simhost.Address(0) + ".json")
			records <- err
		}
		return nil
	})
	s.Roll("net", func(spec *policySpec) { spec.NumVfs, spec.ExternallyManaged = 2, true })
	if err := <-records; !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("in mid-apply the PF had a record (%v), which an agent that died there would take for a claim", err)
	}
}

func TestAKubeletThatHasYetToLearnItsPodsCostsNoBystander(t *testing.T) {
	s := operated(t)
	node := oneHost(s, simhost.Config{})
	s.Roll("other", func(spec *policySpec) { spec.ResourceName, spec.NicSelector.PfNames = "net", []string{lab.PF1} })
	bystander := s.RunPod("bystander", node.Name, stage.WithVF("net"))
	s.Roll("net", stage.VFs(2))

	node.Kubelet.SetPodsUnknown(true)
	s.SetPolicy("net", stage.VFs(3))
	s.AwaitState(node.Name, sriovv1.ReasonProgressing, "does not list every running pod")
	node.Kubelet.SetPodsUnknown(false)
	s.AwaitPolicy("net", sriovv1.ReasonApplied)
	s.Check(s.Untouched(bystander))
}
