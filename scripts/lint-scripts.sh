#!/bin/sh
# Usage: lint-scripts.sh TARGET_DIRECTORY
# Checks the tracked shell, Python and JavaScript files, and the GitHub workflows.
set -eu
cd "$(dirname "$0")/.."
tools=${1:?usage: lint-scripts.sh TARGET_DIRECTORY}/tools

scripts/install-missing.sh shellcheck node
git ls-files -z '*.sh' .ci/run | xargs -0 shellcheck
git ls-files -z '*.js' | xargs -0 -n 1 node --check

# With the libraries that the scripts import, mypy checks their calls too.
scripts/pip-install.sh "$tools/python" ruff mypy redis xxhash
git ls-files -z '*.py' | xargs -0 "$tools/python/bin/ruff" check --no-cache
git ls-files -z '*.py' ':!:tests/' ':!:*/tests/*' | xargs -0 "$tools/python/bin/mypy" \
    --disallow-untyped-defs --ignore-missing-imports --cache-dir "$tools/python/cache"

scripts/conda-install.sh "$tools/actionlint" actionlint=1.7
"$tools/actionlint/bin/actionlint" .github/workflows/*.yml
