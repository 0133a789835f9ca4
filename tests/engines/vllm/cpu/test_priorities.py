"""Test what gets memory first on CPU when there is too little."""

import itertools

import pytest

from support.cpu_peaks import on_avx2
from support.models import model
from support.option_names import BATCH
from support.planning import plan, vllm_pod


@pytest.mark.parametrize("name", ["vision", "text"])
def test_more_memory_costs_nothing_and_every_plan_fits(vision, name):
    folder, least = (vision, 3072) if name == "vision" else (model(), 1792)
    plans = [on_avx2(f"{mib}Mi", folder) for mib in range(least, 7000, 256)]
    assert all(planned.memory.total < planned.memory.limit for planned in plans)
    for less, more in itertools.pairwise(plans):
        assert less.memory.context <= more.memory.context
        assert more.value("--dtype") or not less.value("--dtype")


@pytest.mark.parametrize("memory", ["32Gi", "64Gi"])
def test_a_very_long_context_costs_neither_the_batch_nor_the_sequences(memory):
    planned = plan(vllm_pod(memory, cpus=32), model("llama-8b"))
    assert (planned.value(BATCH), planned.value("--max-num-seqs")) == (None, None)
    assert planned.memory.context > 65536


def test_a_tight_pod_keeps_a_context_that_holds_a_picture(vision):
    assert on_avx2("2.5Gi", vision).memory.context > 1139  # A square picture takes 1,139 tokens.


def test_logprobs_give_way_to_a_useful_context():
    planned = on_avx2("1850Mi", model())
    assert (planned.memory.context, planned.codes("warning")) == (8192, [])
    assert "prompt_logprobs" in planned.said("memory.logprobs")
