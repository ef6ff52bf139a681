#!/bin/sh
# Usage: lint-oldest-rust.sh TARGET_DIRECTORY
# Checks the module, the tool and their documentation with the oldest Rust that Cargo.toml allows.
set -eu
cd "$(dirname "$0")/.."
target=${1:?usage: lint-oldest-rust.sh TARGET_DIRECTORY}

version=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
scripts/conda-install.sh "$target/tools/rust-$version" "rust=$version"
PATH=$target/tools/rust-$version/bin:$PATH
export CARGO_TARGET_DIR="$target/oldest-rust"

cargo check --locked
# Here rustdoc finds the dependencies checked already.
RUSTDOCFLAGS='-D warnings' cargo doc --locked --no-deps --document-private-items
