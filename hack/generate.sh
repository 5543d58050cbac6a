#!/usr/bin/env bash
# Regenerates deepcopy functions, the clientset, listers and CRDs from pkg/apis, and install.yaml from the chart.
set -euo pipefail
cd "$(dirname "$0")/.."

module=github.com/sriov-sluice/sluice
api=./pkg/apis/sriovnetwork/v1
tools=$PWD/bin/tools
GOBIN=$tools go -C hack/tools install tool

rm -rf pkg/generated manifests/crds
"$tools/deepcopy-gen" --output-file zz_generated.deepcopy.go "$api"
"$tools/client-gen" --clientset-name versioned --input-base "$module/pkg/apis" --input sriovnetwork/v1 \
  --output-dir pkg/generated/clientset --output-pkg "$module/pkg/generated/clientset"
"$tools/lister-gen" --output-dir pkg/generated/listers --output-pkg "$module/pkg/generated/listers" "$api"
"$tools/controller-gen" crd "paths=$api" output:crd:dir=manifests/crds
hack/render.sh manifests/chart >manifests/install.yaml
