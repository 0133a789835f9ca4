"""`prepare`, and the probe's use of its record, on a small package that is laid out as vLLM."""

import json
import os
import shutil
import sys
import venv
from pathlib import Path

import pytest
import yaml

from support.models import model, write
from support.planning import plan_json, run
from support.trees import program, tree

ARGUMENTS = """
import argparse

def size(text):
    return -1 if text == "auto" else int(text)

def main():
    parser = argparse.ArgumentParser()
    serve = parser.add_subparsers().add_parser("serve")
    serve.add_argument("model")
    serve.add_argument("--port", type=int)
    serve.add_argument("--host")
    serve.add_argument("--max-model-len", type=size)
    serve.add_argument("--dtype", choices=["auto", "float8"])
    for name in ("sizes", "shapes"):
        serve.add_argument(f"--{name}", f"-{name[:2]}", nargs="+")
    serve.add_argument("--fast", action=argparse.BooleanOptionalAction)
    parser.parse_args()
    raise SystemExit("it began to serve")
"""
SCRIPTS = "[console_scripts]\nvllm = vllm.moved.parser_args:main"
PACKAGE = {
    "vllm/__init__.py": "import os\nos.makedirs(os.environ['IMPORTED'], 0o700, True)\n"
    "__version__ = '0.99.0'",
    "vllm/moved/parser_args.py": ARGUMENTS,
    "vllm/envs.py": 'environment_variables = {\n    "VLLM_PORT": int,\n}',
    "vllm-0.99.0.dist-info/METADATA": "Name: vllm\nVersion: 0.99.0",
    "vllm-0.99.0.dist-info/entry_points.txt": SCRIPTS,
}
PLUGIN = {
    "npu-1.0.dist-info/METADATA": "Name: npu\nVersion: 1.0",
    "npu-1.0.dist-info/entry_points.txt": "[vllm.platform_plugins]\nnew = npu:go\n\n[other]\na = b",
}


@pytest.fixture
def env(tmp_path):
    program(tmp_path / "bin/vllm", f"#!{sys.executable}\n")
    return {
        "PATH": str(tmp_path / "bin"),
        "PYTHONPATH": str(tree(tmp_path / "site", PACKAGE)),
        "PREFLIGHT_RECORDS": str(tmp_path / "records"),
        "IMPORTED": str(tmp_path / "imported"),
    }


@pytest.fixture
def prepared(env):
    result = run("prepare", env=env)
    assert result.returncode == 0, result.stderr
    os.rmdir(env["IMPORTED"])
    return env


def install(env):
    return yaml.safe_load(run("snapshot", env=env).stdout)["vllm"]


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


def test_without_a_record_the_scan_finds_files_that_moved(env):
    found = install(env)
    assert ("parser" in found, found["variables"]) == (False, ["VLLM_PORT"])
    assert found["flags"] == ["--dtype", "--fast", "--host", "--max-model-len", "--port"]


@pytest.mark.parametrize(
    "files",
    [
        {"vllm/moved/parser_args.py": ARGUMENTS.replace("float8", "float4")},
        {"vllm/envs.py": ""},
        PLUGIN,
    ],
    ids=["same size", "other size", "new package"],
)
def test_a_record_is_not_used_for_a_changed_install(prepared, tmp_path, files):
    tree(tmp_path / "site", files)
    planned = plan_json(model(), "--dtype", "float4", env=prepared)
    assert planned["verdict"] == "launch"
    assert "engine.record" in [finding["code"] for finding in planned["findings"]]


def test_a_record_outlives_modification_times(prepared, tmp_path):
    for path in (tmp_path / "site").rglob("*.py"):
        os.utime(path, (0, 0))
    assert "parser" in install(prepared)


@pytest.mark.parametrize("text", ["", "[]", '{"format": 2}', '{"format": 1}'])
def test_a_damaged_record_is_passed_over(prepared, tmp_path, text):
    (record,) = (tmp_path / "records").glob("*.json")
    record.write_text(text)
    assert "--port" in install(prepared)["flags"]


def test_platform_plugins_are_found_with_and_without_a_record(env, tmp_path):
    tree(tmp_path / "site", PLUGIN)
    assert install(env)["platform_plugins"] == ["new"]
    assert run("prepare", env=env).returncode == 0
    assert (install(env)["platform_plugins"], "parser" in install(env)) == (["new"], True)


def test_a_source_that_differs_from_its_wheels_listing_is_edited(env, tmp_path):
    size = len(PACKAGE["vllm/envs.py"])
    listing = f"vllm/__init__.py,,\nvllm/envs.py,sha256=a,{size}\n"
    tree(tmp_path / "site", {"vllm-0.99.0.dist-info/RECORD": listing})
    assert install(env)["edited"] is False
    tree(tmp_path / "site", {"vllm/envs.py": ""})
    assert install(env)["edited"] is True


def test_the_scan_finds_config_classes_however_they_are_listed(env, tmp_path):
    registry = 'dict(chatglm="ChatGLMConfig", **{"new-ocr": "NewConfig"})'
    tree(tmp_path / "site", {"vllm/transformers_utils/config.py": registry})
    assert install(env)["configs"] == ["chatglm", "new-ocr"]


def test_signs_in_the_source_are_reported(env, tmp_path):
    tree(tmp_path / "site", {"vllm/v1/worker/cpu_worker.py": "config.kv_cache_memory_bytes"})
    assert install(env)["traits"] == ["cpu-kv-bytes"]


def test_an_engine_that_cannot_be_asked_costs_a_warning_and_leaves_nothing(env, tmp_path):
    tree(tmp_path / "site", {"vllm/__init__.py": "raise ImportError('libcuda.so.1 is absent')"})
    result = run("prepare", env=env)
    assert result.returncode == 1
    assert "WARNING prepare.failed: vLLM could not be asked: ImportError: libcuda" in result.stderr
    assert os.listdir(env["PREFLIGHT_RECORDS"]) == []


def test_a_folder_that_cannot_be_written_names_the_variable(env):
    result = run("prepare", env=env | {"PREFLIGHT_RECORDS": "/dev/null/records"})
    assert (result.returncode, "set PREFLIGHT_RECORDS" in result.stderr) == (1, True)


def test_with_no_engine_there_is_nothing_to_ask():
    assert run("prepare").returncode == 127


def transformers(*more):
    pairs = "".join(
        f'("{kind}", "AnyConfig"), ' for kind in ("bert", "gpt2", "xlm-roberta", "llama", *more)
    )
    return {
        "transformers/__init__.py": "",
        "transformers/models/auto/configuration_auto.py": f"CONFIG_MAPPING_NAMES = dict([{pairs}])",
    }


@pytest.fixture
def in_a_venv(tmp_path):
    """A checked vLLM with an old transformers, in an environment that sees the user's own site."""
    prefix = tmp_path / "venv"
    venv.create(prefix, system_site_packages=True, symlinks=True)
    site = next(prefix.glob("lib/*/site-packages"))
    config = {"vllm/transformers_utils/config.py": '_CONFIG_REGISTRY = dict(own="OwnConfig")'}
    files = {name.replace("0.99", "0.32"): text for name, text in PACKAGE.items()}
    tree(site, files | config | transformers())
    program(prefix / "bin/vllm", f"#!{prefix}/bin/python\n")
    paths = {"PATH": "venv/bin", "HOME": "home", "PREFLIGHT_RECORDS": "records", "IMPORTED": "i"}
    return site, {name: str(tmp_path / at) for name, at in paths.items()}


@pytest.mark.parametrize("has_record", [False, True], ids=["scanned", "recorded"])
@pytest.mark.parametrize("place", ["user site", "user base", "PYTHONPATH", "pth", "in place"])
def test_a_newer_transformers_counts_wherever_python_finds_it(
    in_a_venv, place, has_record, tmp_path
):
    site, env = in_a_venv
    folder = write(tmp_path / "model", model_type="next_year")

    def errors(**more):
        found = plan_json(folder, env=env | more)["findings"]
        return [finding["code"] for finding in found if finding["level"] == "error"]

    if has_record:
        assert run("prepare", env=env).returncode == 0
    assert errors() == ["model.too-new"]
    below = site.relative_to(tmp_path / "venv")
    newer, more = {
        "user site": (tmp_path / "home/.local" / below, {}),
        "user base": (tmp_path / "base" / below, {"PYTHONUSERBASE": str(tmp_path / "base")}),
        "PYTHONPATH": (tmp_path / "newer", {"PYTHONPATH": str(tmp_path / "newer")}),
        "pth": (tmp_path / "newer", {}),
        "in place": (site, {}),
    }[place]
    tree(newer, transformers("next_year"))
    if place.startswith("user"):  # A virtual environment's own site would come first.
        shutil.move(site / "transformers", tree(tmp_path, {"old/a": ""}) / "old")
        tree(site, {"usercustomize.py": f"import sys; sys.path.append({str(tmp_path / 'old')!r})"})
    if place == "pth":
        tree(site, {"a.pth": f"import sys; sys.path.insert(0, {str(newer)!r})"})
    assert errors(**more) == []
    assert "next_year" in install(env | more)["model_types"]


def test_a_record_that_names_no_transformers_still_opens(in_a_venv, tmp_path):
    _, env = in_a_venv
    assert run("prepare", env=env).returncode == 0
    before = install(env)
    (record,) = (tmp_path / "records").glob("*.json")
    saved = json.loads(record.read_text())
    del saved["transformers"]
    record.write_text(json.dumps(saved))
    assert ("parser" in before, install(env)) == (True, before)
