"""Describe a Hugging Face checkpoint, and check the files that this start will read."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from entrypoint.model import weights as weight_files
from entrypoint.model.facts import Checkpoint, Layer, Lengths, Task, Unsized
from entrypoint.model.files import Files, missing, reject_impostor
from entrypoint.model.hf_config import Config
from entrypoint.model.json_files import read_json
from entrypoint.plan import Finding, Refusal, error

DTYPE_NAMES = {"F32": "float32", "F16": "float16", "BF16": "bfloat16"}
TOKENIZER_FILES = re.compile(
    r"tokenizer\.json|tekken\.json|vocab\.\w+|.*\.(model|tiktoken|spm)(\.v\w+)?"
)
ENCODERS = re.compile(r"bert|electra|mpnet|^new$|^gte|^clip|^siglip")
RERANKERS = ("ForSequenceClassification", "ForRanking")
POOLERS = ("Model", "Classification", "ForMaskedLM", "ForRewardModeling", "ForTextEncoding")
GENERATORS = ("ChatModel", "LMHeadModel", "ChatGLMModel")


@dataclass(frozen=True)
class Loading:
    """The options that decide which files a start reads."""

    load_format: str = "auto"
    prefers_consolidated: bool = True
    ignored: tuple[str, ...] = ()
    own_tokenizer: bool = True  # read from the model's folder
    remote_code: bool = False
    builtin: tuple[str, ...] | None = None  # the architectures that the engine has
    own_configs: tuple[str, ...] = ()  # the model types whose config class it brings
    overrides: Mapping[str, Any] = field(default_factory=dict)


def read_checkpoint(files: Files, loading: Loading) -> tuple[Checkpoint | None, list[Finding]]:
    name = "config.json" if files.size("config.json") is not None else "params.json"
    top = read_json(files, name)
    if top is None:
        if "config.json" in files.names():
            raise missing(files.path("config.json"))
        fix = "download config.json beside the weights"
        raise Refusal("model.no-config", f"{files.path('')} has no config.json", fix)
    config = Config(_merged(top, loading.overrides), files.path(name))
    findings = [*_check_identity(config, name), *_check_code(files, config, loading)]
    if loading.own_tokenizer:
        findings += _check_tokenizer(files, loading)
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
    architecture = _architecture(config)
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


def _architecture(config: Config) -> str:
    names = config.top.get("architectures")
    return str(names[0]) if isinstance(names, list) and names else config.model_type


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


def _check_identity(config: Config, name: str) -> Iterator[Finding]:
    if name == "config.json" and not (config.top.get("model_type") or config.top.get("auto_map")):
        message = f"{config.path} has no model_type, so transformers may not recognise it"
        yield error("model.config-invalid", message, "download it again", certain=False)


def _check_tokenizer(files: Files, loading: Loading) -> Iterator[Finding]:
    found = [name for name in files.names() if TOKENIZER_FILES.fullmatch(name)]
    settings = read_json(files, "tokenizer_config.json") or {}
    if "tokenizer.json" in found and "tekken.json" not in found and not files.remote:
        _check_ends(files, "tokenizer.json")
    custom = settings.get("auto_map") or "ByT5" in str(settings.get("tokenizer_class"))
    if not found and not custom:
        message = f"{files.path('')} has no tokenizer files, such as tokenizer.json"
        fix = "download them into that folder, or pass `--tokenizer PATH`"
        yield error("model.no-tokenizer", message, fix, certain=not loading.remote_code)


def _check_ends(files: Files, name: str) -> None:
    """Parsing a tokenizer takes too long; a failed download shows at either end."""
    with files.open(name) as file:
        reject_impostor(files.path(name), file.read(64))
        file.seek(max(0, (files.size(name) or 0) - 256))
        if (tail := file.read().rstrip()) and not tail.endswith(b"}"):
            raise Refusal(
                "model.truncated", f"{files.path(name)} is truncated", "download it again"
            )


def _check_code(files: Files, config: Config, loading: Loading) -> Iterator[Finding]:
    classes = config.top.get("auto_map")
    if not isinstance(classes, dict):
        return
    builtin = None if loading.builtin is None else _architecture(config) in loading.builtin
    if not loading.remote_code:
        if builtin is False:
            message = f"{config.path} needs its own code, and vLLM has no {_architecture(config)}"
            fix = "if you trust the model's code, pass `--trust-remote-code`"
            yield error("model.remote-code", message, fix, certain=False)
        return
    modules = {
        f"{target.partition('.')[0]}.py": role == "AutoConfig"
        for role, target in sorted(classes.items(), key=lambda item: item[0] == "AutoConfig")
        if isinstance(target, str) and "--" not in target  # `repo--module` lives elsewhere
    }
    for module, is_config in modules.items():
        if files.size(module) is None and (is_config or not builtin):
            message = f"{files.path(module)} is absent, and config.json's auto_map names it"
            certain = is_config and config.model_type not in loading.own_configs
            yield error(
                "model.remote-code", message, "download the model's .py files too", certain=certain
            )
