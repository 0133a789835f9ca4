"""Test that a start never runs stale or damaged entries of its cache."""

import compileall
import json
import os
from pathlib import Path

import pytest

from support.models import model
from support.planning import run
from support.startable_vllm import start
from support.trees import tree


def test_a_start_hides_no_bytecode_and_the_next_reuses_its_own(startable_env, startable_site):
    compileall.compile_dir(startable_site / "library", quiet=1)
    assert start(startable_env)["found"] == {"vllm": False, "json": True, "library": True}
    assert start(startable_env)["found"] == {"vllm": True, "json": True, "library": True}


def test_half_written_entries_are_removed_even_after_they_were_checked(startable_env):
    start(startable_env)
    kept = start(startable_env)["env"]
    (bytecode,) = Path(kept["PYTHONPYCACHEPREFIX"]).rglob("arg_utils.*.pyc")
    os.truncate(bytecode, 100)
    entries = {"a/vllm_compile_cache.py": "{(1, 2): (", "a/b.json": "", "whole.json": "{}"}
    root = tree(Path(kept["VLLM_CACHE_ROOT"]), entries)
    start(startable_env)
    assert bytecode.stat().st_size > 100
    assert [name for name in entries if (root / name).exists()] == ["whole.json"]


def test_an_upgrade_with_equal_versions_sizes_and_times_runs_the_new_code(
    startable_env, startable_site
):
    assert start(startable_env)["answer"] == 42
    # The second module was never seen by the start that seeded the cache.
    for source in (startable_site / "vllm/engine/arg_utils.py", startable_site / "added.py"):
        if not source.exists():
            tree(
                startable_site,
                {"added.py": "answer = 42", "vllm/engine/arg_utils.py": "from added import *"},
            )
            assert start(startable_env)["answer"] == 42
        before = source.stat()
        source.write_text(source.read_text().replace("42", "43"))
        os.utime(source, ns=(before.st_atime_ns, before.st_mtime_ns))
        assert start(startable_env)["answer"] == 43


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[:100],
        lambda data: data[:10],
        lambda data: data[:16] + bytes(len(data) - 16),
        lambda data: data.replace(b"answer", b"answez"),
    ],
    ids=["cut", "header cut", "zeroed", "still loads"],
)
def test_bytecode_that_is_damaged_after_its_check_heals(startable_env, damage):
    start(startable_env)
    prefix = Path(start(startable_env)["env"]["PYTHONPYCACHEPREFIX"])
    (bytecode,) = prefix.rglob("arg_utils.*.pyc")
    whole = bytecode.read_bytes()
    assert damage(whole) != whole
    bytecode.write_bytes(damage(whole))
    for marker in prefix.glob(".*"):
        marker.touch()
    assert start(startable_env)["answer"] == 42
    assert len(bytecode.read_bytes()) == len(whole)


@pytest.mark.parametrize("entry", ["", ".", "{work}"])
def test_data_beside_an_import_path_is_never_walked(startable_env, tmp_path, entry):
    work = tree(tmp_path / "work", {"own.py": "", "data/deep/x.py": "", "package/__init__.py": ""})
    startable_env["PYTHONPATH"] += f":{entry.format(work=work)}"
    result = run(model(), env=startable_env, cwd=work)
    mirror = Path(json.loads(result.stdout)["env"]["PYTHONPYCACHEPREFIX"] + str(work))
    assert {path.name.partition(".")[0] for path in mirror.iterdir()} == {"own", "package"}
