#!/bin/sh
# Runs a command that may start Ray, with no network but loopback. Ray asks the clouds' metadata
# addresses where it is, even with usage reports off, unless it finds a cluster's config in $HOME.
set -eu

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
echo '{}' >"$scratch/ray_bootstrap_config.yaml"
HF_HOME="${HF_HOME:-$HOME/.cache/huggingface}" HF_HUB_OFFLINE=1 HOME="$scratch" RAY_TMPDIR="$scratch" \
    RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:9 \
    RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0 sh "$(dirname "$0")/loopback-only.sh" "$@"
