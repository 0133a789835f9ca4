"""Provide a stand-in engine that prints what it inherited through exec."""

import pytest

from lab.llama import llama_prefix
from lab.models import sparse_gguf
from lab.server import SYSTEM_PATH
from support.trees import program

RECORDER = """#!/bin/sh
case "$1" in --help|--list-devices) exec {real} "$@";; esac
echo "pid $$"
printf 'arg %s\\n' "$@"
tr '\\0' '\\n' < /proc/$$/environ | sed 's/^/env /'
ls /proc/self/fd | sed 's/^/fd /'
exec sed -n 's/^Sig\\(Blk\\|Ign\\):./mask /p' /proc/self/status
"""


@pytest.fixture
def recorder_env(tmp_path):
    program(
        tmp_path / "bin/llama-server", RECORDER.format(real=llama_prefix() / "bin/llama-server")
    )
    return {"PATH": f"{tmp_path}/bin:{SYSTEM_PATH}"}


@pytest.fixture
def model_args():
    return ["-m", str(sparse_gguf("qwen3-0.6b"))]


def recorded(result, kind):
    assert result.returncode == 0, result.stderr
    return [
        line.partition(" ")[2] for line in result.stdout.splitlines() if line.startswith(f"{kind} ")
    ]
