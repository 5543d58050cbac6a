package cluster

import (
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	sriovv1 "github.com/sriov-sluice/sluice/pkg/apis/sriovnetwork/v1"
)

// edit is one thing that a person or an accident does.
func (s *simulation) edit() {
	h := pick(s, s.hosts...)
	switch s.rand.IntN(20) {
	case 0, 1, 2, 3:
		s.changePolicy()
	case 4:
		s.note("revert", "%s", h.name)
		s.want(h, h.applied, false)
	case 5, 6:
		s.editPool()
	case 7, 8, 9:
		s.editBudget()
	case 10:
		s.note("relabel", "%s", h.name)
		s.promises.moved(h.name)
		s.editNode(h.name, func(node *corev1.Node) {
			node.Labels["pool"], node.Annotations[sriovv1.AnnotationDrainPriority] = pick(s, "a", "b", "none"), strconv.Itoa(s.rand.IntN(3))
		})
	case 11:
		s.toggleCordon(h)
	case 12:
		s.deleteOrRegister(h)
	case 13:
		if len(s.drains.objects) > 0 {
			drain := pick(s, s.drains.objects...)
			s.note("delete journal", "%s", drain.Name)
			s.promises.recordLost(drain.Spec.NodeName)
			s.drains.remove(s.world, drain)
		}
	case 14, 15:
		if s.nodes.get(h.name) != nil {
			pod := s.bind(h.name, pick(s, "db", "db", "stray", "stray", "static"), "", pick(s, changed, spared, ""))
			s.note("stray pod", "%s on %s", pod.Name, h.name)
		}
	case 16:
		if len(s.pods.objects) > 0 {
			pod := pick(s, s.pods.objects...)
			s.note("delete pod", "%s", pod.Name)
			s.terminate(pod)
		}
	case 17:
		h.agentDead, h.kubeletDead = s.chance(50), s.chance(50)
		s.note("outage", "%s agent %v kubelet %v", h.name, h.agentDead, h.kubeletDead)
		s.setReady(h, !h.kubeletDead || s.chance(50))
	default:
		s.note("repair", "%s", h.name)
		s.repair(h)
	}
}

func (s *simulation) repair(h *host) {
	h.agentDead, h.kubeletDead, h.failed = false, false, false
	s.setReady(h, true)
}

func (s *simulation) setReady(h *host, up bool) {
	s.editNode(h.name, func(node *corev1.Node) {
		if node.Status.Conditions = nil; !up {
			node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionUnknown}}
		}
	})
}

func (s *simulation) changePolicy() {
	reboots := s.chance(30)
	s.note("policy", "reboot %v", reboots)
	for _, h := range s.hosts {
		if s.chance(85) {
			s.want(h, s.version, reboots)
		}
	}
}

func (s *simulation) want(h *host, configuration int, reboots bool) {
	h.wanted, h.reboots, h.failed = configuration, reboots, false
	s.editState(h.name, func(state *sriovv1.SriovNetworkNodeState) { state.Generation++ })
}

// editPool replaces or deletes pool a or b, or now and then one that overlaps them.
func (s *simulation) editPool() {
	name := pick(s, "a", "a", "a", "a", "a", "b", "b", "b", "all")
	old := s.pools.get(name)
	if old != nil && (name == "all" || s.chance(15)) {
		s.note("delete pool", "%s", name)
		s.pools.remove(s.world, old)
		return
	}
	pool := &sriovv1.SriovNetworkPoolConfig{ObjectMeta: s.meta(name), Spec: sriovv1.SriovNetworkPoolConfigSpec{
		MaxUnavailable: pick(s, nil, new(intstr.FromInt32(0)), new(intstr.FromInt32(1)), new(intstr.FromInt32(1)), new(intstr.FromInt32(1)),
			new(intstr.FromInt32(2)), new(intstr.FromInt32(2)), new(intstr.FromString("50%")), new(intstr.FromString("10%"))),
		Drain: sriovv1.DrainSettings{
			Paused: s.chance(8), CountUnavailable: s.chance(20), MaxFailures: new(1 + s.rand.IntN(3)), Timeout: pick(s, "1s", "5s", "1m", ""),
			Fence: pick(s, sriovv1.FenceCordon, sriovv1.FenceDevices), OnTimeout: pick(s, sriovv1.TimeoutRelease, sriovv1.TimeoutForce),
		},
	}}
	if name != "all" {
		pool.Spec.NodeSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"pool": name}}
	}
	s.note("pool", "%s limit %v, %s %s %s paused %v", name, pool.Spec.MaxUnavailable, pool.Spec.Drain.Fence, pool.Spec.Drain.OnTimeout, pool.Spec.Drain.Timeout, pool.Spec.Drain.Paused)
	s.pools.put(s.world, pool)
}

func (s *simulation) editBudget() {
	name := pick(s, "db", "db", "db", "web", "router")
	pdb := &policyv1.PodDisruptionBudget{ObjectMeta: s.meta(name), Spec: policyv1.PodDisruptionBudgetSpec{
		Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": name}}, MinAvailable: new(intstr.FromInt(s.rand.IntN(4))),
	}}
	pdb.Namespace = "apps"
	s.note("budget", "%s needs %v", name, pdb.Spec.MinAvailable)
	s.budgets.put(s.world, pdb)
}

func (s *simulation) toggleCordon(h *host) {
	s.editNode(h.name, func(node *corev1.Node) {
		// A cordon put under Sluice's mark cannot be told from Sluice's own.
		node.Spec.Unschedulable = !node.Spec.Unschedulable && node.Annotations[sriovv1.AnnotationCordonedBy] == ""
		s.note("admin's cordon", "%s %v", h.name, node.Spec.Unschedulable)
		s.promises.adminsCordon(h.name)
	})
}

// deleteOrRegister leaves the node state, as a slow garbage collector would.
func (s *simulation) deleteOrRegister(h *host) {
	s.promises.moved(h.name)
	node := s.nodes.get(h.name)
	if node == nil {
		s.note("register", "%s", h.name)
		s.register(h)
		return
	}
	s.note("delete node", "%s", h.name)
	s.nodes.remove(s.world, node)
	s.promises.nodeDeleted(h.name)
	if h.change != nil {
		h.change = &request{id: h.change.id, reboot: h.change.reboot, over: true}
	}
}

// heal takes away every reason for a drain not to finish.
func (s *simulation) heal() {
	s.note("heal", "")
	for _, h := range s.hosts {
		s.repair(h)
	}
	for _, pdb := range s.budgets.objects {
		s.budgets.remove(s.world, pdb)
	}
	for _, pod := range slices.Clone(s.pods.objects) {
		if pod.Static {
			s.terminate(pod)
		}
	}
	for _, stored := range slices.Clone(s.pools.objects) {
		pool := *stored
		pool.Spec.Drain.Paused, pool.Spec.Drain.CountUnavailable = false, false
		if limit := pool.Spec.MaxUnavailable; pool.Name == "all" || limit != nil && limit.String() == "0" {
			s.pools.remove(s.world, stored)
		} else {
			s.pools.put(s.world, &pool)
		}
	}
}
