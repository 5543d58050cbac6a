package nodeagent

import (
	"fmt"
	"maps"
	"slices"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"

	sriovv1 "github.com/sriov-sluice/sluice/pkg/apis/sriovnetwork/v1"
	"github.com/sriov-sluice/sluice/pkg/nodeagent/internal/deviceplugin"
	"github.com/sriov-sluice/sluice/pkg/nodeagent/plan"
)

// offered is how the kubelet has taken an offer.
type offered struct {
	// shown is true if the Node's allocatable matches; otherwise lagging says where it does not.
	shown   bool
	lagging string
	// problems are the PFs whose VFs lack something that their policy promises pods.
	problems []plan.Problem
}

// offer tells the kubelet which VFs pods may have. It goes by the last good configuration, not by
// the spec, so what is offered has been read back, and outlasts the loss of the node state.
func (a *agent) offer(v *view, m move) offered {
	a.withdrawn = nil
	if m.Fenced {
		a.withdrawn = m.Pending.Resources
	}
	var result offered
	offer := deviceplugin.Offer{}
	for i := range v.status.Interfaces {
		pf := &v.status.Interfaces[i]
		var busy []int
		if j := slices.IndexFunc(m.Work, func(w plan.Work) bool { return w.PF == pf }); j >= 0 {
			busy = plan.Touched(m.Work[j].Steps, pf.NumVfs)
		}
		if problem := a.offerPF(offer, pf, busy); problem != nil {
			result.problems = append(result.problems, *problem)
		}
	}
	result.lagging = lagging(offer, m.Pending, v.node)
	result.shown = result.lagging == ""

	if v.config.DevicePlugin == sriovv1.DevicePluginExternal {
		offer = nil
		// The stock plugin goes by its own selectors, so a mismatch that lasts is no fault.
		if v.now.Sub(a.appliedAt) > a.Timing.Allocatable {
			result.lagging = ""
		}
	}
	if result.shown {
		a.shownAt = v.now
	} else if v.now.Sub(a.shownAt) > a.Timing.Allocatable {
		a.plugin.Reregister()
		a.shownAt = v.now
	}
	if err := a.plugin.Offer(offer); err != nil {
		a.log.Warn("Cannot remove device-info files", zap.Error(err))
	}
	return result
}

// offerPF adds a PF's VFs to the offer. busy has those that are about to be worked on.
func (a *agent) offerPF(offer deviceplugin.Offer, pf *sriovv1.InterfaceStatus, busy []int) (problem *plan.Problem) {
	card := a.cards[pf.PciAddress]
	stuck := a.memory.Failure != nil && a.memory.Failure.Change && slices.Contains(a.memory.Failure.Broken, pf.PciAddress)
	for i := range min(len(pf.VFs), len(card.VFs)) {
		vf := &pf.VFs[i]
		group := plan.GroupOf(plan.Applied(pf), vf.VfID)
		if group == nil {
			continue
		}
		resource := plan.Resource(a.ResourcePrefix, group)
		device := deviceplugin.Device{
			Address: vf.PciAddress, PF: pf.PciAddress, NUMANode: card.NUMANode, VFIOGroup: card.VFs[i].VFIOGroup, VhostNet: group.NeedVhostNet,
			// The kubelet tracks each resource apart: it would give a VF out twice under two names.
			Healthy: plan.Usable(vf, group) && (vf.Assigned == "" || vf.AssignedResource == resource) &&
				!stuck && !slices.Contains(a.withdrawn, resource) && !slices.Contains(busy, vf.VfID),
		}
		if group.ExcludeTopology {
			device.NUMANode = -1
		}
		if group.IsRdma && device.Healthy {
			var err error
			// In exclusive mode a pod's RDMA device is hidden from the host.
			if device.RDMA, err = a.Cards.RDMA(vf.PciAddress); (err != nil || len(device.RDMA.Devices) == 0) && vf.Assigned == "" {
				device.Healthy = false
				problem = &plan.Problem{PF: pf.PciAddress, Reason: sriovv1.ReasonCannotBeMet, Message: fmt.Sprintf(
					"policy %s sets isRdma, but the VFs of PF %s have no RDMA device; check the card, and that ib_uverbs is loaded",
					group.PolicyName, plan.Name(pf))}
			}
		}
		offer[resource] = append(offer[resource], device)
	}
	return problem
}

// lagging names a resource whose allocatable count on the Node differs from the offer, or is empty.
// One that the change has removed counts too: pods would be bound for it, and fail. change may be nil.
func lagging(offer deviceplugin.Offer, change *sriovv1.PendingChange, node *corev1.Node) string {
	resources := slices.Sorted(maps.Keys(offer))
	if change != nil {
		resources = append(resources, change.Resources...)
	}
	for _, resource := range resources {
		var healthy int64
		for _, device := range offer[resource] {
			if device.Healthy {
				healthy++
			}
		}
		if allocatable := node.Status.Allocatable[corev1.ResourceName(resource)]; allocatable.Value() != healthy {
			return fmt.Sprintf("the Node to show %d of %s as allocatable", healthy, resource)
		}
	}
	return ""
}
