"""Describe a Hugging Face checkpoint, as this start will load it."""

import json
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from entrypoint.engines.vllm.loader import weights as weight_files
from entrypoint.engines.vllm.loader.loading import Loading, check_files
from entrypoint.model.facts import Checkpoint, Layer, Lengths, Task, Unsized
from entrypoint.model.files import Files, fault, missing
from entrypoint.model.hf_config import Config
from entrypoint.model.json_files import read_json
from entrypoint.plan import Finding, Refusal

DTYPE_NAMES = {"F32": "float32", "F16": "float16", "BF16": "bfloat16"}
ENCODERS = re.compile(r"bert|electra|mpnet|^new$|^gte|^clip|^siglip")
RERANKERS = ("ForSequenceClassification", "ForRanking")
POOLERS = ("Model", "Classification", "ForMaskedLM", "ForRewardModeling", "ForTextEncoding")
GENERATORS = ("ChatModel", "LMHeadModel", "ChatGLMModel")


def read_checkpoint(files: Files, loading: Loading) -> tuple[Checkpoint | None, list[Finding]]:
    name = "config.json" if files.size("config.json") is not None else "params.json"
    top = read_json(files, name)
    if top is None:
        if "config.json" in files.names():
            raise missing(files.path("config.json"))
        fix = "download config.json beside the weights"
        raise fault("model.no-config", f"{files.path('')} has no config.json", fix)
    config = Config(_merged(top, loading.overrides), files.path(name))
    findings = list(check_files(files, config, loading))
    if loading.load_format in weight_files.PATTERNS:
        chosen = weight_files.select(
            files, loading.load_format, loading.prefers_consolidated, loading.ignored
        )
        findings += chosen.findings
        weights = _measure(files, chosen.names, config)
    else:
        weights = None
    try:
        return _describe(files, config, weights), findings
    except Unsized:
        if any(finding.level == "error" for finding in findings):
            return None, findings
        raise


def _merged(config: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(config)
    for key, value in overrides.items():
        nests = (
            key.endswith("_config")
            and isinstance(value, dict)
            and isinstance(config.get(key), dict)
        )
        merged[key] = _merged(config[key], value) if nests else value
    if "rope_scaling" in overrides and isinstance(own := merged.pop("rope_parameters", None), dict):
        merged.setdefault("rope_theta", own.get("rope_theta"))
    return merged


def _stated_dtype(config: Config) -> str | None:
    stated = (
        part.get(key) for part in (config.top, config.text) for key in ("dtype", "torch_dtype")
    )
    return next((dtype for dtype in stated if dtype in DTYPE_NAMES.values()), None)


def _quantization(config: Config) -> Mapping[str, Any]:
    found = (
        part.get(key)
        for part in (config.top, config.text)
        for key in ("quantization_config", "compression_config", "quantization")
    )
    return next((value for value in found if isinstance(value, dict) and value), {})


def _measure(files: Files, names: list[str], config: Config) -> weight_files.Weights:
    element_bytes = (
        None if _quantization(config) else 4 if _stated_dtype(config) == "float32" else 2
    )
    return weight_files.measure(files, names, config.get("layers") or 2**31, element_bytes)


def _estimated(config: Config) -> weight_files.Weights:
    """From the shape alone, for loaders whose files we do not read."""
    hidden, layers = config.need("hidden"), config.layers()
    expert = config.number("moe_intermediate_size", default=config.get("width"))
    width = config.get("experts") * expert or config.feed_forward
    attention = sum(2 * hidden * (hidden + layer.kv_heads * layer.key_dim) for layer in layers)
    embeddings = config.get("vocab") * hidden * (1 if config.top.get("tie_word_embeddings") else 2)
    elements = attention + len(layers) * 3 * hidden * width + embeddings
    if not _quantization(config):
        return weight_files.Weights(elements, optional_bytes=2 * elements)
    bits = Config(_quantization(config), config.path).number("bits", default=8)
    return weight_files.Weights(packed_bytes=elements * bits // 8, optional_bytes=elements)


def _describe(files: Files, config: Config, measured: weight_files.Weights | None) -> Checkpoint:
    weights = measured or _estimated(config)
    architecture = config.architecture
    causal = not ENCODERS.search(config.model_type) and config.top.get("is_causal") is not False
    causal = causal and config.text.get("use_bidirectional_attention") is not True
    pooling = _sentence_pooling(files)
    layers = config.layers()
    stored = weights.float_bytes_by_dtype
    size = weights.file_bytes or 2 * weights.float_elements + weights.packed_bytes
    scheme = json.dumps(_quantization(config))
    method = _quantization(config).get("quant_method") or ("unknown" if scheme != "{}" else None)
    if method is None and files.size("hf_quant_config.json") is not None:
        method = "modelopt"
    tokenizer = _lenient_json(files, "tokenizer_config.json")
    templates = ("chat_template.jinja", "chat_template.json", "tekken.json")
    return Checkpoint(
        name=files.path("").rstrip("/"),
        architecture=architecture,
        model_type=config.model_type,
        layers=layers if causal else (Layer(),) * len(layers),
        weights=size,
        hidden=config.need("hidden"),
        heads=config.get("heads"),
        feed_forward=config.feed_forward,
        vocab=config.get("vocab")
        or Config({"vocab_size": config.top.get("vocab_size")}, "").get("vocab"),
        task=_task(architecture, pooling, causal),
        causal=causal,
        exact=config.exact,
        has_chat_template=bool(tokenizer.get("chat_template")) or any(map(files.size, templates)),
        lengths=_lengths(files, config, tokenizer),
        dtype=_stated_dtype(config)
        or DTYPE_NAMES[max(stored, key=stored.__getitem__, default="BF16")],
        float_elements=weights.float_elements,
        packed_bytes=weights.packed_bytes,
        optional_share=min(1.0, weights.optional_bytes / max(size, 1)),
        file_bytes=weights.file_bytes,
        quantization=str(method).lower() if method else None,
        weight_only='"input_activations": {' not in scheme,
        kv_quantised='"kv_cache_scheme": {' in scheme or method == "modelopt",
        moe=bool(config.get("experts")),
        multimodal=any(
            key in config.top for key in ("vision_config", "audio_config", "thinker_config")
        ),
        ssm_float32="float32"
        in (config.text.get("mamba_ssm_dtype"), config.text.get("mamba_ssm_cache_dtype")),
        pooling=pooling,
        rope=config.rope(),
        bare_tensor_names=weights.bare_names,
    )


def _task(architecture: str, pooling: str | None, causal: bool) -> Task:
    if architecture.endswith(RERANKERS):
        return "rerank"
    pools = architecture.endswith(POOLERS) and not architecture.endswith(GENERATORS)
    return "embed" if pooling or pools or not causal else "generate"


def _lenient_json(files: Files, name: str) -> dict[str, Any]:
    try:
        return read_json(files, name) or {}
    except Refusal:  # this start may never read it
        return {}


def _sentence_pooling(files: Files) -> str | None:
    if files.size("modules.json") is None:
        return None
    modes = _lenient_json(files, "1_Pooling/config.json")
    chosen = " ".join(key for key, on in modes.items() if on is True) + str(
        modes.get("pooling_mode")
    )
    return next((mode for mode in ("last", "mean", "cls") if mode in chosen), None)


def _lengths(files: Files, config: Config, tokenizer: Mapping[str, Any]) -> Lengths:
    sentence = Config(_lenient_json(files, "sentence_bert_config.json"), "")
    absolute = config.text.get("position_embedding_type") == "absolute"
    return replace(
        config.lengths(),
        sentence=sentence.number("max_seq_length") or None,
        tokenizer=(Config(tokenizer, "").number("model_max_length") or None) if absolute else None,
    )
