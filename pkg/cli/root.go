// Package cli holds the commands of kubectl-sluice, the kubectl plugin.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	_ "k8s.io/client-go/plugin/pkg/client/auth" // the logins that kubectl knows
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/sriov-sluice/sluice/internal/version"
	"github.com/sriov-sluice/sluice/pkg/cli/internal/cluster"
	"github.com/sriov-sluice/sluice/pkg/cli/screen"
)

// Exit codes, as those of kubectl diff.
const (
	ExitOK = iota
	// ExitChanges is for a plan that changes something, and a doctor that finds something.
	ExitChanges
	ExitError
)

// errFindings is no failure: it carries ExitChanges out of a command.
var errFindings = errors.New("there is something to look at")

// Streams are a run's standard streams.
type Streams struct {
	In       io.Reader
	Out, Err io.Writer
	// PipeWidth, if set, folds text even where Out is no terminal.
	PipeWidth int
}

// Main runs the plugin as the whole program.
func Main() {
	args := os.Args[1:]
	// kubectl completes a plugin's arguments by running a program of this name.
	if strings.HasPrefix(filepath.Base(os.Args[0]), "kubectl_complete-") {
		args = slices.Insert(args, 0, cobra.ShellCompRequestCmd)
	}
	klog.SetLogger(logr.Discard())
	os.Exit(Run(context.Background(), args, Streams{In: os.Stdin, Out: os.Stdout, Err: os.Stderr}))
}

// Run runs one command, and returns its exit code. A failure is one line on Err.
func Run(ctx context.Context, args []string, streams Streams) int {
	root := newRoot(streams)
	root.SetArgs(append([]string{}, args...)) // nil would mean os.Args
	// What client-go logs would only repeat the error, or tear a live display.
	err := root.ExecuteContext(klog.NewContext(ctx, logr.Discard()))
	switch {
	case err == nil:
		return ExitOK
	case errors.Is(err, errFindings):
		return ExitChanges
	default:
		fmt.Fprintln(streams.Err, "error:", strings.Join(strings.Fields(screen.Clean(err.Error())), " "))
		return ExitError
	}
}

// app is what the commands share.
type app struct {
	Streams
	connection *genericclioptions.ConfigFlags
	now        func() time.Time
}

func newRoot(streams Streams) *cobra.Command {
	a := &app{Streams: streams, connection: genericclioptions.NewConfigFlags(true), now: time.Now}
	root := &cobra.Command{
		Use:         "kubectl-sluice",
		Annotations: map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl sluice"},
		Short:       "Preview an SR-IOV change, watch it roll, and ask why a node waits",
		Version:     version.String(), SilenceUsage: true, SilenceErrors: true,
	}
	root.InitDefaultVersionFlag() // or it would be taken for a flag with a value
	root.SetIn(streams.In)
	root.SetOut(streams.Out)
	root.SetErr(streams.Err)

	flags := root.PersistentFlags()
	a.connection.CacheDir = nil // nothing is cached
	a.connection.AddFlags(flags)
	flags.Lookup("namespace").Usage = "the operator's namespace; found by itself if unset"
	options := flags.FlagUsagesWrapped(80)
	// Twenty flags that everyone knows would bury each command's own.
	flags.VisitAll(func(flag *pflag.Flag) { flag.Hidden = flag.Name != "namespace" })
	root.SetUsageTemplate(root.UsageTemplate() + "\nkubectl's connection flags work too; \"kubectl sluice options\" lists them.\n")

	root.AddCommand(a.plan(), a.status(), a.why(), a.audit(), a.timeline(), a.pause(), a.resume(), a.retry())
	root.AddCommand(a.snapshot(), a.history(), a.undo(), a.drain(), a.release(), a.vfs(), a.doctor(), a.dump(), a.version())
	root.AddCommand(a.promote(), a.reset(), &cobra.Command{
		Use: "options", Short: "List the flags that choose a cluster", Args: noArguments, ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(*cobra.Command, []string) error {
			_, err := io.WriteString(a.Out, options)
			return err
		},
	})
	return root
}

// interruptible lets Ctrl-C end a context instead of the program.
func interruptible(ctx context.Context) (context.Context, context.CancelFunc) {
	return signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
}

func (a *app) page() *screen.Page { return screen.For(a.Out, a.PipeWidth).Page() }

// currentNamespace is where kubectl would put an object that names none.
func (a *app) currentNamespace() string {
	namespace, _, _ := a.connection.ToRawKubeConfigLoader().Namespace() // connect reports a bad kubeconfig
	return namespace
}

func (a *app) connect(ctx context.Context) (*cluster.Client, error) {
	config, err := a.connection.ToRESTConfig()
	if err != nil {
		return nil, fmt.Errorf("read the kubeconfig: %w", err)
	}
	// With nothing to go by, client-go would try a port on this machine.
	kubeconfig, _ := a.connection.ToRawKubeConfigLoader().RawConfig() // ToRESTConfig has read it
	unconfigured := len(kubeconfig.Clusters) == 0 && *a.connection.APIServer == ""
	if unconfigured && config.Host == "http://localhost:8080" {
		return nil, errors.New("no cluster is configured; set KUBECONFIG, or pass --kubeconfig")
	}
	config.UserAgent = "kubectl-sluice/" + version.String()
	config.WarningHandler = rest.NoWarnings{}
	return cluster.Connect(ctx, config, *a.connection.Namespace, a.currentNamespace(), a.now)
}

func (a *app) read(ctx context.Context, parts cluster.Parts) (*cluster.Client, *cluster.Snapshot, error) {
	client, err := a.connect(ctx)
	if err != nil {
		return nil, nil, err
	}
	snapshot, err := client.Read(ctx, parts)
	return client, snapshot, err
}
