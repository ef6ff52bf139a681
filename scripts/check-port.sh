#!/usr/bin/env bash
# Usage: check-port.sh PORT
# Fails, saying what to do, unless PORT is a port that is free on 127.0.0.1.
set -eu
port=${1-}

if [[ ! $port =~ ^[1-9][0-9]{0,4}$ ]] || ((port > 65535)); then
    echo "PORT is '$port', which is not a number from 1 to 65535." >&2
    exit 1
fi
if (: <>"/dev/tcp/127.0.0.1/$port") 2>/dev/null; then
    echo "Port $port is in use. Choose another: make run PORT=$((port % 65535 + 1))" >&2
    exit 1
fi
