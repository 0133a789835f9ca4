#!/bin/sh
# Install the launcher, tini and tcmalloc.
set -eu
source=$(dirname "$0")/../..
prefix=/opt/llm-entrypoint
touch /tmp/before # for collect.sh

packages="tini libtcmalloc-minimal4"
if ! command -v python3 >/dev/null; then
    packages="$packages python3-venv ca-certificates"
elif ! python3 -c 'import ensurepip' 2>/dev/null; then
    packages="$packages $(python3 -c 'import sys; print("python3.%d-venv" % sys.version_info[1])')"
fi
apt-get update -qq
# shellcheck disable=SC2086
DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends --no-upgrade $packages

if [ -s /run/secrets/ca ]; then
    export PIP_CERT=/run/secrets/ca
fi
unset PYTHONPATH PIP_CONSTRAINT LD_PRELOAD
python3 -m venv $prefix
$prefix/bin/pip install --quiet --no-cache-dir --no-compile \
    --constraint "$source/scripts/image/requirements.txt" "$source"
$prefix/bin/pip uninstall --quiet --yes pip setuptools
find $prefix -type d -name tests -prune -exec rm -r {} +
# A read-only root cannot cache bytecode, and an image's layers may not keep modification times.
$prefix/bin/python -m compileall -q -f --invalidation-mode unchecked-hash $prefix/lib
# -I keeps the engine's PYTHONPATH out of the launcher.
sed -i '1s/$/ -I/' $prefix/bin/llm-entrypoint

# Only this folder goes on PATH: the environment's bin would hide the engine's own Python.
mkdir $prefix/links
for name in llm-entrypoint vllm llama-server llama; do
    ln -s ../bin/llm-entrypoint $prefix/links/$name
done
