"""Test the choice of the context, the slots and the micro-batch."""

import pytest

from entrypoint.util.units import GIB
from support.llama import offloaded, sized


def test_a_context_that_the_hosts_layers_cannot_hold_is_cut():
    planned = offloaded("llama-3.1-8b", "24Gi", flags=["-ngl", 10], memory="6Gi")
    assert 4096 <= int(planned.value("--ctx-size")) < 131072
    assert planned.memory.host < 6 * GIB


def test_a_shortened_context_gets_slots_of_its_own_and_says_what_the_full_one_needs():
    planned = sized("llama-3.2-1b", "2Gi")
    assert planned.value("--parallel") == "2"
    assert "131,072 would need" in planned.said("context.sized")


@pytest.mark.parametrize(
    ("flags", "env"),
    [(["-c", 8192], {}), (["--ctx_size", 8192], {}), ([], {"LLAMA_ARG_CTX_SIZE": 8192})],
)
def test_the_users_context_keeps_its_slots(flags, env):
    planned = sized("llama-3.2-1b", "2Gi", *flags, **env)
    assert (planned.memory.context, planned.value("--parallel")) == (8192, None)


def test_an_embedders_micro_batch_holds_its_whole_input():
    planned = sized("gemma2", "8Gi", "--embedding", "--pooling", "mean", "-c", 2048)
    assert planned.value("--ubatch-size") == planned.value("--batch-size") == "2048"
