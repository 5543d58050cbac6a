// Package podresources asks the kubelet which pods it gave which devices.
package podresources

import (
	"context"
	"fmt"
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

// List returns the assignments by device id. It connects anew each time, so a kubelet
// restart needs no handling.
func List(ctx context.Context, socket string) (map[string]Assignment, error) {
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

	assignments := map[string]Assignment{}
	for _, pod := range reply.GetPodResources() {
		for _, container := range pod.GetContainers() {
			for _, devices := range container.GetDevices() {
				for _, id := range devices.GetDeviceIds() {
					assignments[id] = Assignment{Pod: pod.GetNamespace() + "/" + pod.GetName(), Resource: devices.GetResourceName()}
				}
			}
		}
	}
	return assignments, nil
}
