"""Test what the layers of hybrid and windowed models ask of the KV pool."""

import pytest

from support.families import vllms, write_family
from support.planning import gpu, gpu_node, plan


@pytest.mark.parametrize("name", ["gemma4", "gemma4_text", "gemma4_e4b", "bailing_hybrid"])
def test_a_cache_of_the_size_that_vllm_needs_is_enough_and_half_is_not(name, tmp_path):
    folder, truth = write_family(tmp_path, name), vllms(name)
    node = gpu_node(gpu("280Gi", "9.0", name="NVIDIA H100"), version="0.32.0")

    def findings(share):
        size = int(truth["request_bytes"] * share)
        flags = ["--max-model-len", truth["length"], "--kv-cache-memory-bytes", size]
        planned = plan(node, folder, *flags, "--max-num-batched-tokens", 8192)
        return planned.codes("warning", "error")

    assert "memory.kv-cache" not in findings(1.02)
    assert "memory.kv-cache" in findings(0.5)


@pytest.mark.parametrize("name", ["qwen3_5", "nemotron_h"])
def test_the_flag_for_the_states_dtype_wins_over_the_config(name, tmp_path):
    folder, node = write_family(tmp_path, name), gpu_node(gpu("72Gi", "9.0"), version="0.32.0")

    def sequences(*flags):
        return int(plan(node, folder, *flags).value("--max-num-seqs"))

    assert sequences() == sequences("--mamba-ssm-cache-dtype", "float32")
    assert sequences("--mamba-ssm-cache-dtype", "float16") > 1.5 * sequences()
