"""What `prepare` and a launch do to files, with a small package that is laid out as vLLM."""

import compileall
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
import yaml

from entrypoint.engines.vllm.chores.cache_folders import copy_model_infos
from lab.pod import MIB, evict
from support.models import model
from support.planning import run
from support.trees import program, tree

# It reports what it imported, and whether each had bytecode before.
ENGINE = f"""#!{sys.executable}
import importlib.util, os, sys
names = ("vllm", "json", "library")
found = {{name: os.path.exists(importlib.util.find_spec(name).cached) for name in names}}
import json, library, vllm.engine.arg_utils
print(json.dumps({{"found": found, "env": dict(os.environ)}}))
"""
PACKAGE = {
    "vllm/__init__.py": "",
    "vllm/engine/__init__.py": "",
    "vllm/engine/arg_utils.py": "def unused():\n    import lazy\n" + "answer = 42\n" * 100,
    "vllm-0.32.0+cpu.dist-info/METADATA": "Name: vllm\nVersion: 0.32.0+cpu",
    "library/__init__.py": "",
    "torch/__init__.py": "",
    "torch/version.py": "",
    "lazy/__init__.py": "",
    "lazy/tests/test_it.py": "",
    "unrelated/__init__.py": "",
}
READER = """
import sys
from entrypoint.engines.vllm.chores.read_ahead import begin
begin(None, sys.argv[2:], int(sys.argv[1]), "", {})
print(flush=True)
sys.stdin.read()
"""


@pytest.fixture
def site(tmp_path):
    return tree(tmp_path / "site-packages", PACKAGE)


@pytest.fixture
def env(tmp_path, site):
    program(tmp_path / "bin/vllm", ENGINE)
    folders = {"PATH": "bin", "HOME": "home", "PREFLIGHT_CACHE": "cache", "PREFLIGHT_RECORDS": "r"}
    return {name: str(tmp_path / at) for name, at in folders.items()} | {"PYTHONPATH": str(site)}


def start(env):
    result = run(model(), env=env)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout) | {"log": result.stderr}


def has_bytecode(env):
    return yaml.safe_load(run("snapshot", env=env).stdout)["vllm"]["bytecode"]


def test_a_start_hides_no_bytecode_and_the_next_reuses_its_own(env, site):
    compileall.compile_dir(site / "library", quiet=1)
    assert start(env)["found"] == {"vllm": False, "json": True, "library": True}
    assert start(env)["found"] == {"vllm": True, "json": True, "library": True}


def test_half_written_entries_are_removed_even_after_they_were_checked(env):
    start(env)
    kept = start(env)["env"]
    (bytecode,) = Path(kept["PYTHONPYCACHEPREFIX"]).rglob("arg_utils.*.pyc")
    os.truncate(bytecode, 100)
    entries = {"a/vllm_compile_cache.py": "{(1, 2): (", "a/b.json": "", "whole.json": "{}"}
    root = tree(Path(kept["VLLM_CACHE_ROOT"]), entries)
    start(env)
    assert bytecode.stat().st_size > 100
    assert [name for name in entries if (root / name).exists()] == ["whole.json"]


def test_a_folder_that_cannot_be_made_ready_is_not_used(env):
    kept = Path(start(env)["env"]["PYTHONPYCACHEPREFIX"]).parent
    kept.rename(kept.with_name("moved"))
    kept.touch()
    started = start(env)
    assert not {"PYTHONPYCACHEPREFIX", "VLLM_CACHE_ROOT"} & set(started["env"])
    assert "WARNING start.chore-failed" in started["log"]


def test_bytecode_counts_where_python_would_use_it(env, site):
    compileall.compile_file(site / "torch/__init__.py", quiet=1)
    assert not has_bytecode(env)
    compileall.compile_dir(site / "vllm", quiet=1)
    assert has_bytecode(env)
    os.utime(site / "vllm/engine/arg_utils.py", (0, 0))
    assert not has_bytecode(env)
    compileall.compile_dir(site / "torch", quiet=1)
    assert has_bytecode(env)


def test_prepare_compiles_what_a_start_may_import_even_if_vllm_cannot_be_asked(env, site):
    assert "have bytecode" in run("prepare", env=env | {"PYTHONDONTWRITEBYTECODE": "1"}).stderr
    compiled = {str(path.parents[1].relative_to(site)) for path in site.rglob("*.pyc")}
    assert compiled == {"vllm", "vllm/engine", "lazy"}


def test_model_infos_replace_stale_ones_and_leave_the_users_others(tmp_path):
    prepared = tree(tmp_path / "prepared", {"a.json": "new"})
    cache = tree(tmp_path / "cache/modelinfos", {"a.json": "old", "b.json": "theirs"})
    copy_model_infos(str(prepared), str(cache.parent), "", {})
    held = {path.name: path.read_text() for path in cache.glob("*.json")}
    assert held == {"a.json": "new", "b.json": "theirs"}


def wait_until(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def mapped_by_reader(path):
    """None once it has gone."""
    for process in psutil.process_iter(["cmdline", "memory_maps"]):
        if str(path) in (process.info["cmdline"] or ()):
            held = [part for part in process.info["memory_maps"] or () if part.path == str(path)]
            if held:
                return held[0].rss
    return None


@pytest.mark.parametrize("engine_does", ["open", "exit"])
def test_the_reader_holds_no_more_than_it_may_and_then_leaves(engine_does, tmp_path):
    files = [tmp_path / "first", tmp_path / "second"]
    for path in files:
        path.write_bytes(bytes(4 * MIB))
    evict(files)
    command = [sys.executable, "-c", READER, str(6 * MIB), *files]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as engine:
        engine.stdout.readline()
        wait_until(lambda: list(map(mapped_by_reader, files)) == [4 * MIB, 2 * MIB])
        assert psutil.Process(engine.pid).children() == []
        if engine_does == "open":
            for path in files:
                path.open().close()
        else:
            engine.kill()
            engine.wait()
        wait_until(lambda: mapped_by_reader(files[0]) is None)
