package ociarchive

import (
	"archive/tar"
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// layer is left uncompressed, so that its digest does not depend on a compressor's version.
func (i Image) layer() (v1.Layer, error) {
	binaries := map[string]entry{}
	for _, file := range i.Binaries {
		data, err := os.ReadFile(file)
		if err != nil {
			return nil, err
		}
		if err := checkRunnable(data, i.Arch); err != nil {
			return nil, fmt.Errorf("%s: %w", file, err)
		}
		path := "usr/bin/" + filepath.Base(file)
		if _, taken := binaries[path]; taken {
			return nil, fmt.Errorf("%s: another binary is already /%s", file, path)
		}
		binaries[path] = entry{tar.TypeReg, path, 0o755, data}
	}
	entries := []entry{
		{tar.TypeDir, "tmp/", 0o1777, nil},
		{tar.TypeDir, "usr/", 0o755, nil},
		{tar.TypeDir, "usr/bin/", 0o755, nil},
	}
	for _, path := range slices.Sorted(maps.Keys(binaries)) {
		entries = append(entries, binaries[path])
	}
	var layer bytes.Buffer
	if err := writeTar(&layer, entries, i.created()); err != nil {
		return nil, err
	}
	return static.NewLayer(layer.Bytes(), types.OCIUncompressedLayer), nil
}

// checkRunnable refuses what would otherwise fail only in a pod, as a baffling "no such file".
func checkRunnable(data []byte, arch string) error {
	machines := map[string]elf.Machine{
		"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64, "ppc64le": elf.EM_PPC64, "s390x": elf.EM_S390,
	}
	machine, known := machines[arch]
	if !known {
		return fmt.Errorf("architecture %q is not one of %v", arch, slices.Sorted(maps.Keys(machines)))
	}
	file, err := elf.NewFile(bytes.NewReader(data))
	if err != nil {
		return fmt.Errorf("not a Linux executable: %w", err)
	}
	if file.Machine != machine {
		return fmt.Errorf("built for %v, not %s", file.Machine, arch)
	}
	if slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		return errors.New("dynamically linked: build it with CGO_ENABLED=0")
	}
	return nil
}
