// Package manifests embeds the manifests that the lab installs.
package manifests

import "embed"

// CRDs holds the directory crds.
//
//go:embed crds
var CRDs embed.FS

// Install is install.yaml.
//
//go:embed install.yaml
var Install string
