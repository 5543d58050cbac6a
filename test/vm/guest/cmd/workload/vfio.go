package main

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"unsafe"
)

// From linux/vfio.h.
const (
	vfioSetIOMMU          = 0x3b66
	vfioGroupSetContainer = 0x3b68
	vfioGroupGetDeviceFD  = 0x3b6a
	vfioType1IOMMU        = 1
)

// holdVFIO opens a device as DPDK does. The descriptors are raw, so they stay open until exit.
func holdVFIO(address string) error {
	groupLink, err := os.Readlink(filepath.Join("/sys/bus/pci/devices", address, "iommu_group"))
	if err != nil {
		return err
	}
	container, err := open("/dev/vfio/vfio")
	if err != nil {
		return err
	}
	group, err := open("/dev/vfio/" + filepath.Base(groupLink))
	if err != nil {
		return err
	}
	containerFD := int32(container)
	if _, _, errno := syscall.Syscall(syscall.SYS_IOCTL, group, vfioGroupSetContainer, uintptr(unsafe.Pointer(&containerFD))); errno != 0 {
		return fmt.Errorf("VFIO_GROUP_SET_CONTAINER: %w", errno)
	}
	if _, _, errno := syscall.Syscall(syscall.SYS_IOCTL, container, vfioSetIOMMU, vfioType1IOMMU); errno != 0 {
		return fmt.Errorf("VFIO_SET_IOMMU: %w", errno)
	}
	name, err := syscall.BytePtrFromString(address)
	if err != nil {
		return err
	}
	if _, _, errno := syscall.Syscall(syscall.SYS_IOCTL, group, vfioGroupGetDeviceFD, uintptr(unsafe.Pointer(name))); errno != 0 {
		return fmt.Errorf("VFIO_GROUP_GET_DEVICE_FD: %w", errno)
	}
	return nil
}

func open(path string) (uintptr, error) {
	fd, err := syscall.Open(path, syscall.O_RDWR, 0)
	if err != nil {
		return 0, &os.PathError{Op: "open", Path: path, Err: err}
	}
	return uintptr(fd), nil
}
