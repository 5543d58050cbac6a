package guest

import (
	"context"
	"embed"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"

	"github.com/sriov-sluice/sluice/hack/image/ociarchive"
	"github.com/sriov-sluice/sluice/test/lab/controlplane"
	"github.com/sriov-sluice/sluice/test/lab/kubebin"
)

// WorkloadImage is on every node. Its entrypoint is cmd/workload; nodefiles/containerd.toml
// names it as the sandbox image.
const WorkloadImage = "sluice.test/workload:v1"

//go:embed nodefiles
var nodeFiles embed.FS

// NodeOptions configure the guest's Node.
type NodeOptions struct {
	// Name is the Node's name and the guest's host name.
	Name string
	// Labels are added to the Node.
	Labels map[string]string
	// Config is an administrator's access, from the host, to the API server at Options.APIServerPort.
	Config *rest.Config
	// Images are archives to import besides WorkloadImage. Nothing can be pulled.
	Images []string
}

// StartNode runs containerd and the kubelet in the guest, now and after every reboot, and returns
// once the Node is ready for pods. Call it once.
//
// Pods reach the API server at its in-cluster address. A pod with its own network namespace gets an
// eth0, and the netdevice VFs allocated to it as net1, net2 and so on.
func (g *Guest) StartNode(t testing.TB, options NodeOptions) {
	t.Helper()
	if options.Name == "" || options.Config == nil || g.options.APIServerPort == 0 {
		t.Fatal("a node needs a Name, a Config, and a guest booted with an APIServerPort")
	}
	client, err := kubernetes.NewForConfig(options.Config)
	check(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), 2*patience)
	defer cancel()

	check(t, g.stageConfig(ctx, client, options))
	check(t, g.stagePrograms(ctx, options.Images))
	g.Shell(t, fmt.Sprintf("sh %[1]s/install.sh %[1]s; /etc/rc.local", path.Join(ShareMount, ownDir, "node")))

	nodes := client.CoreV1().Nodes()
	var last string
	if err := poll(ctx, func() bool {
		node, err := nodes.Get(ctx, options.Name, metav1.GetOptions{})
		if err != nil {
			last = err.Error()
			return false
		}
		last = fmt.Sprintf("taints %v, conditions %v", node.Spec.Taints, node.Status.Conditions)
		return acceptsPods(node)
	}); err != nil {
		t.Fatalf("node %s did not become ready: %s", options.Name, last)
	}
	// Not through the kubelet, which refuses to set labels such as a role.
	check(t, retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		node, err := nodes.Get(ctx, options.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		maps.Copy(node.Labels, options.Labels)
		_, err = nodes.Update(ctx, node, metav1.UpdateOptions{})
		return err
	}))
}

// RestartKubelet kills the kubelet and returns once its successor has reopened the socket that
// device plugins register on.
func (g *Guest) RestartKubelet(t testing.TB) {
	t.Helper()
	g.Shell(t, `touch /run/kubelet.killed
		kill -KILL "$(cat /run/kubelet.pid)"
		until [ /var/lib/kubelet/device-plugins/kubelet.sock -nt /run/kubelet.killed ]; do sleep 0.5; done`)
}

// stageConfig puts the node's configuration in the share, for install.sh.
func (g *Guest) stageConfig(ctx context.Context, client kubernetes.Interface, options NodeOptions) error {
	files, err := fs.Sub(nodeFiles, "nodefiles")
	if err != nil {
		return err
	}
	if err := os.CopyFS(g.own("node"), files); err != nil {
		return err
	}
	config := rest.CopyConfig(options.Config)
	config.Host = "https://" + apiServerAddress
	if err := controlplane.WriteKubeconfig(g.own("node", "kubeconfig"), config); err != nil {
		return err
	}
	var service *corev1.Service
	if poll(ctx, func() bool {
		service, err = client.CoreV1().Services(metav1.NamespaceDefault).Get(ctx, "kubernetes", metav1.GetOptions{})
		return err == nil
	}) != nil {
		return fmt.Errorf("finding the API server's Service: %w", err)
	}
	env := fmt.Sprintf("NODE_NAME=%s\nSERVICE_IP=%s\nAPI_SERVER=%s\nSHARED=%s\n",
		options.Name, service.Spec.ClusterIP, apiServerAddress, path.Join(ShareMount, ownDir))
	return os.WriteFile(g.own("node", "node.env"), []byte(env), 0o600)
}

// stagePrograms puts the kubelet and the images in the share.
func (g *Guest) stagePrograms(ctx context.Context, images []string) error {
	binaries, err := kubebin.Find(ctx, kubebin.Options{Kubelet: true, Progress: os.Stderr})
	if err != nil {
		return err
	}
	if err := copyFile(binaries.Kubelet, g.own("node", "kubelet")); err != nil {
		return err
	}
	for i, image := range images {
		if err := copyFile(image, g.own("node", fmt.Sprintf("image%d.tar", i))); err != nil {
			return err
		}
	}
	return ociarchive.Image{
		Tag:        WorkloadImage,
		Arch:       "amd64",
		Binaries:   []string{g.own("workload")},
		Entrypoint: []string{"/usr/bin/workload"},
	}.WriteFile(g.own("node", "workload.tar"))
}

func acceptsPods(node *corev1.Node) bool {
	return len(node.Spec.Taints) == 0 && slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}

func poll(ctx context.Context, done func() bool) error {
	return wait.PollUntilContextTimeout(ctx, 250*time.Millisecond, patience, true,
		func(context.Context) (bool, error) { return done(), nil })
}

func copyFile(from, to string) error {
	data, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	return os.WriteFile(to, data, 0o600)
}
