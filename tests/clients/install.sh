#!/bin/sh
# Installs what the `clients::` tests run: redis-py with its own test suite under target/clients,
# and Debian's node-redis. Does nothing when they are there already.
set -eu

REDIS_PY_VERSION=8.2.1

cd "$(dirname "$0")/../.."
clients=${CARGO_TARGET_DIR:-target}/clients
stamp=$clients/redis-py-$REDIS_PY_VERSION.installed

scripts/install-missing.sh venv node
# Debian keeps its Node.js libraries here, and the package has no command to look for.
[ -d /usr/share/nodejs/redis ] || scripts/install-missing.sh node-redis

if [ ! -f "$stamp" ]; then
    rm -rf "$clients"
    python3 -m venv "$clients/venv"
    pip=$clients/venv/bin/pip
    "$pip" install --quiet pytest pytest-asyncio pytest-timeout packaging "redis==$REDIS_PY_VERSION"
    # Only the source distribution has the tests.
    "$pip" download --quiet --no-deps --no-binary redis --dest "$clients" "redis==$REDIS_PY_VERSION"
    mkdir "$clients/redis-py"
    tar -xzf "$clients/redis-$REDIS_PY_VERSION.tar.gz" -C "$clients/redis-py" --strip-components 1
    touch "$stamp"
fi
