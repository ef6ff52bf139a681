#!/bin/sh
# Usage: conda-install.sh DIRECTORY PACKAGE...
# Installs packages from conda-forge in DIRECTORY, unless the same ones are there.
set -eu
directory=${1:?usage: conda-install.sh DIRECTORY PACKAGE...}
shift

[ "$(cat "$directory/.installed" 2>/dev/null)" != "$*" ] || exit 0
if ! command -v micromamba >/dev/null; then
    echo "Installing $* needs micromamba: see https://mamba.readthedocs.io." >&2
    exit 1
fi
echo "Installing from conda-forge in $directory: $*" >&2
micromamba create --yes --quiet --prefix "$directory" \
    --override-channels --channel conda-forge "$@" >&2
echo "$*" >"$directory/.installed"
