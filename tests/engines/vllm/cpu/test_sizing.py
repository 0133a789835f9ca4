"""Test the choice of the context and the KV cache on CPU."""

import re

import pytest

from entrypoint.util.units import GIB, MIB
from support.models import model
from support.option_names import SPACE
from support.planning import plan, vllm_pod


@pytest.mark.parametrize(
    ("flags", "env"),
    [
        ("--gpu-memory-utilization 0.4", {}),
        ("--kv-cache-memory 300M", {}),
        ("--num-gpu-blocks-override 80", {}),
        ("", {SPACE: 1}),
    ],
)
def test_one_way_of_sizing_the_cache_sets_them_all(flags, env):
    planned = plan(vllm_pod("8Gi"), model(), *flags.split(), **env)
    assert "kv.sized" not in planned.codes()
    assert not planned.refused


def test_blocks_are_counted_at_the_users_block_size():
    planned = plan(vllm_pod("2Gi"), model(), "--block-size", 32, "--max-model-len", 4096)
    assert int(planned.value("--num-gpu-blocks-override")) > 4096 // 32


@pytest.mark.parametrize("version", ["0.6.4", "0.9.1", "0.16.0", "0.21.0", "0.32.0", "0.35.0"])
def test_every_version_gets_a_cache_that_follows_the_limit_and_not_the_host(version):
    pod = vllm_pod(version=version) | {"memory": {"limit": "4Gi", "total": "692Gi"}}
    planned = plan(pod, model())
    assert 180 * MIB < planned.memory.kv_cache < 2.2 * GIB
    assert (SPACE in planned.env_set) == (version in ("0.6.4", "0.9.1", "0.16.0"))


def test_a_shortened_context_says_what_the_full_one_needs():
    planned = plan(vllm_pod("24Gi"), model("llama-8b"))
    assert 8192 < int(planned.value("--max-model-len")) < 131072
    assert "131,072 tokens would need 16.02 GiB" in planned.said("context.sized")


def test_memory_that_is_unknown_or_zero_skips_sizing():
    for memory in ({}, {"total": 0}):
        planned = plan(vllm_pod() | {"memory": memory}, model("llama-8b"))
        assert not planned.refused
        assert "kv.sized" not in planned.codes()


@pytest.mark.parametrize(
    ("flags", "env"),
    [
        ("--kv-cache-memory-bytes 300M", {}),
        ("--gpu-memory-utilization 0.5", {}),
        ("", {"VLLM_CPU_KVCACHE_SPACE": "1"}),
    ],
)
def test_a_later_vllm_keeps_the_users_cache_size(later, flags, env):
    planned = plan(vllm_pod("8Gi", vllm={"device": "cpu", **later}), model(), *flags.split(), **env)
    assert "kv.sized" not in planned.codes()
    assert planned.env_after(env).get("VLLM_CPU_KVCACHE_SPACE") == env.get("VLLM_CPU_KVCACHE_SPACE")


def test_a_later_vllm_gets_its_cache_in_bytes_with_room_to_spare(later):
    planned = plan(vllm_pod("16Gi", vllm={"device": "cpu", **later}), model())
    assert planned.value("--num-gpu-blocks-override") is None
    assert int(planned.value("--kv-cache-memory-bytes")) > GIB


def test_a_cache_size_of_zero_says_why():
    said = plan(vllm_pod("2Gi", cpus=1), model()).said("kv.sized")
    assert re.search("--kv-cache-memory-bytes 0 .*and 0 skips a check", said)
