package e2e

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	sriovv1 "github.com/sriov-sluice/sluice/pkg/apis/sriovnetwork/v1"
	"github.com/sriov-sluice/sluice/pkg/cli/report"
	"github.com/sriov-sluice/sluice/test/lab"
	"github.com/sriov-sluice/sluice/test/lab/stage"
)

func onSecondPF(spec *policySpec) { spec.NicSelector.PfNames = []string{lab.PF1} }

func TestAPolicyIsNotReadyUntilItsLastStageIsHealthy(t *testing.T) {
	s := newDrainStage(t, drainSetup{nodes: 1})
	s.withJumboProbes()
	s.Roll("other", onSecondPF)
	s.setStages(oneCanary)
	s.SetPolicy("net", jumboFrames)
	s.AwaitPolicy("net", sriovv1.ReasonProgressing, "Applied on 1 node; waiting for node-00 to prove healthy")

	s.setDrain(func(drain *sriovv1.DrainSettings) { drain.Timeout = "1s" })
	s.AwaitPolicy("net", sriovv1.ReasonHalted, "Applied on 1 of 1 node", "probe has 0 of 1 pods Ready")
	s.AwaitPolicy("other", sriovv1.ReasonApplied)

	s.awaitStage(sriovv1.StageStopped)
	pluginEventuallySays(s.Stage, "promote pool", "is promoted")
	s.AwaitPolicy("net", sriovv1.ReasonApplied)
}

func TestAPolicyStaysHaltedWhenItsCanaryLeavesThePool(t *testing.T) {
	s := newDrainStage(t, drainSetup{nodes: 2, node: func(i int, options *lab.NodeOptions) {
		options.Labels["pool"], options.Labels["rack"] = "a", strconv.Itoa(i)
	}})
	s.SetPool("pool", func(spec *sriovv1.SriovNetworkPoolConfigSpec) { spec.NodeSelector = drainPoolSelector("a") })
	s.withJumboProbes()
	s.setStages(oneCanary)
	// Its later name wins it the PF.
	s.SetPolicy("wide", func(spec *policySpec) {
		spec.ResourceName, spec.NodeSelector = "net", map[string]string{"rack": "0"}
		jumboFrames(spec)
	})
	s.awaitStage(sriovv1.StageCanary, "/probe has")
	s.setDrain(func(drain *sriovv1.DrainSettings) { drain.Timeout = "1s" })
	s.AwaitPolicy("wide", sriovv1.ReasonHalted)

	s.EditNode("node-00", func(node *corev1.Node) { delete(node.Labels, "pool") })
	s.Eventually(func() error { return stage.Want(s.Pool("pool").Status.Members == 1, "the canary is still a member") })
	s.Holds(drainSpell, func() error {
		policy := s.Policy("wide")
		return stage.Ready(policy.Status.Conditions, policy.Generation, sriovv1.ReasonHalted, "probe has 1 of 2 pods Ready")
	})
	pluginEventuallySays(s.Stage, "promote pool", "is promoted")
	s.AwaitPolicy("wide", sriovv1.ReasonApplied)
}

// stopAt returns once the pool has stopped at an MTU, and names its canary.
func (s *drainStage) stopAt(mtu int) string {
	s.T.Helper()
	s.setDrain(func(drain *sriovv1.DrainSettings) { drain.Timeout = "1h" })
	s.SetPolicy("net", func(spec *policySpec) { spec.Mtu = mtu })
	canary := s.awaitStage(sriovv1.StageCanary, "/probe has").Canaries[0]
	s.setDrain(func(drain *sriovv1.DrainSettings) { drain.Timeout = "1s" })
	s.awaitStage(sriovv1.StageStopped, canary)
	return canary
}

func TestThePluginKnowsWhichEditEndsAStop(t *testing.T) {
	s := newDrainStage(t, drainSetup{nodes: 2})
	s.withJumboProbes()
	s.setStages(oneCanary)
	s.prioritize(s.nodes[1], "1")
	canary := s.stopAt(9000)
	s.prioritize(s.nodes[1], "0") // it now goes first only for having been the canary
	pluginEventuallySays(s.Stage, "why "+canary, "kubectl sluice undo --dry-run net")

	unrelated := strings.Replace(policyManifest("other", "numVfs: 2"), lab.PF0, lab.PF1, 1)
	if hold := planOf(s.Stage, unrelated).Pools[0].Hold; hold == nil || hold.Cause != sriovv1.CauseHalted {
		t.Errorf("an edit that leaves the stopped change in place has the hold %+v", hold)
	}
	corrected := planOf(s.Stage, policyManifest("net", "numVfs: 4, mtu: 8000"))
	if pool := corrected.Pools[0]; pool.Hold != nil || !slices.Equal(pool.Stages[0].Nodes, []string{canary}) {
		t.Errorf("an edit that takes it away has the plan %+v", pool)
	}
	if !strings.Contains(strings.Join(corrected.Unknowns, " "), "ends that stop") {
		t.Errorf("its notes are %q", corrected.Unknowns)
	}

	if second := s.stopAt(8000); second != canary {
		t.Errorf("the second canary is %s, and the plan named %s", second, canary)
	}
	pluginEventuallySays(s.Stage, "undo net --dry-run", "last finished revision 1 of the policy, not 2", "--to-revision 1")
	if out := kubectlSluice(s.Stage, nil, "undo", "net", "--to-revision=1", "--dry-run"); strings.Contains(out, "last finished") {
		t.Errorf("the way back to the finished revision is warned of:\n%s", out)
	}
}

func TestAPlanKnowsThatAStopStaysWhenOnlyItsCanaryHasTheChange(t *testing.T) {
	s := newDrainStage(t, drainSetup{nodes: 1})
	s.withJumboProbes()
	s.Roll("other", onSecondPF)
	s.setStages(oneCanary)
	s.stopAt(9000)
	unrelated := strings.Replace(policyManifest("other", "numVfs: 2"), lab.PF0, lab.PF1, 1)
	if plan := planOf(s.Stage, unrelated); plan.Pools[0].Hold == nil || plan.Pools[0].Hold.Cause != sriovv1.CauseHalted {
		t.Errorf("the hold is %+v, with the notes %q", plan.Pools[0].Hold, plan.Unknowns)
	}
}

func TestAnEditThatTheCanaryTakesInPlaceSendsABadChangeNoFurther(t *testing.T) {
	s := newDrainStage(t, drainSetup{nodes: 2})
	s.withJumboProbes()
	s.setStages(oneCanary)
	canary := s.stopAt(9000)
	s.setDrain(func(drain *sriovv1.DrainSettings) { drain.Timeout = "1h" })
	s.SetPolicy("net", func(spec *policySpec) { spec.ExcludeTopology = true })
	s.awaitStage(sriovv1.StageCanary, canary, "probe has 1 of 2 pods Ready", "begin again")
	s.wantAdmitted(canary)
	if first := planOf(s.Stage, "").Pools[0].Stages[0]; first.Kind != "canary" || slices.Contains(first.Nodes, canary) {
		t.Errorf("the plan's first stage is %+v", first)
	}

	s.setDrain(func(drain *sriovv1.DrainSettings) { drain.Timeout = "1s" })
	s.AwaitPolicy("net", sriovv1.ReasonHalted, canary)
}

func TestDriftOnAnUnhealthyCanarySendsABadChangeNoFurther(t *testing.T) {
	s := newDrainStage(t, drainSetup{nodes: 2})
	s.withJumboProbes()
	s.setStages(oneCanary)
	canary := s.nodes[0]
	s.SetPolicy("net", jumboFrames)
	s.awaitStage(sriovv1.StageCanary, canary.Name, "/probe has")

	s.pause(true) // so that the repair waits
	canary.Host.SetLinkMTU(s.State(canary.Name).Status.Interfaces[0].PciAddress, 1500)
	s.awaitBlocked(canary.Name, sriovv1.CausePaused)
	s.Holds(drainSpell, func() error {
		canaries := s.Pool("pool").Status.Rollout.Canaries
		return stage.Want(slices.Equal(canaries, []string{canary.Name}), "the canaries are %v", canaries)
	})
	s.pause(false)
	s.AwaitPhase(canary.Name, sriovv1.PhaseSucceeded)
	s.wantAdmitted(canary.Name)
}

func TestAnEditOfAnotherPolicyWaitsForTheDomainUnderWay(t *testing.T) {
	s := newDrainStage(t, drainSetup{nodes: 1})
	s.withJumboProbes()
	s.Roll("other", onSecondPF)
	s.setStages(func(drain *sriovv1.DrainSettings) { drain.TopologyKey = "zone" })
	s.SetPolicy("net", jumboFrames)
	s.AwaitPolicy("net", sriovv1.ReasonProgressing, "to prove healthy")

	s.SetPolicy("other", stage.VFs(2))
	s.awaitStage(sriovv1.StageRolling, "probe has 0 of 1 pods Ready", "begin again")
	s.setDrain(func(drain *sriovv1.DrainSettings) { drain.Timeout = "1s" })
	s.AwaitPolicy("net", sriovv1.ReasonHalted)

	s.setDrain(func(drain *sriovv1.DrainSettings) { drain.Timeout = "1h" })
	s.SetPolicy("net", func(spec *policySpec) { spec.Mtu = 1500 })
	s.AwaitPolicy("other", sriovv1.ReasonApplied)
}

func TestAStopOutlastsThePoolsStages(t *testing.T) {
	s := newDrainStage(t, drainSetup{nodes: 2})
	s.withJumboProbes()
	s.setStages(oneCanary)
	canary := s.stopAt(9000)
	s.setDrain(func(drain *sriovv1.DrainSettings) { *drain = sriovv1.DrainSettings{} })
	s.SetPolicy("other", onSecondPF)
	planned := planOf(s.Stage, "").Pools[0]
	if planned.Hold == nil || planned.Hold.Cause != sriovv1.CauseHalted {
		t.Errorf("the plan has the hold %+v", planned.Hold)
	}
	s.Eventually(func() error {
		return stage.Want(s.Pool("pool").Status.Rollout.Revision == planned.Revision, "the pool has not taken up the edit")
	})
	s.awaitStage(sriovv1.StageStopped)
	s.AwaitPolicy("net", sriovv1.ReasonHalted)
	s.wantAdmitted(canary)
	if code, out := runPlugin(s.Stage, nil, "status", "--watch", "--timeout=1m"); code == 0 || !strings.Contains(out, "has halted") {
		t.Errorf("status --watch exits with %d: %s", code, out)
	}

	pluginEventuallySays(s.Stage, "promote pool", "is promoted")
	s.AwaitPolicy("net", sriovv1.ReasonApplied)
}

func TestAStopIsStillShownWhenItsPoolLosesItsNodes(t *testing.T) {
	s := newDrainStage(t, drainSetup{nodes: 2})
	s.withJumboProbes()
	s.setStages(oneCanary)
	s.stopAt(9000)
	wantLeftPool := func(plan report.Plan) {
		t.Helper()
		if blocker := plan.Nodes[0].Blocker; blocker == nil || blocker.Cause != sriovv1.CauseLeftPool {
			t.Errorf("the plan has %+v", plan.Nodes)
		}
	}
	wantLeftPool(planOf(s.Stage, poolManifest("{nodeSelector: {matchLabels: {pool: typo}}}")))

	s.SetPool("pool", func(spec *sriovv1.SriovNetworkPoolConfigSpec) { spec.NodeSelector = drainPoolSelector("typo") })
	s.awaitBlocked("node-01", sriovv1.CauseLeftPool)
	s.AwaitPool("pool", sriovv1.ReasonHalted, "has no member")
	s.AwaitPolicy("net", sriovv1.ReasonHalted, "has no member")
	wantLeftPool(planOf(s.Stage, ""))
	if code, out := runPlugin(s.Stage, nil, "promote", "pool"); code == 0 || !strings.Contains(out, "cannot be promoted now") {
		t.Errorf("promote exits with %d: %s", code, out)
	}

	s.SetPool("pool", func(spec *sriovv1.SriovNetworkPoolConfigSpec) { spec.NodeSelector = nil })
	s.AwaitPolicy("net", sriovv1.ReasonHalted, "Undo or correct")
}

func TestAPlanWarnsThatAStopEndsWithItsPool(t *testing.T) {
	s := newDrainStage(t, drainSetup{nodes: 2})
	s.withJumboProbes()
	s.setStages(oneCanary)
	s.stopAt(9000)
	staged := poolManifest("{drain: {canary: 1}}")
	renamed := planOf(s.Stage, strings.Replace(staged, "name: pool", "name: renamed", 1), "--delete", "pool/pool")
	if renamed.Nodes[0].Pending || !stage.ContainsAll(strings.Join(renamed.Warnings, " "), "Pool pool has stopped", "node-01") {
		t.Errorf("the plan has %+v, with the warnings %q", renamed.Nodes, renamed.Warnings)
	}

	s.Check(s.API().SriovNetworkPoolConfigs(lab.Namespace).Delete(t.Context(), "pool", metav1.DeleteOptions{}))
	if notes := planOf(s.Stage, staged).Unknowns; !strings.Contains(fmt.Sprint(notes), "stays stopped") {
		t.Errorf("the plan that brings it back has the notes %q", notes)
	}
}

func TestAPlanWarnsOfStagesThatReferToNothing(t *testing.T) {
	s := newDrainStage(t, drainSetup{nodes: 1, node: func(_ int, options *lab.NodeOptions) { options.Labels["zone"] = "a" }})
	s.RunPod("probe", "node-00", stage.OfApp("probe"))
	warnings := func(app, key string) string {
		s.setDrain(func(drain *sriovv1.DrainSettings) {
			drain.Verify = &sriovv1.Verify{PodSelector: metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}}
			drain.TopologyKey = key
		})
		return strings.Join(planOf(s.Stage, "").Warnings, " ")
	}
	if got := warnings("prboe", "znoe"); !stage.ContainsAll(got, "verify selects no pod", "has the label znoe") {
		t.Errorf("two typos give the warnings %q", got)
	}
	if got := warnings("probe", "zone"); got != "" {
		t.Errorf("no typo gives the warnings %q", got)
	}
}
