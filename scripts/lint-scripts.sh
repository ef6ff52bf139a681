#!/bin/sh
# Usage: lint-scripts.sh DIRECTORY
# Checks the tracked shell, Python and JavaScript files. Python's linters go in DIRECTORY.
set -eu
cd "$(dirname "$0")/.."
linters=$1

git ls-files -z '*.sh' .ci/run | xargs -0 shellcheck

if [ -n "$(git ls-files '*.py')" ]; then
    if [ ! -x "$linters/bin/mypy" ]; then
        scripts/install-missing.sh venv
        python3 -m venv "$linters"
        "$linters/bin/pip" install --quiet ruff mypy
    fi
    git ls-files -z '*.py' | xargs -0 "$linters/bin/ruff" check --no-cache
    git ls-files -z '*.py' |
        xargs -0 "$linters/bin/mypy" --ignore-missing-imports --cache-dir "$linters/cache"
fi

git ls-files '*.js' '*.mjs' '*.cjs' | while read -r file; do
    scripts/install-missing.sh node
    node --check "$file"
done
