#!/bin/sh
# Put in /image what the launcher's own image needs around it: glibc, and folders to write to.
set -eu
mkdir -p /image/etc /image/var/lib/dpkg/status.d
mkdir -m 1777 /image/tmp /image/copy # a new volume of Docker's takes its mount point's mode
dpkg-query --listfiles libc6 |
    grep -E '/(ld-linux[^/]*|lib(c|m|dl|pthread|rt|util)\.so\.[0-9]|copyright)$' |
    xargs cp --dereference --parents -t /image
# Where scanners look for the packages of an image that has no dpkg.
dpkg-query --status libc6 > /image/var/lib/dpkg/status.d/libc6
cp /etc/os-release /image/etc
