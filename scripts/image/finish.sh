#!/bin/sh
# Add the launcher's own source to what runtime.sh made, and list the whole.
set -eu
here=$(dirname "$0") bundle=/opt/llm-entrypoint
python="$bundle/libexec/python -IB"
packages=$($python -c 'import site; print(site.getsitepackages()[0])')

cp -r "$here/entrypoint" "$packages"
$python -m compileall -q --invalidation-mode unchecked-hash "$packages/entrypoint"
$python "$here/sbom.py" /build/about "$here/conda.txt" > $bundle/sbom.cdx.json
touch $bundle/.llm-entrypoint # by which it knows its own folder
find $bundle ! -type l \( ! -perm -444 -o -perm /022 -o -type d ! -perm -111 \) \
    -exec chmod a+rX,go-w {} +

# What was left out or stripped must not be missed, on any architecture.
$python -c 'import ctypes, huggingface_hub.hf_api, psutil, pynvml, safetensors, ssl, structlog, yaml'
$python -c 'import argparse, charset_normalizer'
$bundle/bin/llm-entrypoint --version
