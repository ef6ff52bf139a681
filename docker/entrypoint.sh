#!/bin/sh
# Arguments are those of redis-server, [FILE.conf] [--OPTION VALUE]..., or another command to run.
set -eu

if [ "${1-}" = redis-server ]; then shift; fi
case "${1-}" in
    '' | -*) ;;
    *.conf) set -- --include "$@" ;;
    *) exec "$@" ;;
esac
exec redis-server /etc/ironbloom/redis.conf --port "$LISTEN_PORT" "$@"
