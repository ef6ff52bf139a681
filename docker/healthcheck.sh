#!/bin/sh
# Healthy once the server has loaded its data.
set -u

# /dev/shm is empty after each start, and writable even in a read-only container.
loaded=/dev/shm/ironbloom-loaded

# The link to an open file has the permissions that the file was opened with.
is_reading_a_file() {
    grep -lsx redis-server /proc/[0-9]*/comm | while read -r name; do
        find "${name%comm}fd" -xtype f ! -perm -u+w
    done | grep -q .
}

case $(redis-cli -p "$LISTEN_PORT" ping) in
    PONG) ;;
    # The server refuses a stranger before it would say LOADING, so look at its files instead.
    # That holds only at the start: later, it reads a snapshot to send it to a replica.
    NOAUTH* | NOPERM*)
        if [ ! -e $loaded ] && is_reading_a_file; then exit 1; fi
        touch $loaded || true
        ;;
    *) exit 1 ;;
esac
