package cli

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	sriovv1 "github.com/sriov-sluice/sluice/pkg/apis/sriovnetwork/v1"
	"github.com/sriov-sluice/sluice/pkg/cli/internal/cluster"
	"github.com/sriov-sluice/sluice/pkg/cli/report"
	"github.com/sriov-sluice/sluice/pkg/cli/screen"
)

// action makes a command of a write to the object that its argument names.
func (a *app) action(command *cobra.Command, act func(context.Context, *cluster.Client, *report.Action) error) *cobra.Command {
	output := addFormat(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		client, err := a.connect(command.Context())
		if err != nil {
			return err
		}
		done := &report.Action{Header: report.NewHeader("Action", client.Namespace, time.Now()), Action: command.Name(), Name: bare(args[0])}
		if err := act(command.Context(), client, done); err != nil {
			return err
		}
		return a.emit(output, done, func(page *screen.Page) { page.Fold(screen.Plain.Of(done.Message)) })
	}
	return command
}

func (a *app) pause() *cobra.Command {
	return a.action(&cobra.Command{
		Use: "pause POOL", Short: "Start no new drain in a pool; running ones finish", Args: oneArgument("pool"), ValidArgsFunction: a.complete(cluster.Pools),
	}, func(ctx context.Context, client *cluster.Client, done *report.Action) (err error) {
		done.Message = fmt.Sprintf("Pool %s was already paused.", done.Name)
		if done.Changed, err = setPaused(ctx, client, done.Name, true); done.Changed {
			done.Message = fmt.Sprintf("Pool %s is paused. Running drains finish, and no new one starts.", done.Name)
		}
		return err
	})
}

func (a *app) resume() *cobra.Command {
	return a.action(&cobra.Command{
		Use: "resume POOL", Short: "Let a paused pool go on", Args: oneArgument("pool"), ValidArgsFunction: a.complete(cluster.Pools),
	}, func(ctx context.Context, client *cluster.Client, done *report.Action) (err error) {
		done.Message = fmt.Sprintf("Pool %s was not paused.", done.Name)
		if done.Changed, err = setPaused(ctx, client, done.Name, false); done.Changed {
			done.Message = fmt.Sprintf("Pool %s is resumed.", done.Name)
		}
		return err
	})
}

func setPaused(ctx context.Context, client *cluster.Client, name string, paused bool) (changed bool, err error) {
	snapshot, err := client.Read(ctx, cluster.Pools)
	if err != nil {
		return false, err
	}
	pool, err := snapshot.Pool(name)
	if err != nil || pool.Spec.Drain.Paused == paused {
		return false, err
	}
	patch := `{"spec":{"drain":{"paused":null}}}`
	if paused {
		patch = `{"spec":{"drain":{"paused":true}}}`
	}
	pool, err = client.API().SriovNetworkPoolConfigs(client.Namespace).Patch(ctx, name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	if err != nil {
		return false, client.Explain(err, "patch", cluster.PoolsResource)
	}
	if pool.Spec.Drain.Paused != paused {
		return false, fmt.Errorf("the cluster did not keep spec.drain.paused on pool %s; check that its CRDs are Sluice's", name)
	}
	return true, nil
}

func (a *app) retry() *cobra.Command {
	return a.action(&cobra.Command{
		Use: "retry NODE", Short: "Have a node try its failed change again", Args: oneArgument("node"), ValidArgsFunction: a.complete(cluster.Nodes),
	}, func(ctx context.Context, client *cluster.Client, done *report.Action) error {
		states := client.API().SriovNetworkNodeStates(client.Namespace)
		state, err := states.Get(ctx, done.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return cmp.Or(knowNode(ctx, client, done.Name), fmt.Errorf("node %s has no node state in namespace %s, so it is not managed", done.Name, client.Namespace))
		}
		if err != nil {
			return client.Explain(err, "get", cluster.StatesResource)
		}
		if last := state.Status.LastChange; last == nil || !last.AwaitsRetry {
			return fmt.Errorf("node %s has no failed change to retry; see kubectl sluice why %[1]s", done.Name)
		}
		if _, asked := state.Annotations[sriovv1.AnnotationRetry]; asked {
			done.Message = fmt.Sprintf("Node %s was already asked to try again, and its agent has yet to answer.", done.Name)
			return nil
		}
		patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:"true"}}}`, sriovv1.AnnotationRetry)
		_, err = states.Patch(ctx, done.Name, types.MergePatchType, patch, metav1.PatchOptions{})
		done.Changed, done.Message = true, fmt.Sprintf("Node %s will try its change again.", done.Name)
		return client.Explain(err, "patch", cluster.StatesResource)
	})
}
