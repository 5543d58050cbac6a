//go:build vm

package guest_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/sriov-sluice/sluice/test/lab/controlplane"
	"github.com/sriov-sluice/sluice/test/lab/labtest"
	"github.com/sriov-sluice/sluice/test/vm/guest"
)

const (
	nodeName = "guest"
	firstVF  = "0000:01:10.0"
)

// TestGuest takes one guest through everything that the product's tests rely on.
func TestGuest(t *testing.T) {
	last := time.Now()
	done := func(step string) {
		t.Helper()
		t.Logf("%s: %.1fs", step, time.Since(last).Seconds())
		last = time.Now()
	}
	cp := labtest.StartControlPlane(t, controlplane.Options{ExtraIPs: []net.IP{net.ParseIP(guest.APIServerIP)}})
	done("control plane")
	g := guest.Boot(t, guest.Options{APIServerPort: cp.Port})
	done("boot")
	checkCommands(t, g)
	checkCards(t, g)
	done("commands and VFs")
	g.StartNode(t, guest.NodeOptions{Name: nodeName, Labels: map[string]string{"lab": "vm"}, Config: cp.RESTConfig()})
	done("node")
	checkPodGetsVF(t, cp, g)
	done("pod with a VF, started and ended")
	g.RestartKubelet(t)
	done("kubelet restart")

	first := g.BootID()
	expect(t, g, "ls /sys/kernel/iommu_groups", "")
	create(t, cp, rebooter())
	rebooting, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	if err := g.WaitBoot(rebooting, 2); err != nil {
		logs, _ := g.PodLogs(metav1.NamespaceDefault, "rebooter")
		t.Fatalf("%v\n%s", err, logs)
	}
	done("update-grub and reboot from a pod")
	if g.BootID() == first || g.Boots() != 2 {
		t.Errorf("after a reboot: %d boots, id %s, first id %s", g.Boots(), g.BootID(), first)
	}
	expect(t, g, "grep -o 'intel_iommu=on iommu=pt' /proc/cmdline", "intel_iommu=on iommu=pt")
	checkVFIO(t, g)
	done("vfio")

	pod := workload("host-network")
	pod.Spec.HostNetwork = true
	create(t, cp, pod)
	if seen := g.PodReport(t, pod.Namespace, pod.Name); seen.Interfaces[guest.PF1].PCIAddress != guest.PF1Address {
		t.Errorf("a pod on the host's network saw %+v", seen.Interfaces)
	}
	done("first pod after the reboot")
}

func checkCommands(t *testing.T, g *guest.Guest) {
	sleeper := g.Start("sleep", "1000")
	var exit *guest.ExitError
	output, err := g.Run(t.Context(), "sh", "-c", "echo out; echo err >&2; exit 3")
	if !errors.As(err, &exit) || exit.Status != 3 || output != "out\nerr\n" {
		t.Errorf("got %q, %v; want both streams and status 3", output, err)
	}
	if err := sleeper.Kill(); err != nil {
		t.Error(err)
	}
}

func checkCards(t *testing.T, g *guest.Guest) {
	for name, address := range map[string]string{guest.PF1: guest.PF1Address, guest.PF2: guest.PF2Address} {
		expect(t, g, fmt.Sprintf("cd /sys/bus/pci/devices/%s; ls net; cat device sriov_totalvfs", address), name+"\n0x10c9\n7")
	}
	expect(t, g, fmt.Sprintf(`ip link set %[1]s up
		echo 2 >/sys/class/net/%[1]s/device/sriov_numvfs
		basename "$(readlink /sys/bus/pci/devices/%[2]s/driver)"`, guest.PF1, firstVF), "igbvf")
}

// checkPodGetsVF writes the allocation into the kubelet's checkpoint, for want of a device plugin.
func checkPodGetsVF(t *testing.T, cp *controlplane.ControlPlane, g *guest.Guest) {
	const checkpoint = "/var/lib/kubelet/device-plugins/kubelet_internal_checkpoint"
	pods := cp.Client.CoreV1().Pods(metav1.NamespaceDefault)
	pod := workload("with-vf")
	pod.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "allocation"}}
	pod = create(t, cp, pod)
	g.Shell(t, fmt.Sprintf(`echo '{"Data":{"PodDeviceEntries":[{"PodUID":%q,"DeviceIDs":{"-1":[%q]}}]}}' >%s`,
		pod.UID, firstVF, checkpoint))
	ungate := []byte(`{"spec":{"schedulingGates":null}}`)
	if _, err := pods.Patch(t.Context(), pod.Name, types.MergePatchType, ungate, metav1.PatchOptions{}); err != nil {
		t.Fatal(err)
	}
	if seen := g.PodReport(t, pod.Namespace, pod.Name); seen.Interfaces["net1"].PCIAddress != firstVF {
		t.Errorf("the pod saw %+v, want %s as net1", seen.Interfaces, firstVF)
	}
	onHost := "ls /sys/bus/pci/devices/" + firstVF + "/net"
	expect(t, g, "rm "+checkpoint+"; "+onHost, "")

	if err := pods.Delete(t.Context(), pod.Name, metav1.DeleteOptions{}); err != nil {
		t.Fatal(err)
	}
	g.Shell(t, fmt.Sprintf(`until [ -n "$(%s)" ]; do sleep 0.5; done`, onHost))
}

func checkVFIO(t *testing.T, g *guest.Guest) {
	g.Shell(t, fmt.Sprintf(`echo 1 >/sys/class/net/%s/device/sriov_numvfs
		modprobe -a vfio-pci rdma_rxe tun vhost_net
		cd /sys/bus/pci/devices/%[2]s
		echo vfio-pci >driver_override
		echo %[2]s >driver/unbind
		echo %[2]s >/sys/bus/pci/drivers_probe`, guest.PF1, firstVF))
	holder := g.HoldVFIO(t, firstVF)
	if output, err := g.Run(t.Context(), guest.WorkloadPath, "-hold", firstVF); !strings.Contains(output, "busy") {
		t.Errorf("opening a held device: %q, %v; want it to be busy", output, err)
	}
	if err := holder.Kill(); err != nil {
		t.Fatal(err)
	}
	g.HoldVFIO(t, firstVF)
}

func workload(name string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name},
		Spec: corev1.PodSpec{
			NodeSelector: map[string]string{"lab": "vm"},
			Containers:   []corev1.Container{{Name: "main", Image: guest.WorkloadImage, Args: []string{"-api"}}},
		},
	}
}

// rebooter changes the kernel's arguments as the agent does, chrooted into the host.
func rebooter() *corev1.Pod {
	pod := workload("rebooter")
	pod.Spec.RestartPolicy = corev1.RestartPolicyNever
	pod.Spec.Volumes = []corev1.Volume{{
		Name: "host", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/"}},
	}}
	container := &pod.Spec.Containers[0]
	container.SecurityContext = &corev1.SecurityContext{Privileged: new(true)}
	container.VolumeMounts = []corev1.VolumeMount{{Name: "host", MountPath: "/host"}}
	container.Command = []string{"/host/usr/bin/busybox", "chroot", "/host", "/bin/sh", "-ec"}
	container.Args = []string{`mkdir -p /etc/default/grub.d
		echo 'GRUB_CMDLINE_LINUX="$GRUB_CMDLINE_LINUX intel_iommu=on iommu=pt"' >/etc/default/grub.d/99-test.cfg
		update-grub
		reboot`}
	return pod
}

func create(t *testing.T, cp *controlplane.ControlPlane, pod *corev1.Pod) *corev1.Pod {
	t.Helper()
	pod, err := cp.Client.CoreV1().Pods(pod.Namespace).Create(t.Context(), pod, metav1.CreateOptions{})
	if err != nil {
		t.Fatal(err)
	}
	return pod
}

func expect(t *testing.T, g *guest.Guest, script, want string) {
	t.Helper()
	if got := g.Shell(t, script); got != want {
		t.Errorf("%s: got %q, want %q", script, got, want)
	}
}
