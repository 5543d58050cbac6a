package policy

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sriov-sluice/sluice/internal/conditions"
	"github.com/sriov-sluice/sluice/internal/prose"
	sriovv1 "github.com/sriov-sluice/sluice/pkg/apis/sriovnetwork/v1"
	"github.com/sriov-sluice/sluice/pkg/nodeagent/plan"
	"github.com/sriov-sluice/sluice/pkg/protocol"
	"github.com/sriov-sluice/sluice/pkg/scheduler/pool"
)

// tally is how a policy stands across the nodes.
type tally struct {
	matched, ready int
	waiting        []string
	coverage       coverage
	// trouble is the first thing that will not pass by itself, and troubled counts the nodes with any.
	trouble  *Refusal
	troubled int
	// rename tells of the first PF whose change of name concerns the policy, and renamed counts the nodes with any.
	rename  string
	renamed int
	// settling tells of the first node that waits out an absence.
	settling string
	// halt tells of the first pool that is halted with a node that waits or is on trial.
	halt string
	// onTrial has the nodes that have applied the policy, in a stage that has yet to find them healthy.
	onTrial []string
	// yielded counts the nodes on which an optional policy has lost to another.
	yielded int
	// fault tells of the first PF at fault that has VFs of the policy, and faulty counts those.
	fault  *Refusal
	faulty int
	// inDoubt is true if a selected node misses something that the policy might conflict with.
	inDoubt bool
}

// renderedNode is a node with the spec that the policies now give it.
type renderedNode struct {
	*Node
	ports []port
	spec  sriovv1.SriovNetworkNodeStateSpec
	// verdict is what nodeVerdict says of spec.
	verdict *metav1.Condition
	// settling tells of the absence that the node waits out, or is empty.
	settling string
}

// Statuses returns the status of each policy, in the order of the set.
//
// It renders every node afresh rather than trusting its spec, so that a policy is never Ready
// on the strength of a spec that does not have it yet.
func (s Set) Statuses(nodes []Node, pools *pool.Set, now time.Time) []sriovv1.SriovNetworkNodePolicyStatus {
	tallies := make([]tally, len(s))
	for i := range nodes {
		node := &nodes[i]
		if !slices.ContainsFunc(s, func(p *Policy) bool { return p.SelectsNode(node.Labels) }) {
			continue
		}
		rendered := renderedNode{Node: node, ports: s.ports(node), spec: s.Render(node, pools)}
		rendered.verdict = nodeVerdict(node, &rendered.spec)
		if wait := protocol.ReadSettling(node.State); wait.Waits() {
			rendered.settling = fmt.Sprintf(" Node %s: %s", node.Name, wait.Sentence())
		}
		// The operator may have yet to note the wait.
		inDoubt := rendered.settling != "" || node.State != nil && len(s.Absences(node, &rendered.spec)) > 0
		for j, p := range s {
			if p.SelectsNode(node.Labels) {
				tallies[j].inDoubt = tallies[j].inDoubt || inDoubt
				tallies[j].add(p, &rendered)
				tallies[j].noteRenames(p, &rendered)
				tallies[j].noteFaults(p, node)
				tallies[j].coverage.add(p, node, rendered.ports)
			}
		}
	}
	statuses := make([]sriovv1.SriovNetworkNodePolicyStatus, len(s))
	for i, p := range s {
		statuses[i] = tallies[i].status(p, now)
	}
	return statuses
}

// nodeVerdict is the Ready condition that a node's agent gave the spec, or nil if it has yet to.
func nodeVerdict(node *Node, spec *sriovv1.SriovNetworkNodeStateSpec) *metav1.Condition {
	if node.State == nil || !equality.Semantic.DeepEqual(spec, &node.State.Spec) {
		return nil
	}
	ready := meta.FindStatusCondition(node.State.Status.Conditions, sriovv1.ConditionReady)
	if ready == nil || ready.ObservedGeneration != node.State.Generation || ready.Reason == sriovv1.ReasonProgressing {
		return nil
	}
	return ready
}

func (t *tally) add(p *Policy, node *renderedNode) {
	var trouble *Refusal
	if node.Refused != "" {
		trouble = &Refusal{sriovv1.ReasonWriteRefused, "the operator may not " + node.Refused}
	}
	if !node.Reported() && trouble == nil {
		t.waiting = append(t.waiting, node.Name)
		return
	}
	matched, yielded, served := !node.Reported(), false, true
	var configured []string
	for _, pf := range node.ports {
		if own := p.configure(pf); own != nil {
			matched = true
			served = served && node.servesMeanwhile(pf.InterfaceStatus, p.Spec.ResourceName)
			configured = append(configured, pf.PciAddress)
			found := node.troubleOn(pf.InterfaceStatus, own)
			if found != nil && found.Reason == sriovv1.ReasonOverridden && p.isOptional() {
				yielded, found = true, nil
			}
			trouble = cmp.Or(trouble, found)
		}
	}
	if !matched {
		return
	}
	t.matched++
	switch {
	case trouble != nil:
		t.troubled++
		t.trouble = cmp.Or(t.trouble, trouble.on(node.Node))
	case node.verdict == nil && !served:
		t.waiting = append(t.waiting, node.Name)
		t.settling = cmp.Or(t.settling, node.settling)
		t.halt = cmp.Or(t.halt, node.Halt)
	case yielded:
		t.yielded++
	case p.Refusal == nil:
		t.ready++
		t.noteTrials(node.Node, configured)
	}
}

// noteTrials takes the addresses of the node's PFs that the policy configures.
func (t *tally) noteTrials(node *Node, configured []string) {
	onTrial := false
	for _, trial := range node.Trials {
		if slices.ContainsFunc(trial.PFs, func(pf string) bool { return slices.Contains(configured, pf) }) {
			onTrial = true
			t.halt = cmp.Or(t.halt, trial.Stop)
		}
	}
	if onTrial {
		t.onTrial = append(t.onTrial, node.Name)
	}
}

func (t *tally) noteRenames(p *Policy, node *renderedNode) {
	for _, pf := range node.ports {
		if note := pf.renameNote(p); note != "" {
			t.renamed++
			t.rename = cmp.Or(t.rename, fmt.Sprintf("On node %s, %s.", node.Name, note))
			return
		}
	}
}

func (t *tally) noteFaults(p *Policy, node *Node) {
	if node.State == nil {
		return
	}
	for _, fault := range node.State.Status.Faults {
		if slices.Contains(fault.Policies, p.Name) {
			t.faulty++
			t.fault = cmp.Or(t.fault, (&Refusal{string(fault.Reason), protocol.DescribeFault(fault)}).on(node))
		}
	}
}

// troubleOn says why a PF will not get a policy's own configuration, or is nil.
func (n *renderedNode) troubleOn(pf *sriovv1.InterfaceStatus, own *sriovv1.Interface) *Refusal {
	for _, held := range n.spec.Held {
		if held.PciAddress == pf.PciAddress {
			message := fmt.Sprintf("PF %s is left as it is because of policy %s: %s", plan.Name(pf), held.PolicyName, held.Message)
			return &Refusal{sriovv1.ReasonBlocked, message}
		}
	}
	winner := winnerOver(own, plan.FindInterface(n.spec.Interfaces, pf.PciAddress))
	switch {
	case winner != "" && !unidentified(pf):
		message := fmt.Sprintf("it loses PF %s to policy %s; the lower priority number wins, then the later name", plan.Name(pf), winner)
		return &Refusal{sriovv1.ReasonOverridden, message}
	case n.verdict == nil:
		return nil
	case n.verdict.Reason == sriovv1.ReasonFailed && n.failureConcerns(pf):
		return &Refusal{sriovv1.ReasonFailed, n.verdict.Message}
	case pf.SyncError != "":
		return &Refusal{sriovv1.ReasonCannotBeMet, pf.SyncError}
	default:
		return nil
	}
}

// winnerOver names the policy to which another's own configuration has lost in merged, which may be nil. It is empty if none.
func winnerOver(own, merged *sriovv1.Interface) string {
	if merged == nil || len(merged.VfGroups) == 0 {
		return ""
	}
	strongest := merged.VfGroups[0].PolicyName
	if own.NumVfs == 0 {
		return strongest
	}
	ownGroup := &own.VfGroups[0]
	if slices.ContainsFunc(merged.VfGroups, func(g sriovv1.VfGroup) bool { return g.PolicyName == ownGroup.PolicyName }) {
		return ""
	}
	for _, group := range merged.VfGroups {
		if displacesAny(own.VfGroups, &group) {
			return group.PolicyName
		}
	}
	return strongest // the group that displaced it was displaced in turn
}

func (t *tally) status(p *Policy, now time.Time) sriovv1.SriovNetworkNodePolicyStatus {
	status := sriovv1.SriovNetworkNodePolicyStatus{
		ObservedGeneration: p.Generation, Priority: &p.Priority, MatchedNodes: t.matched, ReadyNodes: t.ready,
	}
	accepted := conditions.True(sriovv1.ConditionAccepted, sriovv1.ReasonAccepted, "The policy passed its checks.")
	ready := conditions.True(sriovv1.ConditionReady, sriovv1.ReasonApplied, fmt.Sprintf("Applied on %s.", prose.Count(t.ready, "node")))
	notReady := func(reason, format string, args ...any) {
		ready = conditions.False(sriovv1.ConditionReady, reason, fmt.Sprintf(format, args...))
	}
	switch {
	case p.Refusal != nil:
		notReady(p.Refusal.Reason, "Not applied: %s.", p.Refusal.Message)
		accepted = conditions.False(sriovv1.ConditionAccepted, ready.Reason, ready.Message)
	case t.trouble != nil:
		notReady(t.trouble.Reason, "Not applied on %d of %s: %s",
			t.troubled, prose.Count(t.matched, "node"), prose.Sentence(t.trouble.Message))
	case t.halt != "":
		notReady(sriovv1.ReasonHalted, "Applied on %d of %s. %s", t.ready, prose.Count(t.ready+len(t.waiting), "node"), t.halt)
	case len(t.waiting) > 0:
		notReady(sriovv1.ReasonProgressing, "Applied on %d of %s; waiting for %s.%s",
			t.ready, prose.Count(t.ready+len(t.waiting), "node"), prose.List(t.waiting), t.settling)
	case len(t.onTrial) > 0:
		notReady(sriovv1.ReasonProgressing, "Applied on %s; waiting for %s to prove healthy.",
			prose.Count(t.ready, "node"), prose.List(t.onTrial))
	case t.matched == 0:
		notReady(sriovv1.ReasonNoMatch, "The policy no longer selects any PF.")
	case t.yielded > 0:
		ready.Reason = sriovv1.ReasonOverridden
		ready.Message += fmt.Sprintf(" On %s it loses a PF to another policy.", prose.Count(t.yielded, "other node"))
	}
	if p.isOptional() && ready.Reason == sriovv1.ReasonNoMatch {
		ready.Status = metav1.ConditionTrue
	}
	for _, gap := range t.coverage.gaps(p) {
		ready.Message = prose.Truncate(ready.Message+" "+gap, conditions.MessageLimit)
	}
	if t.renamed > 0 {
		ready.Message = prose.Truncate(ready.Message+" "+t.renameMessage(), conditions.MessageLimit)
	}
	updates := []metav1.Condition{accepted, ready}
	// Acceptance is final. If what is missing comes back, it must find its place as it left it.
	if t.inDoubt && p.Refusal == nil && !p.accepted() {
		updates[0] = conditions.False(sriovv1.ConditionAccepted, sriovv1.ReasonProgressing,
			"The policy passed its checks, and is checked again until an absence on its nodes has settled.")
	}
	if p.mayListSeveralRanges() && p.hasAllRanges() {
		const message = "Every range in pfNames counts on every node."
		updates = append(updates, conditions.True(sriovv1.ConditionAllRanges, sriovv1.ReasonEdited, message))
	}
	if t.fault != nil {
		message := fmt.Sprintf("%s at fault: %s.", prose.Count(t.faulty, "PF"), t.fault.Message)
		updates = append(updates, conditions.False(sriovv1.ConditionHealthy, t.fault.Reason, message))
	}
	status.Conditions = conditions.Set(p.Status.Conditions, p.Generation, now, updates...)
	if t.fault == nil {
		meta.RemoveStatusCondition(&status.Conditions, sriovv1.ConditionHealthy)
	}
	return status
}

func (t *tally) renameMessage() string {
	if t.renamed == 1 {
		return t.rename
	}
	return fmt.Sprintf("PFs were renamed on %d nodes. %s", t.renamed, t.rename)
}
