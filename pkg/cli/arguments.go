package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	sriovv1 "github.com/sriov-sluice/sluice/pkg/apis/sriovnetwork/v1"
	"github.com/sriov-sluice/sluice/pkg/cli/internal/cluster"
	"github.com/sriov-sluice/sluice/pkg/cli/screen"
)

// oneArgument asks for an argument by what it is, rather than by count.
func oneArgument(what string) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		if len(args) != 1 {
			return fmt.Errorf("%s takes the name of one %s", command.Name(), what)
		}
		return nil
	}
}

// noArguments is for a command with no subcommands, of which cobra.NoArgs would speak.
func noArguments(command *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("%s takes no argument, but got %.60q; see kubectl sluice %s --help", command.Name(), args[0], command.Name())
	}
	return nil
}

// withoutKind drops the kind from "node/NAME", which is how kubectl prints a name.
func withoutKind(argument string) string {
	for _, kind := range []string{
		"node/", "nodes/", "pool/", "policy/",
		"sriovnetworkpoolconfig." + sriovv1.GroupName + "/", "sriovnetworknodepolicy." + sriovv1.GroupName + "/",
	} {
		argument = strings.TrimPrefix(argument, kind)
	}
	return argument
}

// complete offers the names of nodes, pools or policies for a command's one argument, or for a flag.
func (a *app) complete(part cluster.Parts) cobra.CompletionFunc {
	return func(command *cobra.Command, args []string, prefix string) ([]cobra.Completion, cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(command.Context(), 5*time.Second)
		defer cancel()
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		_, s, err := a.read(ctx, part)
		if err != nil {
			return nil, cobra.ShellCompDirectiveError
		}
		names := slices.Concat(namesOf(s.Nodes), namesOf(s.Pools), namesOf(s.Policies))
		names = slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, prefix) })
		return names, cobra.ShellCompDirectiveNoFileComp
	}
}

func namesOf[T interface{ GetName() string }](objects []T) []string {
	var names []string
	for _, object := range objects {
		names = append(names, screen.Clean(object.GetName()))
	}
	return names
}
