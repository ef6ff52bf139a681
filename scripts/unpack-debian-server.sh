#!/bin/sh
# Usage: unpack-debian-server.sh DEBIAN_ARCHITECTURE DIRECTORY
# Unpacks Debian's redis-server and its libraries in DIRECTORY, for `qemu -L`, unless they are
# there. DEBIAN_MIRROR chooses the mirror.
set -eu
usage="usage: unpack-debian-server.sh DEBIAN_ARCHITECTURE DIRECTORY"
architecture=${1:?$usage} root=${2:?$usage}

[ ! -d "$root" ] || exit 0
"$(dirname "$0")/install-missing.sh" mmdebstrap debian-archive-keyring
echo "Unpacking Debian's redis-server for $architecture in $root"
rm -rf "$root.partial"
mkdir -p "$root.partial"
mmdebstrap --quiet --mode=chrootless --variant=extract --architectures="$architecture" \
    --include=redis-server bookworm "$root.partial" ${DEBIAN_MIRROR:+"$DEBIAN_MIRROR"}

# An absolute link, such as that to x86-64's loader, would lead out of the directory.
find "$root.partial" -type l -lname '/*' | while read -r link; do
    ln -sfnr "$root.partial$(readlink "$link")" "$link"
done
mv "$root.partial" "$root"
