package host

import (
	"encoding/json"
	"errors"
	"fmt"

	sriovv1 "github.com/sriov-sluice/sluice/pkg/apis/sriovnetwork/v1"
)

const (
	udevRules = "/etc/udev/rules.d"
	// Where sriov-network-operator keeps the same knowledge.
	upstreamRecords      = "/etc/sriov-operator/pci"
	upstreamInitialState = "/tmp/sno-initial-node-state.json"
	ethernetMTU          = 1500
)

func recordPath(pf string) string { return stateDir + "/pf/" + pf + ".json" }

// LoadRecord returns a PF's record, or nil if it was never configured. Until the agent has
// written its own, sriov-network-operator's stands in.
func LoadRecord(m Machine, pf string) (*sriovv1.InterfaceRecord, error) {
	if record, err := load[sriovv1.InterfaceRecord](m, recordPath(pf)); record != nil || err != nil {
		return record, err
	}
	path := upstreamRecords + "/" + pf
	data, err := readOptional(m, path)
	if data == nil || err != nil {
		return nil, err
	}
	record := &sriovv1.InterfaceRecord{Applied: &sriovv1.Interface{}}
	if err := json.Unmarshal(data, record.Applied); err != nil {
		return nil, damaged(path, err)
	}
	if record.Applied.PciAddress != pf {
		return nil, damaged(path, fmt.Errorf("its pciAddress is %q", record.Applied.PciAddress))
	}
	if initial := upstreamInitialMTU(m, pf); initial < record.Applied.Mtu {
		record.InitialMtu = initial
	}
	return record, nil
}

// upstreamInitialMTU falls back on Ethernet's, as the file is in /tmp and often gone.
func upstreamInitialMTU(m Machine, pf string) int {
	var state sriovv1.SriovNetworkNodeState
	if data, err := m.ReadFile(upstreamInitialState); err == nil && json.Unmarshal(data, &state) == nil {
		for _, found := range state.Status.Interfaces {
			if found.PciAddress == pf && found.Mtu > 0 {
				return found.Mtu
			}
		}
	}
	return ethernetMTU
}

// SaveRecord stores a PF's record.
func SaveRecord(m Machine, pf string, record *sriovv1.InterfaceRecord) error {
	return save(m, recordPath(pf), record)
}

// ForgetPF removes everything that marks a PF as managed. The agent's own record goes last,
// so that an interruption leaves work to be finished.
func ForgetPF(m Machine, pf string) error {
	for _, path := range []string{
		rulePath(pf),
		udevRules + "/10-nm-disable-" + pf + ".rules",
		upstreamRecords + "/" + pf,
		recordPath(pf),
	} {
		if err := ensureAbsent(m, path); err != nil {
			return err
		}
	}
	return nil
}

func rulePath(pf string) string { return udevRules + "/10-sluice-" + pf + ".rules" }

// ShieldVFs keeps NetworkManager off a PF's VFs, which it would otherwise run DHCP on.
// udev reads a new rule by itself.
func ShieldVFs(m Machine, pf string) error {
	rule := fmt.Sprintf(`# Written by sluice-agent: NetworkManager leaves the VFs of this PF alone.
SUBSYSTEM=="net", ACTION=="add|change|move", TEST=="device/physfn", PROGRAM=="/bin/readlink %%S%%p/device/physfn", RESULT=="*/%s", ENV{NM_UNMANAGED}="1"
`, pf)
	return ensureFile(m, rulePath(pf), []byte(rule))
}

// RestoreRecord puts back a record that LoadRecord returned earlier.
func RestoreRecord(m Machine, pf string, record *sriovv1.InterfaceRecord) error {
	if record != nil {
		return SaveRecord(m, pf, record)
	}
	return errors.Join(ensureAbsent(m, rulePath(pf)), ensureAbsent(m, recordPath(pf)))
}
