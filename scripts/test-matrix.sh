#!/bin/sh
# Usage: test-matrix.sh DIRECTORY [TEST ARGUMENT]...
# Runs the server tests on each supported server, installing them in DIRECTORY from conda-forge.
set -eu
cd "$(dirname "$0")/.."
directory=$1
shift

servers=${SERVERS:-redis-6.2 redis-7.0 redis-7.2 redis-7.4 redis-8.8 valkey-9}

program_of() { echo "${1%-*}-server"; }
binary_of() { echo "$directory/$1/bin/$(program_of "$1")"; }

for server in $servers; do
    [ -x "$(binary_of "$server")" ] && continue
    if ! command -v micromamba >/dev/null; then
        echo "Install micromamba (https://mamba.readthedocs.io), or put a build of $server" \
            "at $(binary_of "$server")." >&2
        exit 1
    fi
    echo "Installing $server from conda-forge in $directory/$server"
    micromamba create --yes --quiet --prefix "$directory/$server" \
        --override-channels --channel conda-forge "$(program_of "$server")=${server##*-}"
done

failed=
for server in $servers; do
    echo "=== $server"
    IRONBLOOM_TEST_BACKEND=local REDIS_SERVER=$(binary_of "$server") \
        cargo test --quiet --test server -- "$@" || failed="$failed $server"
done
[ -z "$failed" ] || { echo "Tests failed on:$failed" >&2 && exit 1; }
