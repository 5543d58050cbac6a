package ociarchive

import (
	"archive/tar"
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// executable writes the headers of an amd64 program with one segment.
func executable(t *testing.T, base string, segment elf.ProgType) string {
	t.Helper()
	header := elf.Header64{
		Type: uint16(elf.ET_EXEC), Machine: uint16(elf.EM_X86_64), Version: 1,
		Phoff: 64, Phentsize: 56, Phnum: 1,
	}
	copy(header.Ident[:], elf.ELFMAG+"\x02\x01\x01")
	var data bytes.Buffer
	must(t, binary.Write(&data, binary.LittleEndian, header))
	must(t, binary.Write(&data, binary.LittleEndian, elf.Prog64{Type: uint32(segment)}))
	file := filepath.Join(t.TempDir(), base)
	must(t, os.WriteFile(file, data.Bytes(), 0o600))
	return file
}

func TestArchiveIsReproducibleAndLoads(t *testing.T) {
	var archives [][]byte
	file := filepath.Join(t.TempDir(), "dist", "image.tar")
	for _, order := range [][2]string{{"a", "b"}, {"b", "a"}} {
		binaries := []string{executable(t, order[0], elf.PT_LOAD), executable(t, order[1], elf.PT_LOAD)}
		must(t, Image{Tag: "example.com/sluice:v1", Arch: "amd64", Binaries: binaries}.WriteFile(file))
		data, err := os.ReadFile(file)
		must(t, err)
		archives = append(archives, data)
	}
	if !bytes.Equal(archives[0], archives[1]) {
		t.Error("the same binaries gave different archives")
	}

	tag, err := name.NewTag("example.com/sluice:v1")
	must(t, err)
	image, err := tarball.ImageFromPath(file, &tag)
	must(t, err)
	content := mutate.Extract(image)
	defer content.Close()
	modes := map[string]int64{}
	for files := tar.NewReader(content); ; {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		must(t, err)
		modes[filepath.Clean(header.Name)] = header.Mode
	}
	want := map[string]int64{"tmp": 0o1777, "usr": 0o755, "usr/bin": 0o755, "usr/bin/a": 0o755, "usr/bin/b": 0o755}
	if diff := cmp.Diff(want, modes); diff != "" {
		t.Errorf("files (-want +got):\n%s", diff)
	}
}

func TestRuntimeName(t *testing.T) {
	for given, want := range map[string]string{
		"sluice:dev":              "docker.io/library/sluice:dev",
		"localhost/sluice:dev":    "localhost/sluice:dev",
		"example.com/a/sluice:v1": "example.com/a/sluice:v1",
	} {
		tag, err := name.NewTag(given)
		must(t, err)
		if got := runtimeName(tag); got != want {
			t.Errorf("runtimeName(%s) = %s, want %s", given, got, want)
		}
	}
}

func TestUnusableInputIsRefused(t *testing.T) {
	good := executable(t, "a", elf.PT_LOAD)
	for want, image := range map[string]Image{
		"dynamically linked":     {Tag: "sluice:dev", Arch: "amd64", Binaries: []string{executable(t, "a", elf.PT_INTERP)}},
		"not arm64":              {Tag: "sluice:dev", Arch: "arm64", Binaries: []string{good}},
		"is not one of":          {Tag: "sluice:dev", Arch: "x86", Binaries: []string{good}},
		"not a Linux executable": {Tag: "sluice:dev", Arch: "amd64", Binaries: []string{"image.go"}},
		"already /usr/bin/a":     {Tag: "sluice:dev", Arch: "amd64", Binaries: []string{good, good}},
		`tag "a b"`:              {Tag: "a b", Arch: "amd64", Binaries: []string{good}},
	} {
		err := image.WriteFile(filepath.Join(t.TempDir(), "image.tar"))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got error %v, want one with %q", err, want)
		}
	}
}
