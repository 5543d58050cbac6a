package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/retry"

	"github.com/sriov-sluice/sluice/internal/shell"
	sriovv1 "github.com/sriov-sluice/sluice/pkg/apis/sriovnetwork/v1"
	"github.com/sriov-sluice/sluice/pkg/cli/internal/cluster"
	"github.com/sriov-sluice/sluice/pkg/cli/internal/dryrun"
	"github.com/sriov-sluice/sluice/pkg/cli/internal/manifest"
	"github.com/sriov-sluice/sluice/pkg/cli/internal/preview"
	"github.com/sriov-sluice/sluice/pkg/cli/report"
	"github.com/sriov-sluice/sluice/pkg/cli/screen"
	"github.com/sriov-sluice/sluice/pkg/scheduler/revision"
)

type undoOptions struct {
	*app
	output      *format
	to          int64
	dryRun, yes bool
}

func (a *app) undo() *cobra.Command {
	command := &cobra.Command{
		Use: "undo POLICY [--to-revision N]", Short: "Give a policy an earlier spec back, after showing the plan",
		Long: `Gives a policy the spec that it had before, or brings back one that was deleted.
It shows the plan first, and on a terminal asks before it goes ahead.`,
		Example: "  kubectl sluice undo fast\n  kubectl sluice undo fast --to-revision 3 --dry-run",
		Args:    oneArgument("policy"), ValidArgsFunction: a.complete(cluster.Policies),
	}
	options := &undoOptions{app: a, output: addFormat(command)}
	command.Flags().Int64Var(&options.to, "to-revision", 0, "the revision to go back to; 0 is the one before")
	command.Flags().BoolVar(&options.dryRun, "dry-run", false, "only show the plan")
	command.Flags().BoolVarP(&options.yes, "yes", "y", false, "do not ask")
	command.RunE = func(command *cobra.Command, args []string) error {
		return options.run(command.Context(), withoutKind(args[0]))
	}
	return command
}

func (o *undoOptions) run(ctx context.Context, name string) error {
	client, snapshot, err := o.read(ctx, cluster.PlanParts)
	if err != nil {
		return err
	}
	history, err := readHistory(ctx, client, snapshot, name)
	if err != nil {
		return err
	}
	present := snapshot.Policy(name)
	target, err := o.choose(history, name, present)
	if err != nil {
		return err
	}
	done := &report.Action{Header: report.NewHeader("Action", client.Namespace, snapshot.Now), Action: "undo", Name: name}
	finish := func(format string, args ...any) error {
		done.Message = fmt.Sprintf(format, args...)
		return o.emit(o.output, done, func(page *screen.Page) { page.Fold(screen.Plain.Of(done.Message)) })
	}
	if present != nil && target.Hash == history.Latest().Hash {
		return finish("Policy %s has revision %d already.", name, target.Number)
	}

	done.Plan, err = planUndo(snapshot, target)
	if err != nil {
		return err
	}
	done.Plan.Warnings = append(done.Plan.Warnings, finishedElsewhere(snapshot, history, target)...)
	if err := o.showPlan(done.Plan); err != nil {
		return err
	}
	if o.dryRun {
		return finish("Policy %s would go back to revision %d.", name, target.Number)
	}
	if !o.confirm() {
		return errors.New("nothing was undone")
	}
	if err := storeUndo(ctx, client, present, target); err != nil {
		return err
	}
	done.Changed = true
	return finish("Policy %s has the spec of revision %d again. Change its file to match, before that is next applied.",
		name, target.Number)
}

// choose takes nil for a policy that is deleted.
func (o *undoOptions) choose(history revision.History, name string, present *sriovv1.SriovNetworkNodePolicy) (*revision.Entry, error) {
	switch {
	case o.to != 0:
		return findRevision(history, name, o.to)
	case present == nil:
		return history.Latest(), nil
	case len(history) < 2:
		return nil, fmt.Errorf("policy %s has no earlier revision; to undo its creation, delete it, after kubectl sluice plan --delete %s",
			name, shell.Quote(name))
	case revision.IsUndo(present):
		return nil, fmt.Errorf("the last edit of policy %s was an undo, and another would bring back what that undid; "+
			"choose with --to-revision, from kubectl sluice history %s", name, shell.Quote(name))
	default:
		return &history[len(history)-2], nil
	}
}

func planUndo(snapshot *cluster.Snapshot, target *revision.Entry) (*report.Plan, error) {
	spec, err := json.Marshal(target.Spec)
	if err != nil {
		return nil, err
	}
	object := manifest.Object{Kind: sriovv1.KindPolicy, Namespace: snapshot.Namespace, Name: target.Name}
	object.Content = &unstructured.Unstructured{}
	return preview.Make(snapshot, preview.Request{Apply: []dryrun.Result{{Object: object, Spec: spec, FileSpec: spec}}})
}

// finishedElsewhere warns, for each stopped pool, if it is another revision of the policy that the pool last finished.
// After two bad edits in a row, the one before is bad too.
func finishedElsewhere(snapshot *cluster.Snapshot, history revision.History, target *revision.Entry) []string {
	isRunning := func(pool *sriovv1.SriovNetworkPoolConfig) bool { return !snapshot.IsRolloutStopped(pool.Name) }
	stopped := slices.DeleteFunc(slices.Clone(snapshot.Pools), isRunning)
	if len(stopped) == 0 {
		return nil
	}
	isTarget := func(policy *sriovv1.SriovNetworkNodePolicy) bool { return policy.Name == target.Name }
	others := slices.DeleteFunc(slices.Clone(snapshot.Policies), isTarget)
	var warnings []string
	for _, entry := range history {
		restored := &sriovv1.SriovNetworkNodePolicy{ObjectMeta: metav1.ObjectMeta{Name: target.Name}, Spec: entry.Spec}
		sources := revision.Sources{Policies: append(slices.Clip(others), restored), Pools: snapshot.Pools, Config: snapshot.Config}
		revisions := sources.Revisions()
		for _, pool := range stopped {
			if pool.Status.Rollout.FinishedRevision == revisions[pool.Name].ID && entry.Number != target.Number {
				warnings = append(warnings, fmt.Sprintf(
					"Pool %s last finished revision %d of the policy, not %d. To go back to that, pass --to-revision %d.",
					pool.Name, entry.Number, target.Number, entry.Number))
			}
		}
	}
	return warnings
}

// showPlan leaves a document for the end, which has the plan in it.
func (o *undoOptions) showPlan(plan *report.Plan) error {
	if o.output.isDocument() {
		return nil
	}
	return o.emit(o.output, nil, func(page *screen.Page) {
		preview.Print(page, plan, o.output.wide())
		page.Gap()
	})
}

// confirm asks only where a person can answer.
func (o *undoOptions) confirm() bool {
	in, isFile := o.In.(*os.File)
	if o.yes || o.output.isDocument() || !isFile || !term.IsTerminal(int(in.Fd())) {
		return true
	}
	fmt.Fprint(o.Err, "Go ahead? [y/N] ")
	answer, _ := bufio.NewReader(in).ReadString('\n') // no answer is a no
	return slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(answer)))
}

// storeUndo writes the spec, unless the policy is no longer the one that was previewed. present is nil for a deleted one.
func storeUndo(ctx context.Context, client *cluster.Client, present *sriovv1.SriovNetworkNodePolicy, target *revision.Entry) error {
	policies := client.API().SriovNetworkNodePolicies(client.Namespace)
	restore := func(policy *sriovv1.SriovNetworkNodePolicy) *sriovv1.SriovNetworkNodePolicy {
		policy.Spec = target.Spec
		metav1.SetMetaDataAnnotation(&policy.ObjectMeta, sriovv1.AnnotationUndone, strconv.FormatInt(policy.Generation+1, 10))
		// That revision's file has its cause too, and must apply on the server with no conflict.
		delete(policy.Annotations, sriovv1.AnnotationChangeCause)
		if cause := target.ChangeCause.ChangeCause; cause != "" {
			policy.Annotations[sriovv1.AnnotationChangeCause] = cause
		}
		return policy
	}
	if present == nil {
		fresh := &sriovv1.SriovNetworkNodePolicy{ObjectMeta: metav1.ObjectMeta{Name: target.Name}}
		_, err := policies.Create(ctx, restore(fresh), metav1.CreateOptions{FieldManager: fieldManager})
		return client.Explain(err, "create", cluster.PoliciesResource)
	}
	// The operator writes the status all through a rollout, and only another spec matters.
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		latest, err := policies.Get(ctx, present.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if latest.UID != present.UID || latest.Generation != present.Generation {
			return errors.New("the policy was edited meanwhile, so nothing was undone; run the command again")
		}
		_, err = policies.Update(ctx, restore(latest), metav1.UpdateOptions{FieldManager: fieldManager})
		return err
	})
	return client.Explain(err, "update", cluster.PoliciesResource)
}
