package nic

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
)

// Linux is the running kernel, as seen from the current network namespace.
type Linux struct {
	netlinkNetwork
	sys, dev string
}

// NewLinux returns the kernel whose sysfs and device nodes are in the given directories.
func NewLinux(sys, dev string) *Linux {
	return &Linux{sys: sys, dev: dev}
}

// ReadFile implements Sysfs.
func (l *Linux) ReadFile(path string) (string, error) {
	data, err := os.ReadFile(filepath.Join(l.sys, path))
	return string(data), err
}

// WriteFile implements Sysfs.
func (l *Linux) WriteFile(path, value string) error {
	file, err := os.OpenFile(filepath.Join(l.sys, path), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteString(value)
	return errors.Join(err, file.Close())
}

// ReadDir implements Sysfs.
func (l *Linux) ReadDir(path string) ([]string, error) {
	dir, err := os.Open(filepath.Join(l.sys, path))
	if err != nil {
		return nil, err
	}
	names, err := dir.Readdirnames(0)
	return names, errors.Join(err, dir.Close())
}

// Readlink implements Sysfs.
func (l *Linux) Readlink(path string) (string, error) {
	return os.Readlink(filepath.Join(l.sys, path))
}

// VFIOGroupOpen implements Kernel. A group admits one opener at a time, and none while any
// of its devices is open.
func (l *Linux) VFIOGroupOpen(group string) (bool, error) {
	file, err := os.OpenFile(filepath.Join(l.dev, "vfio", group), os.O_RDWR, 0)
	if errors.Is(err, syscall.EBUSY) {
		return true, nil
	}
	if err != nil {
		return false, err
	}
	return false, file.Close()
}
