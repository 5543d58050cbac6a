// Package kubelet simulates the kubelet of one Node. It runs no containers, but
// talks to the API server, device plugins and pod-resources clients as the real
// one does, awkward parts included.
package kubelet

import (
	"context"
	"errors"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"
)

// ErrNotRunning is returned by controls used before Ready or after Run has returned.
var ErrNotRunning = errors.New("the simulated kubelet is not running")

// Kubelet holds what outlives a kubelet process: pods and their devices.
// Its methods are safe for concurrent use.
type Kubelet struct {
	cfg           Config
	ready         chan struct{}
	statusChanged chan struct{}

	// lifecycle orders starts and stops. It is taken before mu.
	lifecycle  sync.Mutex
	runCtx     context.Context // nil outside Run
	process    *process        // nil while frozen or off
	poweredOff bool

	// mu is never held during a call to a plugin, the runtime or the API server.
	mu          sync.Mutex
	pods        map[types.UID]podRecord
	resources   map[corev1.ResourceName]*deviceResource
	bootID      string
	bootedAt    time.Time
	notReady    bool
	podsUnknown bool
	readySince  metav1.Time
}

// New returns a kubelet that does nothing until Run.
func New(cfg Config) *Kubelet {
	return &Kubelet{
		cfg:           cfg.withDefaults(),
		ready:         make(chan struct{}),
		statusChanged: make(chan struct{}, 1),
		poweredOff:    true,
		pods:          map[types.UID]podRecord{},
		resources:     map[corev1.ResourceName]*deviceResource{},
	}
}

// Run registers the Node and serves until ctx ends, when it returns nil. It
// leaves the Node and its pods as they are. Call it once.
func (k *Kubelet) Run(ctx context.Context) error {
	if k.cfg.Client == nil || k.cfg.NodeName == "" || k.cfg.Dir == "" {
		return errors.New("simulated kubelet: Client, NodeName and Dir are required")
	}
	k.lifecycle.Lock()
	k.runCtx = ctx
	err := k.start()
	if err == nil {
		select {
		case <-k.process.synced:
			close(k.ready)
		case <-ctx.Done():
		}
		k.lifecycle.Unlock()
		<-ctx.Done()
		k.lifecycle.Lock()
	}
	defer k.lifecycle.Unlock()
	k.stop()
	k.runCtx = nil
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// Ready is closed once the Node exists, both sockets are served and pods are watched.
func (k *Kubelet) Ready() <-chan struct{} { return k.ready }

// Restart restarts the kubelet process. Pods keep running on their devices.
// Every socket in the plugin directory is removed, and each resource counts 0
// until its plugin registers again.
func (k *Kubelet) Restart() error {
	return k.control(func() error {
		k.stop()
		return k.start()
	})
}

// Freeze kills the kubelet process. Its sockets stay but refuse connections,
// no status is written, and pods neither start nor stop.
func (k *Kubelet) Freeze() error {
	return k.control(func() error {
		k.stop()
		return nil
	})
}

// Thaw ends a Freeze. To plugins it looks like a Restart.
func (k *Kubelet) Thaw() error { return k.control(k.start) }

// PowerOff is Freeze, and also stops every pod through the Runtime.
func (k *Kubelet) PowerOff() error {
	return k.control(func() error {
		k.stop()
		k.poweredOff = true
		k.interruptPods()
		return nil
	})
}

// PowerOn ends a PowerOff with a new boot id. Pods start again, except those
// whose devices are not healthy within Config.BootGrace: they fail admission.
func (k *Kubelet) PowerOn() error { return k.control(k.start) }

// Reboot is PowerOff followed by PowerOn.
func (k *Kubelet) Reboot() error {
	if err := k.PowerOff(); err != nil {
		return err
	}
	return k.PowerOn()
}

// SetNodeReady sets the Ready condition that the kubelet reports.
func (k *Kubelet) SetNodeReady(ready bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.notReady == ready {
		k.notReady, k.readySince = !ready, metav1.Now()
		k.noteStatusChange()
	}
}

// SetPodsUnknown has the pod-resources API list no pod, as a real kubelet's does just after it starts.
func (k *Kubelet) SetPodsUnknown(unknown bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.podsUnknown = unknown
}

func (k *Kubelet) control(action func() error) error {
	k.lifecycle.Lock()
	defer k.lifecycle.Unlock()
	if k.runCtx == nil {
		return ErrNotRunning
	}
	return action()
}

// start needs the lifecycle lock.
func (k *Kubelet) start() (err error) {
	if k.process != nil {
		return nil
	}
	if k.poweredOff {
		k.poweredOff = false
		k.mu.Lock()
		k.bootID, k.bootedAt, k.readySince = string(uuid.NewUUID()), time.Now(), metav1.Now()
		k.mu.Unlock()
	}
	k.process, err = startProcess(k.runCtx, k)
	return err
}

// stop needs the lifecycle lock.
func (k *Kubelet) stop() {
	if k.process == nil {
		return
	}
	k.process.end()
	k.process = nil

	// The real kubelet recovers only the resources' names from its checkpoint.
	k.mu.Lock()
	defer k.mu.Unlock()
	for name := range k.resources {
		k.resources[name] = &deviceResource{}
	}
}

func (k *Kubelet) noteStatusChange() {
	select {
	case k.statusChanged <- struct{}{}:
	default:
	}
}
