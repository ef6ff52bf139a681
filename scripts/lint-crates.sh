#!/bin/sh
# Usage: lint-crates.sh TARGET_DIRECTORY licenses|advisories
# Checks the crates that the module and the tool link against deny.toml. Advisories come from GitHub.
set -eu
cd "$(dirname "$0")/.."
usage="usage: lint-crates.sh TARGET_DIRECTORY licenses|advisories"
tools=${1:?$usage}/tools check=${2:?$usage}

scripts/conda-install.sh "$tools/cargo-deny" cargo-deny=0.19
"$tools/cargo-deny/bin/cargo-deny" --locked --workspace --exclude testkit check "$check"
