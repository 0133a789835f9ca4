"""Test the table of verified families against the answers recorded from vLLM."""

import pytest

from entrypoint.engines.vllm.memory.kv_cache import is_modelled
from entrypoint.engines.vllm.model import families
from lab import oracle
from lab.oracle.compare import draft_of, faults, read
from lab.oracle.table import config_of, table
from lab.vllm import CUDA_CURRENT
from support.families import write_family
from support.planning import gpu, gpu_node, plan


@pytest.mark.parametrize("name", oracle.cases())
def test_a_family_is_sized_as_vllm_sized_it(name, tmp_path):
    model = read(write_family(tmp_path, name))
    assert (model.doubt, faults(model, oracle.recorded()[name])) == (None, [])


@pytest.mark.parametrize("name", oracle.older())
def test_an_older_release_keeps_its_figures(name, tmp_path):
    answers = oracle.older()[name]
    model = read(oracle.cases()[name].write(tmp_path / name, answers.tensors()))
    assert faults(model, answers) == []


def test_only_a_removed_model_lacks_answers_from_the_current_release():
    current = {name for name, each in oracle.recorded().items() if each.release == CUDA_CURRENT}
    assert current == oracle.current_cases().keys()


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
