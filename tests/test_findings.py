"""The registry, and what is made from it: the manual's page, `explain` and PREFLIGHT_SKIP."""

import ast
import json
from pathlib import Path

import pytest

from entrypoint.commands.explain import explain, manual_page
from entrypoint.core import codes, report
from entrypoint.core.codes import codes_named
from entrypoint.core.registry import registry
from entrypoint.util.units import GIB
from support.models import model
from support.planning import gpu, gpu_node, plan, run, vllm_pod

ROOT = Path(__file__).parents[1]
LEVELS = {"info": "info", "change": "change", "repair": "change", "warning": "warning"}
LEVELS |= {"error": "error", "fault": "error"}


def made_in_the_source():
    for path in (ROOT / "entrypoint").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            maker = isinstance(node, ast.Call) and getattr(node.func, "id", None)
            if maker in LEVELS and isinstance(node.args[0], ast.Attribute):
                yield getattr(codes, node.args[0].attr), LEVELS[maker]


def test_the_registry_declares_every_code_and_level_and_no_other_code():
    made = set(made_in_the_source())
    assert {code for code, _ in made} == set(registry()) == set(codes.ALL)
    assert [(code, level) for code, level in made if level not in registry()[code].levels] == []
    refusing = {code for code, entry in registry().items() if "error" in entry.levels}
    assert refusing == {code for code, level in made if level == "error"}


def test_whatever_warns_or_refuses_declares_a_fix():
    serious = [entry for entry in registry().values() if {"warning", "error"} & set(entry.levels)]
    assert [entry.code for entry in serious if not entry.fix] == []


def test_the_manuals_page_is_the_generated_one():
    assert (ROOT / "docs/findings.md").read_text() == manual_page()


def test_explain_prints_one_entry():
    result = run("explain", "shm.small")
    assert (result.returncode, result.stdout) == (0, explain("shm.small") + "\n")
    assert all(part in result.stdout for part in ("Cause: ", "Fix: Use `--shm-size`", "Limits: "))


def test_explain_suggests_a_code_for_an_unknown_one():
    result = run("explain", "shm.smal")
    assert (result.returncode, result.stdout) == (2, "")
    assert "did you mean `shm.small`" in result.stderr
    assert run("explain").returncode == 2


@pytest.mark.parametrize(
    ("word", "named", "not_named"),
    [
        ("mode", "mode.embed", "model.missing"),
        ("model", "model.missing", "mode.embed"),
        ("model.remote", "model.remote-code", "model.missing"),
        ("dtype.cpu", "dtype.cpu-float16", "dtype.gpu"),
        ("model.", "model.missing", "model"),
        ("model.*", "model.missing", "mode.embed"),
        ("mode*", "model.missing", "memory"),
        ("mem", "memory.tight", "model"),
    ],
)
def test_skip_matches_whole_words_first(word, named, not_named):
    assert named in codes_named(word)
    assert not_named not in codes_named(word)


def test_skipping_modes_leaves_a_missing_model_refused():
    assert plan(vllm_pod(), "/absent/model", PREFLIGHT_SKIP="mode").refusal("model.missing")
    assert not plan(vllm_pod(), "/absent/model", PREFLIGHT_SKIP="mode, MODEL").refused


def test_a_misspelt_code_warns_and_the_others_hold():
    planned = plan(vllm_pod(), model(), PREFLIGHT_SKIP="kv.sised,threads")
    assert "did you mean `kv.sized`" in planned.said("skip.unknown")
    assert "OMP_NUM_THREADS" not in planned.env_set


@pytest.mark.parametrize("name", ["MEMORY", "CPUS", "MODE", "MIN_CONTEXT", "LOG_FORMAT", "WAIT"])
def test_skipping_all_gets_past_a_bad_setting(name):
    planned = plan(vllm_pod(), model(), PREFLIGHT_SKIP="all", **{f"PREFLIGHT_{name}": "lots"})
    assert planned.argv == ("vllm", "serve", str(model()))


def as_json(planned, code):
    findings = json.loads(json.dumps(report.plan_as_json(planned.plan)))["findings"]
    return next(finding for finding in findings if finding["code"] == code)


def test_a_findings_fix_numbers_and_basis_are_fields():
    planned = plan(gpu_node(gpu()), model("llama-8b"), "--max-model-len", 131072)
    finding = as_json(planned, "memory.kv-cache")
    assert finding["actions"] == [
        {"kind": "set-flag", "name": "--max-model-len", "values": ["auto"]}
    ]
    # 128 KiB a token
    assert (finding["numbers"]["context"], finding["numbers"]["needed"]) == (131072, 16 * GIB)
    assert "0.27.1" in finding["basis"]


def test_a_fix_in_the_manifest_is_typed_too():
    planned = plan(gpu_node(gpu(), gpu(), shm="64Mi"), model("llama-8b"), "-tp", 2)
    (action,) = as_json(planned, "shm.small")["actions"]
    assert (action["kind"], action["path"]) == ("mount-empty-dir", "/dev/shm")
