#!/bin/sh
# Usage: lint-licences.sh TARGET_DIRECTORY
# Checks the licences of the crates that the module and the tool link against deny.toml.
set -eu
cd "$(dirname "$0")/.."
tools=${1:?usage: lint-licences.sh TARGET_DIRECTORY}/tools

scripts/conda-install.sh "$tools/cargo-deny" cargo-deny=0.19
"$tools/cargo-deny/bin/cargo-deny" --locked --workspace check licenses
