"""Test how the installed vLLM is asked what it has."""

import os
from pathlib import Path

import pytest

from support.askable_vllm import install
from support.models import model
from support.planning import plan_json, run
from support.trees import tree


def test_the_record_holds_the_parser_and_a_plan_uses_it_without_importing_vllm(prepared):
    assert install(prepared)["parser"] == [
        "--dtype | 1 | text | auto float8",
        "--fast / --no-fast | 0",
        "--host | 1 | text",
        "--max-model-len | 1 | custom int auto",
        "--port | 1 | int",
        "--shapes -sh | + | text",
        "--sizes -si | + | text",
    ]
    planned = plan_json("--fast", model(), "-si", 1, 2, "--swap-space", 4, env=prepared)
    assert planned["argv"][2:] == [str(model()), "--fast", "-si", "1", "2"]
    assert not os.path.exists(prepared["IMPORTED"])
    assert "/parser_args." in Path(install(prepared)["imports"]).read_text()


def test_an_engine_that_cannot_be_asked_costs_a_warning_and_leaves_nothing(unprepared, tmp_path):
    tree(tmp_path / "site", {"vllm/__init__.py": "raise ImportError('libcuda.so.1 is absent')"})
    result = run("prepare", env=unprepared)
    assert result.returncode == 1
    assert (
        "WARNING prepare.failed: vLLM could not be queried: ImportError: libcuda" in result.stderr
    )
    assert os.listdir(unprepared["PREFLIGHT_RECORDS"]) == []


@pytest.mark.parametrize("module", ["openai/api_server", "launchers/api_server/entry"])
def test_a_vllm_without_a_script_is_asked_through_its_module(module, unprepared, tmp_path):
    files = {
        "vllm-0.99.0.dist-info/entry_points.txt": "",
        f"vllm/entrypoints/{module}.py": "from vllm.moved.parser_args import main\nmain()",
    }
    tree(tmp_path / "site", files)
    assert run("prepare", env=unprepared).returncode == 0
    assert "--port | 1 | int" in install(unprepared)["parser"]
