#!/bin/sh
# Usage: test-matrix.sh DIRECTORY [TEST ARGUMENT]...
# Runs the module's server tests on each supported server, installing them in DIRECTORY from
# conda-forge.
set -eu
cd "$(dirname "$0")/.."
directory=${1:?usage: test-matrix.sh DIRECTORY [TEST ARGUMENT]...}
shift

servers=${SERVERS:-redis-6.2 redis-7.0 redis-7.2 redis-7.4 redis-8.8 valkey-9}

program_of() { echo "${1%-*}-server"; }
binary_of() { echo "$directory/$1/bin/$(program_of "$1")"; }

for server in $servers; do
    case $server in
        redis-[0-9]* | valkey-[0-9]*) ;;
        *) echo "SERVERS has '$server', not a name like redis-7.2 or valkey-9." >&2 && exit 1 ;;
    esac
    [ -x "$(binary_of "$server")" ] ||
        scripts/conda-install.sh "$directory/$server" "$(program_of "$server")=${server##*-}"
done

failed=
for server in $servers; do
    echo "=== $server"
    # Naming the package would change the dependencies' features, and so compile them again.
    IRONBLOOM_TEST_BACKEND=local REDIS_SERVER=$(binary_of "$server") \
        cargo test --locked --quiet --test server -- "$@" || failed="$failed $server"
done
[ -z "$failed" ] || { echo "Tests failed on:$failed" >&2 && exit 1; }
