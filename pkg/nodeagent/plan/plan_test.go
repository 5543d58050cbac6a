package plan

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	sriovv1 "github.com/sriov-sluice/sluice/pkg/apis/sriovnetwork/v1"
	"github.com/sriov-sluice/sluice/pkg/nic"
	"github.com/sriov-sluice/sluice/pkg/protocol/workload"
)

const address = "0000:01:00.0"

type (
	status = sriovv1.SriovNetworkNodeStateStatus
	edit   = func(*sriovv1.InterfaceStatus)
)

// config has one VF for each word: "vfio", "rdma", "net", or an MTU.
func config(vfs string) *sriovv1.Interface {
	want := &sriovv1.Interface{PciAddress: address}
	for i, word := range strings.Fields(vfs) {
		group := sriovv1.VfGroup{ResourceName: "r", VfRange: fmt.Sprintf("%d-%d", i, i), IsRdma: word == "rdma"}
		if word == "vfio" {
			group.DeviceType = sriovv1.DeviceTypeVFIO
		}
		_, _ = fmt.Sscan(word, &group.Mtu) // the other words leave it 0
		want.NumVfs++
		want.Mtu = max(want.Mtu, group.Mtu)
		want.VfGroups = append(want.VfGroups, group)
	}
	return want
}

func external(want *sriovv1.Interface) *sriovv1.Interface {
	want.ExternallyManaged = true
	return want
}

// converged is a PF that has last as its last good configuration, and then the edits. With nil it was never configured.
func converged(last *sriovv1.Interface, edits ...edit) sriovv1.InterfaceStatus {
	pf := sriovv1.InterfaceStatus{PciAddress: address, Name: "pf", Mtu: 1500, TotalVfs: 8, IOMMU: true, LinkAdminState: sriovv1.LinkUp}
	if last != nil {
		pf.Record = &sriovv1.InterfaceRecord{Applied: last, InitialMtu: 1500}
		pf.NumVfs = last.NumVfs
		pf.Mtu = max(pf.Mtu, last.Mtu)
		pf.UdevRules = []string{sriovv1.UdevRuleSluice}
		for i, group := range last.VfGroups {
			vf := sriovv1.VirtualFunction{VfID: i, PciAddress: fmt.Sprint("vf", i), AdminMac: "set", Driver: nic.DriverVFIO}
			if group.DeviceType != sriovv1.DeviceTypeVFIO {
				vf = sriovv1.VirtualFunction{VfID: i, PciAddress: vf.PciAddress, AdminMac: "set", Driver: "iavf", Name: "eth", Mtu: 1500}
			}
			if group.Mtu > 0 {
				vf.Mtu = group.Mtu
			}
			pf.VFs = append(pf.VFs, vf)
		}
	}
	for _, edit := range edits {
		edit(&pf)
	}
	return pf
}

func count(n int) edit {
	return func(pf *sriovv1.InterfaceStatus) {
		pf.NumVfs = n
		pf.VFs = converged(config(strings.Repeat("net ", n))).VFs
	}
}

func held(vf int) edit {
	return func(pf *sriovv1.InterfaceStatus) {
		pf.VFs[vf].Assigned = "app/pod"
		pf.VFs[vf].Busy = sriovv1.BusyNamespace
		pf.VFs[vf].Name = ""
		pf.VFs[vf].Mtu = 0
	}
}

func vfMTUIs(vf, mtu int) edit              { return func(pf *sriovv1.InterfaceStatus) { pf.VFs[vf].Mtu = mtu } }
func noIOMMU(pf *sriovv1.InterfaceStatus)   { pf.IOMMU = false }
func routed(pf *sriovv1.InterfaceStatus)    { pf.DefaultRoute = true }
func takenOver(pf *sriovv1.InterfaceStatus) { pf.UdevRules = []string{sriovv1.UdevRuleUpstream} }

// brief gives each work as "kind need [VFs to drain]: actions".
func brief(p Plan) []string {
	var lines []string
	if len(p.Kernel.Args) > 0 {
		lines = append(lines, fmt.Sprintf("kernel %s: %s", p.Need, strings.Join(p.Kernel.Args, " ")))
	}
	for _, work := range p.Work {
		lines = append(lines, fmt.Sprintf("%s %s %v: %s", work.Kind, work.Need, work.Drain, briefActions(work.Actions)))
	}
	for _, problem := range p.Problems {
		lines = append(lines, "problem "+problem.Reason)
	}
	for range p.Unknown {
		lines = append(lines, "unknown")
	}
	return lines
}

func briefActions(actions []Action) string {
	var words []string
	for _, action := range actions {
		word := string(action.Op)
		if action.Target.Level == OnVF {
			word += fmt.Sprint("#", action.Target.VF)
		}
		if action.Value > 0 || action.Op == SetNumVFs {
			word += fmt.Sprint("=", action.Value)
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

func TestMake(t *testing.T) {
	for name, test := range map[string]struct {
		pf    sriovv1.InterfaceStatus
		want  *sriovv1.Interface // nil lists the PF as unclaimed
		input func(*Input)
		plan  []string
	}{
		"a converged PF":                           {pf: converged(config("9000 vfio")), want: config("9000 vfio")},
		"a PF that is nobody's":                    {pf: converged(nil, count(2))},
		"a PF taken over lacks only the udev rule": {pf: converged(config("net"), takenOver), want: config("net")},
		"first VFs": {
			pf: converged(nil), want: config("9000 vfio"),
			input: func(in *Input) { in.Status.Host.UnloadedModules = []string{ModuleVFIO, ModuleVhostNet} },
			plan: []string{
				"change nothing []: WriteUdevRule LoadModule SetMTU=9000 SetNumVFs=2 " +
					"BindKernel#0 PinMAC#0 SetVFMTU#0=9000 PinMAC#1 BindVFIO#1",
			},
		},
		"a new RDMA VF restarts with its MAC": {
			pf: converged(nil), want: config("rdma"),
			plan: []string{"change nothing []: WriteUdevRule SetNumVFs=1 BindKernel#0 PinMAC#0 Rebind#0"},
		},
		"another count disturbs every VF": {
			pf: converged(config("net net")), want: config("net"),
			plan: []string{"change drain [0 1]: SetNumVFs=0 SetNumVFs=1 BindKernel#0 PinMAC#0"},
		},
		"another driver disturbs that VF": {
			pf: converged(config("net net"), held(0)), want: config("net vfio"), plan: []string{"change drain [1]: BindVFIO#1"},
		},
		"an MTU that cannot be seen follows the record": {
			pf: converged(config("1400 1400"), held(0), held(1)), want: config("1400 1300"),
			plan: []string{"change drain [1]: SetVFMTU#1=1300"},
		},
		"a reset lowers the MTU last": {
			pf: converged(config("9000")), plan: []string{"change drain [0]: SetNumVFs=0 SetMTU=1500 RemoveUdevRule"},
		},
		"but not under a default route": {
			pf: converged(config("9000"), routed), plan: []string{"change drain [0]: SetNumVFs=0 RemoveUdevRule"},
		},
		"a reset leaves someone else's VFs": {
			pf: converged(external(config("net"))), plan: []string{"change slot []: RemoveUdevRule"},
		},
		"orphaned VFs are repaired, and never reset": {
			pf:    converged(config("1400"), vfMTUIs(0, 1300)),
			input: func(in *Input) { in.Spec = &sriovv1.SriovNetworkNodeStateSpec{Orphaned: []string{address}} },
			plan:  []string{"repair nothing []: SetVFMTU#0=1400"},
		},
		"a narrower range takes a slot": {
			pf: converged(config("net net")), want: config("net net"),
			input: func(in *Input) { in.Spec.Interfaces[0].VfGroups = in.Spec.Interfaces[0].VfGroups[:1] },
			plan:  []string{"change slot []: "},
		},
		"so do the first VFs under a default route": {
			pf: converged(nil, routed), want: config("vfio"),
			plan: []string{"change slot []: WriteUdevRule SetNumVFs=1 PinMAC#0 BindVFIO#0"},
		},
		"but not where no pool counts": {
			pf: converged(nil, routed), want: config("vfio"), input: func(in *Input) { in.NoSlots = true },
			plan: []string{"change nothing []: WriteUdevRule SetNumVFs=1 PinMAC#0 BindVFIO#0"},
		},
		"and never to restore them": {
			pf: converged(config("vfio"), routed, count(0)), want: config("vfio"),
			plan: []string{"restore nothing []: SetNumVFs=1 PinMAC#0 BindVFIO#0"},
		},

		"drift is repaired on free VFs": {
			pf: converged(config("1400 1400"), vfMTUIs(0, 1300), held(1)), want: config("1400 1400"),
			plan: []string{"repair nothing []: SetVFMTU#0=1400"},
		},
		"drift of a whole PF under a pod takes a drain": {
			pf: converged(config("net"), count(2), held(1)), want: config("net"),
			plan: []string{"repair drain [0 1]: SetNumVFs=0 SetNumVFs=1 BindKernel#0 PinMAC#0"},
		},
		"but not while the kubelet is silent": {
			pf: converged(config("net"), count(2)), want: config("net"),
			input: func(in *Input) { in.Status.Host.KubeletError = "silent" }, plan: []string{"unknown"},
		},
		"after a boot the last good configuration returns, and a change still needs its drain": {
			pf: converged(config("net"), count(0)), want: config("vfio"),
			plan: []string{"restore nothing []: SetNumVFs=1 BindKernel#0 PinMAC#0", "change drain [0]: BindVFIO#0"},
		},
		"drift is repaired while a change waits": {
			pf: converged(config("1400 net"), vfMTUIs(0, 1300)), want: config("1400 vfio"),
			plan: []string{"repair nothing []: SetVFMTU#0=1400", "change drain [1]: SetVFMTU#0=1400 BindVFIO#1"},
		},
		"and after it has failed": {
			pf: converged(config("1400 net"), vfMTUIs(0, 1300)), want: config("1400 vfio"),
			input: func(in *Input) { in.Failed = true }, plan: []string{"repair nothing []: SetVFMTU#0=1400"},
		},
		"drift towards the spec is not undone": {
			pf: converged(config("net"), count(2)), want: config("net net"), plan: []string{"change nothing []: "},
		},
		"a PF that has become someone else's is not restored": {
			pf: converged(config("net"), count(0)), want: external(config("net")), plan: []string{"problem CannotBeMet"},
		},
		"a PF whose restore has failed can still be changed": {
			pf: converged(config("net net"), count(0)), want: config("vfio"),
			input: func(in *Input) { in.NoUpkeep = []string{address} },
			plan:  []string{"change slot []: SetNumVFs=1 PinMAC#0 BindVFIO#0"},
		},
		"a spec that has no word on a PF only restores it": {
			pf:    converged(config("vfio"), count(0)),
			input: func(in *Input) { in.Spec.Unclaimed = nil },
			plan:  []string{"restore nothing []: SetNumVFs=1 PinMAC#0 BindVFIO#0", "unknown"},
		},
		"a PF that cannot be read is left alone": {
			pf: converged(config("net"), func(pf *sriovv1.InterfaceStatus) { pf.ReadError = "gone" }), plan: []string{"unknown"},
		},

		"vfio-pci without an IOMMU takes a reboot": {
			pf: converged(config("net"), noIOMMU), want: config("vfio"),
			plan: []string{"kernel reboot: intel_iommu=on iommu=pt", "change reboot [0]: BindVFIO#0"},
		},
		"but not a second one": {
			pf: converged(config("net"), noIOMMU), want: config("vfio"),
			input: func(in *Input) { in.Status.Host.KernelArgs = []string{"intel_iommu=on"} }, plan: []string{"problem CannotBeMet"},
		},
		"rdmaMode takes a reboot": {
			pf: converged(config("net")), want: config("net"),
			input: func(in *Input) { in.Spec.System.RdmaMode = sriovv1.RdmaExclusive },
			plan:  []string{"kernel reboot: ib_core.netns_mode=0"},
		},
		"arguments that a rollback took out go back in, with no reboot": {
			pf: converged(config("net")), want: config("vfio"),
			input: func(in *Input) { in.Status.Host.RevertedKernelArgs = []string{"intel_iommu=on", "iommu=pt"} },
			plan:  []string{"kernel drain: intel_iommu=on iommu=pt", "change drain [0]: BindVFIO#0"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			in := Input{
				Spec: &sriovv1.SriovNetworkNodeStateSpec{Unclaimed: []string{address}},
				Status: &status{
					Interfaces: []sriovv1.InterfaceStatus{test.pf}, System: sriovv1.System{RdmaMode: sriovv1.RdmaShared},
					Host: sriovv1.HostStatus{IntelIOMMU: true, BootTool: "grubby"},
				},
			}
			if test.want != nil {
				in.Spec = &sriovv1.SriovNetworkNodeStateSpec{Interfaces: []sriovv1.Interface{*test.want}}
			}
			if test.input != nil {
				test.input(&in)
			}
			before := in.Status.DeepCopy()
			p := Make(in)
			if diff := cmp.Diff(test.plan, brief(p)); diff != "" {
				t.Errorf("-want +got:\n%s", diff)
			}
			if diff := cmp.Diff(before, in.Status); diff != "" {
				t.Errorf("planning changed its input:\n%s", diff)
			}
			if p.Need == Reboot && slices.ContainsFunc(p.Actions(), func(a Action) bool { return a.Effect != AfterReboot }) {
				t.Errorf("an action does not wait for the reboot: %+v", p.Actions())
			}
		})
	}
}

func TestUndo(t *testing.T) {
	for name, test := range map[string]struct {
		job     Job
		now     sriovv1.InterfaceStatus
		actions string
	}{
		"an MTU falls again, even under a default route": {
			Job{Wanted: config("9000"), Baseline: converged(config("net"), routed), WholePF: true},
			converged(config("9000"), routed), "SetVFMTU#0=1500 SetMTU=1500",
		},
		"a spared VF stays as it is": {
			Job{Wanted: config("vfio vfio"), Baseline: converged(config("net net")), Spared: []int{0}},
			converged(config("vfio vfio")), "BindKernel#1 SetVFMTU#1=1500",
		},
		"a count that the job did not change stays": {
			Job{Wanted: external(config("vfio vfio")), Baseline: converged(external(config("net net")))},
			converged(external(config("net"))), "",
		},
		"first VFs go, with their udev rule": {
			Job{Wanted: config("net"), Baseline: converged(nil), WholePF: true}, converged(config("net")), "SetNumVFs=0 RemoveUdevRule",
		},
	} {
		if got := briefActions(test.job.Undo().Compare(&test.now, nil)); got != test.actions {
			t.Errorf("%s: got %q, want %q", name, got, test.actions)
		}
	}
}

// A failure is latched under a revision, so a new way of computing it would repeat every failed change on upgrade.
func TestARevisionIgnoresNamesAndNeverChanges(t *testing.T) {
	spec := &sriovv1.SriovNetworkNodeStateSpec{Interfaces: []sriovv1.Interface{*config("net")}}
	spec.Interfaces[0].Name = "renamed"
	if got := Revision(spec); got != "2130aa5054741f98" {
		t.Errorf("the revision is %s", got)
	}
}

func TestADrainStillServesWhileItsPodIsGivingUpItsVF(t *testing.T) {
	pod := &workload.Pod{Devices: []workload.Request{{Resource: "r", Count: 1}}}
	pod.Namespace, pod.Name = "app", "pod"
	in := Input{
		Spec:   &sriovv1.SriovNetworkNodeStateSpec{Interfaces: []sriovv1.Interface{*config("1500")}},
		Status: &status{Interfaces: []sriovv1.InterfaceStatus{converged(config("net"), held(0))}},
		Pods:   []*workload.Pod{pod},
	}
	change := Request(in, new(Make(in)))
	stillListed := func(pf *sriovv1.InterfaceStatus) { pf.VFs[0].Assigned = "app/pod" }
	in.Status.Interfaces[0] = converged(config("net"), stillListed)
	if p := Make(in); p.Need != Nothing || len(Holders(in, change)) != 1 || !StillServes(in, &p, change) {
		t.Errorf("the plan is %q, with the holders %v", brief(p), Holders(in, change))
	}
}

func TestADrainForDriftServesUntilEveryoneAgreesThatItsPodIsGone(t *testing.T) {
	pod := &workload.Pod{Devices: []workload.Request{{Resource: "example.com/r", Count: 1}}}
	pod.Namespace, pod.Name = "app", "pod"
	drifted := func(pf *sriovv1.InterfaceStatus) { pf.Mtu = 1500 }
	busy := func(how string) edit { return func(pf *sriovv1.InterfaceStatus) { pf.VFs[0].Busy = how } }
	for name, test := range map[string]struct {
		now    []edit
		pods   []*workload.Pod
		serves bool
	}{
		"only the API server has the pod":  {[]edit{drifted}, []*workload.Pod{pod}, true},
		"only its namespace is left":       {[]edit{drifted, busy(sriovv1.BusyNamespace)}, nil, true},
		"only its open device is left":     {[]edit{drifted, busy(sriovv1.BusyVFIO)}, nil, true},
		"nothing is left":                  {[]edit{drifted}, nil, true},
		"the host has begun to use the VF": {[]edit{drifted, busy(sriovv1.BusyHost)}, nil, false},
		"someone has undone the drift":     {[]edit{busy(sriovv1.BusyNamespace)}, nil, false},
	} {
		in := Input{
			Spec:   &sriovv1.SriovNetworkNodeStateSpec{Interfaces: []sriovv1.Interface{*config("9000")}},
			Status: &status{Interfaces: []sriovv1.InterfaceStatus{converged(config("9000"), drifted, held(0))}},
			Pods:   []*workload.Pod{pod},
		}
		in.Status.Host.ResourcePrefix = "example.com"
		change := Request(in, new(Make(in)))
		in.Status.Interfaces[0] = converged(config("9000"), test.now...)
		in.Pods = test.pods
		if got := StillServes(in, new(Make(in)), change); got != test.serves {
			t.Errorf("%s: the drain serves: %t, want %t", name, got, test.serves)
		}
	}
}

func TestARevertedEditsDrainDoesNotStayForDriftThatNobodyAskedToRepair(t *testing.T) {
	drifted := func(pf *sriovv1.InterfaceStatus) { pf.Mtu, pf.VFs[0].Busy = 1500, sriovv1.BusyNamespace }
	in := Input{
		Spec:   &sriovv1.SriovNetworkNodeStateSpec{Interfaces: []sriovv1.Interface{*config("9000 9000")}},
		Status: &status{Interfaces: []sriovv1.InterfaceStatus{converged(config("9000"), drifted)}},
	}
	change := Request(in, new(Make(in)))
	in.Spec = &sriovv1.SriovNetworkNodeStateSpec{Interfaces: []sriovv1.Interface{*config("9000")}}
	if p := Make(in); StillServes(in, &p, change) {
		t.Errorf("the drain of %v still serves the plan %q", change.PFs, brief(p))
	}
}

// A vfio VF has no interface even when it is free, so the lack of one does not show a holder that could be spared.
func TestFreeVFIOVFsDoNotEndADrainWhoseLastPodIsLeaving(t *testing.T) {
	pod := &workload.Pod{Devices: []workload.Request{{Resource: "r", Count: 1}}}
	pod.Namespace, pod.Name = "app", "pod"
	other := config("vfio")
	other.PciAddress = "other"
	drifted := converged(other)
	drifted.PciAddress = other.PciAddress
	other.Mtu = 9000
	drifted.VFs[0].Assigned = "app/gone"
	in := Input{
		Spec:   &sriovv1.SriovNetworkNodeStateSpec{Interfaces: []sriovv1.Interface{*config("1500"), *other}},
		Status: &status{Interfaces: []sriovv1.InterfaceStatus{converged(config("net"), held(0)), drifted}},
		Pods:   []*workload.Pod{pod},
	}
	change := Request(in, new(Make(in)))
	stillListed := func(pf *sriovv1.InterfaceStatus) { pf.VFs[0].Assigned = "app/pod" }
	in.Status.Interfaces[0] = converged(config("net"), stillListed)
	in.Status.Interfaces[1].VFs[0].Assigned = ""
	if p := Make(in); len(change.PFs) != 2 || !StillServes(in, &p, change) {
		t.Errorf("the drain of %v does not serve the plan %q", change.PFs, brief(p))
	}
}
