// Package cluster reads what the commands need from the API server, and words what goes wrong with that.
package cluster

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	"github.com/sriov-sluice/sluice/internal/prose"
	sriovv1 "github.com/sriov-sluice/sluice/pkg/apis/sriovnetwork/v1"
	"github.com/sriov-sluice/sluice/pkg/cli/internal/spelling"
	"github.com/sriov-sluice/sluice/pkg/nic/ids"
	"github.com/sriov-sluice/sluice/pkg/policy"
	"github.com/sriov-sluice/sluice/pkg/protocol/workload"
	"github.com/sriov-sluice/sluice/pkg/scheduler/decide"
	"github.com/sriov-sluice/sluice/pkg/scheduler/journal"
	"github.com/sriov-sluice/sluice/pkg/scheduler/pool"
	"github.com/sriov-sluice/sluice/pkg/scheduler/revision"
)

// Snapshot is a cluster at one time. Its maps are by node.
type Snapshot struct {
	Now time.Time `json:"-"`
	// Namespace is the operator's.
	Namespace string `json:"-"`
	// Nodes are in name order.
	Nodes        []*corev1.Node                            `json:"nodes"`
	States       map[string]*sriovv1.SriovNetworkNodeState `json:"states"`
	Drains       map[string][]*sriovv1.SriovNodeDrain      `json:"drains,omitempty"`
	Pods         map[string][]*workload.Pod                `json:"pods,omitempty"`
	Budgets      []*policyv1.PodDisruptionBudget           `json:"budgets,omitempty"`
	Policies     []*sriovv1.SriovNetworkNodePolicy         `json:"policies,omitempty"`
	Pools        []*sriovv1.SriovNetworkPoolConfig         `json:"pools,omitempty"`
	Maintenances []*sriovv1.SriovNodeMaintenance           `json:"maintenances,omitempty"`
	// Volumes is by claim. VolumesHidden is true if the user may not list them.
	Volumes       map[string][]*corev1.PersistentVolume `json:"volumes,omitempty"`
	VolumesHidden bool                                  `json:"volumesHidden,omitempty"`
	// Config may be nil.
	Config *sriovv1.SriovOperatorConfig `json:"config,omitempty"`
	// ExtraNICs is the data of the ConfigMap of supported cards.
	ExtraNICs map[string]string `json:"extraNICs,omitempty"`
	// Promotions is the data of the ConfigMap of promoted revisions.
	Promotions map[string]string `json:"promotions,omitempty"`
	// ForeignCRDs is true if the cluster has sriov-network-operator's CRDs, and not yet Sluice's.
	ForeignCRDs bool `json:"foreignCRDs,omitempty"`
}

func (s *Snapshot) setNodes(nodes []*corev1.Node) {
	slices.SortFunc(nodes, func(a, b *corev1.Node) int { return cmp.Compare(a.Name, b.Name) })
	s.Nodes = nodes
}

func (s *Snapshot) setStates(states []*sriovv1.SriovNetworkNodeState) {
	s.States = make(map[string]*sriovv1.SriovNetworkNodeState, len(states))
	for _, state := range states {
		s.States[state.Name] = state
	}
}

func (s *Snapshot) setDrains(drains []*sriovv1.SriovNodeDrain) {
	journal.Sort(drains)
	s.Drains = map[string][]*sriovv1.SriovNodeDrain{}
	for _, drain := range drains {
		s.Drains[drain.Spec.NodeName] = append(s.Drains[drain.Spec.NodeName], drain)
	}
}

func (s *Snapshot) setConfig(configs []*sriovv1.SriovOperatorConfig) {
	for _, config := range configs {
		if config.Name == sriovv1.DefaultName {
			s.Config = config
		}
	}
}

// Node returns a Node, or an error that suggests another.
func (s *Snapshot) Node(name string) (*corev1.Node, error) {
	names := make([]string, len(s.Nodes))
	for i, node := range s.Nodes {
		if node.Name == name {
			return node, nil
		}
		names[i] = node.Name
	}
	return nil, fmt.Errorf("there is no node %q%s", name, spelling.Suggest(name, names))
}

// Policy returns a policy, or nil.
func (s *Snapshot) Policy(name string) *sriovv1.SriovNetworkNodePolicy {
	if i := slices.IndexFunc(s.Policies, func(p *sriovv1.SriovNetworkNodePolicy) bool { return p.Name == name }); i >= 0 {
		return s.Policies[i]
	}
	return nil
}

// Pool returns a pool, or an error that names those there are.
func (s *Snapshot) Pool(name string) (*sriovv1.SriovNetworkPoolConfig, error) {
	var names []string
	for _, config := range s.Pools {
		if config.Name == name {
			return config, nil
		}
		names = append(names, config.Name)
	}
	if len(names) == 0 {
		return nil, fmt.Errorf("there is no pool %q: namespace %s has no SriovNetworkPoolConfig, so create one first", name, s.Namespace)
	}
	return nil, fmt.Errorf("there is no pool %q: namespace %s has %s", name, s.Namespace, prose.Named("pool", names))
}

// Rules is what the operator makes of a snapshot's policies and pools.
type Rules struct {
	Policies policy.Set
	Pools    *pool.Set
	// Managed has the nodes that get an agent, in name order.
	Managed []policy.Node
	// Revisions is by pool.
	Revisions map[string]revision.Revision
}

// Rules judges the policies as the operator does.
func (s *Snapshot) Rules() *Rules {
	rules := &Rules{Pools: pool.NewSet(s.Pools).WithConfig(s.Config)}
	rules.Managed = policy.ManagedNodes(s.Nodes, s.Config, func(node string) *sriovv1.SriovNetworkNodeState { return s.States[node] })
	cards, _ := ids.New(s.ExtraNICs, false) // the agents log bad entries
	rules.Policies = policy.Review(s.Policies, policy.Cluster{Config: s.Config, Cards: cards, Nodes: rules.Managed})
	rules.Revisions = rules.Policies.Revisions(s.Pools, s.Config)
	return rules
}

// HowToManageNodes is the remedy for a cluster with no managed node.
const HowToManageNodes = `Label the workers node-role.kubernetes.io/worker="", or set configDaemonNodeSelector in the SriovOperatorConfig.`

// Warnings names the policies and pools that are not acted on.
func (r *Rules) Warnings() []string {
	var warnings []string
	for _, p := range r.Policies {
		if p.Refusal != nil {
			warnings = append(warnings, fmt.Sprintf("Policy %s is not applied: %s.", p.Name, p.Refusal.Message))
		}
	}
	for _, p := range r.Pools.Named {
		if p.Err != nil {
			warnings = append(warnings, fmt.Sprintf("Pool %s is invalid, and drains nothing: %v.", p.Name, p.Err))
		}
	}
	if len(r.Managed) == 0 {
		warnings = append(warnings, "No node is managed. "+HowToManageNodes)
	}
	return warnings
}

// Scheduling is what the scheduler's decisions depend on.
func (s *Snapshot) Scheduling(pools *pool.Set, resourcePrefix string) *decide.Cluster {
	return &decide.Cluster{
		Now: s.Now, Namespace: s.Namespace, ResourcePrefix: resourcePrefix, Pools: pools, Budgets: decide.NewBudgets(s.Budgets),
		Advertiser: decide.AdvertiserOf(s.Config, s.Namespace),
		PodsOn:     func(node string) []*workload.Pod { return s.Pods[node] },
		VolumesOf:  func(claim string) []*corev1.PersistentVolume { return s.Volumes[claim] },
		SingleNode: len(s.Nodes) == 1, Patience: decide.DefaultPatience,
	}
}

// View is a node as the scheduler sees it.
func (s *Snapshot) View(cluster *decide.Cluster, node *corev1.Node) *decide.View {
	view := &decide.View{
		Cluster: cluster, Name: node.Name, Node: node,
		State: s.States[node.Name], Drain: s.ActiveDrain(node.Name), Pods: s.Pods[node.Name],
	}
	view.SetMaintenances(s.MaintenancesOf(node.Name), cluster.ResourcePrefix)
	return view
}

// MaintenancesOf picks those of one node.
func (s *Snapshot) MaintenancesOf(node string) []*sriovv1.SriovNodeMaintenance {
	return slices.DeleteFunc(slices.Clone(s.Maintenances), func(m *sriovv1.SriovNodeMaintenance) bool { return m.Spec.NodeName != node })
}

// RolloutOf is the stage that a pool's status reports, or nil.
func (s *Snapshot) RolloutOf(pool string) *sriovv1.RolloutStatus {
	if i := slices.IndexFunc(s.Pools, func(p *sriovv1.SriovNetworkPoolConfig) bool { return p.Name == pool }); i >= 0 {
		return s.Pools[i].Status.Rollout
	}
	return nil
}

// IsRolloutStopped reports whether a pool's status says that a stage has stopped it.
func (s *Snapshot) IsRolloutStopped(pool string) bool {
	rollout := s.RolloutOf(pool)
	return rollout != nil && rollout.Stage == sriovv1.StageStopped
}

// RollingOut names the pools whose status reports an unfinished rollout.
func (s *Snapshot) RollingOut() []string {
	var names []string
	for _, p := range s.Pools {
		if rollout := p.Status.Rollout; rollout != nil && rollout.Stage != sriovv1.StageFinished {
			names = append(names, p.Name)
		}
	}
	return names
}

// ActiveDrain is a node's unfinished drain, or nil.
func (s *Snapshot) ActiveDrain(node string) *sriovv1.SriovNodeDrain {
	return journal.Active(s.Drains[node])
}

// ResourcePrefix is the prefix that the agents report. Failing that it is the one under which
// the Nodes offer a policy's resource, and failing that it is empty.
func (s *Snapshot) ResourcePrefix() string {
	for _, node := range s.Nodes {
		if state := s.States[node.Name]; state != nil && state.Status.Host.ResourcePrefix != "" {
			return state.Status.Host.ResourcePrefix
		}
	}
	for _, node := range s.Nodes {
		for _, resource := range slices.Sorted(maps.Keys(node.Status.Allocatable)) {
			prefix, name, _ := strings.Cut(string(resource), "/")
			quantity := node.Status.Allocatable[resource]
			ofPolicy := slices.ContainsFunc(s.Policies, func(p *sriovv1.SriovNetworkNodePolicy) bool { return p.Spec.ResourceName == name })
			if ofPolicy && !quantity.IsZero() {
				return prefix
			}
		}
	}
	return ""
}
