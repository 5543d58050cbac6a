#!/usr/bin/env bash
# Runs every test that needs no virtual machine. Arguments replace the default, ./...
set -euo pipefail
cd "$(dirname "$0")/.."

race=(-race)
if ! command -v "$(go env CC)" >/dev/null; then
	echo "test: running without the race detector, which needs a C compiler" >&2
	race=()
fi
# The tests mostly wait for a control plane, so more of them than cores can run at once.
CGO_ENABLED=${#race[@]} go test "${race[@]}" -parallel 4 -timeout 20m "${@:-./...}"
