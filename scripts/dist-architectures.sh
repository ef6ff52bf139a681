#!/bin/sh
# Prints the release architectures that the Rust toolchain can build, and says which it cannot.
set -eu

for architecture in x86_64 aarch64; do
    triple=$architecture-unknown-linux-gnu
    if [ -d "$(rustc --print target-libdir --target $triple)" ] || rustup target add $triple >&2; then
        echo $architecture
    else
        echo "Leaving out $architecture: this toolchain has no standard library for it." >&2
    fi
done
