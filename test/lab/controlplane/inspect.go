package controlplane

import (
	"context"
	"strconv"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

const witnessName = "kube-apiserver-witness"

// EtcdEndpoint is where the API server's etcd listens.
func (cp *ControlPlane) EtcdEndpoint() string { return "http://" + cp.etcdPort.address() }

// ServerPIDs returns the process ids of the API server and of etcd.
func (cp *ControlPlane) ServerPIDs() []int {
	cp.mu.Lock()
	defer cp.mu.Unlock()
	return []int{cp.processes[apiServerName].PID(), cp.processes[etcdName].PID()}
}

// StartWitness starts a second API server on the same etcd, and returns an administrator's connection
// to it. It has no watch cache and RestartAPIServer leaves it alone, so its watches miss no write.
// Call stop before Stop.
func (cp *ControlPlane) StartWitness(ctx context.Context) (config *rest.Config, stop func(), err error) {
	port, err := reservePort()
	if err != nil {
		return nil, nil, err
	}
	stop = func() {
		cp.mu.Lock()
		defer cp.mu.Unlock()
		if p := cp.processes[witnessName]; p != nil {
			p.Kill()
			delete(cp.processes, witnessName)
		}
		port.release()
	}
	config = cp.RESTConfig()
	config.Host = "https://" + port.address()
	spec := cp.apiServerSpec()
	spec.Name, spec.Command = witnessName, append(spec.Command, "--secure-port="+strconv.Itoa(port.number), "--watch-cache=false")

	client, err := kubernetes.NewForConfig(config)
	if err == nil {
		err = cp.launch(spec)
	}
	if err == nil {
		err = cp.await(ctx, witnessName, func(ctx context.Context) error {
			return client.CoreV1().RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Error()
		})
	}
	if err != nil {
		stop()
		return nil, nil, err
	}
	return config, stop, nil
}
