#!/bin/sh
# Usage: dist-check.sh TARGET_DIRECTORY GLIBC ARCHIVE
# Checks that a release archive needs no newer glibc than GLIBC, and that its module and tool work.
# Another architecture than the host's runs under qemu-user, on Debian's server for it.
set -eu
cd "$(dirname "$0")/.."
usage="usage: dist-check.sh TARGET_DIRECTORY GLIBC ARCHIVE"
target=${1:?$usage} glibc=${2:?$usage} archive=${3:?$usage}

fail() { echo "$archive: $*" >&2 && exit 1; }
expect() { echo "$2" | grep -Eqx "$3" || fail "$1 gave '$2', not '$3'"; }

case $archive in
    *-x86_64.tar.gz) architecture=x86_64 debian=amd64 kernel='avx512|avx2|sse4.2' ;;
    *-aarch64.tar.gz) architecture=aarch64 debian=arm64 kernel=neon ;;
    *) fail "the name does not end in -x86_64.tar.gz or -aarch64.tar.gz" ;;
esac
scripts/install-missing.sh readelf redis-cli

work=$(mktemp -d)
server=
trap '[ -z "$server" ] || kill "$server" 2>/dev/null || true; wait; rm -rf "$work"' EXIT
trap 'exit 1' INT TERM
tar -xzf "$archive" -C "$work" --strip-components 1
[ -s "$work/LICENSE" ] || fail "it has no licence"

for file in libironbloom.so ironbloom-cli; do
    needed=$(readelf --version-info "$work/$file" | sed -n 's/.*Name: GLIBC_\([0-9.]*\).*/\1/p' |
        sort -V | tail -n 1)
    [ -n "$needed" ] || fail "$file is missing, or does not use glibc"
    printf '%s\n' "$needed" "$glibc" | sort -CV || fail "$file needs glibc $needed"
    echo "$file needs glibc $needed"
done

# From here on, the script's arguments are what goes in front of a program of that architecture.
if [ "$architecture" = "$(uname -m)" ]; then
    scripts/install-missing.sh redis-server
    redis_server=${REDIS_SERVER:-redis-server}
    set --
else
    root=$target/tools/debian-$debian
    scripts/install-missing.sh "qemu-$architecture"
    scripts/unpack-debian-server.sh "$debian" "$root"
    redis_server=$root/usr/bin/redis-server
    set -- "qemu-$architecture" -L "$root"
fi

# Redis stops on Arm kernels with a fault in copy-on-write, and under qemu-user cannot tell.
"$@" "$redis_server" --port 0 --unixsocket "$work/socket" --dir "$work" --save '' \
    --ignore-warnings ARM64-COW-BUG --loadmodule "$work/libironbloom.so" >"$work/log" 2>&1 &
server=$!
ask() { redis-cli -s "$work/socket" "$@" | tr -d '\r' | paste -sd ' '; }
tries=0
until [ "$(ask PING 2>/dev/null)" = PONG ]; do
    [ $((tries += 1)) -lt 150 ] || fail "the server did not start: $(cat "$work/log")"
    sleep 0.2
done

expect BF.MADD "$(ask BF.MADD bloom a b a)" '1 1 0'
expect BF.MEXISTS "$(ask BF.MEXISTS bloom a b absent)" '1 1 0'
expect CF.INSERT "$(ask CF.INSERT cuckoo ITEMS a b)" '1 1'
expect CF.DEL "$(ask CF.DEL cuckoo b)" 1
expect CF.MEXISTS "$(ask CF.MEXISTS cuckoo a b)" '1 0'
expect 'INFO bf' "$(ask INFO bf | grep -o 'bf_kernel:[^ ]*')" "bf_kernel:($kernel)"

expect 'ironbloom-cli --version' "$("$@" "$work/ironbloom-cli" --version)" \
    "ironbloom-cli $(scripts/version.sh)"
printf 'c\nd\n' | "$@" "$work/ironbloom-cli" --url "unix://$work/socket" load loaded
expect 'BF.MEXISTS after a load' "$(ask BF.MEXISTS loaded c d absent)" '1 1 0'
echo "$archive works"
