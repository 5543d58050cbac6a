// Command guestd runs inside the guest and executes the commands that tests send it.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/sriov-sluice/sluice/test/vm/guest/internal/wire"
)

func main() {
	log.Fatal("guestd: ", serve())
}

func serve() error {
	bootID, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil {
		return err
	}
	port, err := openPort()
	if err != nil {
		return err
	}
	host := &sender{encoder: json.NewEncoder(port)}
	if err := host.encoder.Encode(wire.Hello{BootID: strings.TrimSpace(string(bootID))}); err != nil {
		return err
	}
	kills := map[uint64]context.CancelFunc{}
	for requests := json.NewDecoder(port); ; {
		var request wire.Request
		if err := requests.Decode(&request); err != nil {
			return err
		}
		if request.Kill {
			if kill, ok := kills[request.ID]; ok {
				kill()
			}
			continue
		}
		ctx, kill := context.WithCancel(context.Background())
		kills[request.ID] = kill
		go func() {
			defer kill()
			status := run(ctx, request.Argv, &output{host, request.ID})
			host.send(wire.Event{ID: request.ID, Exited: true, Status: status})
		}()
	}
}

// openPort waits because the kernel learns of ports only after their driver has loaded.
func openPort() (*os.File, error) {
	for range 600 {
		names, _ := filepath.Glob("/sys/class/virtio-ports/*/name")
		for _, file := range names {
			if name, _ := os.ReadFile(file); strings.TrimSpace(string(name)) == wire.PortName {
				return os.OpenFile("/dev/"+filepath.Base(filepath.Dir(file)), os.O_RDWR, 0)
			}
		}
		time.Sleep(50 * time.Millisecond)
	}
	return nil, errors.New("the serial port never appeared")
}

func run(ctx context.Context, argv []string, out *output) (status int) {
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Stdout, cmd.Stderr = out, out
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	// A daemon that the command left behind may keep the output pipe open.
	cmd.WaitDelay = 5 * time.Second
	if err := cmd.Run(); cmd.ProcessState == nil {
		_, _ = fmt.Fprintln(out, err)
		return 127
	}
	if wait, ok := cmd.ProcessState.Sys().(syscall.WaitStatus); ok && wait.Signaled() {
		return 128 + int(wait.Signal())
	}
	return cmd.ProcessState.ExitCode()
}

type sender struct {
	mu      sync.Mutex
	encoder *json.Encoder
}

func (s *sender) send(event wire.Event) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.encoder.Encode(event); err != nil {
		log.Fatal("guestd: ", err)
	}
}

type output struct {
	host *sender
	id   uint64
}

func (o *output) Write(data []byte) (int, error) {
	o.host.send(wire.Event{ID: o.id, Output: data})
	return len(data), nil
}
