package nic

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
)

const (
	pciDevices = "bus/pci/devices"
	pciDrivers = "bus/pci/drivers"
	netClass   = "class/net"
)

func devicePath(address string, rest ...string) string {
	return path.Join(pciDevices, address, path.Join(rest...))
}

// attributes reads sysfs and keeps the first error, so that a run of reads needs one check.
type attributes struct {
	fs  Sysfs
	err error
}

func (a *attributes) note(err error) {
	if a.err == nil {
		a.err = err
	}
}

// present is false for a file that does not exist, which is an answer; any other error is noted.
func (a *attributes) present(err error) bool {
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		a.note(err)
	}
	return err == nil
}

func (a *attributes) text(file string) string {
	value, err := a.fs.ReadFile(file)
	a.note(err)
	return strings.TrimSpace(value)
}

func (a *attributes) number(file string) int {
	return a.parse(file, a.text(file))
}

// numberOr returns absent if the file does not exist.
func (a *attributes) numberOr(file string, absent int) int {
	value, err := a.fs.ReadFile(file)
	if !a.present(err) {
		return absent
	}
	return a.parse(file, value)
}

func (a *attributes) parse(file, value string) int {
	n, err := parseNumber(value)
	if err != nil {
		a.note(fmt.Errorf("read %s: %w", file, err))
	}
	return n
}

// id reads a PCI id, without its 0x.
func (a *attributes) id(file string) string {
	return fmt.Sprintf("%04x", a.number(file))
}

// target is the last element of a symbolic link, or empty if there is no such link.
func (a *attributes) target(file string) string {
	value, err := a.fs.Readlink(file)
	if !a.present(err) {
		return ""
	}
	return path.Base(value)
}

func (a *attributes) entries(dir string) (names []string, exists bool) {
	names, err := a.fs.ReadDir(dir)
	slices.Sort(names)
	return names, a.present(err)
}

// parseNumber reads a sysfs number: decimal, or hexadecimal after 0x.
func parseNumber(value string) (int, error) {
	digits, base := strings.TrimSpace(value), 10
	if hex, ok := strings.CutPrefix(digits, "0x"); ok {
		digits, base = hex, 16
	}
	n, err := strconv.ParseInt(digits, base, 32)
	if err != nil {
		return 0, fmt.Errorf("%q is not a number", value)
	}
	return int(n), nil
}
