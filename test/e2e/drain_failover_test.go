package e2e

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	sriovv1 "github.com/sriov-sluice/sluice/pkg/apis/sriovnetwork/v1"
	"github.com/sriov-sluice/sluice/pkg/operator"
	"github.com/sriov-sluice/sluice/pkg/protocol"
	"github.com/sriov-sluice/sluice/pkg/scheduler/ledger"
	"github.com/sriov-sluice/sluice/test/lab"
	"github.com/sriov-sluice/sluice/test/lab/stage"
)

// operatorFuse cuts an operator off from the API server for good, as kill -9 would.
type operatorFuse struct {
	// counts picks the writes that burn it down. It blows at the one after the first spare that succeed.
	counts func(*http.Request) bool
	spare  int
	// lands lets that write take effect, and loses only its reply.
	lands bool

	mu    sync.Mutex
	blown atomic.Pointer[string]
}

func (f *operatorFuse) pass(next http.RoundTripper, r *http.Request) (*http.Response, error) {
	killed := errors.New("the operator was killed")
	if r.Method != http.MethodGet {
		f.mu.Lock()
		defer f.mu.Unlock()
	}
	if f.blown.Load() != nil {
		return nil, killed
	}
	if r.Method == http.MethodGet || r.URL.Query().Has("dryRun") || !f.counts(r) {
		return next.RoundTrip(r)
	}
	if f.spare > 0 || f.lands {
		response, err := next.RoundTrip(r)
		if err != nil || response.StatusCode >= http.StatusBadRequest {
			return response, err
		}
		f.spare--
		if f.spare >= 0 {
			return response, nil
		}
		_ = response.Body.Close()
	}
	f.blown.Store(new(r.Method + " " + r.URL.Path))
	return nil, killed
}

// runUntil runs an operator until its fuse blows or done is true, and returns the write that it died at.
func (s *drainStage) runUntil(f *operatorFuse, done func() bool) (write string) {
	s.T.Helper()
	// A new operator waits for the objects to settle before it renders a change, and these never live that long.
	task := s.startOperator(func(config *operator.Config) { config.DefaultSettle = 0 }, f)
	s.Eventually(func() error { return stage.Want(f.blown.Load() != nil || done(), "the operator makes no progress") })
	s.Check(task.Stop())
	if f.blown.Load() == nil {
		return ""
	}
	return *f.blown.Load()
}

// announced reports whether there are that many drains, all succeeded and with all their Events.
func (s *drainStage) announced(count int) bool {
	drains := s.Drains("")
	return len(drains) == count && !slices.ContainsFunc(drains, func(d sriovv1.SriovNodeDrain) bool {
		return d.Status.Phase != sriovv1.PhaseSucceeded || d.Status.Announced < len(d.Status.Journal)
	})
}

// wantEventsOnce checks that a node has one Event for each journal entry, in order, and each removed pod one of its own.
func (s *drainStage) wantEventsOnce(node string) {
	s.T.Helper()
	var entries, events, removals, own []string
	for _, drain := range s.Drains(node) {
		for _, entry := range drain.Status.Journal {
			entries = append(entries, string(entry.Reason)+": "+entry.Message)
			if entry.Reason == sriovv1.EventPodEvicted || entry.Reason == sriovv1.EventDaemonSetPodRemoved {
				removals = append(removals, entry.Pod.Name)
			}
		}
	}
	for _, event := range s.Events(node) {
		if event.Reason != string(sriovv1.EventVFsConfigured) && event.Reason != string(sriovv1.EventRebootStarted) {
			events = append(events, event.Reason+": "+event.Message)
		}
	}
	if !slices.Equal(events, entries) {
		s.T.Errorf("the Events of %s are\n%s\nbut its journals have\n%s", node, strings.Join(events, "\n"), strings.Join(entries, "\n"))
	}
	list, err := s.Kube.CoreV1().Events(s.Namespace).List(s.T.Context(), metav1.ListOptions{FieldSelector: "source=" + sriovv1.EventSource})
	s.Check(err)
	for _, event := range list.Items {
		if event.Related.Name == node && event.InvolvedObject.Kind == "Pod" {
			own = append(own, event.InvolvedObject.Name)
		}
	}
	if !slices.Equal(own, removals) {
		s.T.Errorf("the pods with an Event are %v, want %v", own, removals)
	}
}

// Each operator lives for one write, so every write of the rollout is the last of one and the first of the next.
func TestKillingTheOperatorAtEveryWriteLosesNothing(t *testing.T) {
	t.Parallel()
	for name, lands := range map[string]bool{"before the write": false, "with its reply lost": true} {
		t.Run(name, func(t *testing.T) {
			s := newDrainStage(t, drainSetup{nodes: 2})
			s.RunPod("holder", "node-00", stage.WithVF("net"))
			daemon := s.RunDaemonSet("router", 1, stage.WithVF("net"), stage.OnNode("node-00"))[0]
			s.Check(s.operator.Stop())
			s.askForVFs()

			var deaths []string
			for !s.announced(2) {
				stamped := false
				f := &operatorFuse{lands: lands, counts: func(r *http.Request) bool {
					if !stamped && strings.Contains(r.URL.Path, "/configmaps") {
						stamped = true // every leader starts with this write
						return false
					}
					return !strings.Contains(r.URL.Path, "/sriovnetworknodepolicies/")
				}}
				if !lands {
					f.spare = 1
				}
				deaths = append(deaths, s.runUntil(f, func() bool { return s.announced(2) }))
				if len(deaths) > 300 {
					t.Fatalf("no end after %q", deaths)
				}
			}
			t.Logf("killed %d operators", len(deaths))
			for _, resource := range []string{"/sriovnodedrains", "/configmaps", "/nodes/", "/sriovnetworknodestates/", "/events"} {
				// Which write is refused is a race between the loops. Those that land are all of them.
				if lands && !slices.ContainsFunc(deaths, func(write string) bool { return strings.Contains(write, resource) }) {
					t.Errorf("no operator died at a write to %s: %q", resource, deaths)
				}
			}
			s.startOperator(nil, nil)
			s.awaitDone("net")
			s.wantPeak(1)
			s.wantRemoved("node-00", sriovv1.EventPodEvicted, "holder")
			s.wantRemoved("node-00", sriovv1.EventDaemonSetPodRemoved, daemon.Name)
			for _, reason := range []sriovv1.EventReason{
				sriovv1.EventDrainAdmitted, sriovv1.EventNodeCordoned, sriovv1.EventDrainComplete, sriovv1.EventNodeUncordoned,
			} {
				s.wantEntries("", reason, 2)
			}
			for _, node := range s.nodes {
				s.wantEventsOnce(node.Name)
				s.awaitCordon(node.Name, false)
			}
		})
	}
}

func TestAHundredRefusalsCostOneRequestEachAndTwoKillsLoseNoEvent(t *testing.T) {
	const pods = 100
	s := newDrainStage(t, drainSetup{nodes: 2})
	for i := range pods {
		s.CreatePod(fmt.Sprintf("db-%03d", i), "node-00", stage.OfApp("db"))
	}
	s.AwaitRunning("db", pods)
	s.cordonThen(s.askForReboot, func() {
		s.SetBudget("db", pods)
		s.awaitAllowed("db", pods, 0)
	})
	s.Eventually(func() error {
		refusals := len(s.Entries("node-00", sriovv1.EventEvictionRefused))
		return stage.Want(refusals == pods, "%d refusals are on record", refusals)
	})
	// A request decided before the operator saw the budget is repeated once. After that only the budget wakes them.
	s.Holds(drainSpell, func() error { return stage.Want(s.evictions.Load() <= 2*pods, "%d requests", s.evictions.Load()) })

	s.Check(s.operator.Stop())
	s.Check(s.Kube.PolicyV1().PodDisruptionBudgets(s.Namespace).Delete(t.Context(), "db", metav1.DeleteOptions{}))
	for _, at := range []string{"/eviction", "/events"} {
		fuse := &operatorFuse{spare: 40, lands: true, counts: func(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, at) }}
		s.runUntil(fuse, func() bool { return false })
	}
	s.startOperator(nil, nil)
	s.awaitDone("dpdk")
	s.Eventually(func() error { return stage.Want(s.announced(2), "some Events are missing") })
	s.wantEntries("node-00", sriovv1.EventPodEvicted, pods)
	s.wantEntries("node-00", sriovv1.EventEvictionRefused, pods)
	s.wantEventsOnce("node-00")
}

func TestARefusedEvictionIsWokenByItsBudget(t *testing.T) {
	s := newDrainStage(t, drainSetup{nodes: 2})
	s.refuseAfterCordon()
	s.Holds(drainSpell, func() error { return stage.Want(s.evictions.Load() <= 2, "%d requests", s.evictions.Load()) })
	s.RunPod("db-2", "node-01", stage.OfApp("db"))
	s.awaitDone("net")
	s.wantRemoved("node-00", sriovv1.EventPodEvicted, "db")
	s.wantEntries("node-00", sriovv1.EventDrainAdmitted, 1)
}

// startReplica runs an operator with leader election, and like a kubelet starts it again if it ends.
func (s *drainStage) startReplica(f *operatorFuse) {
	config, err := s.OperatorConfig(s.T.Context(), s.Log.Named("replica"), stage.Intercept(f.pass))
	s.Check(err)
	config.LeaseDuration = 4 * time.Second
	s.Go(func(ctx context.Context) error {
		for ctx.Err() == nil {
			_ = operator.Run(ctx, config) // a slow machine may cost it the lease
		}
		return nil
	})
}

func TestAStandbyTakesOverInMidRollout(t *testing.T) {
	s := newDrainStage(t, drainSetup{nodes: 5})
	for _, node := range s.nodes {
		s.RunPod("on-"+node.Name, node.Name, stage.WithVF("net"))
	}
	s.SetPool("pool", stage.Limit(2))
	s.queueUp(s.askForVFs)
	s.Check(s.operator.Stop())
	s.SetPool("pool", func(spec *sriovv1.SriovNetworkPoolConfigSpec) { spec.Drain.Paused = false })

	// Whichever leads dies at its second eviction, with the lease still its own.
	first, second := &operatorFuse{spare: 1, lands: true}, &operatorFuse{spare: 1, lands: true}
	for _, f := range []*operatorFuse{first, second} {
		f.counts = func(r *http.Request) bool {
			return strings.HasSuffix(r.URL.Path, "/eviction") && first.blown.Load() == nil && second.blown.Load() == nil
		}
		s.startReplica(f)
	}
	s.awaitDone("net")
	s.Eventually(func() error { return stage.Want(s.announced(5), "some Events are missing") })
	if (first.blown.Load() == nil) == (second.blown.Load() == nil) {
		t.Error("want exactly one replica killed")
	}
	s.wantPeak(2)
	for _, node := range s.nodes {
		s.wantRemoved(node.Name, sriovv1.EventPodEvicted, "on-"+node.Name)
		s.wantEventsOnce(node.Name)
	}
}

// As after a freeze: the Lease is another's, and the time in which client-go would try to renew it has only begun.
func TestALeaderStopsAsSoonAsItReadsThatItsLeaseIsAnothers(t *testing.T) {
	s := empty(t)
	var readsSinceLoss atomic.Int64
	leader := s.StartOperator(stage.OperatorOptions{
		Config: func(config *operator.Config) { config.LeaseDuration = 30 * time.Second },
		Connection: stage.Screen(func(r *http.Request) error {
			if r.Method == http.MethodGet && strings.Contains(r.URL.Path, "/leases/") {
				readsSinceLoss.Add(1)
			}
			return nil
		}),
	})
	s.SetPool("pool", stage.Limit(1))
	s.Eventually(func() error { return stage.Want(s.Pool("pool").Status.ObservedGeneration > 0, "nobody leads") })
	readsSinceLoss.Store(0)
	_, err := s.Kube.CoordinationV1().Leases(lab.Namespace).Patch(t.Context(), protocol.LeaseName, types.MergePatchType,
		[]byte(`{"spec":{"holderIdentity":"successor"}}`), metav1.PatchOptions{})
	s.Check(err)
	<-leader.Done()
	// One read finds it out, and one is for giving the lease up. Waiting for the deadline would take five more.
	if err, reads := leader.Stop(), readsSinceLoss.Load(); err == nil || reads > 4 {
		t.Errorf("it read the Lease %d times, and ended with %v", reads, err)
	}
}

// Its requests for the Lease never return, so client-go never ends its term. All its others get through.
func TestALeaderStopsBeforeALeaseThatItCannotRenewRunsOut(t *testing.T) {
	s := empty(t)
	var hangs, stopped atomic.Bool
	answered, answer := context.WithCancel(t.Context())
	defer answer()
	leader := s.StartOperator(stage.OperatorOptions{
		Config: func(config *operator.Config) { config.LeaseDuration = 10 * time.Second },
		Connection: stage.Screen(func(r *http.Request) error {
			if hangs.Load() && strings.Contains(r.URL.Path, "/leases/") {
				<-answered.Done()
			}
			// Only a leader watches the journals.
			if strings.HasSuffix(r.URL.Path, "/sriovnodedrains") && r.URL.Query().Has("watch") {
				hangs.Store(true)
				context.AfterFunc(r.Context(), func() { stopped.Store(true) })
			}
			return nil
		}),
	})
	s.Eventually(func() error { return stage.Want(stopped.Load(), "it still leads") })
	answer()
	<-leader.Done()
	if err := leader.Stop(); err == nil || !strings.Contains(err.Error(), "lost the leader's lease") {
		t.Errorf("it ended with %v", err)
	}
}

func TestADeposedLeaderAdmitsNothing(t *testing.T) {
	s := newDrainStage(t, drainSetup{nodes: 1})
	s.queueUp(s.askForVFs)
	holders := func() (identities []string) {
		ledgers, err := s.Kube.CoreV1().ConfigMaps(lab.Namespace).List(t.Context(), metav1.ListOptions{LabelSelector: ledger.Label})
		s.Check(err)
		for _, stored := range ledgers.Items {
			identities = append(identities, stored.Annotations[sriovv1.GroupName+"/holder"])
		}
		return identities
	}
	deposed := holders()[0]
	successor := s.startOperator(nil, nil)
	s.Eventually(func() error {
		return stage.Want(!slices.Contains(holders(), deposed), "the successor has not stamped every ledger")
	})
	s.Check(successor.Stop())

	s.SetPool("pool", func(spec *sriovv1.SriovNetworkPoolConfigSpec) { spec.Drain.Paused = false })
	s.Eventually(func() error {
		select {
		case <-s.operator.Done():
			return nil
		default:
			return errors.New("the deposed leader still runs")
		}
	})
	if err := s.operator.Stop(); err == nil || !strings.Contains(err.Error(), "taken over") {
		t.Errorf("it ended with %v", err)
	}
	s.wantEntries("", sriovv1.EventDrainAdmitted, 0)
}
