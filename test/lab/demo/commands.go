package demo

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sriov-sluice/sluice/pkg/cli"
	"github.com/sriov-sluice/sluice/pkg/cli/screen"
	"github.com/sriov-sluice/sluice/test/lab"
	"github.com/sriov-sluice/sluice/test/lab/proc"
)

// readingTime is how long a terminal is left still before it scrolls on.
const readingTime = 3 * time.Second

func (d *demo) heading(text string) {
	d.page.Line()
	d.page.Line(screen.Bold.Of(text))
}

func (d *demo) prompt(words ...string) error {
	d.page.Line(screen.Dim.Of("$ "), screen.Green.Of("kubectl "+strings.Join(words, " ")))
	return d.page.Print()
}

func (d *demo) breathe(ctx context.Context) error {
	if d.page.Terminal() {
		select {
		case <-time.After(readingTime):
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// kubectl runs the real kubectl among the demo's files, and returns what it printed.
func (d *demo) kubectl(ctx context.Context, args ...string) (string, error) {
	log := filepath.Join(d.home.Logs(), "kubectl.log")
	if err := os.RemoveAll(log); err != nil {
		return "", err
	}
	err := proc.Run(ctx, proc.Spec{
		Command: append([]string{d.home.Kubectl()}, args...), Dir: d.home.Run(), LogFile: log,
		Env: []string{"KUBECONFIG=" + d.home.Kubeconfig(), "KUBECACHEDIR=" + filepath.Join(d.home.Run(), "kubectl-cache"), "KUBERC=off"},
	})
	if err != nil {
		return "", err
	}
	output, err := os.ReadFile(log)
	return string(output), err
}

func (d *demo) showKubectl(ctx context.Context, args ...string) error {
	if err := d.prompt(args...); err != nil {
		return err
	}
	output, err := d.kubectl(ctx, args...)
	for line := range strings.Lines(output) {
		d.page.Fold(screen.Plain.Of(line))
	}
	return errors.Join(err, d.page.Print())
}

// showEvents shows kubectl's own table, with its last column folded.
func (d *demo) showEvents(ctx context.Context, node string) error {
	selector, columns := "source=sluice,involvedObject.name="+node, "custom-columns=REASON:.reason,MESSAGE:.message"
	if err := d.prompt("get events -o", columns, `\`); err != nil {
		return err
	}
	d.page.Line(screen.Green.Of("    --field-selector " + selector))
	output, err := d.kubectl(ctx, "get", "events", "-o", columns, "--field-selector", selector)
	indent := strings.Index(output, "MESSAGE")
	for line := range strings.Lines(output) {
		cut := min(max(indent, 0), len(line))
		d.page.Fold(screen.Cyan.Of(line[:cut]), screen.Plain.Of(strings.TrimSpace(line[cut:])))
	}
	return errors.Join(err, d.page.Print())
}

// sluice runs the plugin's own code.
func (d *demo) sluice(ctx context.Context, out io.Writer, args ...string) error {
	args = append(slices.Clone(args), "--kubeconfig", d.home.Kubeconfig())
	if i := slices.Index(args, "-f"); i >= 0 {
		args[i+1] = filepath.Join(d.home.Run(), args[i+1])
	}
	var failure strings.Builder
	if cli.Run(ctx, args, cli.Streams{Out: out, Err: &failure, PipeWidth: width}) == cli.ExitError {
		return fmt.Errorf("kubectl sluice %s: %s", args[0], strings.TrimSpace(failure.String()))
	}
	return nil
}

func (d *demo) showSluice(ctx context.Context, args ...string) error {
	if err := d.prompt(append([]string{"sluice"}, args...)...); err != nil {
		return err
	}
	return d.sluice(ctx, d.page.Out, args...)
}

func (d *demo) askSluice(ctx context.Context, answer any, args ...string) error {
	var out bytes.Buffer
	if err := d.sluice(ctx, &out, append(args, "-o", "json")...); err != nil {
		return err
	}
	return json.Unmarshal(out.Bytes(), answer)
}

// watchUntil shows status --watch, and interrupts it once done is true.
func (d *demo) watchUntil(ctx context.Context, done func() bool) error {
	waiting, stop := context.WithCancel(ctx)
	defer stop()
	watch := lab.Go(ctx, func(ctx context.Context) error {
		defer stop()
		return d.showSluice(ctx, "status", "--watch")
	})
	if err := d.await(waiting, "the rollout to pass the blocked node", done); err != nil {
		return errors.Join(err, watch.Stop())
	}
	// The watch has caches of its own, and its last frame should have caught up.
	time.Sleep(300 * time.Millisecond)
	_ = watch.Stop() // it says only that it was interrupted
	return nil
}
