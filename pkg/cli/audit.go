package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sriov-sluice/sluice/pkg/cli/internal/cluster"
	"github.com/sriov-sluice/sluice/pkg/cli/internal/history"
	"github.com/sriov-sluice/sluice/pkg/cli/screen"
)

// age is the --since flag: a duration that may begin with days.
type age time.Duration

func (a *age) String() string { return "" }
func (a *age) Type() string   { return "duration" }

func (a *age) Set(text string) error {
	var days uint64
	var dayErr error
	if count, rest, found := strings.Cut(text, "d"); found {
		days, dayErr = strconv.ParseUint(count, 10, 16)
		text = cmp.Or(rest, "0")
	}
	rest, err := time.ParseDuration(text)
	total := time.Duration(days)*24*time.Hour + rest
	parsed := dayErr == nil && err == nil
	if !parsed || rest < 0 || total <= 0 {
		return errors.New("use a duration such as 30m, 2h or 7d")
	}
	*a = age(total)
	return nil
}

// before returns the time that long before now, or zero if the flag is unset.
func (a *age) before(now time.Time) time.Time {
	if *a == 0 {
		return time.Time{}
	}
	return now.Add(-time.Duration(*a))
}

func (a *app) audit() *cobra.Command {
	command := &cobra.Command{
		Use:     "audit [NODE] [--pod NAMESPACE/NAME] [--since DURATION]",
		Short:   "List the decisions of past and running drains",
		Example: "  kubectl sluice audit worker-07\n  kubectl sluice audit --pod shop/db-0 --since 7d",
		Args:    cobra.MaximumNArgs(1), ValidArgsFunction: a.complete(cluster.Nodes),
	}
	var filter history.Filter
	var since age
	command.Flags().StringVar(&filter.Pod, "pod", "", "only the entries about the pod `namespace/name`")
	command.Flags().Var(&since, "since", "only the entries this recent, such as 2h or 7d")
	output := addFormat(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		if command.Flags().Changed("pod") && !isPodKey(filter.Pod) {
			return fmt.Errorf("--pod: %q is not NAMESPACE/NAME", filter.Pod)
		}
		client, snapshot, err := a.read(command.Context(), cluster.Drains|cluster.ConfigIfAllowed)
		if err != nil {
			return err
		}
		if len(args) > 0 {
			filter.Node = withoutKind(args[0])
			// A journal outlasts its Node, so only a name with no journal can be a slip.
			if len(snapshot.Drains[filter.Node]) == 0 {
				if err := checkNodeExists(command.Context(), client, filter.Node); err != nil {
					return err
				}
			}
		}
		filter.Since = since.before(snapshot.Now)
		audit := history.Audit(snapshot, filter)
		if len(audit.Entries) == 0 && !output.isDocument() {
			fmt.Fprintln(a.Err, "No journal has such an entry. A change that needs no drain has no journal.")
		}
		if note := history.PruningNote(audit, filter.Since); note != "" && !output.isDocument() {
			defer fmt.Fprintln(a.Err, note)
		}
		return a.emit(output, audit, func(page *screen.Page) { history.PrintAudit(page, audit, time.Local, output.wide()) })
	}
	return command
}

// isPodKey reports whether text has the form namespace/name.
func isPodKey(text string) bool {
	parts := strings.Split(text, "/")
	return len(parts) == 2 && !slices.Contains(parts, "")
}

func checkNodeExists(ctx context.Context, client *cluster.Client, name string) error {
	snapshot, err := client.Read(ctx, cluster.Nodes)
	if err == nil {
		_, err = snapshot.Node(name)
	}
	return err
}

func (a *app) timeline() *cobra.Command {
	command := &cobra.Command{
		Use:     "timeline [--pool POOL] [--since DURATION]",
		Short:   "Chart the latest rollout, with a row for each node",
		Example: "  kubectl sluice timeline\n  kubectl sluice timeline -o svg > rollout.svg",
		Args:    noArguments, ValidArgsFunction: cobra.NoFileCompletions,
	}
	var since age
	pool := command.Flags().String("pool", "", "only this `pool`")
	command.Flags().Var(&since, "since", "every drain this recent, such as 2h or 7d")
	completeFlag(command, "pool", a.complete(cluster.Pools))
	output := addFormat(command, formatSVG)
	command.RunE = func(command *cobra.Command, _ []string) error {
		_, snapshot, err := a.read(command.Context(), cluster.Drains|cluster.Pools)
		if err != nil {
			return err
		}
		timeline := history.Timeline(snapshot, since.before(snapshot.Now), *pool)
		// A journal outlasts its pool too.
		if *pool != "" && len(timeline.Rows) == 0 {
			if _, err := snapshot.Pool(*pool); err != nil {
				return err
			}
		}
		if output.name == formatSVG {
			return history.WriteSVG(a.Out, timeline)
		}
		return a.emit(output, timeline, func(page *screen.Page) { history.PrintTimeline(page, timeline, time.Local) })
	}
	return command
}
