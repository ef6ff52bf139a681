#!/bin/sh
# Healthy once the server answers. Asking for a password is an answer; LOADING is not.
redis-cli -p "$LISTEN_PORT" ping | grep -Eq '^(PONG|NOAUTH)'
