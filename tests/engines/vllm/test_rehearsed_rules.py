"""Test how scripts/add-vllm holds the rules against a release, with made-up rehearsals."""

import re
from pathlib import Path

import pytest

import entrypoint
from entrypoint.core import codes
from entrypoint.core.registry import registry
from lab.rehearsals import Start as Command
from support.conflict_cases import CASES
from support.rehearsed_rules.cases import BEYOND, Case, cases
from support.rehearsed_rules.claims import Claim, claims_of, without_claims
from support.rehearsed_rules.comparison import compare, report
from support.twins import ROOMY, Start, flags

PACKAGE = Path(entrypoint.__file__).parent
NOT_IN_A_VLLM_START = ("engines/llama/", "commands/")


def codes_to_judge():
    """Return vLLM's conflicts, and each code that can refuse or repair a start of vLLM."""
    paths = (path.relative_to(PACKAGE).as_posix() for path in PACKAGE.rglob("*.py"))
    own = (path for path in paths if not path.startswith(NOT_IN_A_VLLM_START))
    source = "".join((PACKAGE / path).read_text() for path in own)
    used, repairing = (
        {getattr(codes, name) for name in re.findall(pattern, source)}
        for pattern in (r"\bcodes\.([A-Z]\w+)", r"\brepair\(\s*codes\.([A-Z]\w+)")
    )
    refusing = {code for code, entry in registry().items() if "error" in entry.levels} & used
    conflicts = {f"args.conflict.{name}" for name, case in CASES.items() if "vllm" in case.machine}
    return refusing, repairing, conflicts


def test_every_refusal_repair_and_conflict_has_a_case_or_is_beyond_a_rehearsal():
    """Add a new code to a table that cases.py reads, or to BEYOND in that file."""
    refusing, repairing, conflicts = codes_to_judge()
    beyond = {code for listed in BEYOND.values() for code in listed}
    with_twins = {case.name for case in cases() if case.twin}
    repaired = {case.name for case in cases() if not case.twin}
    assert (refusing | conflicts) - with_twins - beyond == set()
    assert repairing - repaired - beyond == set()
    assert (beyond | with_twins | repaired) - refusing - repairing - conflicts == set()


def claimed(case, tmp_path, version="0.36.0"):
    """Return each claim's role, verdict and flags, and whether the launcher refused the start."""
    install = {"version": version, "device": "cuda"}
    claims = claims_of(case, install, lambda start: start.written(tmp_path))
    return [
        (each.role, each.verdict, " ".join(each.command.args).partition("smol")[2].strip())
        + ("refused",) * bool(each.refusal)
        for each in claims
    ]


def test_a_refused_start_must_fail_and_its_twin_must_pass_as_planned(tmp_path):
    assert claimed(Case("args.invalid", *flags("--dtype int3", "--dtype fp32")), tmp_path) == [
        ("as asked", "fails", "--dtype int3"),
        ("its twin", "passes", "--dtype float32"),
    ]


def test_a_twin_must_launch_even_if_it_is_not_rehearsed(tmp_path):
    unknown, refused = (
        Case("args.invalid", *flags("--dtype int3", twin))
        for twin in ("--new-flag a", "--new-flag a --port")
    )
    assert claimed(unknown, tmp_path) == [("as asked", "fails", "--dtype int3")]
    assert claimed(refused, tmp_path)[1] == ("its twin", "passes", "--new-flag a --port", "refused")


def test_a_start_must_fail_without_a_repair_only_if_that_is_needed(tmp_path):
    assert claimed(Case("args.removed", Start(ROOMY, "--swap-space 4")), tmp_path) == [
        ("as asked", "fails", "--swap-space 4"),
        ("as repaired", "passes", ""),
    ]
    harmless = Case("env.removed", Start(ROOMY, env={"VLLM_USE_V1": 0}))
    assert claimed(harmless, tmp_path) == [("as repaired", "passes", "")]


def test_nothing_is_claimed_of_a_release_that_gets_no_such_finding(tmp_path):
    assert claimed(Case("args.removed", Start(ROOMY, "--swap-space 4")), tmp_path, "0.9.1") == []


def test_a_refusal_that_became_a_warning_is_described_with_that_warning(tmp_path):
    case = Case("args.invalid", *flags("--dtype int3", "--dtype float"))
    unchecked = {"version": "9.0.0", "device": "cuda"}
    assert claimed(case, tmp_path, unchecked["version"]) == []
    name, warning = without_claims(case, unchecked, lambda s: s.written(tmp_path)).splitlines()
    assert name == "args.invalid: --dtype int3"
    assert re.match(r" +warning: .*int3", warning)


def claim(verdict, word="model", refusal="", **env):
    command = Command("", "", (word,), "H100:1", env)
    return Claim("args.invalid", "as asked", verdict, "our finding", command, refusal)


def answering(verdict):
    return lambda commands: ((each, verdict, "vLLM's words") for each in commands)


@pytest.mark.parametrize(
    ("expected", "verdict", "outcome", "status"),
    [
        ("fails", "fails", "agreed", 0),
        ("passes", "passes", "agreed", 0),
        ("fails", "passes", "disagreed", 1),
        ("passes", "fails", "disagreed", 1),
        ("fails", "unsure", "unsure", 0),
        ("passes", "unsure", "unsure", 0),
    ],
)
def test_only_the_opposite_verdict_disagrees(expected, verdict, outcome, status):
    (comparison,) = compare([claim(expected)], answering(verdict))
    (agreed,) = compare([claim("passes")], answering("passes"))
    text, exit_status = report([agreed, comparison], [], {}, {})
    assert (comparison.outcome, exit_status) == (outcome, status)
    assert ("our finding" in text, "vLLM's words" in text) == (outcome != "agreed",) * 2


def test_a_refused_twin_disagrees_without_a_rehearsal():
    (comparison,) = compare([claim("passes", refusal="our refusal")], answering("passes"))
    assert (comparison.outcome, comparison.words) == ("disagreed", "our refusal")


def test_a_start_is_rehearsed_once_and_next_to_those_with_its_variables():
    claims = [claim("fails", "a"), claim("fails", "a", V="1"), *[claim("fails", "b")] * 2]
    rehearsed = []

    def rehearse(commands):
        rehearsed.extend((*each.args, *each.env) for each in commands)
        return answering("fails")(commands)

    assert len(list(compare(claims, rehearse))) == 4
    assert rehearsed == [("a",), ("b",), ("a", "V")]


def test_a_run_that_is_unsure_of_everything_is_no_success():
    assert report(list(compare([claim("fails")], answering("unsure"))), [], {}, {})[1] == 1


def test_the_report_lists_what_was_not_judged():
    comparisons = list(compare([claim("fails")], answering("fails")))
    beyond, left_out = {"a driver": ("gpu.driver", "gpu.none")}, {"they need a hub": ("org/",)}
    text, _ = report(comparisons, ["args.module: -m old"], beyond, left_out)
    assert "org/, because they need a hub" in text
    assert "It lacks a driver: gpu.driver, gpu.none" in text
    assert "args.module: -m old" in text
    assert text.endswith("Of 1 claim: 1 agreed, 0 disagreed, 0 unsure.")
