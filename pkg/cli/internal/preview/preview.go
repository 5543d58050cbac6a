// Package preview works out what a change would do, with the functions that the operator and the agents
// decide by. It does no I/O.
package preview

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/labels"

	sriovv1 "github.com/sriov-sluice/sluice/pkg/apis/sriovnetwork/v1"
	"github.com/sriov-sluice/sluice/pkg/cli/internal/cluster"
	"github.com/sriov-sluice/sluice/pkg/cli/internal/dryrun"
	"github.com/sriov-sluice/sluice/pkg/cli/internal/manifest"
	"github.com/sriov-sluice/sluice/pkg/cli/report"
	"github.com/sriov-sluice/sluice/pkg/nodeagent/plan"
	"github.com/sriov-sluice/sluice/pkg/policy"
	"github.com/sriov-sluice/sluice/pkg/protocol"
	"github.com/sriov-sluice/sluice/pkg/protocol/workload"
	"github.com/sriov-sluice/sluice/pkg/scheduler/decide"
	"github.com/sriov-sluice/sluice/pkg/scheduler/journal"
	"github.com/sriov-sluice/sluice/pkg/scheduler/revision"
	"github.com/sriov-sluice/sluice/pkg/scheduler/shortage"
)

// Request is a change to preview. The zero value previews what is stored.
type Request struct {
	// Apply has the objects of the files, each as it would be stored.
	Apply []dryrun.Result
	// Delete has items such as NAME, for a policy, and pool/NAME.
	Delete []string
	// Prune, unless it is nil, deletes the objects that it selects and the files lack.
	Prune labels.Selector
	// ServerSide is how Apply was tried; nil for client-side. Offline is true if the snapshot is from a file.
	ServerSide *dryrun.ServerSide
	Offline    bool
	// CurrentNamespace is where kubectl would put an object that names none.
	CurrentNamespace string
	// ResourcePrefix, if set, stands in for agents that report none.
	ResourcePrefix string
}

// Make previews a change. It leaves the snapshot as it is.
func Make(stored *cluster.Snapshot, request Request) (*report.Plan, error) {
	out := &report.Plan{Header: report.NewHeader("Plan", stored.Namespace, stored.Now), Nodes: []report.NodePlan{}}
	e := editor{Snapshot: *stored, out: out}
	if err := e.edit(request); err != nil {
		return nil, err
	}
	p := &previewer{Snapshot: &e.Snapshot, out: out, rules: e.Rules(), members: map[string]*decide.Member{}}
	p.stored = newBaseline(stored, p.rules, len(out.Objects) > 0)
	p.supplies = map[string]shortage.Supply{}
	p.escapees = map[string][]string{}
	if err := p.refuseInvalid(e.changed); err != nil {
		return nil, err
	}
	p.scheduling = p.Scheduling(p.rules.Pools, cmp.Or(request.ResourcePrefix, stored.ResourcePrefix(), protocol.DefaultResourcePrefix))
	for _, node := range p.Nodes {
		view := p.View(p.scheduling, node)
		if policy.Managed(node.Labels, p.Config) {
			p.planNode(view)
		} else {
			// It still counts towards its pool's size, and can take evicted pods.
			p.members[node.Name] = decide.Suppose(view, nil)
			if policy.Managed(p.stored.labels[node.Name], stored.Config) {
				p.unmanaged = append(p.unmanaged, node.Name)
			}
		}
	}
	p.judgeShortages()
	p.warnOfLeavers()
	p.warnOfLostStops()
	p.planWaves()
	p.addCaveats()
	p.addTotals()
	p.addFindings()
	return out, nil
}

// refuseInvalid fails on a new or changed object that the operator would call invalid. A stored one is only warned of.
func (p *previewer) refuseInvalid(objects []manifest.Object) error {
	invalid := map[string]string{}
	for _, judged := range p.rules.Policies {
		if judged.Refusal != nil && judged.Refusal.Reason == sriovv1.ReasonInvalid {
			invalid[judged.Name] = judged.Refusal.Message
		}
	}
	for _, object := range objects {
		if message := invalid[object.Name]; message != "" && object.Kind == policyKind {
			return fmt.Errorf("%s: %s", object.Where(""), message)
		}
		for _, judged := range p.rules.Pools.Named {
			if object.Kind == poolKind && object.Name == judged.Name && judged.Err != nil {
				return fmt.Errorf("%s: %w", object.Where(""), judged.Err)
			}
		}
	}
	return nil
}

// previewer works on the cluster as it would be after the change, and writes what it finds into out.
type previewer struct {
	*cluster.Snapshot
	out        *report.Plan
	rules      *cluster.Rules
	scheduling *decide.Cluster
	stored     baseline
	// members has every node as admission would see it.
	members map[string]*decide.Member
	// supplies has the VFs of the nodes that were planned.
	supplies  map[string]shortage.Supply
	shortages decide.Shortages

	losses losses
	// escapees has, for each stopped pool, the waiting nodes that the change takes out of it.
	escapees map[string][]string

	// The rest name the nodes that the caveats speak of.
	unreported   []string // no agent has reported from them
	foreignAgent []string // sriov-network-operator's agent serves them
	settling     []string // their change comes from an absence
	draining     []string // a drain is under way
	unmanaged    []string // the change would take their agent away
}

func (p *previewer) planNode(view *decide.View) {
	state := view.State
	if state == nil || len(state.Status.Interfaces) == 0 {
		if state == nil || state.Status.SyncStatus == "" {
			p.unreported = append(p.unreported, view.Name)
		}
		p.members[view.Name] = decide.Suppose(view, nil)
		return
	}
	if state.Status.Host.ResourcePrefix == "" {
		p.foreignAgent = append(p.foreignAgent, view.Name)
		state = assumeMissingStatus(state, p.scheduling.ResourcePrefix)
	}
	managed := &policy.Node{Name: view.Name, Labels: view.Node.Labels, State: state}
	spec := p.rules.Policies.Render(managed, p.rules.Pools)
	if len(p.rules.Policies.Absences(managed, &spec)) > 0 {
		p.settling = append(p.settling, view.Name)
	}
	in := plan.Input{Spec: &spec, Status: &state.Status, Pods: view.Pods, Failed: stillFailed(state, &spec)}
	in.NoSlots = p.Config != nil && p.Config.Spec.DisableDrain || protocol.Read(view.Node, view.State).External
	in.WasUnsupported = protocol.SaysUnsupported(state) && asksNothingNew(state, &spec)
	in.ConfigurationMode = plan.ConfigurationMode(p.Config)
	made := plan.Make(in)
	supply := shortage.SupplyOf(&state.Status, &spec)
	p.supplies[view.Name] = supply

	node := describe(view.Name, in, &made)
	p.stored.markPending(&node, state, &spec)
	request := plan.Request(in, &made)
	member := suppose(view, request)
	member.State = &sriovv1.SriovNetworkNodeState{ObjectMeta: state.ObjectMeta, Spec: spec, Status: state.Status}
	member.Marks = revision.MarksOf(member.State)
	member.Failed = in.Failed
	member.Takes = supply.Taken()
	node.Pool = member.Pools[0].Name
	if stopped := p.stored.stoppedPoolOf(view.Name); stopped != "" && stopped != node.Pool && request != nil {
		node.Pending = false // the stop would have kept the change from it
		p.escapees[stopped] = append(p.escapees[stopped], view.Name)
	}
	p.members[view.Name] = member
	if request != nil {
		p.planDrain(view, &node, member, request)
	}
	p.planMaintenance(view, &node, member)
	if node.Changes() || len(node.Problems) > 0 {
		p.out.Nodes = append(p.out.Nodes, node)
	}
}

// stillFailed reports whether the agent would go on refusing to repeat a failed change.
func stillFailed(state *sriovv1.SriovNetworkNodeState, spec *sriovv1.SriovNetworkNodeStateSpec) bool {
	last := state.Status.LastChange
	return last != nil && last.AwaitsRetry && asksNothingNew(state, spec)
}

func asksNothingNew(state *sriovv1.SriovNetworkNodeState, spec *sriovv1.SriovNetworkNodeStateSpec) bool {
	_, retry := state.Annotations[sriovv1.AnnotationRetry]
	return !retry && spec.System == state.Spec.System && equality.Semantic.DeepEqual(spec.Interfaces, state.Spec.Interfaces)
}

func describe(name string, in plan.Input, made *plan.Plan) report.NodePlan {
	node := report.NodePlan{Name: name, Need: report.Need(made.Need.String()), KernelArgs: made.Kernel.Args}
	node.Actions = describeActions(made.Actions())
	others := plan.Kernel{Cards: slices.Concat(made.Kernel.Cards, made.Afterwards), Goal: made.Kernel.Goal}
	if summary := others.Summary(); summary != "" {
		node.Host = strings.Split(summary, "; ")
	}
	for _, action := range made.Units {
		node.Host = append(node.Host, action.String())
	}
	for _, work := range made.Work {
		node.PFs = append(node.PFs, report.PFPlan{
			Name: work.Baseline.Name, PciAddress: work.Baseline.PciAddress, Kind: string(work.Kind), Need: report.Need(work.Need.String()),
			Summary: strings.TrimPrefix(work.Summary, cmp.Or(work.Baseline.Name, work.Baseline.PciAddress)+": "),
		})
	}
	if in.Failed {
		node.Problems = append(node.Problems, "this spec has failed, and awaits a retry: "+in.Status.LastChange.Message)
	}
	for _, problem := range made.Problems {
		node.Problems = append(node.Problems, problem.Message)
	}
	for _, unknown := range made.Unknown {
		node.Problems = append(node.Problems, unknown.Message)
	}
	if err := in.Status.Host.KubeletError; err != "" && made.Need != plan.Nothing {
		node.Problems = append(node.Problems, "nothing starts until the kubelet says which pods hold VFs: "+err)
	}
	node.Problems = slices.Compact(node.Problems)
	return node
}

func (p *previewer) planDrain(view *decide.View, node *report.NodePlan, member *decide.Member, request *sriovv1.PendingChange) {
	pods := slices.SortedFunc(slices.Values(member.Victims), workload.Compare)
	switch {
	case p.Config != nil && p.Config.Spec.DisableDrain:
		node.Drainer = report.DrainerNone
		member.Waiting = false
	case protocol.Read(view.Node, view.State).External:
		node.Drainer = report.DrainerExternal
		member.Waiting = false
	default:
		p.queue(view, member)
	}
	if node.Drainer != report.DrainerNone {
		p.losses.add(pods, member.Pools[0])
	}
	for _, pod := range pods {
		ruling := p.scheduling.Budgets.Rule(pod, nil)
		node.Pods = append(node.Pods, report.Pod{
			Namespace: pod.Namespace, Name: pod.Name, Owner: pod.Workload(), PDB: ruling.PDB,
			LosesData: pod.HasLocalData && node.Drainer != report.DrainerNone,
			Refused:   ruling.Cause != "" && node.Drainer != report.DrainerNone,
		})
	}
	// A reboot restarts even the pods that are not removed.
	for _, pod := range view.Pods {
		running := !pod.Finished() && !pod.Terminating()
		if running && !request.Reboot && !request.SlotOnly && !slices.Contains(pods, pod) {
			node.Spared++
		}
	}
}

// planMaintenance has a node that is out for maintenance keep its slot, and its change wait.
func (p *previewer) planMaintenance(view *decide.View, node *report.NodePlan, member *decide.Member) {
	if view.Drain == nil || view.Drain.Spec.UserRequest == "" {
		return
	}
	folded := journal.Fold(view.Drain.Status.Journal)
	name, _, _ := strings.Cut(view.Drain.Spec.UserRequest, "/")
	member.Obstacle = &sriovv1.JournalEntry{Message: "The node's cards are left alone until its maintenance " + name + " is deleted."}
	if folded.HoldsSlot {
		member.Waiting, member.HoldsSlot, member.Slotless, member.Victims = false, true, folded.SlotFreed, nil
	}
	if node.Changes() {
		node.Blocker = report.BlockerOf(member.Obstacle)
	}
}

// suppose returns a node as admission would see it with no drain on it, and its agent asking for the change, which may be nil.
func suppose(view *decide.View, change *sriovv1.PendingChange) *decide.Member {
	if change == nil {
		return decide.Suppose(view, nil)
	}
	return decide.Suppose(view, new(protocol.FromAgent(change)))
}

func (p *previewer) addTotals() {
	totals := &p.out.Totals
	for i := range p.out.Nodes {
		node := &p.out.Nodes[i]
		switch {
		case node.Need == report.NeedReboot:
			totals.Reboots++
		case node.Need == report.NeedDrain:
			totals.Drains++
		case node.Need == report.NeedSlot:
			totals.InPlace++
			totals.Slots++
		case node.Changes():
			totals.InPlace++
		}
		if node.Pending && node.Changes() {
			totals.Pending++
		}
		totals.Pods += len(node.Pods)
		totals.Spared += node.Spared
	}
	for _, pool := range p.out.Pools {
		totals.Blocked += len(pool.Blocked)
		totals.Waves = max(totals.Waves, len(pool.Waves))
	}
	totals.Nodes = len(p.rules.Managed)
	totals.Unchanged = totals.Nodes - totals.InPlace - totals.Drains - totals.Reboots
	p.out.Changes = p.out.Ambiguous || totals.Unchanged < totals.Nodes || slices.ContainsFunc(p.out.Objects, func(o report.Object) bool {
		return o.Action != report.Unchanged && o.Action != report.Ignored
	})
}
