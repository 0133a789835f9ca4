"""Run our engine-side scripts on the newest official wheel, with its image's Python."""

import json
import os
import subprocess
from pathlib import Path

import pytest
import yaml

from entrypoint.engines.vllm.install.flags import table
from entrypoint.engines.vllm.startup import cache_folders
from lab.flag_table import tabled
from lab.vllm import CUDA_CURRENT, cuda_env, cuda_prefix
from support.planning import run
from support.trees import tree

pytestmark = pytest.mark.vllm

# This fails unless vLLM accepts the model info in its cache, as it cannot inspect the class itself.
USES_MODEL_INFO = """
from vllm.model_executor.models import registry
registry._run_in_subprocess = None
print(registry.ModelRegistry.models["LlamaForCausalLM"].inspect_model_cls().is_text_generation_model)
"""


def python(env, *args):
    argv = [cuda_prefix() / "bin/python", *args]
    done = subprocess.run(argv, env=env, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip().rpartition("\n")[2]


def installed(env):
    return yaml.safe_load(run("snapshot", env=env).stdout)["vllm"]


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    """Return the environment, and what `snapshot` shows before and after `prepare`."""
    home = tmp_path_factory.mktemp("home")
    env = cuda_env(HOME=str(home), PREFLIGHT_RECORDS=str(home / "records"))
    scanned = installed(env)
    result = run("prepare", env=env, timeout=600)
    assert (result.returncode, "WARNING" in result.stderr) == (0, False), result.stderr
    return env, scanned, installed(env)


def test_the_record_agrees_with_the_table(prepared):
    _, _, recorded = prepared
    official = table().synopses(table().releases.index(CUDA_CURRENT))
    assert sorted(map(tabled, recorded["parser"])) == sorted(official)
    assert "fp8" in recorded["quantizations"]
    imports = Path(recorded["imports"]).read_text().splitlines()
    assert any(os.path.isfile(path) for path in imports if "/arg_utils." in path)


def test_the_scan_misses_nothing_that_the_record_has(prepared):
    _, scanned, recorded = prepared
    facts = [scanned[key] for key in ("version", "device", "edited", "bytecode")]
    assert facts == [CUDA_CURRENT, "cuda", False, True]
    for part in ("variables", "architectures", "model_types", "tool_parsers", "reasoning_parsers"):
        assert set(scanned[part]) >= set(recorded[part]) > set(), part
    assert {"openai-module", "entry-module"} <= set(scanned["traits"])


def test_vllm_accepts_the_prepared_model_info(prepared, tmp_path):
    env, _, recorded = prepared
    infos = recorded["model_infos"]
    cache_folders.copy_model_infos(infos, ["LlamaForCausalLM"], str(tmp_path), "", {})
    assert python(env | {"VLLM_CACHE_ROOT": str(tmp_path)}, "-c", USES_MODEL_INFO) == "True"


def test_kept_bytecode_is_used_and_is_mended_after_damage(tmp_path):
    site, kept = tree(tmp_path / "site", {"added.py": "answer = 42\n" * 100}), tmp_path / "kept"
    env = cuda_env(PYTHONPATH=str(site), PYTHONPYCACHEPREFIX=str(kept))

    def start():
        cache_folders.tidy_bytecode(str(kept), str(cuda_prefix() / "bin/vllm"), env)
        assert python(env, "-c", "import added; print(added.answer)") == "42"

    start()
    (bytecode,) = kept.rglob("added.*.pyc")
    whole = bytecode.stat()
    start()
    assert bytecode.stat().st_mtime_ns == whole.st_mtime_ns
    os.truncate(bytecode, 100)
    start()
    assert bytecode.stat().st_size == whole.st_size > 100


def test_a_damaged_index_of_compiled_code_is_removed(tmp_path):
    tree(tmp_path, {"a/vllm_compile_cache.py": "{(1, 2): (", "whole.json": json.dumps({})})
    program = str(cuda_prefix() / "bin/vllm")
    cache_folders.tidy_compiled_code([], str(tmp_path), program, cuda_env())
    assert [path.name for path in tmp_path.rglob("*.*")] == ["whole.json"]
