#!/bin/sh
# Usage: install-missing.sh NEED...
# Installs what is missing through the system's package manager, or says what to install.
set -eu

fail() { echo "$*" >&2 && exit 1; }
has() { command -v "$1" >/dev/null 2>&1; }
has_admin() { has "$1" || [ -x "/usr/sbin/$1" ]; }
any_exists() { for path; do [ ! -e "$path" ] || return 0; done && return 1; }

# A variable that names the wrong thing is a mistake, which no package would put right.
has_server() {
    [ -n "${REDIS_SERVER-}" ] || { has redis-server; return; }
    { server=$(command -v "$REDIS_SERVER") && [ -f "$server" ] && [ -x "$server" ]; } ||
        fail "REDIS_SERVER is '$REDIS_SERVER', which is not a program. Correct it, or unset it."
}

has_libclang() {
    if [ -n "${LIBCLANG_PATH-}" ]; then
        [ -e "$LIBCLANG_PATH" ] ||
            fail "LIBCLANG_PATH is '$LIBCLANG_PATH', which does not exist. Correct it, or unset it."
    else
        any_exists /usr/lib/llvm-*/lib/libclang.so /usr/lib*/libclang.so \
            /Library/Developer/CommandLineTools/usr/lib/libclang.dylib
    fi
}

is_present() {
    case $1 in
        libclang) has_libclang ;;
        redis-server) has_server ;;
        postgresql) has postgres || any_exists /usr/lib/postgresql/*/bin/postgres ;;
        mariadb) has_admin mariadbd && has mariadb ;;
        words) [ -e /usr/share/dict/words ] ;;
        venv) python3 -c 'import ensurepip' 2>/dev/null ;;
        node-redis) [ -d /usr/share/nodejs/redis ] ;;
        debian-archive-keyring) any_exists /usr/share/keyrings/debian-archive-keyring.* ;;
        compose) docker compose version >/dev/null 2>&1 || has docker-compose ;;
        *) has_admin "$1" ;;
    esac
}

package_for() {
    case $manager:$1 in
        apt-get:cc | apt-get:c++) echo build-essential ;;
        dnf:c++) echo gcc-c++ ;;
        *:cc | *:c++) echo gcc ;;
        apt-get:libclang) echo libclang-dev ;;
        dnf:libclang) echo clang-devel ;;
        pacman:libclang) echo clang ;;
        brew:libclang) echo llvm ;;
        dnf:redis-server) echo valkey-compat-redis ;;
        pacman:redis-server) echo valkey ;;
        brew:redis-server) echo redis ;;
        apt-get:redis-cli) echo redis-tools ;;
        *:redis-cli) package_for redis-server ;;
        dnf:postgresql) echo postgresql-server ;;
        apt-get:mariadb | dnf:mariadb) echo mariadb-server ;;
        apt-get:words) echo wamerican ;;
        apt-get:venv) echo python3-venv ;;
        *:venv) echo python3 ;;
        *:node) echo nodejs ;;
        *:compose) echo docker-compose ;;
        *:readelf) echo binutils ;;
        *:qemu-*) echo qemu-user ;;
        *) echo "$1" ;;
    esac
}

has cargo || fail "Rust is missing: install it from https://rustup.rs and try again."

manager=
for candidate in apt-get dnf pacman brew; do
    if has $candidate; then manager=$candidate && break; fi
done

packages=
for need in "$@"; do
    is_present "$need" || packages="$packages $(package_for "$need")"
done
[ -n "$packages" ] || exit 0

case $manager in
    apt-get) set -- "$(dirname "$0")/apt-install.sh" ;;
    dnf) set -- dnf install -y ;;
    pacman) set -- pacman -S --needed --noconfirm ;;
    brew) set -- brew install ;;
    *) fail "Please install these and try again:$packages" ;;
esac
[ "$(id -u)" = 0 ] || [ "$manager" = brew ] || set -- sudo "$@"

echo "Installing with $manager:$packages"
# shellcheck disable=SC2086 # One word for each package.
"$@" $packages || fail "That failed. Please install these and try again:$packages"
