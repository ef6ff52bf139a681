#!/bin/sh
# Usage: dist-build.sh TARGET_DIRECTORY GLIBC ARCHITECTURE
# Writes a release archive for Linux and its SHA-256 to TARGET_DIRECTORY/dist, and prints its path.
set -eu
cd "$(dirname "$0")/.."
usage="usage: dist-build.sh TARGET_DIRECTORY GLIBC x86_64|aarch64"
target=${1:?$usage} glibc=${2:?$usage} architecture=${3:?$usage}
case $architecture in
    x86_64 | aarch64) ;;
    *) echo "There is no release for '$architecture': choose x86_64 or aarch64." >&2 && exit 1 ;;
esac
triple=$architecture-unknown-linux-gnu

# Zig is the linker and C compiler, because it can target an older glibc than the host's.
scripts/pip-install.sh "$target/tools/zigbuild" cargo-zigbuild==0.25.1 ziglang==0.17.1 >&2
PATH=$target/tools/zigbuild/bin:$PATH

[ -d "$(rustc --print target-libdir --target "$triple")" ] || rustup target add "$triple" >&2

# From a directory above itself, Zig names its headers by relative paths, which bindgen misses.
build() (
    manifest=$PWD/Cargo.toml
    mkdir -p "$target/cross"
    cd "$target/cross"
    cargo-zigbuild zigbuild --locked --release --manifest-path "$manifest" --package "$1" \
        --target "$triple.$glibc" --target-dir "$PWD"
)
# One at a time, so that the tool's features stay out of the module's dependencies.
build ironbloom
build ironbloom-cli

name=ironbloom-$(scripts/version.sh)-linux-$architecture
folder=$target/dist/$name
rm -rf "$folder"
mkdir -p "$folder"
built=$target/cross/$triple/release
cp "$built/libironbloom.so" "$built/ironbloom-cli" LICENSE "$folder"
cp cli/alerts.yml cli/ironbloom-keeper.service "$folder"

cd "$target/dist"
tar --owner=0 --group=0 -czf "$name.tar.gz" "$name"
rm -r "$name"
sha256sum "$name.tar.gz" >"$name.tar.gz.sha256"
echo "$folder.tar.gz"
