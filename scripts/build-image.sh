#!/bin/sh
# Usage: build-image.sh [ARGUMENT OF docker build]...
# Builds the image `ironbloom`: on the Dockerfile's own base images where they can be had,
# and on locally bootstrapped stand-ins otherwise.
set -eu
cd "$(dirname "$0")/.."

default_of() { sed -n "s/^ARG $1=//p" docker/Dockerfile; }
is_available() { docker image inspect "$1" >/dev/null 2>&1 || docker pull "$1"; }
build() { docker build --file docker/Dockerfile --tag ironbloom "$@" .; }

if is_available "$(default_of RUNTIME_IMAGE)" && is_available "$(default_of BUILD_IMAGE)"; then
    build "$@"
else
    echo "The base images cannot be pulled: building on stand-ins."
    runtime_image=ironbloom-stand-in-debian
    build_image=ironbloom-stand-in-rust:$(rustc --version | cut -d ' ' -f 2)
    scripts/bootstrap-stand-ins.sh $runtime_image "$build_image"
    build --build-arg RUNTIME_IMAGE=$runtime_image --build-arg BUILD_IMAGE="$build_image" "$@"
fi
