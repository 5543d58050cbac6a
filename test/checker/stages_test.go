package checker

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	sriovv1 "github.com/sriov-sluice/sluice/pkg/apis/sriovnetwork/v1"
)

// stagedPool has a probe, and three nodes. An external drainer serves the last.
type stagedPool struct{ first, second, external *story }

func newStagedPool(canary string) stagedPool {
	history := new([]write)
	p := stagedPool{newNodeStory(history, "first"), newNodeStory(history, "second"), newNodeStory(history, "external")}
	p.external.state.Annotations[sriovv1.AnnotationExternalDrainer] = "true"
	p.external.put(p.external.state.DeepCopy())
	p.first.put(&sriovv1.SriovNetworkPoolConfig{ObjectMeta: metav1.ObjectMeta{Name: "pool"}, Spec: sriovv1.SriovNetworkPoolConfigSpec{
		MaxUnavailable: new(intstr.FromInt32(2)),
		Drain:          sriovv1.DrainSettings{Canary: new(intstr.Parse(canary)), Verify: &sriovv1.Verify{}},
	}})
	return p
}

// becomeReady has the agent report success with the present spec, and the node's probe say whether that is so.
func (s *story) becomeReady(probe corev1.ConditionStatus) {
	s.state.Status.Conditions = []metav1.Condition{
		{Type: sriovv1.ConditionReady, Status: metav1.ConditionTrue, ObservedGeneration: s.state.Generation},
	}
	s.put(s.state.DeepCopy(), &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{UID: types.UID("probe-" + s.node.Name)},
		Spec:       corev1.PodSpec{NodeName: s.node.Name},
		Status:     corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: probe}}},
	})
}

func (s *story) changeWithoutSlot(probe corev1.ConditionStatus) {
	s.respecify()
	s.state.Status.ObservedGeneration = s.state.Generation
	s.becomeReady(probe)
}

// rollBack ends the node's change in a failure.
func (s *story) rollBack() {
	s.state.Status.PendingChange = nil
	s.fail()
}

// askAgain has the nodes asked for another spec, and then for the one that takeSlot gives them.
func askAgain(nodes ...*story) {
	for _, numVfs := range []int{7, 1} {
		for _, s := range nodes {
			s.specify(numVfs)
		}
	}
}

// applyAgain has a node that holds a slot begin another change, for its present spec.
func (s *story) applyAgain() {
	s.state.Status.ObservedGeneration = s.state.Generation
	s.state.Annotations[sriovv1.AnnotationGrantedChange] = "b"
	s.state.Status.PendingChange = &sriovv1.PendingChange{ID: "b", SlotOnly: true, Applying: true}
	s.put(s.state.DeepCopy())
}

func TestAChangeMayReachOnlyTheCanariesUntilOneIsHealthy(t *testing.T) {
	const healthy, unhealthy = corev1.ConditionTrue, corev1.ConditionFalse
	const breach = "has reached first, second, and pool pool has 1 canaries"
	for _, c := range []struct {
		name    string
		canary  string
		tell    func(stagedPool)
		promise Promise
	}{
		{name: "a change after a healthy canary", canary: "1", tell: func(p stagedPool) {
			p.first.takeSlot()
			p.first.becomeReady(healthy)
			p.second.takeSlot()
		}},
		{name: "a change after a canary whose probe fails", canary: "1", promise: BadChangeStops, tell: func(p stagedPool) {
			p.first.takeSlot()
			p.first.becomeReady(unhealthy)
			p.second.takeSlot()
		}},
		{name: "a change after a canary that has failed", canary: "1", promise: BadChangeStops, tell: func(p stagedPool) {
			p.first.takeSlot()
			p.first.rollBack()
			p.second.takeSlot()
		}},
		{name: "an edit that needs nothing of an unhealthy canary", canary: "1", promise: BadChangeStops, tell: func(p stagedPool) {
			p.first.takeSlot()
			p.first.becomeReady(unhealthy)
			p.first.changeWithoutSlot(unhealthy)
			p.second.respecify()
			p.second.takeSlot()
		}},
		{name: "a change that returns, to a node that took it after its last canary", canary: "1", tell: func(p stagedPool) {
			p.first.takeSlot()
			p.first.becomeReady(healthy)
			p.second.takeSlot()
			p.second.rollBack()
			p.first.changeWithoutSlot(healthy)
			askAgain(p.first, p.second)
			p.first.applyAgain()
		}},
		{name: "a change that returns while its unhealthy canary has it", canary: "1", promise: BadChangeStops, tell: func(p stagedPool) {
			p.first.takeSlot()
			p.first.becomeReady(unhealthy)
			askAgain(p.first)
			p.second.takeSlot()
		}},
		{name: "a change that returns after its canary has rolled it back", canary: "1", tell: func(p stagedPool) {
			p.first.takeSlot()
			p.first.rollBack()
			askAgain(p.first)
			p.second.takeSlot()
		}},
		{name: "an external drainer's node is no canary", canary: "1", tell: func(p stagedPool) {
			p.external.changeWithoutSlot(unhealthy)
			p.first.takeSlot()
		}},
		{name: "its health ends no trial", canary: "1", promise: BadChangeStops, tell: func(p stagedPool) {
			p.external.changeWithoutSlot(healthy)
			p.first.takeSlot()
			p.second.takeSlot()
		}},
		{name: "it adds nothing to a percentage", canary: "50%", promise: BadChangeStops, tell: func(p stagedPool) {
			p.first.takeSlot()
			p.second.takeSlot()
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			p := newStagedPool(c.canary)
			c.tell(p)
			p.first.expect(t, c.promise, breach)
		})
	}
}
