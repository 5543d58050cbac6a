// Package ociarchive builds reproducible container images of static binaries, with no base image.
package ociarchive

import (
	"fmt"
	"path"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// searchPath is the usual one in full, since programs chrooted into a host inherit it.
const searchPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// Image describes an image to build.
type Image struct {
	// Tag is the image's NAME:TAG.
	Tag string
	// Arch is the GOARCH of the binaries.
	Arch string
	// Binaries are static Linux executables. Each goes into /usr/bin under its base name.
	Binaries []string
	// Entrypoint may be empty, leaving the choice of binary to the pod.
	Entrypoint []string
	// Revision is the source commit, if known.
	Revision string
	// Created dates the image and its files. Zero means the Unix epoch.
	Created time.Time
}

func (i Image) created() time.Time {
	if i.Created.IsZero() {
		return time.Unix(0, 0).UTC()
	}
	return i.Created.UTC()
}

func (i Image) build(tag name.Tag) (v1.Image, error) {
	layer, err := i.layer()
	if err != nil {
		return nil, err
	}
	base := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	base, err = mutate.ConfigFile(base, &v1.ConfigFile{
		Architecture: i.Arch,
		OS:           "linux",
		Created:      v1.Time{Time: i.created()},
		RootFS:       v1.RootFS{Type: "layers"},
		Config: v1.Config{
			Env:        []string{"PATH=" + searchPath},
			Entrypoint: i.Entrypoint,
			Labels:     i.labels(tag),
		},
	})
	if err != nil {
		return nil, fmt.Errorf("configuring the image: %w", err)
	}
	return mutate.Append(base, mutate.Addendum{Layer: layer, History: v1.History{Created: v1.Time{Time: i.created()}}})
}

func (i Image) labels(tag name.Tag) map[string]string {
	const prefix = "org.opencontainers.image."
	labels := map[string]string{
		prefix + "title":    path.Base(tag.RepositoryStr()),
		prefix + "version":  tag.TagStr(),
		prefix + "created":  i.created().Format(time.RFC3339),
		prefix + "source":   "https://github.com/sriov-sluice/sluice",
		prefix + "licenses": "Apache-2.0",
	}
	if i.Revision != "" {
		labels[prefix+"revision"] = i.Revision
	}
	return labels
}

// runtimeName spells a tag as the kubelet will ask for it: containerd matches names literally.
func runtimeName(tag name.Tag) string {
	if rest, ok := strings.CutPrefix(tag.Name(), name.DefaultRegistry+"/"); ok {
		return "docker.io/" + rest
	}
	return tag.Name()
}
