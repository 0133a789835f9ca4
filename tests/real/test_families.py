"""Compare every verified family with what the real vLLM builds for an H100."""

from dataclasses import replace

import pytest

from entrypoint.engines.vllm.parallel.topology import split_over
from lab import oracle
from lab.oracle import additions
from lab.oracle.compare import faults, read

pytestmark = pytest.mark.vllm


@pytest.fixture(scope="module")
def cases(request):
    """Without --slow, only the cases whose sizes depend on the release keep all their starts."""
    whole = oracle.cases() if request.config.getoption("slow") else oracle.older()
    return {
        name: case if name in whole else replace(case, starts=case.starts[:1])
        for name, case in oracle.cases().items()
    }


@pytest.fixture(scope="module")
def asked(cases):
    return oracle.ask(cases.values())


@pytest.mark.parametrize("name", sorted(oracle.cases().keys() - oracle.current_cases().keys()))
def test_a_removed_model_cannot_be_built(asked, name):
    # vLLM falls back on its Transformers backend, which then raises an error.
    assert "models/transformers/" in asked[name]


@pytest.mark.parametrize("name", oracle.current_cases())
def test_kv_is_within_3_percent_and_weights_within_5(cases, asked, name, tmp_path):
    answers = asked[name]
    assert isinstance(answers, oracle.Answers), answers
    model = read(oracle.cases()[name].write(tmp_path / name, answers.tensors()))
    assert (model.doubt, faults(model, answers)) == (None, [])
    # The plain tests lean on the record.
    recorded = oracle.recorded()[name]
    assert answers.starts == {flags: recorded.starts[flags] for flags in cases[name].starts}
    assert answers.has_stages == recorded.has_stages
    assert set(answers.tensors()) == set(recorded.tensors())


@pytest.mark.slow
def test_vllm_builds_every_tensor_split_that_we_would_choose(tmp_path):
    starts = []
    for name, case in oracle.current_cases().items():
        model = read(case.write(tmp_path / "sized" / name, oracle.recorded()[name].tensors()))
        folder = str(case.write(tmp_path / name, oracle.UNREAD))
        chosen = {split_over(model, gpus)[0] for gpus in range(2, 9)} - {1}
        starts += [[folder, "-tp", str(tp)] for tp in sorted(chosen)]
    replies = zip(starts, oracle.replies_to(starts), strict=True)
    assert [start for start, reply in replies if "error" in reply] == []


@pytest.mark.slow
def test_adapters_and_drafters_take_what_is_recorded(tmp_path):
    assert additions.ask(additions.newest(), tmp_path) == additions.newest()
