#!/bin/sh
# Usage: build-released.sh COMMIT LIBRARY BUILD_DIRECTORY
# Builds the module of an earlier commit as LIBRARY, unless that exists. Releases that are given the
# same BUILD_DIRECTORY share their compiled dependencies.
set -eu
usage="usage: build-released.sh COMMIT LIBRARY BUILD_DIRECTORY"
commit=${1:?$usage} library=${2:?$usage} build=${3:?$usage}
repository=$(dirname "$0")/..

[ ! -e "$library" ] || exit 0
if ! git -C "$repository" cat-file -e "$commit^{commit}" 2>/dev/null; then
    echo "The upgrade test needs commit $commit, which this copy lacks." \
        "Use a git clone; in a shallow one, run 'git fetch --unshallow'." >&2
    exit 1
fi

echo "Building the module of commit $commit as $library"
source=$(mktemp -d)
trap 'rm -rf "$source"' EXIT
git -C "$repository" archive "$commit" | tar -x -C "$source"
# The test gives it little to do, so it is not optimised. Its own target directory keeps it from
# replacing the current library, which has the same name.
CARGO_INCREMENTAL=0 CARGO_PROFILE_DEV_OPT_LEVEL=0 CARGO_PROFILE_DEV_DEBUG=false \
    cargo build --quiet --locked --manifest-path "$source/Cargo.toml" --target-dir "$build" \
    --package ironbloom

mkdir -p "$(dirname "$library")"
# An interrupted copy must not pass for a finished one.
cp "$build/debug/$(basename "$library")" "$library.partial"
mv "$library.partial" "$library"
