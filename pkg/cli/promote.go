package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sriov-sluice/sluice/internal/prose"
	sriovv1 "github.com/sriov-sluice/sluice/pkg/apis/sriovnetwork/v1"
	"github.com/sriov-sluice/sluice/pkg/cli/internal/cluster"
	"github.com/sriov-sluice/sluice/pkg/cli/report"
	"github.com/sriov-sluice/sluice/pkg/kube/patch"
	"github.com/sriov-sluice/sluice/pkg/protocol"
	"github.com/sriov-sluice/sluice/pkg/scheduler/shortage"
)

func (a *app) promote() *cobra.Command {
	return a.action(&cobra.Command{
		Use: "promote [POOL]", Short: "Let a change go on: after its canary, past a stop, or despite a shortage",
		Long: `Lets a pool go on with a change that waits for its promotion, that a stage has
stopped, or that is held for a shortage of VFs. With no pool named, it does the
last for the nodes in none. It covers the present policies only.`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 1 {
				return errors.New("promote takes the name of one pool, or none for the nodes in no pool")
			}
			return nil
		},
		ValidArgsFunction: a.complete(cluster.Pools),
	}, promotePool)
}

func promotePool(ctx context.Context, client *cluster.Client, done *report.Action) error {
	snapshot, err := client.Read(ctx, cluster.Rollout|cluster.Workloads)
	if err != nil {
		return err
	}
	where := "the nodes in no pool"
	if done.Name != "" {
		where = "pool " + done.Name
		if _, err := snapshot.Pool(done.Name); err != nil {
			return err
		}
	}
	rules := snapshot.Rules()
	done.Revision = rules.Revisions[done.Name].ID
	stage := snapshot.RolloutOf(done.Name)
	if stage != nil && stage.Revision == done.Revision && stage.PromotionToken != "" {
		return promoteStage(ctx, client, stage, done)
	}
	if snapshot.ShortageSettings(rules).Promoted(done.Name) {
		done.Message = fmt.Sprintf("Revision %s was already promoted for %s.", done.Revision, where)
		return nil
	}

	scheduling := snapshot.Scheduling(rules.Pools, cmp.Or(snapshot.ResourcePrefix(), protocol.DefaultResourcePrefix))
	accepted := shortagesIn(done.Name, snapshot.Shortages(rules, scheduling).Judgement)
	if len(accepted) == 0 {
		return nothingToPromote(snapshot, done, where)
	}
	if err := client.Promote(ctx, done.Name, done.Revision); err != nil {
		return err
	}
	done.Changed = true
	done.Message = fmt.Sprintf("Revision %s is promoted for %s. %s", done.Revision, where, strings.Join(accepted, " "))
	return nil
}

// nothingToPromote says why, for a pool that offers no promotion and has no shortage. where names it in words.
func nothingToPromote(snapshot *cluster.Snapshot, done *report.Action, where string) error {
	stage, waiting := snapshot.RolloutOf(done.Name), poolsAwaitingPromotion(snapshot)
	switch {
	case snapshot.IsRolloutStopped(done.Name) && stage.PromotionToken == "":
		return fmt.Errorf("%s cannot be promoted now. %s", where, strings.TrimSuffix(stage.Message, "."))
	case stage != nil && stage.Revision != done.Revision:
		return fmt.Errorf("%s has yet to take up the latest edit; try again in a moment", where)
	case done.Name == "" && len(waiting) > 0:
		return fmt.Errorf("no shortage holds %s; to promote %s, give its name", where, prose.Named("pool", waiting))
	case stage != nil && stage.Message != "":
		return fmt.Errorf("%s does not wait for a promotion now. %s", where, strings.TrimSuffix(stage.Message, "."))
	case done.Name != "":
		return fmt.Errorf("no stage, stop or shortage holds %s, so there is nothing to promote; see kubectl sluice status", where)
	default:
		return fmt.Errorf("no shortage holds %s, so there is nothing to promote; see kubectl sluice status", where)
	}
}

func poolsAwaitingPromotion(snapshot *cluster.Snapshot) []string {
	var names []string
	for _, pool := range snapshot.Pools {
		if pool.Status.Rollout != nil && pool.Status.Rollout.PromotionToken != "" {
			names = append(names, pool.Name)
		}
	}
	return names
}

func promoteStage(ctx context.Context, client *cluster.Client, stage *sriovv1.RolloutStatus, done *report.Action) error {
	merge := patch.Merge{Metadata: patch.Metadata{Annotations: patch.Values{sriovv1.AnnotationPromoted: stage.PromotionToken}}}
	if _, err := patch.Send(ctx, client.API().SriovNetworkPoolConfigs(client.Namespace), done.Name, merge); err != nil {
		return client.Explain(err, "patch", cluster.PoolsResource)
	}
	done.Changed = true
	done.Message = fmt.Sprintf("Revision %s is promoted for pool %s.", done.Revision, done.Name)
	if stage.Stage == sriovv1.StageStopped {
		done.Message += " The rollout goes on, though it had stopped."
	}
	return nil
}

// shortagesIn describes the shortages to which a pool's nodes contribute.
func shortagesIn(pool string, judgement shortage.Judgement) []string {
	var sentences []string
	for _, resource := range judgement {
		inPool := false
		for _, pools := range resource.Takers {
			inPool = inPool || slices.Contains(pools, pool)
		}
		if inPool && resource.Short() {
			sentences = append(sentences, resource.Describe())
		}
	}
	return sentences
}
