"""The table of verified families, against the answers recorded from vLLM."""

import pytest

from entrypoint.engines.vllm.memory.kv_cache import is_modelled
from entrypoint.engines.vllm.model import families
from lab import oracle
from lab.oracle.compare import draft_of, faults, read
from lab.oracle.table import config_of, table
from support.families import vllms, write_family
from support.planning import gpu, gpu_node, plan

H100 = gpu("79.18Gi", "9.0", name="NVIDIA H100")
NIXL = '{"kv_connector":"NixlConnector","kv_role":"kv_both"}'
OTHER_CONNECTOR = '{"kv_connector":"LMCacheConnectorV1","kv_role":"kv_both"}'


def h100s(count=1, version="0.32.0"):
    return gpu_node(*[H100] * count, version=version)


@pytest.mark.parametrize("name", oracle.cases())
def test_a_family_is_sized_as_vllm_sized_it(name, tmp_path):
    model = read(write_family(tmp_path, name))
    assert (model.doubt, faults(model, oracle.recorded()[name])) == (None, [])


def test_the_table_and_the_cases_cover_each_other():
    assert families.TABLE.read_text() == table()
    assert len(families.families()) >= 100
    for name, case in oracle.cases().items():
        assert list(oracle.recorded()[name].starts) == case.starts


def test_every_family_is_asked_about_in_parallel():
    starts = {}
    for case in oracle.cases().values():
        starts.setdefault(config_of(case).outer_type, set()).update(case.starts)
    for name, family in families.families().items():
        spreads = {("-tp" in flags, "-dp" in flags and "-ep" in flags) for flags in starts[name]}
        assert (True, False) in spreads, name
        if "experts" in family.features:
            assert {(False, True), (True, True)} <= spreads, name


@pytest.mark.parametrize(
    ("name", "changes", "named"),
    [
        ("llama", {"model_type": "llama9"}, "not among"),
        ("llama", {"architectures": ["LlamaLoopedForCausalLM"]}, "LlamaLoopedForCausalLM"),
        ("llama", {"num_kv_shared_layers": 16}, "shared-kv"),
        ("llama", {"kv_lora_rank": 512}, "latent"),
        ("llama", {"num_local_experts": 8}, "experts"),
        ("llama", {"sliding_window": 1024}, "window"),
        ("llama", {"index_topk": 2048}, "index_topk"),
        ("llama", {"block_configs": [{}]}, "block_configs"),
        ("llama", {"num_key_value_heads": [8, 2] * 16}, "per-layer"),
        ("qwen3", {"kv_sharing_groups": 2}, "kv_sharing_groups"),
        ("qwen3", {"cla_share_factor": 2}, "cla_share_factor"),
        ("qwen3", {"layer_types": ["full_attention", "retention"] * 32}, "retention"),
        ("qwen3_moe", {"num_key_value_heads": None}, "no-kv-heads"),
        ("gpt_oss", {"sliding_window": None}, "full"),
        ("deepseek_v3", {"index_topk": 2048}, "indexer"),
        ("deepseek_v32", {"index_kpool": 4}, "index_kpool"),
        ("deepseek_v4", {"compress_ratios": [0, 4, 16] * 15}, "compression of 16"),
        ("gemma4_text", {"per_layer_config": {"05": {"skip": ["attention"]}}}, "skip"),
        ("gemma3", {"model_type": "llama"}, "llama text model"),
        ("llava", {"model_type": "llama9"}, "llama9 text model"),
        ("qwen3_5", {"engram_layer_ids": [1]}, "engram_layer_ids"),
    ],
)
def test_a_layout_that_was_not_checked_is_only_estimated(name, changes, named, tmp_path):
    folder = write_family(tmp_path, name, **changes)
    model = read(folder)
    assert not model.verified
    assert named in is_modelled(draft_of(""), model).basis
    planned = plan(gpu_node(gpu("4Gi"), gpu("4Gi"), version="0.32.0"), folder)
    assert (planned.refused, planned.value("--tensor-parallel-size")) == (False, None)
    assert named in planned.said("model.estimated")


def test_the_same_family_unchanged_is_refused_where_it_cannot_fit(tmp_path):
    assert plan(gpu_node(gpu("4Gi")), write_family(tmp_path, "llama")).refusal("memory.weights")


@pytest.mark.parametrize(
    "flags",
    [
        "--kv-cache-dtype nvfp4",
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
    folder = write_family(tmp_path, "gpt_oss")  # 3.4 GiB with windows, and 6 without
    planned = plan(h100s(version=version), folder, *sizes, "--kv-transfer-config", *flags)
    assert ("memory.kv-cache" not in planned.codes()) == frees


@pytest.mark.parametrize(
    ("name", "dtype"),
    [("paligemma", "half"), ("gemma2", "float32"), ("gemma3_4b", "float32"), ("glm4", "float32")],
)
def test_float16_is_replaced_only_where_vllm_refuses_it(name, dtype, tmp_path):
    t4 = gpu_node(gpu("80Gi", "7.5"), version="0.32.0")
    assert plan(t4, write_family(tmp_path, name), "--dtype", "half").value("--dtype") == dtype


@pytest.mark.parametrize("name", ["mamba", "mamba2", "falcon_mamba"])
def test_a_config_may_state_no_length(name, tmp_path):
    folder = write_family(tmp_path, name)
    assert not read(folder).lengths.stated
    planned = plan(h100s(), folder)
    assert (planned.value("--max-model-len"), planned.memory.context) == (None, 2048)


def test_a_gpu_keeps_a_margin_for_our_error(tmp_path):
    """Before `auto`, we choose the context, and vLLM may find less than we expect."""
    folder = write_family(tmp_path, "llama")
    planned = plan(gpu_node(gpu(), version="0.10.2"), folder)
    token_bytes = vllms("llama")["request_bytes"] // vllms("llama")["length"]
    chosen = int(planned.value("--max-model-len")) * token_bytes
    assert planned.memory.kv_cache - chosen == pytest.approx(2**30, rel=0.1)
