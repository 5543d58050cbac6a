package kubelet

import (
	"context"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"google.golang.org/grpc"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	pluginapi "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"
	podresourcesapi "k8s.io/kubelet/pkg/apis/podresources/v1"
)

// process is one life of the kubelet process: what a restart throws away.
type process struct {
	*Kubelet
	ctx     context.Context
	cancel  context.CancelFunc
	workers sync.WaitGroup
	synced  chan struct{} // closed once the pod watch is established
	servers []*grpc.Server
	queue   workqueue.TypedRateLimitingInterface[types.UID]
}

func startProcess(ctx context.Context, k *Kubelet) (*process, error) {
	p := &process{
		Kubelet: k,
		synced:  make(chan struct{}),
		queue: workqueue.NewTypedRateLimitingQueue(
			workqueue.NewTypedItemExponentialFailureRateLimiter[types.UID](20*time.Millisecond, time.Second)),
	}
	p.ctx, p.cancel = context.WithCancel(ctx)
	if err := p.begin(); err != nil {
		p.end()
		return nil, fmt.Errorf("start the kubelet of %s: %w", k.cfg.NodeName, err)
	}
	return p, nil
}

func (p *process) begin() error {
	node, err := p.registerNode()
	if err != nil {
		return err
	}

	// Plugins that see the registration socket may at once ask for pod resources.
	podResources := grpc.NewServer(grpc.WaitForHandlers(true), grpc.UnaryInterceptor(podResourcesRateLimit()))
	podresourcesapi.RegisterPodResourcesListerServer(podResources, &podResourcesServer{kubelet: p.Kubelet})
	if err := p.serve(podResources, p.cfg.PodResourcesSocket()); err != nil {
		return err
	}
	registration := grpc.NewServer(grpc.WaitForHandlers(true))
	pluginapi.RegisterRegistrationServer(registration, &registrationServer{process: p})
	if err := p.serve(registration, p.cfg.RegistrationSocket()); err != nil {
		return err
	}

	p.workers.Go(func() { p.publishStatus(node.Status) })
	p.workers.Go(func() { p.renewLease(node.UID) })
	p.workers.Go(p.runPods)
	return nil
}

func (p *process) end() {
	p.cancel()
	// Handlers start workers, so they must be gone before the wait.
	for _, server := range p.servers {
		server.Stop()
	}
	p.queue.ShutDown()
	p.workers.Wait()
}

// serve first removes every socket beside its own, which is how plugins learn of a restart.
func (p *process) serve(server *grpc.Server, socket string) error {
	p.servers = append(p.servers, server)
	if err := clearSockets(filepath.Dir(socket)); err != nil {
		return err
	}
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: socket, Net: "unix"})
	if err != nil {
		return err
	}
	listener.SetUnlinkOnClose(false) // a dead kubelet leaves its sockets behind
	p.workers.Go(func() { _ = server.Serve(listener) })
	return nil
}

func clearSockets(dir string) error {
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return err
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if entry.Type()&fs.ModeSocket != 0 {
			if err := os.RemoveAll(filepath.Join(dir, entry.Name())); err != nil {
				return err
			}
		}
	}
	return nil
}

// sleep reports whether the process is still alive after d.
func (p *process) sleep(d time.Duration) bool {
	select {
	case <-time.After(d):
		return p.ctx.Err() == nil
	case <-p.ctx.Done():
		return false
	}
}
