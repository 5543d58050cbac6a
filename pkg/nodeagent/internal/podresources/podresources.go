// Package podresources asks the kubelet which pods it gave which devices.
package podresources

import (
	"context"
	"fmt"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	api "k8s.io/kubelet/pkg/apis/podresources/v1"
)

const (
	timeout      = 5 * time.Second
	throttlePass = 20 * time.Millisecond
	maxReply     = 16 << 20
)

// Assignment is who has a device.
type Assignment struct {
	// Pod is "namespace/name"; the kubelet does not give the UID.
	Pod      string
	Resource string
}

// List returns the assignments by device id. It connects anew each time, so a kubelet restart needs no
// handling. One that has just started answers before it knows its pods, so the answer must have those
// that are running, as "namespace/name".
func List(ctx context.Context, socket string, running []string) (map[string]Assignment, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	conn, err := grpc.NewClient("unix://"+socket, grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxReply)))
	if err != nil {
		return nil, err
	}
	defer conn.Close()

	client := api.NewPodResourcesListerClient(conn)
	reply, err := client.List(ctx, &api.ListPodResourcesRequest{})
	for status.Code(err) == codes.ResourceExhausted { // the kubelet's rate limit
		time.Sleep(throttlePass)
		reply, err = client.List(ctx, &api.ListPodResourcesRequest{})
	}
	if err != nil {
		// The details differ from one attempt to the next, and each new text would be a status write.
		return nil, fmt.Errorf("%s does not answer (%s)", socket, status.Code(err))
	}

	assignments, listed := map[string]Assignment{}, map[string]bool{}
	for _, pod := range reply.GetPodResources() {
		key := pod.GetNamespace() + "/" + pod.GetName()
		listed[key] = true
		for _, container := range pod.GetContainers() {
			for _, devices := range container.GetDevices() {
				for _, id := range devices.GetDeviceIds() {
					assignments[id] = Assignment{Pod: key, Resource: devices.GetResourceName()}
				}
			}
		}
	}
	if slices.ContainsFunc(running, func(pod string) bool { return !listed[pod] }) {
		return nil, fmt.Errorf("%s does not list every running pod yet", socket)
	}
	return assignments, nil
}
