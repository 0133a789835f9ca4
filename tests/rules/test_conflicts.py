"""Each conflict is found, has a near miss that is not, and can be skipped by its own name."""

import pytest

from entrypoint.commands.explain import explain
from entrypoint.core import codes, report
from entrypoint.core.errors import UsageError
from entrypoint.core.registry import registry
from entrypoint.engines.llama.arguments import conflicts as llama_conflicts
from entrypoint.engines.vllm.arguments import conflicts as vllm_conflicts
from entrypoint.rules.conflicts import Conflict
from lab.models import sparse_gguf, sparse_projector
from lab.sparse_gguf import make_gguf
from support.checking import check_one, pod
from support.conflict_cases import (
    CASES,
    EXPANDABLE,
    H100,
    KEY,
    NODE,
    TOOLS,
    llama_build,
    split_line,
)
from support.models import model
from support.planning import gpu_node, plan

each_conflict = pytest.mark.parametrize(
    ("name", "case"), [(f"args.conflict.{name}", case) for name, case in CASES.items()], ids=CASES
)


@pytest.fixture(scope="module")
def start(tmp_path_factory):
    with_mtp = tmp_path_factory.mktemp("models") / "mtp.gguf"
    make_gguf("qwen3-0.6b", with_mtp, overrides={"qwen3.nextn_predict_layers": 1})
    files = {
        "qwen.gguf": sparse_gguf("qwen3-0.6b"),
        "gemma.gguf": sparse_gguf("gemma2"),
        "projector.gguf": sparse_projector("siglip-896"),
        "mtp.gguf": with_mtp,
    }

    def planned(machine, line, skip=None):
        env, words = split_line(line)
        args = [files.get(word[1:]) or model(word[1:]) if "@" in word else word for word in words]
        return plan(machine, *args, **env, PREFLIGHT_SKIP=skip)

    return planned


def conflicts_in(planned):
    return [finding.conflict for finding in planned.findings if finding.code == "args.conflict"]


def beside_another(case):
    """Return the faulty start with a second conflict added, and that conflict's name."""
    if "llama_server" in case.machine:
        if "--ssl" in case.faulty:
            return f"{case.faulty} -fa off -ctv q8_0", "args.conflict.flash-attn-off"
        return f"{case.faulty} {KEY} /k", "args.conflict.ssl-cert-missing"
    if TOOLS in case.faulty:
        return f"{case.faulty} --lora-modules a=org/a", "args.conflict.lora-modules"
    return f"{case.faulty} {TOOLS}", "args.conflict.tool-parser"


def test_the_names_are_the_same_in_the_codes_the_manual_and_these_cases():
    assert list(registry()["args.conflict"].conflicts) == list(CASES)
    assert list(codes.CONFLICTS) == [f"args.conflict.{name}" for name in CASES]


@pytest.mark.parametrize("engine", [vllm_conflicts, llama_conflicts])
def test_every_row_has_a_case_and_a_source(engine):
    tables = [value for value in vars(engine).values() if isinstance(value, tuple)]
    rows = [row for table in tables for row in table if isinstance(row, Conflict)]
    assert len({row.name for row in rows}) == len(rows) > 0
    assert [row.name for row in rows if row.name not in CASES or not row.source] == []


@each_conflict
def test_a_conflict_is_found_and_its_near_miss_is_not(name, case, start):
    (finding,) = (each for each in start(case.machine, case.faulty).findings if each.conflict)
    assert (finding.code, finding.conflict, finding.level) == ("args.conflict", name, case.level)
    assert finding.about == tuple(case.about.split())
    assert conflicts_in(start(case.machine, case.near_miss)) == []


@each_conflict
def test_a_name_skips_one_conflict_and_the_code_skips_all(name, case, start):
    line, other = beside_another(case)
    assert set(conflicts_in(start(case.machine, line))) == {name, other}
    skipped = start(case.machine, line, skip=name)
    assert conflicts_in(skipped) == [other]
    assert f"{name} is left alone" in skipped.said("skipped")
    assert "skip.unknown" not in skipped.codes()
    all_skipped = start(case.machine, line, skip="args.conflict")
    assert (conflicts_in(all_skipped), all_skipped.refused) == ([], False)


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if case.level != "change"])
def test_a_warning_or_a_refusal_tells_its_name_in_text_and_json(name, start):
    planned = start(CASES[name].machine, CASES[name].faulty)
    way_out = f"add `args.conflict.{name}` to PREFLIGHT_SKIP"
    findings = report.plan_as_json(planned.plan)["findings"]
    (as_json,) = (each for each in findings if each["code"] == "args.conflict")
    assert planned.said("args.conflict").endswith(way_out)
    assert as_json["fix"].endswith(way_out)
    assert "PREFLIGHT_SKIP" not in str(as_json["actions"])


def test_no_name_also_skips_another():
    assert [name for name in codes.CONFLICTS if codes.codes_named(name) != [name]] == []


def test_a_skipped_repair_is_not_made(start):
    case = CASES["flash-attn-unset"]
    assert "--flash-attn" in start(case.machine, case.faulty).argv
    skipped = start(case.machine, case.faulty, skip="args.conflict.flash-attn-unset")
    assert "--flash-attn" not in skipped.argv


@pytest.mark.parametrize(
    ("version", "levels"), [("0.6.2", []), ("0.27.1", ["error"]), ("0.99.0", ["warning"])]
)
def test_the_release_decides_how_sure_a_row_is(version, levels, start):
    planned = start(gpu_node(H100, version=version), f"@smol {TOOLS}")
    assert [finding.level for finding in planned.findings if finding.conflict] == levels


@pytest.mark.parametrize(("build", "count"), [(10587, 1), (10588, 0), (None, 0)])
def test_only_a_build_that_is_known_to_be_old_cannot_draft_and_embed(build, count, start):
    assert len(conflicts_in(start(llama_build(build), CASES["mtp-embeddings"].faulty))) == count


def test_braces_in_a_value_stay_as_they_are(start):
    planned = start(NODE, EXPANDABLE + ' @smol --kv-transfer-config {"kv_connector":"{model}"}')
    assert "vLLM rejects {model} together with" in planned.refusal("args.conflict")


def test_a_misspelt_name_gets_a_suggestion_and_skips_nothing(start):
    planned = start(NODE, f"@smol {TOOLS}", skip="args.conflict.tool-praser")
    assert "did you mean `args.conflict.tool-parser`" in planned.said("skip.unknown")
    assert planned.refused


def test_check_skips_one_conflict():
    manifest = pod(args=["org/m", TOOLS, "--enable-log-outputs"])
    assert check_one(manifest).codes("error") == ["args.conflict"] * 2
    one_left = check_one(manifest, "--skip", "args.conflict.tool-parser")
    assert one_left.codes("error") == ["args.conflict"]
    assert "args.conflict.log-outputs" in one_left.finding("args.conflict")["fix"]
    assert check_one(manifest, "--skip", "args.conflict").status == 0


def test_explain_lists_the_names_and_takes_each():
    listed = explain("args.conflict")
    assert [name for name in codes.CONFLICTS if f"\n{name}: " not in listed] == []
    assert "needs `--enable-lora`" in explain("args.conflict.lora-modules")
    with pytest.raises(UsageError, match=r"did you mean `args\.conflict\.lora-modules`"):
        explain("args.conflict.lora-moduls")
