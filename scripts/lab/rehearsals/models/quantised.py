"""Derive quantised checkpoints, by the rule that each format has for storing a linear layer."""

import math
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from lab.rehearsals.models.checkpoint import Checkpoint, Stored, Tensors

# Published checkpoints quantise the decoder's projections, but no router, head or vision tower.
PROJECTION = re.compile(
    r"(?!.*vis(ual|ion))(?!.*eh_proj)"
    r".*layers\.\d+\..*(_proj|_proj_with_mqa|in_proj_(qkv|z|qkvz)|\.w[123])\.weight"
)
GROUP = 128  # Published AWQ, GPTQ and W4A16 checkpoints share a scale among this many inputs.
BLOCK = 128  # DeepSeek's FP8 format shares a scale in a square of this side.
NVFP4_GROUP, MXFP4_GROUP = 16, 32  # The two formats' specifications fix these.
NIBBLES_IN_INT32 = 8
SCALAR = Stored("F32", ())


def _quantise(model: Checkpoint, store: Callable[[int, int], Tensors], **config: Any) -> Checkpoint:
    """Replace each projection's weight by what `store` returns for its outputs and inputs."""
    tensors: Tensors = {}
    for name, tensor in model.tensors.items():
        if PROJECTION.fullmatch(name):
            layer = name.removesuffix("weight")
            tensors |= {layer + part: stored for part, stored in store(*tensor.shape).items()}
        else:
            tensors[name] = tensor
    return replace(model, tensors=tensors).with_config(quantization_config=config)


def _left_unquantised(model: Checkpoint) -> list[str]:
    return [
        name.removesuffix(".weight")
        for name, tensor in model.tensors.items()
        if len(tensor.shape) == 2 and "embed" not in name and not PROJECTION.fullmatch(name)
    ]


def _in_float16(model: Checkpoint) -> Checkpoint:
    tensors = {name: Stored("F16", tensor.shape) for name, tensor in model.tensors.items()}
    return replace(model, tensors=tensors).with_config(torch_dtype="float16")


def _static_fp8(rows: int, columns: int) -> Tensors:
    weight = Stored("F8_E4M3", (rows, columns))
    return {"weight": weight, "weight_scale": SCALAR, "input_scale": SCALAR}


def fp8_per_tensor(model: Checkpoint) -> Checkpoint:
    config = {"activation_scheme": "static", "ignored_layers": ["lm_head"]}
    return _quantise(model, _static_fp8, quant_method="fp8", **config)


def fp8_blocks(model: Checkpoint, *, lists_skipped: bool = True) -> Checkpoint:
    def store(rows: int, columns: int) -> Tensors:
        blocks = math.ceil(rows / BLOCK), math.ceil(columns / BLOCK)
        return {
            "weight": Stored("F8_E4M3", (rows, columns)),
            "weight_scale_inv": Stored("F32", blocks),
        }

    config = {"activation_scheme": "dynamic", "fmt": "e4m3", "weight_block_size": [BLOCK, BLOCK]}
    if lists_skipped:
        config["modules_to_not_convert"] = _left_unquantised(model)
    return _quantise(model, store, quant_method="fp8", **config)


def _group_scales(rows: int, columns: int) -> Tensors:
    return {
        "qzeros": Stored("I32", (columns // GROUP, rows // NIBBLES_IN_INT32)),
        "scales": Stored("F16", (columns // GROUP, rows)),
    }


def awq(model: Checkpoint) -> Checkpoint:
    def store(rows: int, columns: int) -> Tensors:
        packed = Stored("I32", (columns, rows // NIBBLES_IN_INT32))
        return {"qweight": packed} | _group_scales(rows, columns)

    config = {"bits": 4, "group_size": GROUP, "version": "gemm", "zero_point": True}
    config["modules_to_not_convert"] = ["visual"] if "vision_config" in model.config else None
    return _quantise(_in_float16(model), store, quant_method="awq", **config)


def gptq(model: Checkpoint) -> Checkpoint:
    def store(rows: int, columns: int) -> Tensors:
        packed = Stored("I32", (columns // NIBBLES_IN_INT32, rows))
        return {"qweight": packed, "g_idx": Stored("I32", (columns,))} | _group_scales(
            rows, columns
        )

    config = {"bits": 4, "group_size": GROUP, "desc_act": False, "sym": True}
    return _quantise(_in_float16(model), store, quant_method="gptq", **config)


def _compressed(model: Checkpoint, layout: str, **scheme: Any) -> dict[str, Any]:
    return {
        "quant_method": "compressed-tensors",
        "format": layout,
        "quantization_status": "compressed",
        "config_groups": {"group_0": {"targets": ["Linear"], **scheme}},
        "ignore": _left_unquantised(model),
        "kv_cache_scheme": None,
    }


def compressed_w8a8(model: Checkpoint, number_type: str) -> Checkpoint:
    """Quantise to "float" or "int", with a scale for each channel and each token."""

    def store(rows: int, columns: int) -> Tensors:
        return {
            "weight": Stored("F8_E4M3" if number_type == "float" else "I8", (rows, columns)),
            "weight_scale": Stored("BF16", (rows, 1)),
        }

    numbers = {"num_bits": 8, "type": number_type, "symmetric": True}
    config = _compressed(
        model,
        f"{number_type}-quantized",
        weights=numbers | {"strategy": "channel", "dynamic": False},
        input_activations=numbers | {"strategy": "token", "dynamic": True},
    )
    return _quantise(model, store, **config)


def compressed_w4a16(model: Checkpoint) -> Checkpoint:
    def store(rows: int, columns: int) -> Tensors:
        return {
            "weight_packed": Stored("I32", (rows, columns // NIBBLES_IN_INT32)),
            "weight_scale": Stored("BF16", (rows, columns // GROUP)),
            "weight_shape": Stored("I64", (2,)),
        }

    numbers = {"num_bits": 4, "type": "int", "symmetric": True}
    weights = numbers | {"strategy": "group", "group_size": GROUP, "dynamic": False}
    config = _compressed(model, "pack-quantized", weights=weights, input_activations=None)
    return _quantise(model, store, **config)


def _modelopt(
    model: Checkpoint, store: Callable[[int, int], Tensors], **algorithm: Any
) -> Checkpoint:
    """Quantise as NVIDIA's Model Optimizer does, which also calibrates an FP8 cache."""
    skipped = _left_unquantised(model)
    cache_scales = {
        name.removesuffix("weight") + f"{part}_scale": SCALAR
        for name in model.tensors
        for part in "kv"
        if name.endswith(f".{part}_proj.weight")
    }
    producer = {"name": "modelopt", "version": "0.33.0"}
    own_file = algorithm | {"kv_cache_quant_algo": "FP8", "exclude_modules": skipped}
    config = algorithm | {
        "quant_method": "modelopt",
        "producer": producer,
        "ignore": skipped,
        "kv_cache_scheme": {"dynamic": False, "num_bits": 8, "type": "float"},
    }
    return (
        _quantise(model, store, **config)
        .with_tensors(cache_scales)
        .with_files({"hf_quant_config.json": {"producer": producer, "quantization": own_file}})
    )


def modelopt_fp8(model: Checkpoint) -> Checkpoint:
    return _modelopt(model, _static_fp8, quant_algo="FP8")


def modelopt_nvfp4(model: Checkpoint) -> Checkpoint:
    def store(rows: int, columns: int) -> Tensors:
        return {
            "weight": Stored("U8", (rows, columns // 2)),
            "weight_scale": Stored("F8_E4M3", (rows, columns // NVFP4_GROUP)),
            "weight_scale_2": SCALAR,
            "input_scale": SCALAR,
        }

    return _modelopt(model, store, quant_algo="NVFP4", group_size=NVFP4_GROUP)


def mxfp4(model: Checkpoint) -> Checkpoint:
    """Quantise the experts alone, as gpt-oss was published."""
    experts = r"\.experts\.\w+_proj$"
    packed: Tensors = {}
    for name, tensor in model.tensors.items():
        if re.search(experts, name):
            count, inputs, outputs = tensor.shape
            groups = count, outputs, inputs // MXFP4_GROUP
            packed[f"{name}_blocks"] = Stored("U8", (*groups, MXFP4_GROUP // 2))
            packed[f"{name}_scales"] = Stored("U8", groups)
    skipped = ["model.layers.*.self_attn", "model.layers.*.mlp.router", "model.embed_tokens"]
    config = {"quant_method": "mxfp4", "modules_to_not_convert": [*skipped, "lm_head"]}
    quantised = model.without_tensors(experts).with_tensors(packed)
    return quantised.with_config(quantization_config=config)
