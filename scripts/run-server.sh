#!/bin/sh
# Usage: run-server.sh LIBRARY PORT DIRECTORY [SERVER ARGUMENT]...
# Runs a server with the module on 127.0.0.1, with the AOF on and its data in DIRECTORY.
set -eu
usage="usage: run-server.sh LIBRARY PORT DIRECTORY [SERVER ARGUMENT]..."
library=${1:?$usage} port=${2:?$usage} data=${3:?$usage}
shift 3

# With the AOF on, the server ignores a snapshot, starts empty, and later overwrites it.
has_only_a_snapshot() {
    [ -e "$data/dump.rdb" ] && [ ! -e "$data/appendonlydir" ] && [ ! -e "$data/appendonly.aof" ]
}
case " $* " in
    *" --appendonly "* | *" --appenddirname "* | *" --appendfilename "*) ;;
    *) if has_only_a_snapshot; then
        echo "$data has a snapshot but no AOF. Start once with ARGS='--appendonly no'," \
            "and send CONFIG SET appendonly yes." >&2
        exit 1
    fi ;;
esac

mkdir -p "$data"
echo "The data is in $data"
exec "${REDIS_SERVER:-redis-server}" --bind 127.0.0.1 --port "$port" --dir "$data" \
    --appendonly yes --loadmodule "$library" "$@"
