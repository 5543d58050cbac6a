#!/usr/bin/env bash
# Runs the pinned golangci-lint, and installs it first if need be. Arguments replace the default, ./...
set -euo pipefail
cd "$(dirname "$0")/.."

version=2.12.2
home=${SLUICE_CACHE:-$HOME/.cache/sluice}/golangci-lint-$version
if [[ ! -x $home/bin/golangci-lint ]]; then
	# conda-forge's build spares minutes of compiling.
	if ! command -v micromamba >/dev/null || ! micromamba create --quiet --yes --prefix "$home" --override-channels --channel conda-forge --no-deps "golangci-lint=$version"; then
		GOBIN=$home/bin go install "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$version"
	fi
fi
"$home/bin/golangci-lint" run "${@:-./...}"
