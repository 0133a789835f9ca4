"""Test the attention backend and FlashInfer."""

import pytest

from support.cards import A100_79GI, H100, H100_79GI
from support.models import model
from support.planning import SERIOUS, followed, gpu, gpu_node, plan
from support.vllm_arguments import as_asked

NO_JIT = {"version": "0.6.16", "jit_cache": False, "toolchain": False}
SAMPLER = "VLLM_USE_FLASHINFER_SAMPLER"


def test_a_jit_that_would_fail_is_steered_round():
    node = gpu_node(gpu(), flashinfer=NO_JIT)
    plain, fp8 = plan(node, model()), plan(node, model(), "--kv-cache-dtype", "fp8")
    assert (plain.env_set[SAMPLER], plain.value("--attention-backend")) == ("0", None)
    assert fp8.value("--attention-backend") == "TRITON_ATTN"
    old = plan(
        gpu_node(gpu(), version="0.11.2", flashinfer=NO_JIT), model(), "--kv-cache-dtype", "fp8"
    )
    assert old.env_set["VLLM_ATTENTION_BACKEND"] == "TRITON_ATTN"


def test_the_users_backend_stands_even_where_its_jit_would_fail():
    flags = ("--attention-backend", "FLASHINFER")
    planned = plan(gpu_node(gpu(), flashinfer=NO_JIT), model(), *flags, **{SAMPLER: 1})
    assert (planned.argv[3:], SAMPLER in planned.env_set) == (flags, False)
    assert planned.codes("warning") == ["flashinfer.no-jit"] * 2


def test_flashinfers_packages_are_checked():
    packages = {"version": "0.6.16", "cubin_version": "0.6.13", "cubin_writable": False}
    planned = plan(gpu_node(gpu("80Gi"), flashinfer=packages), model("moe-fp8"))
    assert {"flashinfer.versions", "flashinfer.read-only"} <= set(planned.codes("warning"))


@pytest.mark.parametrize("backend", ["FLASH_ATTN", "FLASHINFER", "TRITON_ATTN_VLLM_V1", "NEW"])
@pytest.mark.parametrize("card", [A100_79GI, H100_79GI])
def test_an_ignored_backend_variable_warns_and_adds_nothing(backend, card):
    planned = as_asked(gpu_node(card, version="0.32.0"), model(), VLLM_ATTENTION_BACKEND=backend)
    assert planned.codes("warning") == ["env.removed"]
    old = as_asked(gpu_node(card, version="0.14.1"), model(), VLLM_ATTENTION_BACKEND=backend)
    assert "env.removed" not in old.codes()


@pytest.mark.parametrize("capability", ["8.0", "8.6", "8.7"])
@pytest.mark.parametrize("dtype", ["fp8", "fp8_e4m3", "fp8_e5m2"])
def test_an_fp8_cache_on_ampere_warns_only_without_flashinfer(capability, dtype):
    node, flags = gpu_node(gpu(capability=capability)), ("--kv-cache-dtype", dtype)
    assert as_asked(node, model(), *flags).codes("warning") == []
    triton = as_asked(node, model(), *flags, "--attention-backend", "TRITON_ATTN")
    assert triton.codes("warning") == ["gpu.kv-dtype"]


def test_without_nvcc_the_experts_and_the_fusion_are_steered_round_too():
    def warnings(words, **flashinfer):
        flashinfer = {"jit_cache": False, "toolchain": False, "cubin": True} | flashinfer
        machine = gpu_node(H100, H100, version="0.22.1", flashinfer=flashinfer)
        planned = plan(machine, *words)
        return planned, planned.codes(*SERIOUS)

    words = [model("deepseek"), "-tp", "2"]
    planned, codes = warnings(words)
    assert codes == ["flashinfer.no-jit"]
    assert "its MoE kernels and the fused all-reduce" in planned.said("flashinfer.no-jit")
    assert warnings(followed(planned, "flashinfer.no-jit", words)[0])[1] == []
    assert warnings(words, cubin=False)[1] == warnings(words, jit_cache=True)[1] == []


@pytest.mark.parametrize(
    ("toolchain", "code"), [(False, "flashinfer.no-jit"), (True, "flashinfer.no-cache")]
)
def test_a_sampler_that_the_user_turned_off_compiles_nothing(toolchain, code):
    """vLLM 0.32's envs.py says that 0 opts out of FlashInfer's sampler."""
    node = gpu_node(gpu(), version="0.32.0", flashinfer=NO_JIT | {"toolchain": toolchain})
    assert code in plan(node, model()).codes()
    turned_off = as_asked(node, model(), **{SAMPLER: "0"})
    assert [each for each in turned_off.codes() if each.startswith("flashinfer.")] == []
