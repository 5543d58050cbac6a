// Command vf-cni is a chained CNI plugin that stands in for Multus in the guest. It has the real
// host-device plugin move each netdevice VF allocated to a pod into that pod, as net1, net2 and so on.
package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// stateDir remembers each sandbox's VFs: the kubelet may forget them before the sandbox is torn down.
const stateDir = "/run/vf-cni"

const cniVersion = "1.0.0"

func main() {
	if err := run(); err != nil {
		_ = json.NewEncoder(os.Stdout).Encode(struct {
			CNIVersion string `json:"cniVersion"`
			Code       int    `json:"code"`
			Message    string `json:"msg"`
		}{cniVersion, 999, err.Error()})
		os.Exit(1)
	}
}

func run() error {
	state := filepath.Join(stateDir, os.Getenv("CNI_CONTAINERID"))
	switch command := os.Getenv("CNI_COMMAND"); command {
	case "ADD":
		return add(state)
	case "DEL":
		return del(state)
	case "CHECK":
		return nil
	case "VERSION":
		_, err := fmt.Printf(`{"cniVersion":%[1]q,"supportedVersions":[%[1]q]}`, cniVersion)
		return err
	default:
		return fmt.Errorf("unknown CNI_COMMAND %q", command)
	}
}

func add(state string) error {
	var config struct {
		PrevResult json.RawMessage `json:"prevResult"`
	}
	if err := json.NewDecoder(os.Stdin).Decode(&config); err != nil {
		return fmt.Errorf("reading the network configuration: %w", err)
	}
	vfs, err := allocatedVFs(podUID())
	if err != nil {
		return err
	}
	if err := os.MkdirAll(stateDir, 0o700); err != nil {
		return err
	}
	if err := os.WriteFile(state, []byte(strings.Join(vfs, " ")), 0o600); err != nil {
		return err
	}
	for i, vf := range vfs {
		if err := nameAfterAddress(vf); err != nil {
			return err
		}
		if err := hostDevice(vf, i); err != nil {
			return err
		}
	}
	_, err = os.Stdout.Write(config.PrevResult)
	return err
}

func del(state string) error {
	vfs, err := os.ReadFile(state)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	for i, vf := range strings.Fields(string(vfs)) {
		// A VF that is gone must not keep its pod from ending; the kernel returns any other.
		if err := hostDevice(vf, i); err != nil {
			fmt.Fprintln(os.Stderr, err)
		}
	}
	return os.Remove(state)
}

func podUID() string {
	for arg := range strings.SplitSeq(os.Getenv("CNI_ARGS"), ";") {
		if uid, ok := strings.CutPrefix(arg, "K8S_POD_UID="); ok {
			return uid
		}
	}
	return ""
}

// hostDevice passes the current command on, for the pod's index'th VF.
func hostDevice(vf string, index int) error {
	cmd := exec.Command(filepath.Join(filepath.Dir(os.Args[0]), "host-device"))
	cmd.Env = append(os.Environ(), fmt.Sprintf("CNI_IFNAME=net%d", index+1))
	cmd.Stdin = strings.NewReader(fmt.Sprintf(
		`{"cniVersion":%q,"name":"vf","type":"host-device","pciBusID":%q}`, cniVersion, vf))
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("host-device for %s: %w: %s", vf, err, bytes.TrimSpace(out))
	}
	return nil
}
