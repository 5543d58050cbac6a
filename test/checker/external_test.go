package checker

import (
	"math"
	"testing"

	sriovv1 "github.com/sriov-sluice/sluice/pkg/apis/sriovnetwork/v1"
)

func (s *story) drainerCordons(on bool) {
	s.node.Spec.Unschedulable = on
	s.put(s.node.DeepCopy())
}

func (s *story) drainerSays(progress sriovv1.Progress) {
	s.state.Annotations[sriovv1.AnnotationCurrentState] = string(progress)
	s.put(s.state.DeepCopy())
}

func (s *story) apply() {
	s.state.Status.PendingChange.Withdrawn, s.state.Status.PendingChange.Applying = true, true
	s.put(s.state.DeepCopy())
}

func TestAnExternalDrainersGrantIsJudged(t *testing.T) {
	finish := func(s *story) {
		s.apply()
		s.request(sriovv1.RequestIdle)
		s.drainerSays(sriovv1.ProgressIdle)
		s.respecify()
	}
	for name, c := range map[string]struct {
		tell   func(*story)
		phrase string
	}{
		"two drains in order":         {func(s *story) { finish(s); s.drainerCordons(false); s.ask("b") }, ""},
		"a request under the old one": {func(s *story) { finish(s); s.ask("b") }, "cordon of its last drain"},
		"a change on a lapsed grant":  {func(s *story) { s.drainerCordons(false); s.apply() }, "lapsed"},
	} {
		s := newStory()
		s.state.Annotations[sriovv1.AnnotationExternalDrainer] = "true"
		s.respecify()
		s.ask("a")
		s.drainerCordons(true)
		s.drainerSays(sriovv1.ProgressComplete)
		c.tell(s)
		found := replay(*s.history, math.MaxInt64, outside{}).report.Broken
		if c.phrase == "" && len(found) > 0 || c.phrase != "" && !has(found, NoChangeInUse, c.phrase) {
			t.Errorf("%s: found %v, want %q", name, found, c.phrase)
		}
	}
}
