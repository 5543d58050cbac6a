package checker

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	sriovv1 "github.com/sriov-sluice/sluice/pkg/apis/sriovnetwork/v1"
)

// story writes the history of one node, for the faults that tampering cannot provoke in the real programs.
type story struct {
	// history is shared by the nodes of one cluster.
	history *[]write
	node    corev1.Node
	state   sriovv1.SriovNetworkNodeState
	drain   sriovv1.SriovNodeDrain
}

func newStory() *story { return newNodeStory(new([]write), "n") }

func newNodeStory(history *[]write, name string) *story {
	s := &story{history: history}
	s.node.ObjectMeta = metav1.ObjectMeta{Name: name, Annotations: map[string]string{}}
	s.state.ObjectMeta = *s.node.ObjectMeta.DeepCopy()
	s.drain.Name, s.drain.UID, s.drain.Spec.NodeName = name+"-1", types.UID(name+"-1"), name
	s.put(s.node.DeepCopy(), s.state.DeepCopy())
	return s
}

func (s *story) put(objects ...metav1.Object) {
	for _, object := range objects {
		*s.history = append(*s.history, write{revision: int64(len(*s.history) + 1), object: object})
	}
}

// expect replays the history in many orders of arrival. With no promise, it expects no finding.
func (s *story) expect(t *testing.T, promise Promise, phrase string) {
	t.Helper()
	history, random := *s.history, rand.New(rand.NewPCG(1, 1))
	for range 20 {
		random.Shuffle(len(history), func(i, j int) { history[i], history[j] = history[j], history[i] })
		report := replay(history, math.MaxInt64, outside{holds: map[types.UID]string{"holder": "pf"}}).report
		found := slices.Concat(report.Broken, report.Owed)
		if promise == "" && len(found) > 0 {
			t.Fatalf("found %v, want nothing", found)
		}
		if promise != "" && !has(found, promise, phrase) {
			t.Fatalf("found %v, want %q", found, phrase)
		}
	}
}

func (s *story) respecify() {
	s.specify(int(s.state.Generation) + 1)
}

func (s *story) specify(numVfs int) {
	s.state.Generation++
	s.state.Spec.Interfaces = []sriovv1.Interface{{PciAddress: "pf", NumVfs: numVfs}}
	s.state.Status.Conditions = nil
	s.put(s.state.DeepCopy())
}

func (s *story) ask(id string) {
	s.state.Status.PendingChange = &sriovv1.PendingChange{ID: id, PFs: []sriovv1.PendingPF{{PciAddress: "pf"}}}
	s.request(sriovv1.RequestDrain)
}

func (s *story) request(request sriovv1.Request) {
	s.state.Annotations[sriovv1.AnnotationDesiredState] = string(request)
	s.put(s.state.DeepCopy())
}

func (s *story) journal(reason sriovv1.EventReason) {
	s.drain.Status.Journal = append(s.drain.Status.Journal, sriovv1.JournalEntry{
		Seq: len(s.drain.Status.Journal) + 1, Reason: reason, Message: "text",
	})
	s.put(s.drain.DeepCopy())
	s.announce(reason)
}

func (s *story) announce(reason sriovv1.EventReason) {
	node := corev1.ObjectReference{Kind: "Node", Name: s.node.Name}
	s.put(&corev1.Event{InvolvedObject: node, Reason: string(reason), Message: "text"})
}

func (s *story) cordon() {
	s.node.Spec.Unschedulable, s.node.Annotations[sriovv1.AnnotationCordonedBy] = true, s.drain.Name
	s.put(s.node.DeepCopy())
}

func (s *story) begin() {
	s.respecify()
	s.ask("a")
	s.journal(sriovv1.EventDrainAdmitted)
	s.cordon()
}

// offer has the agent record that its PF's VFs belong to a resource.
func (s *story) offer(resource string) {
	applied := &sriovv1.Interface{VfGroups: []sriovv1.VfGroup{{ResourceName: resource, VfRange: "0-3"}}}
	s.state.Status.Interfaces = []sriovv1.InterfaceStatus{{PciAddress: "pf", Record: &sriovv1.InterfaceRecord{Applied: applied}}}
	s.put(s.state.DeepCopy())
}

func (s *story) takeSlot() {
	s.respecify()
	s.state.Status.ObservedGeneration = s.state.Generation
	s.state.Status.PendingChange = &sriovv1.PendingChange{ID: "a", SlotOnly: true}
	s.request(sriovv1.RequestDrain)
	s.journal(sriovv1.EventDrainAdmitted)
	s.state.Annotations[sriovv1.AnnotationCurrentState] = string(sriovv1.ProgressComplete)
	s.state.Annotations[sriovv1.AnnotationGrantedChange] = "a"
	s.state.Status.PendingChange.Applying = true
	s.put(s.state.DeepCopy())
}

func (s *story) fail() {
	s.state.Status.ObservedGeneration = s.state.Generation
	s.state.Status.LastChange = &sriovv1.LastChange{ID: "a", Result: sriovv1.ChangeRolledBack, Message: "cause", AwaitsRetry: true}
	s.put(s.state.DeepCopy())
}

func TestHistoriesAreJudgedTheSameInAnyOrderOfArrival(t *testing.T) {
	for _, c := range []struct {
		name    string
		tell    func(*story)
		promise Promise
		phrase  string
	}{
		{name: "a drain in order", tell: (*story).begin},
		{name: "a rename in a slot, with no cordon", tell: func(s *story) { s.offer("old"); s.takeSlot(); s.offer("new") }},
		{"a rename with no slot", func(s *story) { s.offer("old"); s.respecify(); s.offer("new") }, Budget, "with no slot"},
		{"a cordon ahead of its entry", func(s *story) {
			s.respecify()
			s.ask("a")
			s.cordon()
			s.journal(sriovv1.EventDrainAdmitted)
		}, OnRecord, "no open journal admits"},
		{
			"a drain that nobody asked for", func(s *story) { s.journal(sriovv1.EventDrainAdmitted); s.cordon() },
			LeastDisruption, "without having asked",
		},
		{"a request with no new spec", func(s *story) { s.ask("a") }, LeastDisruption, "spec has not changed"},
		{
			"a cordon that outlasts its request", func(s *story) { s.begin(); s.request(sriovv1.RequestIdle) },
			NoStrandedNode, "still in a drain",
		},
		{"a cordon behind a shut budget", func(s *story) {
			s.put(&policyv1.PodDisruptionBudget{Spec: policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{}}}, &corev1.Pod{
				ObjectMeta: metav1.ObjectMeta{UID: "holder"}, Spec: corev1.PodSpec{NodeName: "n"},
				Status: corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}},
			})
			s.begin()
		}, NoStrandedNode, "has never let pod"},
		{"a failure that is repeated", func(s *story) { s.begin(); s.fail(); s.ask("b") }, FailureStops, "asks again"},
		{name: "a failure and a new spec", tell: func(s *story) { s.begin(); s.fail(); s.respecify(); s.ask("b") }},
		{"a taint that outlasts its request", func(s *story) {
			s.node.Spec.Taints = []corev1.Taint{{Key: sriovv1.TaintPendingChange}}
			s.put(s.node.DeepCopy())
		}, NoStrandedNode, "still has the taints"},
		{"a rewritten journal", func(s *story) {
			s.begin()
			s.drain.Status.Journal[0].Message = "other"
			s.put(s.drain.DeepCopy())
		}, OnRecord, "rewritten"},
		{"a doubled Event", func(s *story) { s.begin(); s.announce(sriovv1.EventDrainAdmitted) }, OnRecord, "2 Events for 1 entries"},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := newStory()
			c.tell(s)
			s.expect(t, c.promise, c.phrase)
		})
	}
}
