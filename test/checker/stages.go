package checker

import (
	"encoding/json"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	sriovv1 "github.com/sriov-sluice/sluice/pkg/apis/sriovnetwork/v1"
)

// A spec is on trial in a pool until one member has had it and been healthy, or a person has promoted it.
// Meanwhile it may reach no more nodes than the pool has canaries. This takes the members' cards to be alike.
// A node that an external drainer serves waits for no stage, so it is no member here: it is no canary, and its health proves nothing.

// trial is one spec in one pool.
type trial struct{ pool, spec string }

// specs is what a node has been asked for, each as text.
type specs struct {
	byGeneration map[int64]string
	// had is the last one with which the node was Ready.
	had string
	// unproven is the one that the node began while it was on trial, until that trial is passed or the node is rid of it.
	unproven string
}

func (n *node) wantedSpec() string {
	if n.state == nil {
		return ""
	}
	return n.specs.byGeneration[n.state.Generation]
}

func (n *node) hasRolledBack() bool {
	last, change := n.state.Status.LastChange, n.pending()
	return last != nil && last.Result == sriovv1.ChangeRolledBack && (change == nil || !change.Applying)
}

// followTrials is called for each write to a node state.
func (w *world) followTrials(before, n *node) {
	text, _ := json.Marshal(n.state.Spec) // plain data always encodes
	n.specs.byGeneration[n.state.Generation] = string(text)
	if isReady(n.state) {
		// An edit that it had no need to begin leaves the unproven change in place.
		if n.specs.unproven != "" && n.specs.unproven == n.specs.had {
			n.specs.unproven = n.wantedSpec()
		}
		n.specs.had = n.wantedSpec()
	}
	if n.wantedSpec() != n.specs.unproven && (isReady(n.state) || n.hasRolledBack()) {
		n.specs.unproven = ""
	}
	if n.object == nil || n.external() {
		return
	}
	pool, _ := w.poolOf(n)
	if pool == nil || pool.Spec.Drain.Canary == nil {
		return
	}
	peers := slices.DeleteFunc(w.peers(n), (*node).external)
	if dropped := before.wantedSpec(); !slices.ContainsFunc(peers, func(peer *node) bool { return peer.wantedSpec() == dropped }) {
		delete(w.passed, trial{pool.Name, dropped})
	}
	if !slices.ContainsFunc(peers, func(peer *node) bool { return peer.specs.had != n.specs.had }) {
		w.finished[trial{pool.Name, n.specs.had}] = true
	}
	w.notePassed(n)

	change, old := n.pending(), before.pending()
	if change != nil && change.Applying && (old == nil || old.ID != change.ID || !old.Applying) {
		w.checkCanaries(pool, peers, n)
	}
}

// notePassed ends the trial of a node's spec if the node is healthy with it.
func (w *world) notePassed(n *node) {
	if n.object == nil || n.state == nil || n.external() || !isReady(n.state) {
		return
	}
	pool, _ := w.poolOf(n)
	if pool == nil || w.passed[trial{pool.Name, n.wantedSpec()}] {
		return
	}
	if pool.Spec.Drain.Verify == nil || w.hasReadyProbe(pool.Spec.Drain.Verify, n) {
		w.pass(pool, n.wantedSpec())
	}
}

func (w *world) pass(pool *sriovv1.SriovNetworkPoolConfig, spec string) {
	w.passed[trial{pool.Name, spec}] = true
	for _, n := range w.nodes {
		if n.specs.unproven != spec || n.object == nil {
			continue
		}
		if own, _ := w.poolOf(n); own == pool {
			n.specs.unproven = ""
		}
	}
}

func (w *world) hasReadyProbe(verify *sriovv1.Verify, n *node) bool {
	selector, err := metav1.LabelSelectorAsSelector(&verify.PodSelector)
	for _, p := range w.pods {
		isProbe := p.Spec.NodeName == n.name && err == nil && selector.Matches(labels.Set(p.Labels))
		if isProbe && p.has(corev1.PodReady) && p.DeletionTimestamp == nil {
			return true
		}
	}
	return false
}

// notePromoted ends the trials of all that a pool's members are asked for.
func (w *world) notePromoted(pool *sriovv1.SriovNetworkPoolConfig) {
	for _, n := range w.nodes {
		w.pass(pool, n.wantedSpec())
	}
}

// checkCanaries is called when a node begins to apply a spec. Going back to its own, or to one that the whole pool has had, is no trial.
func (w *world) checkCanaries(pool *sriovv1.SriovNetworkPoolConfig, peers []*node, n *node) {
	t := trial{pool.Name, n.specs.byGeneration[n.state.Status.ObservedGeneration]}
	if n.specs.unproven != t.spec {
		n.specs.unproven = ""
	}
	if w.passed[t] || w.finished[t] || n.specs.had == t.spec {
		return
	}
	n.specs.unproven = t.spec
	w.report.Canaries++
	var reached []string
	for _, peer := range peers {
		if peer.specs.unproven == t.spec {
			reached = append(reached, peer.name)
		}
	}
	canaries, _ := intstr.GetScaledValueFromIntOrPercent(pool.Spec.Drain.Canary, len(peers), true) // the schema has checked it
	if canaries > 0 && len(reached) > canaries {
		slices.Sort(reached)
		w.broken(BadChangeStops, "a change that is healthy on no node has reached %s, and pool %s has %d canaries",
			strings.Join(reached, ", "), pool.Name, canaries)
	}
}
