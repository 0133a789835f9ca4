"""Test when the record of an install is used, and when it is passed over."""

import json
import os

import pytest

from support.askable_vllm import ARGUMENTS, PLUGIN, install
from support.models import model
from support.planning import plan_json, run
from support.trees import tree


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


def test_a_folder_that_cannot_be_written_names_the_variable(unprepared):
    result = run("prepare", env=unprepared | {"PREFLIGHT_RECORDS": "/dev/null/records"})
    assert (result.returncode, "set PREFLIGHT_RECORDS" in result.stderr) == (1, True)


def test_a_record_that_names_no_transformers_still_opens(in_a_venv, tmp_path):
    _, env = in_a_venv
    assert run("prepare", env=env).returncode == 0
    before = install(env)
    (record,) = (tmp_path / "records").glob("*.json")
    saved = json.loads(record.read_text())
    del saved["transformers"]
    record.write_text(json.dumps(saved))
    assert ("parser" in before, install(env)) == (True, before)
