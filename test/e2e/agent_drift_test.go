package e2e

import (
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	sriovv1 "github.com/sriov-sluice/sluice/pkg/apis/sriovnetwork/v1"
	"github.com/sriov-sluice/sluice/pkg/nodeagent"
	"github.com/sriov-sluice/sluice/pkg/protocol"
	"github.com/sriov-sluice/sluice/test/lab"
	"github.com/sriov-sluice/sluice/test/lab/stage"
	"github.com/sriov-sluice/sluice/test/sim/kubelet"
	"github.com/sriov-sluice/sluice/test/sim/simhost"
)

func TestAVFThatIsBrieflyUnboundIsLeftToWhoeverUnboundIt(t *testing.T) {
	s := operated(t)
	node := s.AddNodes(1, func(_ int, options *lab.NodeOptions) {
		options.Agent = func(config *nodeagent.Config) { config.Timing.Settle = time.Hour }
	})[0]
	s.Roll("net", stage.VFs(2))
	pod, vf := s.RunPod("sibling", node.Name, holding(node, "net", 0)...), node.Host.PF(0).VFs[1]

	s.Check(node.Host.Kernel().WriteFile("bus/pci/drivers/"+vf.Driver+"/unbind", vf.Address))
	s.Eventually(func() error { return offers(s, node, "net", 1) })
	s.AwaitState(node.Name, sriovv1.ReasonProgressing, "drift")
	s.Check(hasLayout(node, 0, "1500: 1500 unbound"))
	s.Check(node.Host.Kernel().WriteFile("bus/pci/drivers_probe", vf.Address))
	s.AwaitState(node.Name, sriovv1.ReasonApplied)
	s.Check(s.Untouched(pod))
	s.Check(neverDrained(s))
}

func TestDriftIsRepairedInPlaceOnFreeVFsOnly(t *testing.T) {
	s := operated(t)
	node := oneHost(s, simhost.Config{})
	s.Roll("net", func(spec *policySpec) { spec.NumVfs, spec.Mtu = 3, 9000 })
	sibling := s.RunPod("sibling", node.Name, holding(node, "net", 0)...)
	s.RunPod("tinkerer", node.Name, holding(node, "net", 1)...)
	vfs := node.Host.PF(0).VFs

	node.Host.SetLinkMTU(vfs[1].Address, 1400)
	s.Check(node.Host.Kernel().WriteFile("bus/pci/drivers/"+vfs[2].Driver+"/unbind", vfs[2].Address))
	s.AwaitEvent(node.Name, sriovv1.EventVFsConfigured, "Repaired", "VF 2")
	s.AwaitState(node.Name, sriovv1.ReasonApplied)
	s.Check(hasLayout(node, 0, "9000: 9000 1400 9000"))

	s.Check(s.Kube.CoreV1().Pods(s.Namespace).Delete(t.Context(), "tinkerer", metav1.DeleteOptions{}))
	s.Eventually(func() error { return hasLayout(node, 0, "9000: 9000 9000 9000") })
	if node.Host.PF(0).VFs[1].Ifindex != vfs[1].Ifindex {
		t.Error("the VF was recreated")
	}
	s.Check(s.Untouched(sibling))
	s.Check(neverDrained(s))
}

func TestDriftOfAWholePFUnderAPodIsRepairedInADrain(t *testing.T) {
	s := operated(t)
	node := oneHost(s, simhost.Config{})
	s.Roll("net", func(spec *policySpec) { spec.NumVfs, spec.Mtu = 2, 9000 })
	s.RunPod("holder", node.Name, stage.WithVF("net"))

	node.Host.SetLinkMTU(s.State(node.Name).Status.Interfaces[0].PciAddress, 1500)
	drain := s.AwaitPhase(node.Name, sriovv1.PhaseSucceeded)
	s.Check(hasLayout(node, 0, "9000: 9000 9000"))
	if last := s.AwaitState(node.Name, sriovv1.ReasonApplied).Status.LastChange; last.ID != drain.Spec.ChangeID {
		t.Errorf("after the drain for %s, the last change is %+v", drain.Spec.ChangeID, last)
	}
}

// The kubelet stops listing a pod before the kernel has its VF back. A drain that ended then would have cost the pod for nothing.
func TestADrainForDriftLastsUntilTheEvictedPodsVFIsBack(t *testing.T) {
	s := operated(t)
	node := oneHost(s, simhost.Config{})
	s.Roll("net", func(spec *policySpec) { spec.NumVfs, spec.Mtu = 2, 9000 })
	s.RunPod("holder", node.Name, append(holding(node, "net", 1), stage.Annotated(kubelet.StopDelayAnnotation, "1h"))...)
	node.Host.SetLinkMTU(s.State(node.Name).Status.Interfaces[0].PciAddress, 1500)
	s.AwaitEvent(node.Name, sriovv1.EventPodEvicted)

	s.Check(s.Kube.CoreV1().Pods(s.Namespace).Delete(t.Context(), "holder", *metav1.NewDeleteOptions(0)))
	s.AwaitPhase(node.Name, sriovv1.PhaseDrained)
	s.AwaitState(node.Name, sriovv1.ReasonProgressing, "VF 1", "another network namespace")
	node.Host.Release(node.Host.PF(0).VFs[1].HeldBy)
	s.AwaitPhase(node.Name, sriovv1.PhaseSucceeded)
	s.Check(hasLayout(node, 0, "9000: 9000 9000"))
}

func TestAnUnplannedRebootRestoresVFsWithoutASlotOrAnOperator(t *testing.T) {
	s := empty(t)
	operator := s.StartOperator(stage.OperatorOptions{})
	node := oneHost(s, simhost.Config{})
	s.SetPool("frozen", stage.Limit(0))
	s.Roll("net", func(spec *policySpec) { vfioPolicy(spec); spec.Mtu = 9000 })
	s.Check(operator.Stop())

	s.Check(node.Reboot())
	s.AwaitEvent(node.Name, sriovv1.EventVFsConfigured, "Restored")
	s.Check(hasLayout(node, 0, "9000: vfio vfio"))
	s.Eventually(func() error { return offers(s, node, "net", 2) })
	if request := protocol.Read(s.Node(node.Name), nil).OnNode; request != sriovv1.RequestIdle {
		t.Errorf("the node asks %s", request)
	}
}

func TestPodsKeepTheirVFsWhenTheKubeletOrTheAgentRestarts(t *testing.T) {
	s := operated(t)
	node := oneHost(s, simhost.Config{})
	s.Roll("net", stage.VFs(3))
	first, writes := s.RunPod("first", node.Name, stage.WithVF("net")), cardWrites(node)
	registered := func(times int) {
		s.Eventually(func() error {
			return stage.Want(s.Logs.FilterMessageSnippet("Registered a resource").Len() >= times, "the resource is not registered again")
		})
	}

	s.Check(node.Kubelet.Restart())
	registered(2)
	second := &s.RunDeployment("second", 1, stage.WithVF("net"))[0]
	node.StartAgent()
	registered(3)
	s.RunDeployment("third", 1, stage.WithVF("net"))
	s.Check(s.Untouched(first, second))
	s.Check(neverDrained(s))
	if !slices.Equal(cardWrites(node), writes) {
		t.Errorf("the host was written to: %q", cardWrites(node)[len(writes):])
	}
}

// The API server and the kubelet have both forgotten a force-deleted pod; only the kernel knows better.
func TestTheAgentWaitsForAVFThatAForceDeletedPodStillHas(t *testing.T) {
	for deviceType, why := range map[string]string{
		sriovv1.DeviceTypeNetdevice: "another network namespace", sriovv1.DeviceTypeVFIO: "open through vfio",
	} {
		t.Run(deviceType, func(t *testing.T) {
			s := operated(t)
			node := oneHost(s, simhost.Config{})
			s.Roll("net", func(spec *policySpec) { spec.NumVfs, spec.DeviceType = 2, deviceType })
			vf := node.Host.PF(0).VFs[1].Address
			s.RunPod("holder", node.Name, append(holding(node, "net", 1), stage.Annotated(kubelet.StopDelayAnnotation, "1h"))...)
			s.SetPolicy("net", stage.VFs(3))
			s.AwaitEvent(node.Name, sriovv1.EventPodEvicted)

			s.Check(s.Kube.CoreV1().Pods(s.Namespace).Delete(t.Context(), "holder", *metav1.NewDeleteOptions(0)))
			s.AwaitPhase(node.Name, sriovv1.PhaseDrained)
			s.AwaitState(node.Name, sriovv1.ReasonProgressing, "VF 1", vf, why)
			node.Host.Release(node.Host.PF(0).VFs[1].HeldBy)
			s.AwaitPolicy("net", sriovv1.ReasonApplied)
		})
	}
}
