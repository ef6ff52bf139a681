#!/bin/sh
# Installs what the `clients::` tests run: Python libraries and redis-py's own test suite under
# target/clients, and Debian's node-redis. Does nothing when they are there already.
set -eu

REDIS_PY_VERSION=8.2.1

cd "$(dirname "$0")/../.."
clients=${CARGO_TARGET_DIR:-target}/clients
stamp=$clients/redis-py-$REDIS_PY_VERSION.installed

scripts/install-missing.sh node node-redis

# scrapy-redis-cf imports a function that Scrapy 2.12 removed, and Scrapy 2.11 needs the Twisted
# and w3lib of its day.
scripts/pip-install.sh "$clients/venv" "redis==$REDIS_PY_VERSION" 'psycopg[binary]>=3,<4' xxhash \
    pytest pytest-asyncio pytest-timeout packaging \
    scrapy-redis-bf==0.1.2 scrapy-redis-cf==0.0.1 scrapy==2.11.2 twisted==24.3.0 w3lib==2.2.1

# Only the source distribution has the tests.
if [ ! -f "$stamp" ]; then
    "$clients/venv/bin/pip" download --quiet --no-deps --no-binary redis --dest "$clients" \
        "redis==$REDIS_PY_VERSION"
    rm -rf "$clients/redis-py"
    mkdir "$clients/redis-py"
    tar -xzf "$clients/redis-$REDIS_PY_VERSION.tar.gz" -C "$clients/redis-py" --strip-components 1
    touch "$stamp"
fi
