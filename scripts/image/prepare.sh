#!/bin/sh
# Run `prepare`, and copy every file that it wrote to /added.
# The final stage takes only /added, so it never has to become root or change the base's user.
set -eu
touch /tmp/before
/opt/llm-entrypoint/bin/llm-entrypoint prepare ||
    echo "WARNING: vLLM is not wholly prepared; the lines above say what that costs" >&2
mkdir /added
cd /
# The engine's environment, and so its bytecode, may be anywhere.
find . -xdev \( -path ./added -o -path ./tmp \) -prune -o -type f -cnewer /tmp/before \
    \( -name '*.pyc' -o -path './opt/llm-entrypoint/*' \) -exec cp -a --parents -t /added {} +
