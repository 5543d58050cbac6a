package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sriov-sluice/sluice/internal/conditions"
	sriovv1 "github.com/sriov-sluice/sluice/pkg/apis/sriovnetwork/v1"
	"github.com/sriov-sluice/sluice/pkg/kube/informers"
	"github.com/sriov-sluice/sluice/pkg/policy"
	"github.com/sriov-sluice/sluice/pkg/scheduler/pool"
	"github.com/sriov-sluice/sluice/pkg/scheduler/staging"
)

const (
	shortestStatusPause = 200 * time.Millisecond
	// statusShare caps reporting at a twentieth of a core.
	statusShare = 20
)

// WriteStatusesSoon has the statuses of the policies and the configs brought up to date.
func (r *Renderer) WriteStatusesSoon() {
	r.statuses.AddAfter(struct{}{}, max(shortestStatusPause, time.Duration(r.statusPause.Load())))
}

// writeStatuses writes the status of every policy and SriovOperatorConfig that has changed.
func (r *Renderer) writeStatuses(ctx context.Context, _ struct{}) error {
	now, rules := r.Env.Now(), r.Rules()
	nodes := r.ManagedNodes(rules)
	refused := r.refused.byNode()
	for i := range nodes {
		nodes[i].Refused = refused[nodes[i].Name]
	}
	r.noteRollouts(rules.Pools, nodes)
	statuses := rules.Policies.Statuses(nodes, rules.Pools, now)
	r.statusPause.Store(int64(r.Env.Now().Sub(now) * statusShare))

	withCounts := !now.Before(r.countsDue)
	var errs []error
	for i, p := range rules.Policies {
		errs = append(errs, r.writePolicyStatus(ctx, rules, p, statuses[i], withCounts))
	}
	// A write that was put off must not pass for the success of one that is refused.
	if withCounts && cmp.Or(errs...) == nil {
		r.countsDue = now.Add(conditions.CountsPause(len(nodes)))
	}
	_ = r.Report(Write{Loop: "policy-status"}, cmp.Or(errs...)) // errs has it too
	trouble := policy.Trouble{SchemaProblem: rules.schemaProblem, Refused: firstRefusal(refused)}
	for _, node := range r.Cluster.Nodes.List() {
		if rules.leaving(node) && r.inUse(node) {
			trouble.InUse = append(trouble.InUse, node.Name)
		}
	}
	slices.Sort(trouble.InUse)
	for _, config := range r.Cluster.Configs.List() {
		errs = append(errs, r.writeConfigStatus(ctx, rules, config, nodes, trouble))
	}
	return errors.Join(errs...)
}

// noteRollouts gives each node its Halt and its Trials.
func (r *Renderer) noteRollouts(pools *pool.Set, nodes []policy.Node) {
	records := map[*pool.Pool]staging.Record{}
	for _, each := range pools.All() {
		records[each] = r.rolloutOf(each.Name)
	}
	// bound has each pool's members, and the nodes that wait for its stages as they have left it for none.
	bound := map[*pool.Pool][]*policy.Node{}
	for i := range nodes {
		own, former := pools.Of(nodes[i].Labels)[0], pools.Get(pool.ReadMembership(nodes[i].State).Pool)
		if own == pools.Rest && records[former].Rollout != nil && former.Stages.Any() {
			own = former
		}
		bound[own] = append(bound[own], &nodes[i])
	}
	for _, each := range pools.All() {
		// The stages of a pool that all its nodes have left for others stand still, so nothing could end its trials.
		if len(bound[each]) == 0 {
			continue
		}
		record := records[each]
		for _, node := range bound[each] {
			node.Halt = record.Halt
		}
		var stop string
		if record.IsStopped() {
			stop = record.Halt
		}
		for i := range nodes {
			if pfs := record.OnTrial(nodes[i].State); len(pfs) > 0 {
				nodes[i].Trials = append(nodes[i].Trials, policy.Trial{PFs: pfs, Stop: stop})
			}
		}
	}
}

// writePolicyStatus leaves a status that has only new counts for later, unless withCounts.
func (r *Renderer) writePolicyStatus(
	ctx context.Context, rules *Rules, p *policy.Policy, status sriovv1.SriovNetworkNodePolicyStatus, withCounts bool,
) error {
	current := r.Cluster.Policies.Get(p.Namespace, p.Name)
	if informers.SpecChanged(p.SriovNetworkNodePolicy, current) {
		return nil // a review is on its way
	}
	// The scheduler writes Shortage. The copy in status is as old as the last review, and would bring back one that has ended.
	updates := slices.DeleteFunc(status.Conditions, func(c metav1.Condition) bool {
		return c.Type == sriovv1.ConditionShortage || c.Type == sriovv1.ConditionReconciling || c.Type == sriovv1.ConditionStalled
	})
	if rules.Halted() {
		updates = []metav1.Condition{conditions.False(sriovv1.ConditionReady, sriovv1.ReasonSchemaOutdated, rules.schemaProblem)}
	}
	status.Conditions = conditions.Set(current.Status.Conditions, p.Generation, r.Env.Now(), updates...)
	if meta.FindStatusCondition(updates, sriovv1.ConditionHealthy) == nil {
		meta.RemoveStatusCondition(&status.Conditions, sriovv1.ConditionHealthy)
	}
	status.Conditions = conditions.WithProgress(status.Conditions, r.Env.Now(), sriovv1.ReasonProgressing)
	if equality.Semantic.DeepEqual(status, current.Status) {
		return nil
	}
	if !withCounts && conditions.SameVerdicts(status.Conditions, current.Status.Conditions) {
		r.statuses.AddAt(struct{}{}, r.countsDue)
		return nil
	}
	next := *current
	next.Status = status
	updated, err := r.Clients.Sriov.SriovnetworkV1().SriovNetworkNodePolicies(p.Namespace).UpdateStatus(ctx, &next, metav1.UpdateOptions{})
	if err != nil {
		return fmt.Errorf("write the status of policy %s: %w", p.Name, err)
	}
	r.Cluster.Policies.Assume(updated)
	return nil
}

func (r *Renderer) writeConfigStatus(
	ctx context.Context, rules *Rules, config *sriovv1.SriovOperatorConfig, nodes []policy.Node, trouble policy.Trouble,
) error {
	if config.Name == sriovv1.DefaultName && informers.SpecChanged(config, rules.Config) {
		return nil // a review is on its way
	}
	injection := r.InjectorStatus()
	trouble.Injector, trouble.InjectorProblem = injection.State, injection.Problem
	trouble.AgentEnvProblem = r.AgentEnvProblem(config.Spec.ConfigDaemonEnvVars)
	trouble.ClassProblem = r.ClassProblem()
	next := *config
	next.Status = policy.ConfigStatus(config, nodes, trouble, r.Env.Now())
	next.Status.Conditions = conditions.WithProgress(next.Status.Conditions, r.Env.Now(),
		sriovv1.ReasonNotInForce, sriovv1.ReasonNodesInUse)
	if equality.Semantic.DeepEqual(next.Status, config.Status) {
		return nil
	}
	updated, err := r.Clients.Sriov.SriovnetworkV1().SriovOperatorConfigs(config.Namespace).UpdateStatus(ctx, &next, metav1.UpdateOptions{})
	if err != nil {
		return fmt.Errorf("write the status of SriovOperatorConfig %s: %w", config.Name, err)
	}
	r.Cluster.Configs.Assume(updated)
	return nil
}
