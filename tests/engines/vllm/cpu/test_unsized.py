"""Test the KV cache on CPU for a model that cannot be read."""

import pytest

from support.planning import plan, vllm_pod


@pytest.mark.parametrize("length", [[], ["--max-model-len", 32768]])
@pytest.mark.parametrize("reference", ["s3://bucket/model", "gs://bucket/model", "org/name"])
def test_vllm_sizes_the_cache_of_a_model_that_we_cannot_read(reference, length, tmp_path):
    planned = plan(vllm_pod("24Gi"), reference, *length, HF_HUB_OFFLINE=1, HOME=tmp_path)
    assert not {"--kv-cache-memory-bytes", "auto"} & set(planned.argv)
    # An 8B model's worker holds 15 GiB of weights and about 1 GiB more. 32,768 tokens take 4 GiB.
    assert 24 * float(planned.value("--gpu-memory-utilization") or 0.92) >= 15 + 1 + 4


@pytest.mark.parametrize(("memory", "space"), [("24Gi", None), ("4Gi", "1")])
def test_an_old_default_cache_is_capped_only_where_it_cannot_fit(memory, space):
    planned = plan(vllm_pod(memory, version="0.9.2"), "s3://bucket/model")
    assert planned.env_set.get("VLLM_CPU_KVCACHE_SPACE") == space


def test_a_small_pod_lowers_the_fraction_for_a_model_that_we_cannot_read():
    assert 0.3 < float(plan(vllm_pod("4Gi"), "s3://a/b").value("--gpu-memory-utilization")) < 0.6
