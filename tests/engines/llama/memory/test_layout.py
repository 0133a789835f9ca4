"""Test the size of llama-server's KV cache."""

import pytest

from entrypoint.util.units import MIB
from support.llama import sized
from support.llama_plans import QWEN_TOKEN, written_as
from support.measured import KV_TABLE
from support.planning import llama_pod, plan


@pytest.mark.parametrize(
    ("architecture", "keys", "share"),
    [
        ("afmoe", {"attention.sliding_window": 512}, (7 + 21 / 32) / 28),
        ("laguna", {"attention.sliding_window": 512}, (7 + 21 / 32) / 28),
        ("plamo3", {"attention.sliding_window": 512}, (3 + 25 / 32) / 28),
        ("minimax-m3", {"attention.indexer.key_length": 128}, (2048 + 128) / 2048),
    ],
)
def test_windows_and_indexers_count_in_an_estimate(architecture, keys, share, tmp_path):
    model = written_as(architecture, tmp_path, **keys)
    planned = plan(llama_pod(), "-m", model, "-c", 32768, "-np", 1)
    assert planned.memory.kv_cache == pytest.approx(share * 32768 * QWEN_TOKEN)


@pytest.mark.parametrize(("shape", "flags", "context", "kv"), KV_TABLE)
def test_kv_matches_what_the_server_logged(shape, flags, context, kv):
    memory = sized(shape, "64Gi", *flags.split()).memory
    assert (memory.context, memory.kv_cache / MIB) == (context, pytest.approx(kv, abs=1))
