"""Test the conversion of numbers to the form that the engine reads."""

from support.models import model
from support.planning import plan, vllm_pod


def test_numbers_in_variables_are_respelt():
    planned = plan(vllm_pod(), model(), OMP_NUM_THREADS="1500m", VLLM_CPU_KVCACHE_SPACE="0.5")
    assert planned.env_set["OMP_NUM_THREADS"] == "1"
    assert planned.value("--kv-cache-memory-bytes") == str(2**29)
