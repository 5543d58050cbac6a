package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/sriov-sluice/sluice/pkg/cli/internal/cluster"
	"github.com/sriov-sluice/sluice/pkg/cli/internal/rollout"
	"github.com/sriov-sluice/sluice/pkg/cli/report"
	"github.com/sriov-sluice/sluice/pkg/cli/screen"
)

// How often a watch looks at its caches, on a terminal and elsewhere.
const (
	frameInterval = 250 * time.Millisecond
	logInterval   = time.Second
	// A halt counts once it has lasted this long, as the agent and the operator need a moment to take up a retry or a promotion.
	haltPatience = 2 * time.Second
)

func (a *app) status() *cobra.Command {
	command := &cobra.Command{
		Use:   "status [--watch [--timeout DURATION]]",
		Short: "Show how far each pool has got, and what blocks it",
		Args:  noArguments, ValidArgsFunction: cobra.NoFileCompletions,
	}
	watch := command.Flags().BoolP("watch", "w", false, "go on until every node is ready, or a pool halts")
	timeout := command.Flags().Duration("timeout", 0, "with --watch, fail after this long, such as 30m; 0 is never")
	output := addFormat(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		if *timeout < 0 || *timeout > 0 && !*watch {
			return errors.New("--timeout takes a positive duration, and needs --watch")
		}
		client, snapshot, err := a.read(command.Context(), cluster.Rollout)
		if err != nil {
			return err
		}
		if *watch {
			return a.watch(command.Context(), client, snapshot, output, *timeout)
		}
		status := rollout.Status(snapshot)
		return a.emit(output, status, func(page *screen.Page) { rollout.PrintStatus(page, status, output.wide()) })
	}
	return command
}

func (a *app) watch(ctx context.Context, client *cluster.Client, first *cluster.Snapshot, output *format, timeout time.Duration) error {
	began := time.Now()
	var group sync.WaitGroup
	defer group.Wait()
	ctx, stop := interruptible(ctx)
	defer stop()
	watcher, err := client.Watch(ctx, &group, first)
	if err != nil {
		return err
	}
	show, interval := a.watchDisplay(output)
	ticks := time.Tick(interval)
	lastUnhalted := time.Now()
	for {
		status := rollout.Status(watcher.Snapshot())
		if lost := watcher.Lost(); lost != nil {
			warning := fmt.Sprintf("This may be out of date, as the cluster does not answer: %v.", lost)
			status.Warnings = append(status.Warnings, warning)
		}
		if err := show(status); err != nil {
			return err
		}
		if status.Done {
			return nil
		}
		halted := slices.IndexFunc(status.Pools, func(pool report.PoolStatus) bool { return pool.Halted != "" })
		if halted < 0 {
			lastUnhalted = time.Now()
		} else if time.Since(lastUnhalted) >= haltPatience {
			return errors.New("the rollout has halted. " + strings.TrimSuffix(status.Pools[halted].Halted, "."))
		}
		if ctx.Err() != nil {
			return errors.New("interrupted before every node was ready")
		}
		if timeout > 0 && time.Since(began) >= timeout {
			return fmt.Errorf("not every node was ready after %s", timeout)
		}
		select {
		case <-ticks:
		case <-ctx.Done():
		}
	}
}

// watchDisplay redraws a terminal, and elsewhere adds a line or a document when there is news.
func (a *app) watchDisplay(output *format) (show func(*report.Status) error, interval time.Duration) {
	switch {
	case output.isDocument():
		var last *report.Status
		return func(status *report.Status) error {
			if last != nil && reflect.DeepEqual(last.Pools, status.Pools) && reflect.DeepEqual(last.Warnings, status.Warnings) {
				return nil
			}
			last = status
			if output.name == formatYAML {
				if _, err := io.WriteString(a.Out, "---\n"); err != nil {
					return err
				}
			}
			return a.emit(output, status, nil)
		}, logInterval
	case a.page().Terminal():
		var live screen.Live
		return func(status *report.Status) error {
			page := a.page()
			rollout.PrintStatus(page, status, output.wide())
			return live.Draw(page)
		}, frameInterval
	default:
		var log rollout.Log
		return func(status *report.Status) error {
			return a.emit(output, status, func(page *screen.Page) { log.Print(page, status) })
		}, logInterval
	}
}

func (a *app) why() *cobra.Command {
	command := &cobra.Command{
		Use:   "why NODE",
		Short: "Say what a node waits for, and what can be done",
		Args:  oneArgument("node"), ValidArgsFunction: a.complete(cluster.Nodes),
	}
	output := addFormat(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		_, snapshot, err := a.read(command.Context(), cluster.Rollout|cluster.Workloads)
		if err != nil {
			return err
		}
		why, err := rollout.Why(snapshot, withoutKind(args[0]))
		if err != nil {
			return err
		}
		return a.emit(output, why, func(page *screen.Page) { rollout.PrintWhy(page, why) })
	}
	return command
}
