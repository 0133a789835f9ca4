#!/bin/sh
# Copy every file that install.sh and `prepare` wrote to /added.
# The final stage takes only /added, so it never has to become root or change the base's user.
set -eu
mkdir /added
cd /
find etc opt usr var/lib/dpkg -xdev -cnewer /tmp/before ! -type d ! -name '*.pyc' \
    -exec cp -a --parents -t /added {} +
# The engine's environment, and so its bytecode, may be anywhere.
find . -xdev \( -path ./added -o -path ./src -o -path ./tmp \) -prune \
    -o -name '*.pyc' -cnewer /tmp/before -exec cp -a --parents -t /added {} +
# The builder mounts these; they are not ours.
rm -f /added/etc/hosts /added/etc/hostname /added/etc/resolv.conf
