#!/bin/sh
# Usage: bootstrap-stand-ins.sh DEBIAN_IMAGE RUST_IMAGE
# Makes stand-ins for debian:trixie-slim and rust:1.100-trixie from Debian's packages and the local
# Rust toolchain, unless images of those names exist. DEBIAN_MIRROR chooses the mirror.
set -eu
cd "$(dirname "$0")/.."
debian_image=$1
rust_image=$2

exists() { docker image inspect "$1" >/dev/null 2>&1; }
as_root() { if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi; }

bootstrap_debian() {
    scripts/install-missing.sh debootstrap
    root=$(mktemp -d)
    trap 'as_root rm -rf --one-file-system "$root"' EXIT
    chmod 755 "$root"
    echo "Bootstrapping $debian_image"
    as_root debootstrap --variant=minbase trixie "$root" ${DEBIAN_MIRROR:+"$DEBIAN_MIRROR"} >/dev/null
    # As in the official image: installing a package starts no service and skips needless fsyncs.
    as_root chroot "$root" sh -ec '
        printf "#!/bin/sh\nexit 101\n" >/usr/sbin/policy-rc.d
        chmod +x /usr/sbin/policy-rc.d
        echo force-unsafe-io >/etc/dpkg/dpkg.cfg.d/unsafe-io
        rm -rf /var/cache/apt/* /var/lib/apt/lists/* /usr/share/doc/* /usr/share/locale/*'
    as_root tar -C "$root" -c . | docker import - "$debian_image"
}

# The host's CA bundle comes along, so that Cargo trusts whatever registry the host trusts.
bootstrap_rust() {
    tar -c -C docker stand-in-rust.Dockerfile \
        -C /etc/ssl/certs ca-certificates.crt \
        -C "$(rustc --print sysroot)" bin/cargo bin/rustc lib |
        docker build --file stand-in-rust.Dockerfile --build-arg DEBIAN_IMAGE="$debian_image" \
            --tag "$rust_image" -
}

exists "$debian_image" || bootstrap_debian
exists "$rust_image" || bootstrap_rust
