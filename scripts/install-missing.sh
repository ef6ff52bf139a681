#!/bin/sh
# Usage: install-missing.sh NEED...
# Installs what is missing through the system's package manager, or says what to install.
set -eu

has() { command -v "$1" >/dev/null 2>&1; }

has_libclang() {
    [ -n "${LIBCLANG_PATH-}" ] && return
    for library in /usr/lib/llvm-*/lib/libclang.so /usr/lib*/libclang.so \
        /Library/Developer/CommandLineTools/usr/lib/libclang.dylib; do
        [ -e "$library" ] && return
    done
    return 1
}

is_present() {
    case $1 in
        libclang) has_libclang ;;
        redis-server) has "${REDIS_SERVER:-redis-server}" ;;
        words) [ -e /usr/share/dict/words ] ;;
        venv) python3 -c 'import ensurepip' 2>/dev/null ;;
        debootstrap) has debootstrap || [ -x /usr/sbin/debootstrap ] ;;
        compose) docker compose version >/dev/null 2>&1 || has docker-compose ;;
        *) has "$1" ;;
    esac
}

package_for() {
    case $manager:$1 in
        apt-get:cc) echo build-essential ;;
        *:cc) echo gcc ;;
        apt-get:libclang) echo libclang-dev ;;
        dnf:libclang) echo clang-devel ;;
        pacman:libclang) echo clang ;;
        brew:libclang) echo llvm ;;
        dnf:redis-server) echo valkey-compat-redis ;;
        pacman:redis-server) echo valkey ;;
        brew:redis-server) echo redis ;;
        apt-get:words) echo wamerican ;;
        apt-get:venv) echo python3-venv ;;
        *:venv) echo python3 ;;
        *:node) echo nodejs ;;
        *:compose) echo docker-compose ;;
        *) echo "$1" ;;
    esac
}

if ! has cargo; then
    echo "Rust is missing: install it from https://rustup.rs and try again." >&2
    exit 1
fi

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
    apt-get) install="apt-get update -qq;
        DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends$packages" ;;
    dnf) install="dnf install -y$packages" ;;
    pacman) install="pacman -S --needed --noconfirm$packages" ;;
    brew) install="brew install$packages" ;;
    *) echo "Please install these and try again:$packages" >&2 && exit 1 ;;
esac

# Debian starts the new server as a service, which would take the port of `make run`.
case $manager:$packages in
    apt-get:*redis-server*)
        install="$install && { systemctl disable --now redis-server 2>/dev/null || true; }" ;;
esac

echo "Installing with $manager:$packages"
if [ "$(id -u)" = 0 ] || [ "$manager" = brew ]; then
    sh -c "$install"
else
    sudo sh -c "$install"
fi || { echo "That failed. Please install these and try again:$packages" >&2 && exit 1; }
