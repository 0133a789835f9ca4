"""Test what a start is known to take of its GPUs, whatever its model."""

import pytest

from entrypoint.engines.vllm.gpu.reservation import claim_of
from lab.oracle.compare import draft_of


def test_an_unset_fraction_is_vllms_default_and_may_be_lowered():
    """vLLM 0.32's CacheConfig has 0.92 as its default."""
    reserved = claim_of(draft_of(""))
    assert (reserved.gpus, reserved.fraction, reserved.insists.yes) == (1, 0.92, False)


def test_a_stated_fraction_must_be_free_on_each_workers_gpu():
    """vLLM 0.32's request_memory raises ValueError where less is free."""
    reserved = claim_of(draft_of("-tp 2 -pp 2 --gpu-memory-utilization 0.5"))
    assert (reserved.gpus, reserved.fraction, reserved.insists.yes) == (4, 0.5, True)


@pytest.mark.parametrize("flags", ["--kv-cache-memory-bytes 1G", "--config vllm.yaml"])
def test_the_fraction_is_unknown_where_something_else_may_size_the_cache(flags):
    assert claim_of(draft_of(flags)).fraction is None


def test_workers_that_ray_places_reserve_nothing_here():
    assert claim_of(draft_of("-tp 2 --distributed-executor-backend ray")) is None
