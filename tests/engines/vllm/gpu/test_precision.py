"""Test the dtype and the quantisation against the GPU's capability."""

import pytest

from support.cards import H100_79GI
from support.families import write_family
from support.models import model, write
from support.planning import gpu, gpu_node, plan


@pytest.mark.parametrize(
    ("name", "dtype"),
    [("paligemma", "half"), ("gemma2", "float32"), ("gemma3_4b", "float32"), ("glm4", "float32")],
)
def test_float16_is_replaced_only_where_vllm_refuses_it(name, dtype, tmp_path):
    t4 = gpu_node(gpu("80Gi", "7.5"), version="0.32.0")
    assert plan(t4, write_family(tmp_path, name), "--dtype", "half").value("--dtype") == dtype


@pytest.mark.parametrize(
    ("name", "version", "capability", "flags", "dtype"),
    [
        ("smol", "0.4.1", "7.5", [], "float16"),
        ("smol", "0.27.1", "7.5", [], None),
        ("smol", "0.27.1", "7.5", ["--dtype", "bfloat16"], "float16"),
        ("gemma-4b", "0.27.1", "7.5", [], "float32"),
        ("gemma-4b", "0.27.1", "8.9", ["--dtype", "half"], "bfloat16"),
    ],
)
def test_dtype_follows_the_capability(name, version, capability, flags, dtype):
    node = gpu_node(gpu(capability=capability), version=version)
    assert plan(node, model(name), *flags).value("--dtype") == dtype


def test_quantisation_is_checked_against_the_capability():
    assert plan(gpu_node(gpu(capability="7.0")), model("qwen-awq")).refusal("gpu.quantization")
    gptq = plan(gpu_node(gpu(capability="7.0")), model(), "-q", "gptq")
    assert "gpu.quantization" in gptq.codes("warning")


@pytest.mark.parametrize(
    ("capability", "last_without", "first_with"),
    [
        ("8.9", "0.4.1", "0.4.2"),
        ("8.9", "0.4.1", "0.5.5"),
        ("8.0", "0.5.0", "0.5.1"),
        ("7.5", "0.13.0", "0.14.0"),
    ],
)
def test_fp8_is_refused_only_before_the_release_that_runs_it(capability, last_without, first_with):
    def planned(version):
        return plan(
            gpu_node(gpu("40Gi", capability), version=version),
            model("gemma-9b"),
            "--max-model-len",
            512,
            "--dtype",
            "float32",
        )

    assert planned(last_without).refusal("gpu.quantization")
    assert "gpu.quantization" not in planned(first_with).codes()


@pytest.mark.parametrize(("version", "dtype"), [("0.11.0", "half"), ("0.11.1", "bfloat16")])
def test_float16_stands_until_vllm_refuses_it(version, dtype, tmp_path):
    folder = write(tmp_path, model_type="gemma3_text")
    assert (
        plan(gpu_node(H100_79GI, version=version), folder, "--dtype", "half").value("--dtype")
        == dtype
    )


def activations(kind, bits):
    group = {"input_activations": {"observer_kwargs": {}, "num_bits": bits, "type": kind}}
    return {"quant_method": "compressed-tensors", "config_groups": {"group_0": group}}


FP8 = {"quant_method": "fp8", "activation_scheme": "dynamic"}


@pytest.mark.parametrize(
    ("cards", "quantization", "flags", "lacks"),
    [
        ("12.0 8.6", FP8, "-tp 2", "FP8 activations"),
        ("12.0 8.6", activations("float", 8), "-pp 2", "FP8 activations"),
        ("12.0 8.6", None, "-tp 2 --quantization fp8", "FP8 activations"),
        ("12.0 8.9", {"quant_method": "modelopt", "quant_algo": "NVFP4"}, "-tp 2", "FP4"),
        ("8.9 8.6", None, "-tp 2 --kv-cache-dtype fp8", "an FP8 KV cache"),
        ("8.6 7.5", None, "-tp 2", "bfloat16"),
        ("8.6 12.0", FP8, "-tp 2", None),
        ("8.6 8.6", FP8, "-tp 2", None),
        ("12.0 8.9", FP8, "-tp 2", None),
        ("12.0 8.6", FP8, "-tp 1", None),
        ("12.0 8.6", None, "-tp 2", None),
        ("12.0 8.6", activations("int", 8), "-tp 2", None),
    ],
)
def test_the_weakest_card_must_run_the_first_cards_kernels(
    cards, quantization, flags, lacks, tmp_path
):
    """noonghunna/club-3090#762 reports the crash on an RTX 5090 with an RTX 3090 Ti."""
    node = gpu_node(*(gpu("80Gi", capability) for capability in cards.split()), version="0.32.0")
    folder = write(tmp_path, "llama-8b", quantization_config=quantization)
    planned = plan(node, folder, *flags.split(), CUDA_DEVICE_ORDER="PCI_BUS_ID")
    assert not planned.refused
    assert lacks in planned.said("gpu.weakest") if lacks else "gpu.weakest" not in planned.codes()
