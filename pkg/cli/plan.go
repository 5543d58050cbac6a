package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/cli-runtime/pkg/resource"

	"github.com/sriov-sluice/sluice/pkg/cli/internal/cluster"
	"github.com/sriov-sluice/sluice/pkg/cli/internal/dryrun"
	"github.com/sriov-sluice/sluice/pkg/cli/internal/manifest"
	"github.com/sriov-sluice/sluice/pkg/cli/internal/preview"
	"github.com/sriov-sluice/sluice/pkg/cli/report"
	"github.com/sriov-sluice/sluice/pkg/cli/screen"
)

func (a *app) plan() *cobra.Command {
	command := &cobra.Command{
		Use:   "plan [-f FILE|DIR|- | -k DIR] [--prune] [--delete OBJECT]",
		Short: "Show what a change would do, without making it",
		Long: `Shows what applying files, or deleting objects, would do to each node: which
PFs change, what needs a drain or a reboot, which pods go, and in what order.
With neither, it previews what is stored. It writes nothing.

Exit code: 0 if nothing would change, 1 if something would, 2 on an error.
With --fail-on it is 1 only for what that lists.`,
		Example: `  kubectl sluice plan -f policy.yaml
  kubectl sluice plan -k overlays/prod
  helm template ./networks | kubectl sluice plan -f -
  kubectl sluice plan --delete old-policy -o wide
  kubectl sluice plan -f sriov/ --prune --fail-on=refused,shortage,reboot
  kubectl sluice plan -f sriov/ --server-side --against snapshot.json`,
		ValidArgsFunction: cobra.NoFileCompletions,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return errors.New("plan takes no arguments; put -f before each file")
			}
			return nil
		},
	}
	var files resource.FilenameOptions
	var request preview.Request
	flags := command.Flags()
	flags.StringArrayVarP(&files.Filenames, "filename", "f", nil, "`file` or directory to apply; - is standard input")
	flags.BoolVarP(&files.Recursive, "recursive", "R", false, "read subdirectories too")
	flags.StringVarP(&files.Kustomize, "kustomize", "k", "", "`directory` with a kustomization to apply")
	command.MarkFlagsMutuallyExclusive("kustomize", "filename")
	command.MarkFlagsMutuallyExclusive("kustomize", "recursive")
	flags.StringSliceVar(&request.Delete, "delete", nil, "`policy` to delete, or pool/NAME, node/NAME or config/default")
	prune := flags.Bool("prune", false, "delete the policies, pools and config that the files lack")
	selector := flags.String("prune-selector", "", "prune only objects with these `labels`, such as team=net")
	var serverSide dryrun.ServerSide
	isServerSide := flags.Bool("server-side", false, "preview kubectl apply --server-side, as GitOps tools use it")
	flags.StringVar(&serverSide.Manager, "field-manager", "", "with --server-side, its `manager`; the default is each object's own")
	flags.BoolVar(&serverSide.Force, "force-conflicts", false, "with --server-side, take fields from other managers")
	against := flags.String("against", "", "`file` from kubectl sluice snapshot, to use in place of a cluster")
	var failing failOn
	flags.StringSliceVar((*[]string)(&failing), "fail-on", nil, "exit 1 only for these `findings`: "+strings.Join(findingNames(), ","))
	completeFlag(command, "fail-on", cobra.FixedCompletions(findingNames(), cobra.ShellCompDirectiveNoFileComp))
	flags.StringVar(&request.ResourcePrefix, "resource-prefix", "", "`prefix` of resources, before Sluice's agents run")
	completeFlag(command, "delete", a.complete(cluster.Policies))
	completeFlag(command, "filename", cobra.FixedCompletions([]string{"yaml", "yml", "json"}, cobra.ShellCompDirectiveFilterFileExt))
	completeFlag(command, "kustomize", cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs))
	output := addFormat(command)

	command.RunE = func(command *cobra.Command, _ []string) error {
		if err := failing.validate(); err != nil {
			return err
		}
		var err error
		request.Prune, err = pruneSelector(*prune, *selector, files)
		if err != nil {
			return err
		}
		if *isServerSide {
			request.ServerSide = &serverSide
		} else if serverSide != (dryrun.ServerSide{}) {
			return errors.New("--field-manager and --force-conflicts need --server-side")
		}
		if command.Flags().Changed("against") && *against == "" {
			return errors.New("--against needs the name of a file")
		}
		plan, err := a.makePlan(command.Context(), files, *against, request)
		if err != nil {
			return err
		}
		show := func(page *screen.Page) {
			preview.Print(page, plan, output.wide())
			failing.print(page, plan)
		}
		if err := a.emit(output, plan, show); err != nil {
			return err
		}
		if failing.fails(plan) {
			return errFindings
		}
		return nil
	}
	return command
}

// pruneSelector is nil if nothing is to be pruned.
func pruneSelector(prune bool, selector string, files resource.FilenameOptions) (labels.Selector, error) {
	switch {
	case !prune && selector != "":
		return nil, errors.New("--prune-selector needs --prune")
	case !prune:
		return nil, nil
	case len(files.Filenames) == 0 && files.Kustomize == "":
		return nil, errors.New("--prune needs -f or -k")
	}
	parsed, err := labels.Parse(selector)
	if err != nil {
		return nil, fmt.Errorf("--prune-selector: %w", err)
	}
	return parsed, nil
}

// makePlan reads the files and the cluster, finds out what applying the files would store, and previews that.
// against, unless it is empty, is a saved snapshot that stands for the cluster.
func (a *app) makePlan(ctx context.Context, files resource.FilenameOptions, against string, request preview.Request) (*report.Plan, error) {
	objects, err := manifest.Read(files, a.In)
	if err != nil {
		return nil, err
	}
	target := dryrun.Target{ServerSide: request.ServerSide}
	request.Offline = against != ""
	if request.Offline {
		target.Snapshot, err = cluster.Load(against)
	} else {
		target.Client, target.Snapshot, err = a.read(ctx, cluster.PlanParts)
	}
	if err != nil {
		return nil, err
	}
	target.CurrentNamespace = a.currentNamespace()
	request.CurrentNamespace = target.CurrentNamespace
	request.Apply, err = dryrun.Apply(ctx, target, objects)
	if err != nil {
		return nil, err
	}
	return preview.Make(target.Snapshot, request)
}

func (a *app) snapshot() *cobra.Command {
	return &cobra.Command{
		Use: "snapshot", Short: "Save what plan reads, for plan --against",
		Long: `Prints what plan reads of the cluster, as JSON. Of pods it has names, labels,
requests and placement rules, and no images, commands or variables.`,
		Example: "  kubectl sluice snapshot > snapshot.json",
		Args:    noArguments, ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, _ []string) error {
			_, snapshot, err := a.read(command.Context(), cluster.PlanParts)
			if err != nil {
				return err
			}
			var saved bytes.Buffer
			if err := snapshot.Save(&saved); err != nil {
				return err
			}
			_, err = a.Out.Write(escapeUnsafe(saved.Bytes(), formatJSON))
			return err
		},
	}
}
