#!/bin/sh
# Usage: test-matrix.sh DIRECTORY [TEST ARGUMENT]...
# Runs the module's tests on each supported server, and the tool's on the databases that Debian
# lacks. It installs them in DIRECTORY from conda-forge.
set -eu
cd "$(dirname "$0")/.."
directory=${1:?usage: test-matrix.sh DIRECTORY [TEST ARGUMENT]...}
shift

servers=${SERVERS:-redis-6.2 redis-7.0 redis-7.2 redis-7.4 redis-8.8 valkey-9 postgresql-18 mysql-9}

# Under root, PostgreSQL runs as nobody, who may not be able to reach the checkout.
public=$(mktemp -d)
trap 'rm -rf "$public"' EXIT
chmod 755 "$public"
prefix_of() {
    case $(id -u):$1 in
        0:postgresql-*) echo "$public/$1" ;;
        *) echo "$directory/$1" ;;
    esac
}

for server in $servers; do
    prefix=$(prefix_of "$server") version=${server##*-}
    case $server in
        redis-[0-9]* | valkey-[0-9]*) scripts/conda-install.sh "$prefix" "${server%-*}-server=$version" ;;
        postgresql-[0-9]*) (umask 022 && scripts/conda-install.sh "$prefix" "postgresql=$version") ;;
        mysql-[0-9]*) scripts/conda-install.sh "$prefix" "mysql-server=$version" "mysql-client=$version" ;;
        *) echo "SERVERS has '$server', not a name like redis-7.2 or valkey-9." >&2 && exit 1 ;;
    esac
done

export IRONBLOOM_TEST_BACKEND=local
failed=
for server in $servers; do
    echo "=== $server"
    bin=$(prefix_of "$server")/bin
    # Naming the package would change the dependencies' features, and so compile them again.
    case $server in
        postgresql-*)
            IRONBLOOM_POSTGRES_BIN=$bin cargo test --locked --quiet --test cli -- "${@:-postgres::}" ;;
        mysql-*) IRONBLOOM_MYSQL_BIN=$bin cargo test --locked --quiet --test cli -- "${@:-mysql::}" ;;
        *) REDIS_SERVER=$bin/${server%-*}-server cargo test --locked --quiet --test server -- "$@" ;;
    esac || failed="$failed $server"
done
[ -z "$failed" ] || { echo "Tests failed on:$failed" >&2 && exit 1; }
