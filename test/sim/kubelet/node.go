package kubelet

import (
	"encoding/json"
	"fmt"
	"time"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coordinationapply "k8s.io/client-go/applyconfigurations/coordination/v1"
	metaapply "k8s.io/client-go/applyconfigurations/meta/v1"
)

const (
	kubeletVersion = "v1.34.3"
	retryDelay     = 250 * time.Millisecond
)

// registerNode creates the Node or adopts it. Like the real kubelet, it leaves
// the labels and taints of an existing Node alone, and brings back a deleted
// Node only on a restart.
func (p *process) registerNode() (*corev1.Node, error) {
	nodes := p.cfg.Client.CoreV1().Nodes()
	node, err := nodes.Create(p.ctx, &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: p.cfg.NodeName, Labels: p.cfg.Labels},
		Spec:       corev1.NodeSpec{Taints: p.cfg.Taints},
		Status:     p.nodeStatus(),
	}, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		node, err = nodes.Get(p.ctx, p.cfg.NodeName, metav1.GetOptions{})
	}
	if err != nil {
		return nil, fmt.Errorf("register the Node: %w", err)
	}
	return node, nil
}

func (k *Kubelet) nodeStatus() corev1.NodeStatus {
	k.mu.Lock()
	defer k.mu.Unlock()
	// Times are whole seconds so that they equal what the API server gives back.
	since := k.readySince.Rfc3339Copy()
	condition := func(kind corev1.NodeConditionType, status corev1.ConditionStatus, reason string) corev1.NodeCondition {
		return corev1.NodeCondition{Type: kind, Status: status, Reason: reason, LastHeartbeatTime: since, LastTransitionTime: since}
	}
	ready := condition(corev1.NodeReady, corev1.ConditionTrue, "KubeletReady")
	if k.notReady {
		ready = condition(corev1.NodeReady, corev1.ConditionFalse, "KubeletNotReady")
	}
	status := corev1.NodeStatus{
		Capacity:    k.cfg.Capacity.DeepCopy(),
		Allocatable: k.cfg.Capacity.DeepCopy(),
		Conditions: []corev1.NodeCondition{
			condition(corev1.NodeMemoryPressure, corev1.ConditionFalse, "KubeletHasSufficientMemory"),
			condition(corev1.NodeDiskPressure, corev1.ConditionFalse, "KubeletHasNoDiskPressure"),
			condition(corev1.NodePIDPressure, corev1.ConditionFalse, "KubeletHasSufficientPID"),
			ready,
		},
		NodeInfo: corev1.NodeSystemInfo{
			BootID:          k.bootID,
			KubeletVersion:  kubeletVersion,
			OperatingSystem: k.cfg.Labels[corev1.LabelOSStable],
			Architecture:    k.cfg.Labels[corev1.LabelArchStable],
		},
	}
	for name, r := range k.resources {
		status.Capacity[name] = *resource.NewQuantity(int64(len(r.devices)), resource.DecimalSI)
		status.Allocatable[name] = *resource.NewQuantity(int64(len(r.healthyIDs())), resource.DecimalSI)
	}
	return status
}

// publishStatus writes the Node's status whenever it differs from the last one written.
func (p *process) publishStatus(published corev1.NodeStatus) {
	p.noteStatusChange()
	for {
		select {
		case <-p.statusChanged:
		case <-p.ctx.Done():
			return
		}
		if !p.sleep(p.cfg.StatusDelay) {
			return
		}
		status := p.nodeStatus()
		if equality.Semantic.DeepEqual(status, published) {
			continue
		}
		if err := p.patchStatus(status); err == nil {
			published = status
		} else if !apierrors.IsNotFound(err) && p.sleep(retryDelay) {
			p.cfg.Log.Warn("Could not write the Node's status", zap.Error(err))
			published = corev1.NodeStatus{} // the write may have landed all the same
			p.noteStatusChange()
		}
	}
}

// patchStatus merges, so conditions and resources that others added survive.
func (p *process) patchStatus(status corev1.NodeStatus) error {
	patch, err := json.Marshal(struct {
		Status corev1.NodeStatus `json:"status"`
	}{status})
	if err != nil {
		return err
	}
	_, err = p.cfg.Client.CoreV1().Nodes().PatchStatus(p.ctx, p.cfg.NodeName, patch)
	return err
}

func (p *process) renewLease(nodeUID types.UID) {
	name := p.cfg.NodeName
	for {
		lease := coordinationapply.Lease(name, corev1.NamespaceNodeLease).
			WithOwnerReferences(metaapply.OwnerReference().WithAPIVersion("v1").WithKind("Node").WithName(name).WithUID(nodeUID)).
			WithSpec(coordinationapply.LeaseSpec().
				WithHolderIdentity(name).
				WithLeaseDurationSeconds(max(1, int32(4*p.cfg.HeartbeatInterval.Seconds()))).
				WithRenewTime(metav1.NowMicro()))
		_, err := p.cfg.Client.CoordinationV1().Leases(corev1.NamespaceNodeLease).
			Apply(p.ctx, lease, metav1.ApplyOptions{FieldManager: "kubelet", Force: true})
		wait := p.cfg.HeartbeatInterval
		if err != nil && p.ctx.Err() == nil {
			p.cfg.Log.Warn("Could not renew the lease", zap.Error(err))
			wait = min(wait, time.Second)
		}
		if !p.sleep(wait) {
			return
		}
	}
}
