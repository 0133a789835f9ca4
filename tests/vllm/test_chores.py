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

from entrypoint.engines.vllm.startup.cache_folders import copy_model_infos
from lab.pod import MIB, evict
from support.models import model
from support.planning import run
from support.trees import program, tree

# It reports what it imported, and whether each had bytecode before.
ENGINE = f"""#!{sys.executable}
import importlib.util, os, sys
names = ("vllm", "json", "library")
paths = {{name: importlib.util.find_spec(name).cached for name in names}}
found = {{name: os.path.exists(at) and os.path.getsize(at) > 16 for name, at in paths.items()}}
import json, library, vllm.engine.arg_utils
answer = vllm.engine.arg_utils.answer
print(json.dumps({{"found": found, "answer": answer, "env": dict(os.environ)}}))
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
# This is laid out as vLLM 0.35, whose models below vllm.models choose their class by the device.
REGISTRY = {
    "torch/__init__.py": "class version: cuda = '13.0'",
    "vllm/plugins.py": "def load_general_plugins(): pass",
    "vllm/models/new.py": "class ByDevice: pass",
    "vllm/model_executor/models/old.py": "from vllm.models.new import ByDevice\n"
    "class Common: pass\nclass Derived(ByDevice): pass",
    "vllm/model_executor/models/registry.py": """
import importlib, os, pathlib

class Lazy:
    def __init__(self, module_name, class_name):
        self.module_name, self.class_name = module_name, class_name
    def load_model_cls(self):
        return getattr(importlib.import_module(self.module_name), self.class_name)
    def _get_cache_filename(self):
        return f"{self.class_name}.json"
    def inspect_model_cls(self):
        folder = pathlib.Path(os.environ["VLLM_CACHE_ROOT"], "modelinfos")
        folder.mkdir(exist_ok=True)
        (folder / self._get_cache_filename()).write_text("{}")

class ModelRegistry:
    models = {name: Lazy("vllm.model_executor.models.old", name) for name in ("Common", "Derived")}
    models["ByDevice"] = Lazy("vllm.models.new", "ByDevice")
""",
}
READER = """
import sys
from entrypoint.engines.vllm.startup.page_cache_reader import begin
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


def test_an_upgrade_with_equal_versions_sizes_and_times_runs_the_new_code(env, site):
    assert start(env)["answer"] == 42
    # The second module was never seen by the start that seeded the cache.
    for source in (site / "vllm/engine/arg_utils.py", site / "added.py"):
        if not source.exists():
            tree(
                site, {"added.py": "answer = 42", "vllm/engine/arg_utils.py": "from added import *"}
            )
            assert start(env)["answer"] == 42
        before = source.stat()
        source.write_text(source.read_text().replace("42", "43"))
        os.utime(source, ns=(before.st_atime_ns, before.st_mtime_ns))
        assert start(env)["answer"] == 43


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[:100],
        lambda data: data[:10],
        lambda data: data[:16] + bytes(len(data) - 16),
        lambda data: data.replace(b"\x2a\0\0\0", b"\x2b\0\0\0"),
    ],
    ids=["cut", "header cut", "zeroed", "still loads"],
)
def test_bytecode_that_is_damaged_after_its_check_heals(env, damage):
    start(env)
    prefix = Path(start(env)["env"]["PYTHONPYCACHEPREFIX"])
    (bytecode,) = prefix.rglob("arg_utils.*.pyc")
    whole = bytecode.read_bytes()
    assert damage(whole) != whole
    bytecode.write_bytes(damage(whole))
    for marker in prefix.glob(".*"):
        marker.touch()
    assert start(env)["answer"] == 42
    assert len(bytecode.read_bytes()) == len(whole)


@pytest.mark.parametrize("entry", ["", ".", "{work}"])
def test_data_beside_an_import_path_is_never_walked(env, tmp_path, entry):
    work = tree(tmp_path / "work", {"own.py": "", "data/deep/x.py": "", "package/__init__.py": ""})
    env["PYTHONPATH"] += f":{entry.format(work=work)}"
    result = run(model(), env=env, cwd=work)
    mirror = Path(json.loads(result.stdout)["env"]["PYTHONPYCACHEPREFIX"] + str(work))
    assert {path.name.partition(".")[0] for path in mirror.iterdir()} == {"own", "package"}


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


def test_only_the_models_own_info_is_copied_and_the_users_others_stay(tmp_path):
    files = {"a.json": "new", "c.json": "other", "index": '{"Alias": "a.json", "C": "c.json"}'}
    prepared = tree(tmp_path / "prepared", files)
    cache = tree(tmp_path / "cache/modelinfos", {"a.json": "old", "b.json": "theirs"})
    copy_model_infos(str(prepared), ["Alias", "Unknown"], str(cache.parent), "", {})
    held = {path.name: path.read_text() for path in cache.iterdir()}
    assert held == {"a.json": "new", "b.json": "theirs"}


def test_infos_that_were_saved_with_no_index_serve_but_for_those_that_may_be_a_stubs(tmp_path):
    names = ["vllm-model_executor-models-llama-Llama.json", "vllm-models-hy_v4-Vision.json"]
    prepared = tree(tmp_path / "prepared", dict.fromkeys(names, "{}"))
    copy_model_infos(str(prepared), ["Llama", "Vision"], str(tmp_path), "", {})
    assert os.listdir(tmp_path / "modelinfos") == names[:1]


@pytest.mark.parametrize(
    ("device", "saved"), [("", ["Common"]), ("cuda", ["ByDevice", "Common", "Derived"])]
)
def test_prepare_with_no_device_skips_the_classes_that_depend_on_one(env, site, device, saved):
    tree(
        site, REGISTRY | {"vllm/platforms.py": f"class current_platform: device_type = {device!r}"}
    )
    run("prepare", env=env)
    (folder,) = Path(env["PREFLIGHT_RECORDS"]).glob("*.modelinfos")
    assert sorted(path.stem for path in folder.glob("*.json")) == saved
    assert sorted(json.loads((folder / "index").read_text())) == saved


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
