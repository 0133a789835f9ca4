"""Test the KV cache that a start lays out, and when its size is unknown."""

import pytest

from entrypoint.engines.vllm.memory.kv_cache import is_modelled
from lab.oracle.compare import draft_of, read
from support.cards import h100s
from support.families import write_family
from support.planning import gpu, gpu_node, plan

NIXL = '{"kv_connector":"NixlConnector","kv_role":"kv_both"}'
OTHER_CONNECTOR = '{"kv_connector":"LMCacheConnectorV1","kv_role":"kv_both"}'


@pytest.mark.parametrize(
    "flags",
    [
        "--kv-cache-dtype nvfp4",
        "--kv-cache-dtype nvfp4_swa_fp8",
        "--mamba-ssm-cache-dtype int8",
        "--decode-context-parallel-size 2",
        "--kv-cache-dtype-skip-layers 0",
        '--speculative-config {"method":"mtp"}',
        "--model-impl transformers",
        "--mamba-cache-mode all",
    ],
)
def test_a_flag_that_we_do_not_follow_makes_the_cache_unknown(flags, tmp_path):
    model = read(write_family(tmp_path, "qwen3_5"))
    assert is_modelled(draft_of("--kv-cache-dtype fp8 -dcp 1"), model).yes
    assert is_modelled(draft_of(flags), model).answer is None


def test_a_cache_dtype_from_the_checkpoint_is_unknown_until_the_flag_states_it(tmp_path):
    model = read(write_family(tmp_path, "llama_fp8_cache"))
    assert is_modelled(draft_of("--kv-cache-dtype auto"), model).answer is None
    assert is_modelled(draft_of("--kv-cache-dtype fp8"), model).yes


def test_sparse_attention_is_refused_only_on_the_gpu_that_it_was_checked_on(tmp_path):
    folder = write_family(tmp_path, "deepseek_v32")
    flags = ["-tp", 8, "--max-model-len", 163840, "--kv-cache-memory-bytes", 2**33]
    for capability, refused in (("9.0", True), ("12.0", False)):
        node = gpu_node(*[gpu("280Gi", capability)] * 8, version="0.32.0")
        assert plan(node, folder, *flags).refused == refused


@pytest.mark.parametrize(
    ("version", "flags", "frees"),
    [
        ("0.32.0", [OTHER_CONNECTOR], False),
        ("0.32.0", [OTHER_CONNECTOR, "--no-disable-hybrid-kv-cache-manager"], True),
        ("0.32.0", [NIXL], True),
        ("0.32.0", [NIXL, "--disable-hybrid-kv-cache-manager"], False),
        ("0.22.1", [NIXL], False),
        ("0.22.1", [NIXL, "--no-disable-hybrid-kv-cache-manager"], True),
    ],
)
def test_windows_beside_a_kv_connector(version, flags, frees, tmp_path):
    sizes = ["--max-model-len", 131072, "--kv-cache-memory-bytes", 4 * 2**30]
    folder = write_family(tmp_path, "gpt_oss")  # It needs 3.4 GiB with windows, and 6 without.
    planned = plan(h100s(version=version), folder, *sizes, "--kv-transfer-config", *flags)
    assert ("memory.kv-cache" not in planned.codes()) == frees
