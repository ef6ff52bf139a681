#!/bin/sh
# Usage: pip-install.sh DIRECTORY PACKAGE...
# Makes DIRECTORY a virtual environment with packages from PyPI, unless it has the same ones.
set -eu
directory=${1:?usage: pip-install.sh DIRECTORY PACKAGE...}
shift

[ "$(cat "$directory/.installed" 2>/dev/null)" != "$*" ] || exit 0
"$(dirname "$0")/install-missing.sh" venv
echo "Installing from PyPI in $directory: $*" >&2
python3 -m venv "$directory"
"$directory/bin/pip" install --quiet "$@"
echo "$*" >"$directory/.installed"
