package main

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
)

const (
	maxNodes = 99999
	// A transaction stays within etcd's limits.
	maxBatchOps, maxBatchBytes = 128, 512 << 10
)

// nodeName has a fixed length, so that one name can replace another in stored objects.
func nodeName(i int) string { return fmt.Sprintf("node-%05d", i) }

// clone grows a cluster of the first few nodes to total, by copying in etcd each object that is named
// after one of them. The originals went through the API server, so the copies have all its defaults and
// managed fields; but sending 50,000 pods that way would take longer than the workload.
func (r *rig) clone(ctx context.Context, originals, total int) error {
	etcd, err := clientv3.New(clientv3.Config{Endpoints: []string{r.EtcdEndpoint()}, Context: ctx, Logger: zap.NewNop()})
	if err != nil {
		return err
	}
	defer etcd.Close()
	stored, err := etcd.Get(ctx, "/registry/", clientv3.WithPrefix())
	if err != nil {
		return err
	}
	var batch []clientv3.Op
	size := 0
	flush := func() error {
		_, err := etcd.Txn(ctx).Then(batch...).Commit()
		batch, size = nil, 0
		return err
	}
	uids := regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)
	for original := range originals {
		objects, ids := map[string]string{}, map[string]bool{}
		for _, kv := range stored.Kvs {
			if key := string(kv.Key); strings.Contains(key, "/"+nodeName(original)) {
				objects[key] = string(kv.Value)
				for _, id := range uids.FindAllString(objects[key], -1) {
					ids[id] = true
				}
			}
		}
		for i := original + originals; i < total; i += originals {
			pairs := []string{nodeName(original), nodeName(i)}
			for id := range ids {
				pairs = append(pairs, id, string(uuid.NewUUID()))
			}
			renamer := strings.NewReplacer(pairs...)
			for key, value := range objects {
				batch, size = append(batch, clientv3.OpPut(renamer.Replace(key), renamer.Replace(value))), size+len(value)
				if len(batch) == maxBatchOps || size > maxBatchBytes {
					if err := flush(); err != nil {
						return err
					}
				}
			}
		}
	}
	if err := flush(); err != nil {
		return err
	}
	// A consistent list is answered only once the API server's cache has caught up.
	return until(ctx, 100*time.Millisecond, func() (bool, error) {
		_, err := r.Kube.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + nodeName(total-1)})
		return err == nil, r.Err()
	})
}
