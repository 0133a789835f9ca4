"""A start uses the GPUs that it was given, and keeps to its share of each."""

from functools import partial

import pytest

from entrypoint.util.units import GIB
from lab import oracle
from support.llama import BY_HAND, offloaded
from support.models import SMOL, model, write
from support.planning import gpu, gpu_node, plan

H100 = gpu("79.18Gi", "9.0", free="79Gi")
TP, FRACTION = "--tensor-parallel-size", "--gpu-memory-utilization"
PP = "--pipeline-parallel-size"
MPS, HAMI = "CUDA_MPS_PINNED_DEVICE_MEM_LIMIT", "CUDA_DEVICE_MEMORY_LIMIT_0"
newest = partial(gpu_node, version="0.35.0")


def test_a_model_that_must_be_spread_takes_every_allotted_gpu():
    planned = plan(newest(*[H100] * 4), model("qwen-72b"))
    assert (planned.value(TP), planned.memory.context) == ("4", 32768)
    assert "parallel.idle" not in planned.codes()


@pytest.mark.parametrize(
    ("node", "why"),
    [
        (newest(*[H100] * 4, shm="256Mi"), "/dev/shm"),
        (newest(*[H100] * 4, memory="12Gi"), "host's memory"),
        (newest(H100, H100, H100, gpu("94Gi", "9.0")), "differ"),
        (newest(H100, H100, H100), "leaves 1 idle"),
        (newest(H100, H100, H100, H100 | {"free": "60Gi"}), "leaves 2 idle"),
    ],
)
def test_it_takes_only_what_it_needs_where_more_might_fail(node, why):
    planned = plan(node, model("qwen-72b"))
    assert (planned.value(TP), planned.refused) == ("2", False)
    assert why in planned.said("parallel.idle")


def test_a_pod_that_sees_the_whole_host_was_allotted_nothing():
    node, name = newest(*[H100] * 4), model("qwen-72b")
    assert plan(node, name, NVIDIA_VISIBLE_DEVICES="all").value(TP) == "2"
    chosen = {"NVIDIA_VISIBLE_DEVICES": "all", "CUDA_VISIBLE_DEVICES": "0,1,2,3"}
    assert plan(node, name, **chosen).value(TP) == "4"
    in_docker = node | {"platform": "docker"}  # where it takes `--gpus all` to see any
    assert plan(in_docker, name, NVIDIA_VISIBLE_DEVICES="all").value(TP) == "4"
    on_gke = node | {"cuda": {"plugin_mounted": True}}
    assert plan(on_gke, name, NVIDIA_VISIBLE_DEVICES="all").value(TP) == "4"


def test_quantised_blocks_are_not_cut_for_the_sake_of_more_gpus(tmp_path):
    """Its experts are 1,536 wide, which eight ranks cannot cut into blocks of 128."""
    node = gpu_node(*[gpu("16Gi", "9.0")] * 8)
    assert plan(node, write(tmp_path, "moe-fp8")).value(TP) == "4"


def test_nor_is_a_vocabulary_that_does_not_divide(tmp_path):
    """Six ranks divide its heads and its width, and not its 128,320 tokens."""
    shape = {"num_attention_heads": 48, "num_key_value_heads": 12, "intermediate_size": 12288}
    folder = write(tmp_path, "llama-8b", vocab_size=128320, head_dim=128, **shape)
    assert plan(gpu_node(*[gpu("12Gi")] * 6), folder).value(TP) == "4"


def published(name, folder):
    return oracle.cases()[name].write(folder / name, oracle.recorded()[name].tensors())


@pytest.mark.parametrize(
    ("name", "fails", "builds", "count"),
    [
        ("glm4v_moe", 8, 4, "12 vision heads"),
        ("bailing_hybrid", 8, 4, "4 groups"),
        ("qwen2_vl", 6, 2, "padded tokens"),
        ("bert", 3, 2, "64 padded token types"),
    ],
)
def test_a_split_that_vllm_cannot_build_is_warned_of(tmp_path, name, fails, builds, count):
    """vLLM 0.32 fails an assertion on each, though the model's own heads divide."""
    folder, node = published(name, tmp_path), gpu_node(*[H100] * 8)
    planned = plan(node, folder, "-tp", fails)
    assert not planned.refused
    assert count in planned.said("parallel.invalid")
    assert f"{TP} {builds}" in planned.said("parallel.invalid")
    assert "parallel.invalid" not in plan(node, folder, "-tp", builds).codes()


def test_a_tower_is_cut_only_as_far_as_its_heads_divide(tmp_path):
    glm, node = published("glm4v_moe", tmp_path), gpu_node(*[H100] * 8)
    assert plan(node, glm).value(TP) == "4"
    assert plan(node, glm, "--mm-encoder-tp-mode", "data").value(TP) == "8"
    assert plan(node, glm, "--language-model-only").value(TP) == "8"
    # Kimi's has twelve heads too, and vLLM copies it.
    assert "parallel.invalid" not in plan(node, published("kimi_k3", tmp_path), "-tp", 8).codes()


def test_a_model_without_pipeline_stages_is_never_given_or_offered_any(tmp_path):
    """vLLM's Idefics 3 takes none. Its text model's nine heads divide by three, and not by four."""
    wrapper = {"architectures": ["Idefics3ForConditionalGeneration"], "model_type": "idefics3"}
    folder, node = write(tmp_path, text_config=SMOL, **wrapper), gpu_node(*[H100] * 4)
    assert PP in plan(node, model()).said("parallel.idle")
    assert PP not in plan(node, folder).said("parallel.idle")
    assert f"{TP} 3 {PP} 1" in plan(node, folder, "-tp", 4).said("parallel.invalid")
    staged = plan(node, folder, "-pp", 2)
    assert (staged.refused, "parallel.invalid" in staged.codes("warning")) == (False, True)
    by_transformers = plan(node, folder, "-pp", 2, "--model-impl", "transformers")
    assert "parallel.invalid" not in by_transformers.codes()


def test_where_one_gpu_is_enough_the_others_are_only_named():
    planned = plan(gpu_node(*[H100] * 4), model("llama-8b"))
    assert planned.argv[3:] == ()
    said = planned.said("parallel.idle")
    assert all(part in said for part in ("3 idle", f"{TP} 4", "--data-parallel-size 4"))


def test_without_fit_llama_server_takes_one_gpu_or_all():
    one = offloaded("qwen3-0.6b", "24Gi", "24Gi", flags=BY_HAND)
    assert "--device CUDA0,CUDA1" in one.said("parallel.idle")
    spread = offloaded("qwen3-30b-a3b", *["16Gi"] * 4, flags=BY_HAND)
    assert len(spread.value("--tensor-split").split(",")) == 4


@pytest.mark.parametrize(
    ("name", "flags", "code", "count"),
    [
        ("qwen-72b", (), "memory.weights", 8),
        ("llama-8b", ("--max-model-len", 131072), "memory.kv-cache", 2),
    ],
)
def test_a_refusal_for_size_names_a_number_of_cards_that_would_do(name, flags, code, count):
    assert f"{count} such GPUs" in plan(gpu_node(gpu()), model(name), *flags).refusal(code)
    assert plan(gpu_node(*[gpu()] * count), model(name), *flags).codes("warning", "error") == []
    assert plan(gpu_node(*[gpu()] * (count // 2)), model(name), *flags).refused


def test_so_does_llama_servers():
    flags = ["-ngl", 99, "-c", 4096]
    assert "3 such GPUs" in offloaded("qwen3-30b-a3b", "8Gi", flags=flags).refusal("memory.gpu")
    assert offloaded("qwen3-30b-a3b", *["8Gi"] * 3, flags=flags).codes("warning", "error") == []


@pytest.mark.parametrize("version", ["0.11.2", "0.27.1", "0.35.0"])
@pytest.mark.parametrize("env", [{"PREFLIGHT_GPU_MEMORY": "24Gi"}, {MPS: "1=2G,0=24576M"}], ids=str)
def test_vllm_gets_the_fraction_that_its_share_allows(env, version):
    planned = plan(gpu_node(H100, version=version), model("llama-8b"), **env)
    assert 22 < float(planned.value(FRACTION)) * 79.18 < 23.6
    assert planned.codes("warning", "error") == []


def test_the_users_own_sizes_win_over_a_share_with_a_warning():
    for flags in ((FRACTION, 0.9), ("--kv-cache-memory-bytes", 30 * GIB)):
        planned = plan(gpu_node(H100), model("llama-8b"), *flags, PREFLIGHT_GPU_MEMORY="24Gi")
        assert planned.value(flags[0]) == str(flags[1])
        assert planned.codes("warning", "error") == ["memory.share"]


def test_a_share_that_cannot_hold_the_weights_is_named():
    planned = plan(gpu_node(H100), model("llama-8b"), PREFLIGHT_GPU_MEMORY="8Gi")
    assert "raise PREFLIGHT_GPU_MEMORY" in planned.refusal("memory.weights")


@pytest.mark.parametrize("card", [H100, gpu("24Gi", "9.0", free="24Gi")], ids=["whole", "hooked"])
def test_under_hami_the_limit_is_the_whole_card_so_no_fraction_is_added(card):
    planned = plan(gpu_node(card), model("llama-8b"), **{HAMI: "24576m"})
    assert (planned.value(FRACTION), planned.memory.limit) == (None, 24 * GIB)


@pytest.mark.parametrize("env", [{HAMI: "0"}, {HAMI: "lots"}, {MPS: "0="}, {MPS: "8G"}], ids=str)
def test_a_limit_that_its_owner_would_not_read_is_none(env):
    bare = plan(gpu_node(H100), model("llama-8b"))
    assert plan(gpu_node(H100), model("llama-8b"), **env).memory == bare.memory


@pytest.mark.parametrize("fit", [[], BY_HAND], ids=str)
@pytest.mark.parametrize("env", [{MPS: "0=8G"}, {HAMI: "8g"}], ids=str)
def test_llama_server_keeps_to_mps_and_hami(env, fit):
    assert 6 * GIB < offloaded("llama-3.1-8b", "24Gi", flags=fit, **env).memory.total < 8 * GIB


def test_layers_that_the_user_places_beyond_the_share_warn():
    flags = ["-ngl", 99, "-c", 65536]
    planned = offloaded("llama-3.1-8b", "24Gi", flags=flags, PREFLIGHT_GPU_MEMORY="8Gi")
    assert planned.codes("warning", "error") == ["memory.share"]


def test_a_fraction_in_num_gpus_holds_for_both_engines_and_the_tighter_share_wins(tmp_path):
    (file := tmp_path / "model.yaml").write_text("{num_gpus: 0.5, loader: llama_server}")
    llama = offloaded("llama-3.1-8b", "16Gi", "16Gi", PREFLIGHT_CONFIG=file)
    assert (llama.value("--device"), llama.refused) == ("CUDA0", False)
    assert 6 * GIB < llama.memory.total < 8 * GIB
    file.write_text("num_gpus: 0.5")
    for share, most in (("24Gi", 0.3), ("60Gi", 0.5)):
        env = {"PREFLIGHT_CONFIG": file, "PREFLIGHT_GPU_MEMORY": share}
        fraction = float(plan(gpu_node(H100), model("llama-8b"), **env).value(FRACTION))
        assert most - 0.02 < fraction < most  # CUDA's context and the graphs lie beyond it
