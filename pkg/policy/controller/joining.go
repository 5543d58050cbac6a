package controller

import (
	"context"
	"fmt"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"

	sriovv1 "github.com/sriov-sluice/sluice/pkg/apis/sriovnetwork/v1"
	"github.com/sriov-sluice/sluice/pkg/kube/patch"
	"github.com/sriov-sluice/sluice/pkg/policy"
	"github.com/sriov-sluice/sluice/pkg/protocol"
	"github.com/sriov-sluice/sluice/pkg/scheduler/ledger"
	"github.com/sriov-sluice/sluice/pkg/scheduler/staging"
)

// rolloutOf returns the stored record of a pool.
func (r *Renderer) rolloutOf(pool string) staging.Record {
	return ledger.RolloutIn(r.Ledgers.Get(r.Cluster.Namespace, ledger.NameOf(pool)))
}

// joiningSpec is the spec of a node that joins while its pool's rollout is unfinished. ok is false for any other node.
func (r *Renderer) joiningSpec(
	rules *Rules, node *corev1.Node, state *sriovv1.SriovNetworkNodeState,
) (spec sriovv1.SriovNetworkNodeStateSpec, ok bool) {
	if !policy.IsJoining(node, state) {
		return spec, false
	}
	name := rules.Pools.Of(node.Labels)[0].Name
	record := r.rolloutOf(name)
	if record.Rollout == nil || record.Finished.ID == rules.revisions[name].ID {
		return spec, false
	}
	// It keeps the spec that it has begun with. That is the present one if the finished one has failed there.
	if state.Status.LastChange != nil {
		return state.Spec, true
	}
	joining := &policy.Node{Name: node.Name, Labels: node.Labels, State: state}
	cluster := policy.Cluster{Config: rules.Config, Cards: rules.cards}
	return policy.RenderFinished(joining, record.Finished, r.historyOf, cluster, rules.Pools)
}

// onLedger follows what the scheduler stores of the pools' rollouts.
func (r *Renderer) onLedger(before, after *corev1.ConfigMap) {
	if ledger.SameRollout(before, after) {
		return
	}
	r.WriteStatusesSoon()
	was, is := ledger.RolloutIn(before), ledger.RolloutIn(after)
	if was.Finished.ID == is.Finished.ID && (was.Rollout == nil) == (is.Rollout == nil) {
		return
	}
	for name := range was.Finished.Policies {
		r.histories.Add(name)
	}
	for _, node := range r.Cluster.Nodes.List() {
		if policy.IsJoining(node, r.Cluster.State(node.Name)) {
			r.nodes.Add(node.Name)
		}
	}
}

// liftStartupTaint is for a node whose state has the spec that it is to have.
func (r *Renderer) liftStartupTaint(ctx context.Context, node *corev1.Node, state *sriovv1.SriovNetworkNodeState) error {
	if !hasStartupTaint(node) || !policy.OffersItsVFs(node, state) {
		return nil
	}
	change := &protocol.Patch{Taints: protocol.WithoutTaint(node.Spec.Taints, sriovv1.TaintNotConfigured)}
	patched, err := patch.Apply(ctx, r.Clients.Kube.CoreV1().Nodes(), node, change)
	if err != nil {
		return fmt.Errorf("remove the startup taint: %w", err)
	}
	r.Env.Log.Info("Removed the startup taint, as the VFs are on offer", zap.String("node", node.Name))
	r.Cluster.Nodes.Assume(patched)
	return nil
}
