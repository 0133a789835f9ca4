"""Rehearsals stop broken starts and let working ones pass, on the real engines.

CI tries a part of each table, and --slow tries all of it.
"""

import itertools
from operator import attrgetter

import pytest

from lab.home import locked
from lab.rehearsals import broken_starts, cpu_starts, working_starts
from lab.rehearsing import rehearse_all
from lab.vllm import CUDA_OLD, cuda_env, vllm_env
from support.starts import failure_of

pytestmark = pytest.mark.vllm

# These starts work, or are broken, in the same way on the older wheel.
ON_THE_OLD_WHEEL = (
    *("llama-8b", "fp8-blocks", "qwen3-30b", "qwen3-vl", "llama-with-an-adapter", "eagle3"),
    *("llama-70b-on-four", "two-stages", "misspelt-connector", "three-cards", "wider-mlp"),
    *("fp8-without-its-config", "mla-backend-on-a-dense-model", "no-tokenizer"),
    *("rank-above-the-limit", "another-vocabulary"),
)


def first_of_each_kind(starts, count):
    """Return a few starts of each kind. Those for the H100 come first, as they share an import."""
    ordered = sorted(starts, key=lambda start: (start.kind, not start.gpu.startswith("H100")))
    kinds = itertools.groupby(ordered, attrgetter("kind"))
    return [start for _, of_kind in kinds for start in itertools.islice(of_kind, count)]


@pytest.fixture(params=["part", pytest.param("all", marks=pytest.mark.slow)])
def chosen(request):
    return lambda starts, count: first_of_each_kind(
        starts, count if request.param == "part" else None
    )


def wrong_verdicts(results):
    """Map the name of each start whose rehearsal is not as its table says to what was found."""

    def is_right(start, rehearsal, text):
        if start.is_broken:
            return rehearsal.verdict == "fails" and start.says in text
        is_warned = any(
            each.level == "warning" and each.code in text for each in rehearsal.findings
        )
        return rehearsal.verdict == "passes" and not is_warned

    return {
        each.start.name: each.text
        for each in results
        if not is_right(each.start, each.rehearsal, each.text)
    }


def test_a_broken_start_fails_with_vllms_own_words(chosen):
    starts = chosen(broken_starts(), 3)
    assert wrong_verdicts(rehearse_all(starts, cuda_env(), "--as-asked")) == {}


def test_a_working_start_passes_as_the_launcher_plans_it(chosen):
    assert wrong_verdicts(rehearse_all(chosen(working_starts(), 1), cuda_env())) == {}


@pytest.mark.slow
def test_an_older_wheel_gets_the_right_verdicts():
    starts = [each for each in working_starts() + broken_starts() if each.name in ON_THE_OLD_WHEEL]
    results = rehearse_all(starts, cuda_env(CUDA_OLD), "--as-asked")
    verdicts = {each.start.name: each.rehearsal.verdict for each in results}
    assert len(verdicts) == len(ON_THE_OLD_WHEEL)
    assert verdicts == {each.name: "fails" if each.is_broken else "passes" for each in starts}


@pytest.mark.parametrize("step", [7, pytest.param(1, marks=pytest.mark.slow)])
def test_the_cpu_builds_verdict_is_what_a_real_start_does(step):
    starts, env = cpu_starts()[::step], vllm_env(VLLM_CPU_OMP_THREADS_BIND="nobind")
    rehearsed = {
        each.start.name: each.rehearsal.verdict for each in rehearse_all(starts, env, "--as-asked")
    }
    with locked("engine"):
        logs = {each.name: failure_of(["vllm", "serve", *each.args], env) for each in starts}
    assert rehearsed == {name: "fails" if log else "passes" for name, log in logs.items()}
    assert [each.name for each in starts if each.is_broken != bool(logs[each.name])] == []
