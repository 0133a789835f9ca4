"""Manifests are found and parsed however they were saved or rendered."""

import io
import json
import sys

import pytest

from support.check_process import SMALL_POD, checked_plans
from support.checking import as_text, check, check_files, check_one, pod
from support.manifest_tree import WARNED
from support.planning import run
from support.saving import SAVED_AS


@pytest.mark.parametrize("way", SAVED_AS)
def test_however_it_is_saved(way, tmp_path):
    (tmp_path / "m.yaml").write_bytes(SAVED_AS[way](SMALL_POD.read_text()))
    (saved,) = json.loads(run("check", tmp_path / "m.yaml", "--json").stdout)["plans"]
    assert saved["argv"] == checked_plans(SMALL_POD.read_text())[0]["argv"]


def test_a_repositorys_large_json_is_passed_over():
    result = check_files(
        {"m.yaml": pod(), "tokenizer.json": " " * (2**24 + 1)}, "--fail-on=warning"
    )
    assert (result.status, result.json["totals"]["passed_over"]) == (0, 1)


def test_a_broken_file_fails_the_gate_only_where_it_names_an_engine():
    assert check_files({"a.yaml": pod(), "b.yaml": "a: ["}).status == 0
    result = check_files({"a.yaml": pod(), "b.yaml": "a: 1\n---\nimage: vllm\n b: ["})
    assert (result.status, result.json["unread"][0]["line"]) == (2, 4)


def test_a_long_line_of_braces_is_read_in_one_pass():
    assert check_one(as_text(pod()) + "note: '" + "{{ " * 300_000 + "'").plan


def test_helms_output_is_named_by_its_templates(monkeypatch):
    sources = {"chart/templates/a.yaml": pod(), "chart/templates/b.yaml": WARNED}
    text = "".join(f"---\n# Source: {name}\n{as_text(each)}" for name, each in sources.items())
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
    result = check("-", "--json")
    assert [plan["template"] for plan in result.json["plans"]] == list(sources)
    finding = result.finding("args.unknown")
    assert finding["file"] == "chart/templates/b.yaml"
    assert "modle" in as_text(WARNED).splitlines()[finding["line"] - 1]
    assert "(from chart/templates/b.yaml)" in check_one(text, "--format", "text").text
