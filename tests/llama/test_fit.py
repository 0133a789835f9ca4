"""On GPUs, where llama-server's own --fit places the model."""

import pytest

from entrypoint.engines.llama.install.facts import known_flags
from entrypoint.engines.llama.install.probe import parse_devices
from entrypoint.util.units import GIB, MIB
from lab.models import sparse_gguf, sparse_projector
from support.llama import BY_HAND, offloaded
from support.planning import llama_pod, plan

PLACEMENT = {"--n-gpu-layers", "--n-cpu-moe", "--tensor-split", "--device", "--ctx-size"}


def expected(planned):
    (numbers,) = (f.numbers for f in planned.findings if f.code == "offload.fit")
    return numbers["layers"], numbers["context"]


@pytest.mark.parametrize("version", [11669, 9222])
@pytest.mark.parametrize("sizes", [["4Gi"], ["6400Mi"], ["80Gi"], ["16Gi", "10Gi"]], ids=str)
@pytest.mark.parametrize("shape", ["llama-3.1-8b", "qwen3-30b-a3b"])
def test_placement_and_context_are_left_to_fit(shape, sizes, version):
    planned = offloaded(shape, *sizes, server={"version": version})
    assert not PLACEMENT & set(planned.argv)
    assert planned.memory.total < planned.memory.limit


def test_the_prediction_is_what_fit_did_for_an_8b_on_6400_mib():
    assert expected(offloaded("llama-3.1-8b", "6400Mi"))[0] == 33


def test_fit_is_predicted_to_cut_the_context_before_layers_and_experts_before_layers():
    layers, context = expected(offloaded("llama-3.1-8b", "4Gi"))
    assert (layers < 33, context) == (True, 4096)
    assert expected(offloaded("qwen3-30b-a3b", "12Gi")) == (49, 4096)


def test_fit_is_steered_by_its_own_flags():
    settings = {"PREFLIGHT_MIN_CONTEXT": 32768, "PREFLIGHT_GPU_MEMORY": "8Gi"}
    planned = offloaded("llama-3.1-8b", "24Gi", **settings)
    assert planned.value("--fit-ctx") == "32768"
    assert 16 * 1024 <= int(planned.value("--fit-target")) <= 17 * 1024
    assert not PLACEMENT & set(planned.argv)
    own = offloaded("llama-3.1-8b", "24Gi", flags=["-fitc", 65536, "-fitt", 99], **settings)
    assert "offload.steered" not in own.codes()


def test_a_share_of_the_card_holds_without_fit_too():
    planned = offloaded("llama-3.1-8b", "24Gi", flags=BY_HAND, PREFLIGHT_GPU_MEMORY="8Gi")
    assert planned.value("--n-gpu-layers") == "33"
    assert planned.memory.total < 8 * GIB


@pytest.mark.parametrize("fit", [[], BY_HAND], ids=str)
@pytest.mark.parametrize(
    "flags",
    ["-ngl 99", "--n-cpu-moe 4", "-cmoe", "-ncffn 4", "-ts 1", "-dev CUDA0", "-ot exps=CPU"],
)
def test_one_placement_flag_of_the_users_means_none_of_ours(flags, fit):
    planned = offloaded("qwen3-30b-a3b", "18600Mi", flags=[*flags.split(), "-c", 4096, *fit])
    assert "offload.sized" not in planned.codes()
    assert not planned.refused


@pytest.mark.parametrize(
    "flags",
    [
        "--spec-type draft-mtp",
        "-hfd org/draft -ngld 0",
        "--override-tensor ffn=CPU",
        "--brand-new 3",
        "-sm row",
    ],
)
@pytest.mark.parametrize("own", ["-fit off", "-ngl 99 -c 131072"])
def test_what_makes_the_size_unknown_is_neither_sized_nor_refused(flags, own):
    planned = offloaded("llama-3.1-8b", "6Gi", flags=f"{flags} {own}".split(), memory="6Gi")
    assert (planned.memory, planned.refused) == (None, False)
    assert not PLACEMENT & set(planned.argv)
    assert 0 < int(planned.value("--cache-ram")) < 6144


def test_a_flag_that_the_build_lists_and_we_never_saw_makes_the_size_unknown():
    server = {"flags": [*known_flags(), "--n-cpu-attention | N |  |"]}
    flags = ["-ngl", 99, "-c", 512, "--n-cpu-attention", 8]
    assert offloaded("llama-3.1-8b", "4Gi", flags=flags, server=server).memory is None


def test_flags_that_place_memory_are_followed():
    def on_gpu(*flags, shape="llama-3.1-8b"):
        return offloaded(shape, "80Gi", flags=["-ngl", 99, *flags]).memory

    whole = on_gpu()
    gate_and_up = 2 * 4096 * 14336 * 144 // 256  # in Q4_K; down is in that or in Q6_K
    assert 1.5 <= (whole.weights - on_gpu("--n-cpu-ffn", 32).weights) / (32 * gate_and_up) <= 1.75
    assert on_gpu("--moe-cache-mib", 512).weights == whole.weights + 512 * MIB
    per_slot = on_gpu("--kv-unified-per-slot", 2048)
    assert (per_slot.context, per_slot.kv_cache) == (2048, 1024 * MIB)
    projector = ["--mmproj", sparse_projector("smolvlm")]
    assert on_gpu(*projector, "--no-mmproj-offload").total == whole.total < on_gpu(*projector).total


CARD = {"name": "CUDA0", "total": "8Gi"}


@pytest.mark.parametrize(
    "other",
    [{"name": "Vulkan0", "total": "8100Mi"}, {"name": "Vulkan0", "total": "32Gi", "unified": True}],
    ids=["the same card", "integrated"],
)
def test_a_card_is_used_once_and_an_integrated_gpu_not_beside_it(other):
    alone = offloaded("llama-3.1-8b", server={"devices": [CARD]})
    both = offloaded("llama-3.1-8b", server={"devices": [CARD, other]})
    assert (both.memory, both.argv) == (alone.memory, alone.argv)
    oldest = offloaded("llama-3.1-8b", server={"devices": [CARD, other], "version": 6191})
    assert oldest.value("--device") == "CUDA0"


def test_integrated_gpus_are_told_by_their_names():
    cards = {
        "Intel(R) UHD Graphics 770 (ADL-S GT1)": True,
        "Intel(R) Iris(R) Xe Graphics (TGL GT2)": True,
        "AMD Radeon Graphics (RADV RAPHAEL_MENDOCINO)": True,
        "AMD Radeon 780M Graphics (RADV PHOENIX)": True,
        "Intel(R) Arc(tm) A770 Graphics (DG2)": False,
        "AMD Radeon RX 7900 XT (RADV NAVI31)": False,
        "NVIDIA GeForce RTX 3060": False,
    }
    listing = "".join(f"\n  Vulkan0: {name} (8192 MiB, 8000 MiB free)" for name in cards)
    devices = parse_devices(f"Available devices:{listing}")
    assert [device.unified for device in devices] == list(cards.values())


def test_a_gb10s_memory_is_not_charged_to_the_limit():
    card = {"name": "NVIDIA GB10", "capability": "12.1", "unified": True}
    node = llama_pod(gpus=[card], llama_server={"device": "cuda"})
    node["memory"] |= {"total": "120Gi", "available": "116Gi"}
    planned = plan(node, "-m", sparse_gguf("qwen3-30b-a3b"), "-ngl", 99, "-c", 40960)
    assert planned.codes("warning", "error") == []
    assert planned.memory.host < 8 * GIB < planned.memory.total


def test_wsl_can_allocate_beyond_the_card():
    flags = ["-ngl", 99, "-c", 512]
    assert offloaded("llama-3.1-8b", "4Gi", flags=flags).refusal("memory.gpu")
    lent = offloaded("llama-3.1-8b", "4Gi", flags=flags, server={"wsl": True})
    assert lent.codes("warning", "error") == ["memory.gpu"]
    assert not lent.refused


def test_a_context_that_the_hosts_layers_cannot_hold_is_cut():
    planned = offloaded("llama-3.1-8b", "24Gi", flags=["-ngl", 10], memory="6Gi")
    assert 4096 <= int(planned.value("--ctx-size")) < 131072
    assert planned.memory.host < 6 * GIB
