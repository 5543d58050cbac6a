// Package proc runs child processes that cannot outlive their parent.
//
// Each child leads its own process group, so a terminal's Ctrl-C reaches only
// the parent, which can then stop things in order. The rest of the group is
// killed when the child ends. If the parent dies first, however abruptly, the
// kernel kills the child; that does not extend to the child's own children.
package proc

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Spec describes a child process.
type Spec struct {
	// Name identifies the child in errors. The default is the program's name.
	Name string
	// Command is the program and its arguments.
	Command []string
	// Env is added to the parent's environment.
	Env []string
	// Dir is the working directory. The default is the parent's.
	Dir string
	// LogFile has standard output and error appended to it. Empty discards them.
	LogFile string
}

// Process is a started child. Its methods are safe for concurrent use.
type Process struct {
	name    string
	logFile string
	pid     int
	done    chan struct{}
	err     error // set before done is closed

	// mu keeps signals from being sent once the pid may have been reused.
	mu     sync.Mutex
	exited bool
}

// Start starts a child and returns without waiting for it.
func Start(spec Spec) (*Process, error) {
	if len(spec.Command) == 0 {
		return nil, errors.New("start process: empty command")
	}
	p := &Process{name: spec.Name, logFile: spec.LogFile, done: make(chan struct{})}
	if p.name == "" {
		p.name = filepath.Base(spec.Command[0])
	}
	cmd := exec.Command(spec.Command[0], spec.Command[1:]...)
	cmd.Dir = spec.Dir
	cmd.Env = append(cmd.Environ(), spec.Env...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	if spec.LogFile != "" {
		log, err := openLog(spec.LogFile)
		if err != nil {
			return nil, fmt.Errorf("start %s: %w", p.name, err)
		}
		defer log.Close()
		cmd.Stdout, cmd.Stderr = log, log
	}

	started := make(chan error)
	go p.supervise(cmd, started)
	if err := <-started; err != nil {
		return nil, fmt.Errorf("start %s: %w", p.name, err)
	}
	return p, nil
}

// Run runs a child to its end, killing it if ctx ends first.
func Run(ctx context.Context, spec Spec) error {
	p, err := Start(spec)
	if err != nil {
		return err
	}
	defer p.Kill()
	return p.Wait(ctx)
}

func (p *Process) supervise(cmd *exec.Cmd, started chan<- error) {
	// Pdeathsig fires when the forking thread ends, not the process, and the Go
	// runtime may end any thread that is not locked to a live goroutine.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	if err := cmd.Start(); err != nil {
		started <- err
		return
	}
	p.pid = cmd.Process.Pid
	started <- nil

	// Until it is reaped, the dead child keeps its group's id from being reused.
	for errors.Is(unix.Waitid(unix.P_PID, p.pid, new(unix.Siginfo), unix.WEXITED|unix.WNOWAIT, nil), unix.EINTR) {
	}
	p.mu.Lock()
	_ = syscall.Kill(-p.pid, syscall.SIGKILL) // fails only if the group is empty
	p.exited = true
	p.mu.Unlock()

	if err := cmd.Wait(); err != nil {
		p.err = p.Explain(err)
	}
	close(p.done)
}

// PID returns the child's process id, which is also that of its group.
func (p *Process) PID() int { return p.pid }

// Done is closed once the child has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// Signal signals the child's group. It returns os.ErrProcessDone if the child has ended.
func (p *Process) Signal(sig syscall.Signal) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.exited {
		return os.ErrProcessDone
	}
	return syscall.Kill(-p.pid, sig)
}

// Wait waits for the child to end, or for ctx. An unclean exit gives an error
// that wraps *exec.ExitError and shows the end of the log.
func (p *Process) Wait(ctx context.Context) error {
	select {
	case <-p.done:
		return p.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Kill kills the child's group and waits for the child to end.
func (p *Process) Kill() {
	_ = p.Signal(syscall.SIGKILL) // fails only if it has ended already
	<-p.done
}

// Stop sends SIGTERM, kills the child if it is still there after grace, and
// returns what Wait would.
func (p *Process) Stop(grace time.Duration) error {
	_ = p.Signal(syscall.SIGTERM) // fails only if it has ended already
	select {
	case <-p.done:
	case <-time.After(grace):
		p.Kill()
	}
	return p.err
}

// Explain wraps err with the child's name and the end of its log.
func (p *Process) Explain(err error) error {
	tail := Tail(p.logFile, 20)
	if tail == "" {
		return fmt.Errorf("%s: %w", p.name, err)
	}
	return fmt.Errorf("%s: %w\nend of %s:\n%s", p.name, err, p.logFile, tail)
}
