package nodeagent

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/rand"

	sriovv1 "github.com/sriov-sluice/sluice/pkg/apis/sriovnetwork/v1"
	"github.com/sriov-sluice/sluice/pkg/nodeagent/plan"
	"github.com/sriov-sluice/sluice/pkg/protocol"
)

// pass takes one step towards the spec, and arranges for the next pass.
func (a *agent) pass(ctx context.Context, _ string) error {
	node := a.nodes.Get("", a.NodeName)
	if node == nil {
		return nil
	}
	v, err := a.observe(ctx, node)
	if err == nil {
		err = a.recall(v)
	}
	if err != nil {
		return errors.Join(err, a.publishBlindness(ctx, v, err))
	}
	if err := a.tidyAnnotations(ctx, v); err != nil {
		return err
	}

	s := a.situation(v)
	m := decide(s)
	// The fence goes up before anything is said about it, and before the kubelet first hears from a new agent.
	offered := a.offer(v, m)
	if s.Offered = offered.shown || v.now.Sub(a.appliedAt) > a.Timing.Allocatable; s.Offered {
		m = decide(s)
	}
	m.Waiting = cmp.Or(m.Waiting, a.obstacle)
	status := report(v, s, m, offered, a.memory)
	a.log.Debug("Looked at the host", zap.Int64("generation", v.state.Generation), zap.Int("pfs", len(status.Interfaces)),
		zap.String("work", plan.Summarize(s.Plan.Work)), zap.String("waitingFor", m.Waiting))

	published := a.publish(ctx, v, status, m.Request)
	// Work without a drain goes ahead even if the API server is away, but not on a spec known to be stale.
	if published == nil || !m.Granted && !apierrors.IsConflict(published) {
		err = a.act(ctx, v, s, m)
	}
	var inUse *inUseError
	if a.obstacle = ""; errors.As(err, &inUse) {
		a.obstacle, err = inUse.Error(), nil
	}
	if err = errors.Join(published, err, a.announce(ctx, v)); err != nil {
		return err
	}

	switch {
	case m.Again:
		a.wake()
	case status.SyncStatus == sriovv1.SyncInProgress && !m.Queued, v.status.Host.KubeletError != "":
		a.passes.AddAfter(a.NodeName, a.Timing.Recheck)
	default:
		a.passes.AddAfter(a.NodeName, a.Timing.Rescan)
	}
	return nil
}

func (a *agent) situation(v *view) *situation {
	memory := a.memory
	in := plan.Input{Spec: &v.state.Spec, Status: &v.status, Pods: v.pods}
	if failure := memory.Failure; failure != nil {
		in.Failed, in.Broken = failure.Change, failure.Broken
	}
	s := &situation{
		Input:         in,
		Plan:          plan.Make(in),
		Exchange:      protocol.Read(v.node, v.state),
		Cordoned:      v.node.Spec.Unschedulable,
		DisableDrain:  v.config.DisableDrain,
		StockPluginOn: v.config.DevicePlugin == sriovv1.DevicePluginExternal && v.node.Annotations[sriovv1.AnnotationPluginFencedBy] == "",
		Pending:       cmp.Or(memory.Granted, v.state.Status.PendingChange),
		Outcome:       memory.Outcome,
		Latched:       memory.Failure != nil,
		Rebooting:     memory.Reboot != nil && memory.Reboot.From == v.boot,
		Withdrawn:     a.withdrawn,
		NewID:         rand.String(10),
	}
	if memory.Granted == nil && s.Pending != nil && s.Pending.Applying && s.Quiet() {
		s.Pending = nil // it is over, and only the status has yet to say so
	}
	if memory.Reboot != nil && !s.Rebooting {
		s.BootedWith = memory.Reboot.Args
	}
	s.Unsettled = a.unsettled(v, s.Plan.Work)
	return s
}

// unsettled lists the PFs whose drift is too fresh to act on. A PF without VFs when the agent
// first sees it has just booted, and waits for nothing.
func (a *agent) unsettled(v *view, work []plan.Work) []string {
	var fresh []string
	since := map[string]time.Time{}
	for _, w := range work {
		address := w.PF.PciAddress
		if w.Kind == plan.Change {
			continue
		}
		first, known := a.driftSince[address]
		if !known && (w.Kind == plan.Repair || a.seen[address]) {
			first = v.now
		}
		if since[address] = first; v.now.Sub(first) < a.Timing.Settle {
			fresh = append(fresh, address)
		}
	}
	a.driftSince = since
	for _, pf := range v.status.Interfaces {
		a.seen[pf.PciAddress] = a.seen[pf.PciAddress] || pf.ReadError == "" && pf.NumVfs > 0
	}
	return slices.Compact(fresh)
}

// act changes the host as the move says.
func (a *agent) act(ctx context.Context, v *view, s *situation, m move) error {
	if !m.Granted {
		if len(m.Work) == 0 {
			return nil
		}
		return a.apply(ctx, v, m)
	}
	if err := a.takeGrant(s, m); err != nil {
		return err
	}
	switch {
	case m.Reboot:
		return a.reboot(ctx, v, s)
	case m.KernelFailure != "":
		return a.abandonReboot(ctx, v, m.KernelFailure)
	default:
		return a.apply(ctx, v, m)
	}
}
