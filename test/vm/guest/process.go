package guest

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sriov-sluice/sluice/test/vm/guest/internal/wire"
)

// ErrDown means that the guest was rebooting or stopped before a command could end.
var ErrDown = errors.New("the guest went down")

// ExitError is a command's failure.
type ExitError struct {
	// Status follows the shell: 127 if the command did not start, 128+n if signal n ended it.
	Status int
}

func (e *ExitError) Error() string { return fmt.Sprintf("exit status %d", e.Status) }

// Process is a command started in the guest.
type Process struct {
	session *session
	id      uint64
	argv    []string
	done    chan struct{}
	err     error // set before done is closed

	mu     sync.Mutex
	output strings.Builder
}

// Start runs a command as root in the background. Wait reports a failure to start.
func (g *Guest) Start(command string, args ...string) *Process {
	return g.session().start(append([]string{command}, args...))
}

// Run runs a command as root and returns its standard output and error, interleaved.
// The command is killed if ctx ends first.
func (g *Guest) Run(ctx context.Context, command string, args ...string) (string, error) {
	p := g.Start(command, args...)
	err := p.Wait(ctx)
	if ctx.Err() != nil {
		p.requestKill()
	}
	return p.Output(), err
}

// Shell runs a script with "sh -e" and returns its trimmed output. A failure ends the test.
func (g *Guest) Shell(t testing.TB, script string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	output, err := g.Run(ctx, "sh", "-ec", script)
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return strings.TrimSpace(output)
}

// Wait waits for the process to end. Its error wraps an *ExitError, ErrDown or that of ctx.
func (p *Process) Wait(ctx context.Context) error {
	select {
	case <-p.done:
		return p.err
	case <-ctx.Done():
		return p.describe(ctx.Err())
	}
}

// Kill kills the process and its group, and waits until the process has released what it held.
func (p *Process) Kill() error {
	p.requestKill()
	select {
	case <-p.done:
		return nil
	case <-time.After(patience):
		return p.describe(errors.New("still running after SIGKILL"))
	}
}

// Output returns what the process has printed so far.
func (p *Process) Output() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.String()
}

func (p *Process) requestKill() {
	p.session.send(wire.Request{ID: p.id, Kill: true})
}

func (p *Process) append(output []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.output.Write(output)
}

func (p *Process) finish(err error) {
	if err != nil {
		p.err = p.describe(err)
	}
	close(p.done)
}

func (p *Process) describe(err error) error {
	return fmt.Errorf("%q in the guest: %w", p.argv, err)
}
