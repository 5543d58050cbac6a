package proc

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

const parentEnv = "PROC_TEST_PARENT"

// TestMain doubles as a parent that starts a child, prints its pid and never cleans up.
func TestMain(m *testing.M) {
	if os.Getenv(parentEnv) == "" {
		os.Exit(m.Run())
	}
	child, err := Start(Spec{Command: []string{"sleep", "60"}})
	if err != nil {
		panic(err)
	}
	fmt.Println(child.PID())
	<-child.Done()
}

func start(t *testing.T, spec Spec) *Process {
	t.Helper()
	spec.LogFile = filepath.Join(t.TempDir(), "logs", "child.log")
	p, err := Start(spec)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Kill)
	return p
}

func shell(script string) Spec { return Spec{Command: []string{"sh", "-c", script}} }

func eventually(t *testing.T, what string, ok func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !ok(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting for %s", what)
		}
	}
}

func printedPID(t *testing.T, p *Process) (pid int) {
	t.Helper()
	eventually(t, "a pid in the log", func() bool {
		var err error
		pid, err = strconv.Atoi(Tail(p.logFile, 1))
		return err == nil
	})
	return pid
}

// running counts a zombie as ended: in a container nobody may reap orphans.
func running(pid int) bool {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return err == nil && !strings.Contains(string(stat), ") Z ")
}

func TestChildDiesWithParent(t *testing.T) {
	for _, sig := range []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM} {
		t.Run(sig.String(), func(t *testing.T) {
			parent := start(t, Spec{Command: os.Args[:1], Env: []string{parentEnv + "=1"}})
			child := printedPID(t, parent)
			if group, err := syscall.Getpgid(child); err != nil || group != child {
				t.Fatalf("child %d is in group %d (%v), want its own", child, group, err)
			}
			if err := parent.Signal(sig); err != nil {
				t.Fatal(err)
			}
			eventually(t, "the child to die", func() bool { return !running(child) })
		})
	}
}

func TestChildOutlivesTheThreadThatAskedForIt(t *testing.T) {
	started := make(chan *Process)
	go func() {
		runtime.LockOSThread() // never unlocked, so the thread ends with the goroutine
		p, err := Start(Spec{Command: []string{"sleep", "0.3"}})
		if err != nil {
			t.Error(err)
		}
		started <- p
	}()
	if p := <-started; p != nil {
		if err := p.Wait(t.Context()); err != nil {
			t.Error(err)
		}
	}
}

func TestGroupEndsWithChild(t *testing.T) {
	grandchild := printedPID(t, start(t, shell("sleep 60 & echo $!")))
	eventually(t, "the grandchild to die", func() bool { return !running(grandchild) })
}

func TestStop(t *testing.T) {
	polite := start(t, shell("trap 'exit 0' TERM; echo $$; while :; do sleep 0.05; done"))
	printedPID(t, polite)
	if err := polite.Stop(time.Minute); err != nil {
		t.Errorf("clean exit gave %v", err)
	}
	if err := polite.Signal(syscall.SIGTERM); !errors.Is(err, os.ErrProcessDone) {
		t.Errorf("signal after exit gave %v", err)
	}

	stubborn := start(t, shell("trap '' TERM; echo $$; sleep 60"))
	printedPID(t, stubborn)
	if err := stubborn.Stop(10 * time.Millisecond); err == nil || !strings.Contains(err.Error(), "killed") {
		t.Errorf("ignoring SIGTERM gave %v, want a kill", err)
	}
}

func TestFailureShowsEndOfLog(t *testing.T) {
	err := start(t, shell("echo first; seq 100; echo cause >&2; exit 3")).Wait(t.Context())
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != 3 {
		t.Fatalf("got %v, want exit status 3", err)
	}
	if text := err.Error(); !strings.HasSuffix(text, "100\ncause") || strings.Contains(text, "first") {
		t.Errorf("want only the last lines, got %q", text)
	}
}

func TestRunKillsOnCancel(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if err := Run(ctx, Spec{Command: []string{"sleep", "3600"}}); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v, want the context's error", err)
	}
}

func TestStartRejectsBadCommands(t *testing.T) {
	for _, command := range [][]string{nil, {filepath.Join(t.TempDir(), "absent")}} {
		if _, err := Start(Spec{Command: command}); err == nil {
			t.Errorf("started %q", command)
		}
	}
}
