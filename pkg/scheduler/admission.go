package scheduler

import (
	"context"
	"errors"
	"time"

	"github.com/sriov-sluice/sluice/internal/deadline"
	"github.com/sriov-sluice/sluice/pkg/scheduler/decide"
	"github.com/sriov-sluice/sluice/pkg/scheduler/ledger"
)

// admissionShare caps admission at a twentieth of a core, however many nodes there are.
const admissionShare = 20

// admit is one cycle of admission: summarize, decide, claim, and only then tell the nodes.
// A write that is refused ends the cycle. The next knows of the refusal, and blocks only the nodes that it concerns.
func (s *Scheduler) admit(ctx context.Context, _ struct{}) error {
	claims, err := s.readClaims(ctx)
	if errors.Is(err, ledger.ErrDeposed) {
		s.stop(err)
	}
	if err != nil {
		return err
	}
	snapshot := &decide.Snapshot{
		Cluster: s.cluster(), Claims: claims, LedgerRefusals: s.ledger.Refusals(), Previous: s.board.latest().Verdicts,
		SchemaProblem: s.SchemaProblem(), IsRendered: s.Renderer.IsRendered,
	}
	if s.machinePools != nil {
		snapshot.MachinePools = s.machinePools.Snapshot()
	}
	stale := s.summarize(snapshot)
	started := s.Clock.Now()
	snapshot.Shortages = s.judgeShortages(snapshot.Members)
	snapshot.Stages = s.stages()
	admission := decide.Admit(snapshot)
	s.pace(s.Clock.Since(started))

	if s.machinePools != nil {
		if err := s.machinePools.Pause(ctx, admission.Pause, snapshot.MachinePools); err != nil {
			return err
		}
	}
	if err := s.storeClaims(ctx, snapshot, admission); err != nil {
		return err
	}

	s.board.publish(admission)
	s.followRollouts(admission)
	for node, verdict := range admission.Verdicts {
		if previous, known := snapshot.Previous[node]; !known || verdict.Differs(previous) {
			s.nodes.Add(node)
		}
	}
	for _, p := range snapshot.Pools.Named {
		s.poolStatus.AddAfter(p.Name, poolStatusPause)
	}
	s.admissions.AddAt(struct{}{}, deadline.Earliest(deadline.Earliest(admission.Wake, stale), s.nextPoolRetry()))
	return nil
}

// pace spaces cycles out in proportion to their cost. A pause too short to save anything is skipped.
func (s *Scheduler) pace(cost time.Duration) {
	pause := min(cost*admissionShare, 250*time.Millisecond)
	if pause < 2*time.Millisecond {
		pause = 0
	}
	s.admissionPause.Store(int64(pause))
}

// summarize brings the snapshot's members up to date, and returns when one will next go stale.
func (s *Scheduler) summarize(snapshot *decide.Snapshot) (stale time.Time) {
	b := s.board
	dirty, busy := b.takeDirty()
	// At the start, and when pools change, no decision may rest on only some of the nodes.
	poolsChanged := b.summarized != snapshot.Pools
	b.summarized = snapshot.Pools
	if poolsChanged {
		for _, node := range s.Cluster.Nodes.List() {
			dirty[node.Name] = true
		}
	}
	for name, member := range b.members {
		expired := !member.Stale.IsZero() && !snapshot.Now.Before(member.Stale)
		if poolsChanged || expired {
			dirty[name] = true
		} else {
			stale = deadline.Earliest(stale, member.Stale)
		}
	}
	for name := range dirty {
		member := decide.Summarize(s.view(snapshot.Cluster, name))
		if member != nil {
			stale = deadline.Earliest(stale, member.Stale)
			if s.machinePools != nil {
				member.MachinePool = s.machinePools.Of(member.Node)
			}
		}
		b.setMember(name, member)
	}
	snapshot.Members, snapshot.Busy = b.members, busy
	return stale
}

func (s *Scheduler) storeClaims(ctx context.Context, snapshot *decide.Snapshot, admission *decide.Admission) error {
	store, drop := admission.LedgerWrites(snapshot)
	for _, pool := range store {
		if err := s.ledger.Store(ctx, pool, admission.Claims[pool], admission.RecordOf(pool, snapshot)); err != nil {
			return err
		}
	}
	for _, pool := range drop {
		if err := s.ledger.Drop(ctx, pool); err != nil {
			return err
		}
	}
	return nil
}
