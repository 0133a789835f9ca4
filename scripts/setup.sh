# Sourced: give $python an environment that holds this checkout with the extras in $extras.
root=$(cd "$(dirname "$0")/.." && pwd)
if [ "$(id -u)" = 0 ]; then
    # Tests run the launcher as other UIDs, which cannot enter a Python below /root.
    lab=${LLM_ENTRYPOINT_LAB:-/var/cache/llm-entrypoint}
    candidates="/usr/bin/python3 python3"
else
    lab=${LLM_ENTRYPOINT_LAB:-$HOME/.cache/llm-entrypoint}
    candidates="python3 /usr/bin/python3"
fi
venv=$lab/venv-$(printf %s "$root" | cksum | cut -d' ' -f1)
python=$venv/bin/python

make_venv() {
    for candidate in ${PYTHON:-$candidates}; do
        if "$candidate" -c 'import venv, sys; sys.exit(sys.version_info < (3, 10))' 2>/dev/null; then
            "$candidate" -m venv --without-pip "$venv"
            "$python" -m ensurepip --default-pip > /dev/null 2>&1 ||
                "$python" -I "$root/scripts/lab/bootstrap_pip.py"
            return
        fi
    done
    echo "This needs Python 3.10 or later; name one with PYTHON=." >&2
    return 1
}

[ -x "$venv/bin/pip" ] || make_venv
if ! cmp -s "$root/pyproject.toml" "$venv/installed-$extras"; then
    echo "==> installing llm-entrypoint into $venv" >&2
    if ! "$python" -m pip install --quiet --editable "${root}[$extras]" > "$venv/pip.log" 2>&1; then
        tail -n 30 "$venv/pip.log" >&2
        exit 1
    fi
    cp "$root/pyproject.toml" "$venv/installed-$extras"
fi
"$python" -m compileall -q "$root/entrypoint"
export PYTHONPATH="$root/scripts"
