package ociarchive

import (
	"archive/tar"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/google/renameio/v2"
)

type entry struct {
	kind byte
	path string
	mode int64
	data []byte
}

// WriteFile writes the image as an archive that both "ctr images import" and "docker load" take.
func (i Image) WriteFile(file string) error {
	tag, err := name.NewTag(i.Tag)
	if err != nil {
		return fmt.Errorf("tag %q: %w", i.Tag, err)
	}
	image, err := i.build(tag)
	if err != nil {
		return err
	}
	entries, err := layout(image, tag)
	if err != nil {
		return fmt.Errorf("laying out the image: %w", err)
	}
	if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
		return err
	}
	out, err := renameio.NewPendingFile(file, renameio.WithPermissions(0o644))
	if err != nil {
		return err
	}
	defer func() { _ = out.Cleanup() }()
	if err := writeTar(out, entries, i.created()); err != nil {
		return fmt.Errorf("writing %s: %w", file, err)
	}
	return out.CloseAtomicallyReplace()
}

// layout returns an OCI image layout, plus the manifest.json by which Docker finds the same blobs.
func layout(image v1.Image, tag name.Tag) ([]entry, error) {
	descriptor, err := partial.Descriptor(image)
	if err != nil {
		return nil, err
	}
	manifest, err := image.Manifest()
	if err != nil {
		return nil, err
	}
	rawManifest, err := image.RawManifest()
	if err != nil {
		return nil, err
	}
	rawConfig, err := image.RawConfigFile()
	if err != nil {
		return nil, err
	}
	entries := []entry{
		{tar.TypeDir, "blobs/", 0o755, nil},
		{tar.TypeDir, "blobs/sha256/", 0o755, nil},
		{tar.TypeReg, blobPath(descriptor.Digest), 0o644, rawManifest},
		{tar.TypeReg, blobPath(manifest.Config.Digest), 0o644, rawConfig},
	}
	docker := tarball.Descriptor{Config: blobPath(manifest.Config.Digest), RepoTags: []string{runtimeName(tag)}}
	for _, layer := range manifest.Layers {
		data, err := readLayer(image, layer.Digest)
		if err != nil {
			return nil, err
		}
		entries = append(entries, entry{tar.TypeReg, blobPath(layer.Digest), 0o644, data})
		docker.Layers = append(docker.Layers, blobPath(layer.Digest))
	}

	descriptor.ArtifactType = ""
	descriptor.Annotations = map[string]string{
		"io.containerd.image.name":          runtimeName(tag),
		"org.opencontainers.image.ref.name": tag.TagStr(),
	}
	index, err := json.Marshal(v1.IndexManifest{
		SchemaVersion: 2, MediaType: types.OCIImageIndex, Manifests: []v1.Descriptor{*descriptor},
	})
	if err != nil {
		return nil, err
	}
	dockerManifest, err := json.Marshal(tarball.Manifest{docker})
	if err != nil {
		return nil, err
	}
	return append(entries,
		entry{tar.TypeReg, "index.json", 0o644, index},
		entry{tar.TypeReg, "manifest.json", 0o644, dockerManifest},
		entry{tar.TypeReg, "oci-layout", 0o644, []byte(`{"imageLayoutVersion":"1.0.0"}`)},
	), nil
}

func blobPath(digest v1.Hash) string {
	return path.Join("blobs", digest.Algorithm, digest.Hex)
}

func readLayer(image v1.Image, digest v1.Hash) ([]byte, error) {
	layer, err := image.LayerByDigest(digest)
	if err != nil {
		return nil, err
	}
	content, err := layer.Compressed()
	if err != nil {
		return nil, err
	}
	defer content.Close()
	return io.ReadAll(content)
}

func writeTar(w io.Writer, entries []entry, modified time.Time) error {
	archive := tar.NewWriter(w)
	for _, e := range entries {
		header := &tar.Header{Typeflag: e.kind, Name: e.path, Mode: e.mode, Size: int64(len(e.data)), ModTime: modified}
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		if _, err := archive.Write(e.data); err != nil {
			return err
		}
	}
	return archive.Close()
}
