"""Test whether the installed vLLM is found to have bytecode."""

import compileall
import os

import yaml

from support.planning import run


def has_bytecode(env):
    return yaml.safe_load(run("snapshot", env=env).stdout)["vllm"]["bytecode"]


def test_bytecode_counts_where_python_would_use_it(startable_env, startable_site):
    compileall.compile_file(startable_site / "torch/__init__.py", quiet=1)
    assert not has_bytecode(startable_env)
    compileall.compile_dir(startable_site / "vllm", quiet=1)
    assert has_bytecode(startable_env)
    os.utime(startable_site / "vllm/engine/arg_utils.py", (0, 0))
    assert not has_bytecode(startable_env)
    compileall.compile_dir(startable_site / "torch", quiet=1)
    assert has_bytecode(startable_env)
