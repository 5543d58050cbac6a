package rollout

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	sriovv1 "github.com/sriov-sluice/sluice/pkg/apis/sriovnetwork/v1"
	"github.com/sriov-sluice/sluice/pkg/cli/internal/fleet"
	"github.com/sriov-sluice/sluice/pkg/cli/report"
	"github.com/sriov-sluice/sluice/pkg/cli/screen"
)

func printed(t *testing.T, height int, layOut func(*screen.Page)) string {
	t.Helper()
	var text strings.Builder
	page := screen.Screen{Out: &text, Width: 80, Height: height}.Page()
	layOut(page)
	if err := page.Print(); err != nil {
		t.Fatal(err)
	}
	return text.String()
}

func blocked(f *fleet.Fleet, cause sriovv1.Cause) sriovv1.JournalEntry {
	entry := f.At(90, sriovv1.EventDrainBlocked)
	entry.Cause = cause
	if cause == sriovv1.CauseDisruptionBudget {
		entry.PDB, entry.Pod = "default/db", &sriovv1.PodRef{Namespace: "default", Name: "db-0"}
	}
	return entry
}

func fail(f *fleet.Fleet, node int, result sriovv1.ChangeResult) {
	status := &f.States[fleet.Name(node)].Status
	status.LastChange = &sriovv1.LastChange{
		Result: result, Message: "the card said no", AwaitsRetry: true, Time: metav1.NewTime(f.Now.Add(-time.Minute)),
	}
	status.Conditions[0].Reason, status.Conditions[0].Message = sriovv1.ReasonFailed, "The change failed: the card said no. More."
}

// midway has a node in every usual phase. Its finished drains took 60 s.
func midway() *fleet.Fleet {
	f := fleet.New(12, 0, 2)
	requested := f.At(100, sriovv1.EventDrainRequested)
	f.AddFinished(0, 100, 100, 40)
	f.AddFinished(1, 100, 70, 10)
	f.AddDrain(2, requested, f.At(40, sriovv1.EventDrainAdmitted), f.At(5, sriovv1.EventDrainComplete))
	admitted := f.At(10, sriovv1.EventDrainAdmitted)
	admitted.Targets = []sriovv1.Target{{PodRef: f.Pods[fleet.Name(3)][0].Ref()}}
	f.AddDrain(3, requested, admitted)
	for node := 4; node <= 6; node++ {
		f.AddDrain(node, requested)
	}
	f.AddDrain(7, requested, blocked(f, sriovv1.CauseDisruptionBudget))
	f.Pods[fleet.Name(7)][0].Labels["app"] = "db"
	f.AddBudget("db", 0)
	fail(f, 8, sriovv1.ChangeRolledBack)
	f.States[fleet.Name(9)].Generation++
	f.Nodes[11].Labels = nil
	return f
}

func TestStatus(t *testing.T) {
	status := Status(midway().Snapshot)
	// The slots free up in 20 s and 50 s, and three nodes of 60 s follow.
	want := `all  ████████▓▓▒▒········xx!!  3/11 ready, limit 2, ~2m left
  configuring  node-002
  draining     node-003
  queued       node-004..006
  pending      node-009
  blocked      node-007, by PodDisruptionBudget default/db
  failed       node-008: The change failed: the card said no.
`
	diff := cmp.Diff(want, printed(t, 24, func(p *screen.Page) { PrintStatus(p, status, false) }))
	if diff != "" || status.Pools[0].SecondsLeft != 140 || status.Done {
		t.Errorf("%d s left, done %v, and -want +got:\n%s", status.Pools[0].SecondsLeft, status.Done, diff)
	}
	plain := printed(t, 0, func(p *screen.Page) { PrintStatus(p, status, true) })
	if strings.Contains(plain, "█") || strings.Count(plain, "  node-0") != 11 {
		t.Errorf("in a pipe, -o wide is:\n%s", plain)
	}
}

func TestOneNodesFailureIsNotToldAsAnothers(t *testing.T) {
	f := fleet.New(2, 0, 0)
	for node := range 2 {
		fail(f, node, sriovv1.ChangeRolledBack)
		f.States[fleet.Name(node)].Status.Conditions[0].Message = "The change failed: " + fleet.Name(node) + " has no memory."
	}
	text := printed(t, 24, func(p *screen.Page) { PrintStatus(p, Status(f.Snapshot), false) })
	if !strings.Contains(text, "node-000, node-001. On node-000: The change failed") {
		t.Errorf("got:\n%s", text)
	}
}

func TestARetryEndsAHaltBeforeTheAgentSeesIt(t *testing.T) {
	for _, result := range []sriovv1.ChangeResult{sriovv1.ChangeRolledBack, sriovv1.ChangeStuck} {
		f := fleet.New(1, 0, 0)
		fail(f, 0, result)
		if result == sriovv1.ChangeStuck {
			stuck := f.At(60, sriovv1.EventDrainFailed)
			stuck.Stuck = true
			f.AddDrain(0, f.At(100, sriovv1.EventDrainRequested), f.At(90, sriovv1.EventDrainAdmitted), stuck)
		}
		before := Status(f.Snapshot).Pools[0].Halted
		metav1.SetMetaDataAnnotation(&f.States[fleet.Name(0)].ObjectMeta, sriovv1.AnnotationRetry, "true")
		if after := Status(f.Snapshot); before == "" || after.Pools[0].Halted != "" || after.Done {
			t.Errorf("%s: the halt was %q, and the status is %+v", result, before, after)
		}
	}
}

func TestAStoppedRolloutIsNotHaltedWhileItsCanaryIsRetried(t *testing.T) {
	f := fleet.New(2, 0, 1)
	f.Pools[0].Spec.Drain.Canary = new(intstr.FromInt32(1))
	f.Pools[0].Status.Rollout = &sriovv1.RolloutStatus{
		Revision: f.Rules().Revisions["all"].ID, Stage: sriovv1.StageStopped, Canaries: []string{fleet.Name(0)}, Message: "It failed.",
	}
	fail(f, 0, sriovv1.ChangeRolledBack)
	canary := &f.States[fleet.Name(0)].Status
	canary.SyncStatus = sriovv1.SyncInProgress
	for awaitsRetry, want := range map[bool]string{true: "It failed.", false: ""} {
		canary.LastChange.AwaitsRetry = awaitsRetry
		if got := Status(f.Snapshot).Pools[0].Halted; got != want {
			t.Errorf("awaitsRetry %v: the halt is %q, want %q", awaitsRetry, got, want)
		}
	}
}

func TestAnEditIsPendingBeforeTheOperatorSeesIt(t *testing.T) {
	f := fleet.New(2, 0, 0)
	if status := Status(f.Snapshot); !status.Done {
		t.Fatalf("a settled fleet is %+v", status)
	}
	f.Policies[0].Spec.NumVfs++
	if status := Status(f.Snapshot); status.Done || status.Pools[0].Phases[report.Pending] != 2 || status.Pools[0].SecondsLeft != 0 {
		t.Errorf("got %+v", status)
	}
}

func TestALogSaysThatAStageHasFinished(t *testing.T) {
	var log Log
	status := Status(fleet.New(1, 0, 1).Snapshot)
	logged := func(stage sriovv1.Stage) string {
		status.Pools[0].Rollout = &sriovv1.RolloutStatus{Revision: "abc", Stage: stage}
		return printed(t, 0, func(page *screen.Page) { log.Print(page, status) })
	}
	logged(sriovv1.StageStopped)
	if got := logged(sriovv1.StageFinished); !strings.Contains(got, "Finished, revision abc.") {
		t.Errorf("after a stop, the log ends with %q", got)
	}
	if got := logged(sriovv1.StageFinished); got != "" {
		t.Errorf("it goes on with %q", got)
	}
}

func TestALogHasOnlyNews(t *testing.T) {
	f := midway()
	var log Log
	next := func() string { return printed(t, 0, func(p *screen.Page) { log.Print(p, Status(f.Snapshot)) }) }
	if first := next(); !strings.Contains(first, "all: 3/11 ready, 2 draining, 3 queued") || !strings.Contains(first, "blocked: node-007") {
		t.Errorf("got:\n%s", first)
	}
	f.Now = f.Now.Add(time.Second)
	if again := next(); again != "" {
		t.Errorf("got:\n%s", again)
	}
	f.States[fleet.Name(9)].Generation--
	if news := next(); !strings.Contains(news, "4/11 ready") || strings.Contains(news, "node-007") {
		t.Errorf("got:\n%s", news)
	}
}

func TestWhy(t *testing.T) {
	wait := func(cause sriovv1.Cause) func(*fleet.Fleet) {
		return func(f *fleet.Fleet) {
			f.Pools[0].Spec.Drain.Windows = []sriovv1.Window{{Start: "22:00", End: "04:00"}}
			f.AddDrain(10, f.At(100, sriovv1.EventDrainRequested), blocked(f, cause))
		}
	}
	for _, c := range []struct {
		node    int
		arrange func(*fleet.Fleet)
		want    string
	}{
		{0, nil, "up to date for 1h, since 11:00:00 UTC. It waits for nothing."},
		{2, nil, "drained for 5s"},
		{3, nil, "It waits for pod default/fast-node-003 to leave."},
		{6, nil, "queued for 1m40s, since 11:58:20 UTC. It is number 3 of 3 in the queue of pool all, which has 2 slots. " +
			"Slots are held by node-002 (configuring) and node-003 (draining). It waits for a free slot. " +
			"To evict: pods default/fast-node-006 and default/slow-node-006, as each holds an affected VF. " +
			"To move it to the front: kubectl annotate --overwrite node node-006 sriovnetwork.openshift.io/drain-priority=1"},
		{6, func(f *fleet.Fleet) { f.Nodes[6].Annotations[sriovv1.AnnotationDrainPriority] = "1" }, "number 1 of 3"},
		{4, func(f *fleet.Fleet) { f.AddBudget("fast", 1) }, "using up a PodDisruptionBudget"},
		{7, nil, "kubectl get pdb -n default db"},
		{8, nil, "The change failed: the card said no. The previous configuration is restored. " +
			"Change the policy, or fix the cause and then: kubectl sluice retry node-008"},
		{8, func(f *fleet.Fleet) { fail(f, 8, sriovv1.ChangeStuck) }, "could not be rolled back"},
		{9, nil, "Waiting for the agent"},
		{10, wait(sriovv1.CauseWindow), "That is in 10h."},
		{10, wait(sriovv1.CausePaused), "kubectl sluice resume all"},
		{10, wait(sriovv1.CauseHalted), "kubectl sluice why node-008"},
		{10, wait("FromALaterVersion"), "kubectl sluice audit node-010"},
		{10, func(f *fleet.Fleet) {
			refused := blocked(f, sriovv1.CauseDisruptionBudget)
			refused.Reason, refused.Message = sriovv1.EventEvictionRefused, "Refused."
			f.AddDrain(10, f.At(100, sriovv1.EventDrainRequested), f.At(95, sriovv1.EventDrainAdmitted), refused)
		}, "blocked for 1m30s, since 11:58:30 UTC. Refused. It holds a slot in pool all. " +
			"After 10m without progress, the node returns to service"},
		{11, nil, "not managed"},
		{99, nil, `there is no node "node-099"; did you mean "node-009"?`},
	} {
		f := midway()
		if c.arrange != nil {
			c.arrange(f)
		}
		why, err := Why(f.Snapshot, fleet.Name(c.node))
		got := fmt.Sprint(err)
		if err == nil {
			got = strings.Join(strings.Fields(printed(t, 0, func(p *screen.Page) { PrintWhy(p, why) })), " ")
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("got:  %s\nwant: %s", got, c.want)
		}
	}
}
