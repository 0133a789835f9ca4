"""Test the caps on the caches that grow under traffic."""

import pytest

from entrypoint.util.units import MIB
from support.llama import sized


@pytest.mark.parametrize(("shape", "memory"), [("qwen3-0.6b", "12Gi"), ("llama-3.1-8b", "28Gi")])
def test_a_roomy_pod_keeps_the_defaults_and_has_only_its_cache_capped(shape, memory):
    planned = sized(shape, memory)
    assert planned.codes("change") == ["threads.sized", "cache.prompt"]
    assert int(planned.value("--cache-ram")) > 4096


@pytest.mark.parametrize("version", [11669, 9222])
@pytest.mark.parametrize("mib", range(1024, 9216, 896))
def test_memory_never_lies_idle_with_the_cache_off(mib, version):
    planned = sized("qwen3-0.6b", f"{mib}Mi", version=version)
    assert planned.value("--cache-ram") != "0" or planned.memory.total > 0.85 * mib * MIB


def test_the_users_idle_slot_setting_stands():
    assert "--no-cache-idle-slots" not in sized("gemma-3-1b", "1280Mi", "--cache-idle-slots").argv


def test_the_prompt_cache_follows_the_limit():
    assert 0 < int(sized("qwen3-0.6b", "6G", "-c", 4096).value("--cache-ram")) < 4608
