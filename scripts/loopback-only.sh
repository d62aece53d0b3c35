#!/bin/sh
# Runs a command in a network namespace that has nothing but loopback.
set -eu

if [ "$(id -u)" = 0 ]; then as_root=; else as_root=--map-root-user; fi
exec unshare $as_root -n sh -c 'ip link set lo up && exec "$@"' sh "$@"
