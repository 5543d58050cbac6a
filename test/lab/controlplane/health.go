package controlplane

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// startTimeout is generous because parallel tests can starve a small machine.
	startTimeout  = 3 * time.Minute
	probeInterval = 25 * time.Millisecond
)

// ErrStopped is what Err returns after Stop.
var ErrStopped = errors.New("the control plane has been stopped")

// Err returns nil while every component runs. Otherwise it names those that
// ended and shows the end of their logs.
func (cp *ControlPlane) Err() error {
	cp.mu.Lock()
	defer cp.mu.Unlock()
	if cp.stopped {
		return ErrStopped
	}
	var failures []error
	for _, p := range cp.processes {
		select {
		case <-p.Done():
			err := p.Wait(context.Background())
			if err == nil {
				err = p.Explain(errors.New("exited"))
			}
			failures = append(failures, err)
		default:
		}
	}
	return errors.Join(failures...)
}

// await probes a component until it is ready, and gives up as soon as any has ended.
func (cp *ControlPlane) await(ctx context.Context, name string, probe func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for {
		notReady := probe(ctx)
		if err := cp.Err(); err != nil || notReady == nil {
			return err
		}
		select {
		case <-time.After(probeInterval):
		case <-ctx.Done():
			if errors.Is(ctx.Err(), context.Canceled) {
				return ctx.Err()
			}
			cp.mu.Lock()
			p := cp.processes[name]
			cp.mu.Unlock()
			return p.Explain(fmt.Errorf("not ready (%w): %w", notReady, ctx.Err()))
		}
	}
}

func (cp *ControlPlane) etcdListening(ctx context.Context) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", cp.etcdPort.address())
	if err != nil {
		return err
	}
	return conn.Close()
}

func (cp *ControlPlane) apiServerReady(ctx context.Context) error {
	if err := cp.Client.CoreV1().RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Error(); err != nil {
		return err
	}
	// Readiness does not cover the creation of the system namespaces.
	for _, name := range []string{metav1.NamespaceDefault, "kube-node-lease"} {
		if _, err := cp.Client.CoreV1().Namespaces().Get(ctx, name, metav1.GetOptions{}); err != nil {
			return err
		}
	}
	return nil
}

// controllersWorking looks for a result, as the controller manager has no port to ask.
func (cp *ControlPlane) controllersWorking(ctx context.Context) error {
	_, err := cp.Client.CoreV1().ServiceAccounts(metav1.NamespaceDefault).Get(ctx, "default", metav1.GetOptions{})
	return err
}
