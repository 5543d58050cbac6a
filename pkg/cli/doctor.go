package cli

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/sriov-sluice/sluice/internal/prose"
	"github.com/sriov-sluice/sluice/internal/version"
	"github.com/sriov-sluice/sluice/pkg/cli/internal/cluster"
	"github.com/sriov-sluice/sluice/pkg/cli/internal/doctor"
	"github.com/sriov-sluice/sluice/pkg/cli/internal/dump"
	"github.com/sriov-sluice/sluice/pkg/cli/report"
	"github.com/sriov-sluice/sluice/pkg/cli/screen"
)

func (a *app) doctor() *cobra.Command {
	command := &cobra.Command{
		Use: "doctor", Short: "Check an installation, and say what to do",
		Args: noArguments, ValidArgsFunction: cobra.NoFileCompletions,
	}
	output := addFormat(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		_, diagnosis, err := a.examine(command.Context())
		if err != nil {
			return err
		}
		err = a.emit(output, diagnosis, func(page *screen.Page) { doctor.Print(page, diagnosis) })
		if err == nil && !doctor.IsSound(diagnosis) {
			return errFindings
		}
		return err
	}
	return command
}

func (a *app) examine(ctx context.Context) (*cluster.Client, *report.Diagnosis, error) {
	client, err := a.connect(ctx)
	if err != nil {
		return nil, nil, err
	}
	now := a.now() // first, or a slow reading would age the Lease
	return client, doctor.Examine(client.ReadInstallation(ctx), client.Namespace, version.String(), now), nil
}

func (a *app) dump() *cobra.Command {
	return &cobra.Command{
		Use: "dump [FILE]", Short: "Write one archive for a bug report, with no Secrets", Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			path := "sluice-dump-" + a.now().UTC().Format("20060102-150405") + ".tar.gz"
			if len(args) > 0 {
				path = args[0]
			}
			ctx, stop := interruptible(command.Context())
			defer stop()
			client, diagnosis, err := a.examine(ctx)
			if err != nil {
				return err
			}
			if path == "-" {
				_, err := dump.Write(ctx, a.Out, client, diagnosis) // the archive itself names its gaps
				return err
			}
			file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
			if errors.Is(err, os.ErrExist) {
				return fmt.Errorf("%s exists; name a new file for the archive", path)
			}
			if err != nil {
				return err
			}
			gaps, err := dump.Write(ctx, file, client, diagnosis)
			if err := errors.Join(err, file.Close()); err != nil {
				return errors.Join(err, os.Remove(path))
			}
			page := a.page()
			const caution = "It has the names and labels of your nodes and pods, so read it before you share it."
			page.Fold(screen.Plain.Of("Wrote " + path + ". " + caution))
			if len(gaps) > 0 {
				page.Fold(screen.Yellow.Of("Warning: "), screen.Plain.Of(
					fmt.Sprintf("%s could not be read; missing.txt in the archive says why.", prose.Count(len(gaps), "part"))))
			}
			return page.Print()
		},
	}
}

func (a *app) version() *cobra.Command {
	command := &cobra.Command{
		Use: "version", Short: "Show the versions of the plugin, the operator and the agents",
		Args: noArguments, ValidArgsFunction: cobra.NoFileCompletions,
	}
	output := addFormat(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		if !output.isDocument() {
			fmt.Fprintln(a.Out, "Plugin:  ", version.String()) // also with no cluster
		}
		client, snapshot, err := a.read(command.Context(), cluster.States)
		if err != nil {
			return err
		}
		operator, err := client.OperatorVersion(command.Context())
		if err != nil {
			return err
		}
		versions := doctor.Versions(snapshot, version.String(), operator)
		return a.emit(output, versions, func(page *screen.Page) { doctor.PrintVersions(page, versions) })
	}
	return command
}
