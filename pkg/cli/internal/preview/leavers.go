package preview

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/sriov-sluice/sluice/internal/prose"
	"github.com/sriov-sluice/sluice/pkg/scheduler/pool"
)

// warnOfLeavers names the nodes that the change takes out of a pool and puts in no other, and the pools with no member.
func (p *previewer) warnOfLeavers() {
	before, after := p.stored.rules.Pools, p.rules.Pools
	leavers, matched := map[string][]string{}, map[*pool.Pool]bool{}
	for _, node := range p.Nodes {
		was, is := before.Of(p.stored.labels[node.Name])[0], after.Of(node.Labels)
		if was != before.Rest && is[0] == after.Rest {
			leavers[was.Name] = append(leavers[was.Name], node.Name)
		}
		for _, each := range is {
			matched[each] = true
		}
	}
	for _, name := range slices.Sorted(maps.Keys(leavers)) {
		then := "Nodes in no pool are drained one at a time, at any hour."
		if old := after.Get(name); old != nil && old.IsRestricted() {
			then = "Its pause, windows and stages still hold for a node that is in no other."
		}
		p.out.Warnings = append(p.out.Warnings,
			fmt.Sprintf("The change makes %s leave pool %s for none. %s", prose.Named("node", leavers[name]), name, then))
	}
	for _, each := range after.Named {
		if !matched[each] && each.OffloadRole == "" {
			p.out.Warnings = append(p.out.Warnings, fmt.Sprintf("Pool %s has no member. Check its nodeSelector.", each.Name))
		}
	}
}

// warnOfLostStops tells of the ways in which a change of pools and a stop bear on each other.
func (p *previewer) warnOfLostStops() {
	for _, name := range slices.Sorted(maps.Keys(p.escapees)) {
		p.out.Warnings = append(p.out.Warnings, fmt.Sprintf(
			"Pool %s has stopped at a change that waits on %s, which this takes out of it. "+
				"A stop follows no node into another pool, and ends with its own. Undo that change first.",
			name, prose.Named("node", p.escapees[name])))
	}
	for _, each := range p.rules.Pools.Named {
		remembers := func(node *corev1.Node) bool { return pool.ReadMembership(p.States[node.Name]).Pool == each.Name }
		if each.Stages.Any() && p.stored.rules.Pools.Get(each.Name) == nil && slices.ContainsFunc(p.Nodes, remembers) {
			p.note(fmt.Sprintf("Pool %s was deleted a short while ago. It goes on from the stage that it had, or stays stopped; "+
				"this plan cannot see which, and shows its stages from the start.", each.Name))
		}
	}
}
