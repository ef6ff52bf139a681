#!/bin/sh
# Usage: apt-install.sh PACKAGE...
# Installs Debian packages, as root. Debian starts a new server as a service, which nothing here
# uses and which would take the port of `make run`, so this turns off the services that it adds.
set -eu

services() { systemctl list-unit-files --type=service || true; service --status-all || true; }
lists() { echo "$1" | grep -qw "$2"; }

before=$(services 2>/dev/null)
if lists "$*" mariadb-server && { lists "$before" mysql || lists "$before" mariadb; }; then
    echo "Installing mariadb-server would stop this machine's MySQL or MariaDB service." >&2
    exit 1
fi

status=0
# One unreachable source is no reason to give up.
apt-get update -qq || true
# Removing a rival package would stop its service; so would needrestart.
DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1 apt-get install -qq \
    --no-install-recommends --no-remove --no-upgrade -o DPkg::Lock::Timeout=300 "$@" || status=$?
after=$(services 2>/dev/null)

for service in redis-server postgresql mariadb; do
    if lists "$after" $service && ! lists "$before" $service; then
        echo "Stopping and disabling the service $service, which this installation added."
        service $service stop || echo "Could not stop $service." >&2
        systemctl disable $service 2>/dev/null || update-rc.d $service disable
    fi
done
exit $status
