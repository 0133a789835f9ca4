"""What a start reads besides the weights: the tokenizer, and the model's own code."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from entrypoint.core import codes
from entrypoint.core.certainty import Known, fact, unknown
from entrypoint.core.edits import Fix, SetFlag
from entrypoint.core.finding import Finding, Refusal, error
from entrypoint.engines.vllm.model import families
from entrypoint.model.facts import Unsized
from entrypoint.model.files import ModelFiles, fault, listed, reject_impostor
from entrypoint.model.hf.config import KEY_ALIASES, Config
from entrypoint.model.hf.json_files import read_json

TOKENIZER_FILES = re.compile(
    r"tokenizer\.json|tekken\.json|vocab\.\w+|.*\.(model|tiktoken|spm)(\.v\w+)?"
)
MISTRAL_TOKENIZER = re.compile(r"tekken\.json|tokenizer\.(mm\.)?model\.v\w+")
# Any other file so named may be a tokenizer in a format that is new to us.
TOKENIZER_WORDS = re.compile(r"token|vocab|piece|bpe|tekken")
TOKENIZER_SETTINGS = ("tokenizer_config.json", "special_tokens_map.json", "added_tokens.json")
TRANSFORMERS_MODES = ("auto", "hf")
NEWEST = fact("the newest vLLM does so")
BACKEND_SIGN, LONGEST_MODULE = b"_supports_attention_backend", 2**20
TRUST_IT = Fix("if you trust the model's code, pass ", SetFlag("--trust-remote-code"))


@dataclass(frozen=True)
class Loading:
    """The options that decide which files a start reads."""

    load_format: str = "auto"
    config_format: str = "auto"
    prefers_params: Known = NEWEST  # to config.json, where there are consolidated weights
    always_prefers_params: bool = False
    prefers_consolidated: bool = True
    checks_index: Known = NEWEST  # that every file in it is present
    loads_weights: bool = True
    encoder_only: bool = False
    splits_towers: bool = True  # over tensor-parallel ranks
    drafts: bool = False  # it is read as another model's drafter
    with_adapters: bool = False
    ignored: tuple[str, ...] = ()
    own_tokenizer: bool = True  # read from the model's folder
    tokenizer_mode: str = "auto"
    remote_code: bool = False
    builtin: tuple[str, ...] | None = None  # the architectures that the engine has
    own_configs: tuple[str, ...] | None = None  # the model types whose config class it brings
    model_types: tuple[str, ...] | None = None  # those and transformers' own
    lists_are_whole: Known = NEWEST
    overrides: Mapping[str, Any] = field(default_factory=dict)
    processor_overrides: Mapping[str, Any] = field(default_factory=dict)


def check_files(files: ModelFiles, config: Config, loading: Loading) -> Iterator[Finding]:
    yield from _check_config(config, loading)
    yield from check_type(config, loading)
    yield from _check_code(files, config, loading)
    if not files.remote:
        yield from _check_processor(files)
    if loading.own_tokenizer:
        yield from _check_tokenizer(files, config, loading)


def _check_config(config: Config, loading: Loading) -> Iterator[Finding]:
    if config.path.endswith("config.json") and not (
        config.top.get("model_type") or config.top.get("auto_map")
    ):
        message = f"{config.path} has no model_type, so transformers may not recognise it"
        fails = unknown("vLLM may tell the type from other keys")
        yield error(codes.MODEL_CONFIG_INVALID, message, "download it again", rests_on=fails)
    for key in (KEY_ALIASES[name][0] for name in ("hidden", "layers", "heads")):
        if isinstance(config.text.get(key), str):
            message = f"{config.path}: {key} is text, and vLLM needs a number"
            fails = _is_ordinary(config, loading)
            yield error(
                codes.MODEL_CONFIG_INVALID,
                message,
                "remove the quotes around its value",
                rests_on=fails,
            )
            return


def _check_processor(files: ModelFiles) -> Iterator[Finding]:
    """vLLM parses it for any model, and its error names no file."""
    try:
        read_json(files, "preprocessor_config.json")
    except Refusal as refusal:
        yield replace(refusal.finding, rests_on=unknown("transformers may read another file"))
    except Unsized:
        return  # past a limit of our own


def _lacks_type(config: Config, loading: Loading) -> bool:
    """vLLM's registry proves nothing, as it falls back on transformers. The config comes first."""
    kind = config.top.get("model_type")
    is_read = config.path.endswith("config.json") and "speculators_config" not in config.top
    if not is_read or not isinstance(kind, str) or loading.model_types is None:
        return False
    return kind not in loading.model_types and "model_type" not in loading.overrides


def check_type(config: Config, loading: Loading) -> Iterator[Finding]:
    if not _lacks_type(config, loading):
        return
    kind, classes = config.top["model_type"], config.top.get("auto_map")
    fails = loading.lists_are_whole
    if not (isinstance(classes, dict) and "AutoConfig" in classes):
        message = f"neither this vLLM nor its transformers knows the model type {kind}"
        fix = "use an image with a newer vLLM; the model's card names the version that it needs"
        if config.architecture in (loading.builtin or ()):
            fix = f"upgrade transformers in the image, as vLLM itself has {config.architecture}"
        yield error(codes.MODEL_TOO_NEW, message, fix, rests_on=fails)
    elif not loading.remote_code:
        message = f"{config.path} needs its own code, as this vLLM does not know the type {kind}"
        yield error(codes.MODEL_REMOTE_CODE, message, TRUST_IT, rests_on=fails)


def _is_ordinary(config: Config, loading: Loading) -> Known:
    if loading.remote_code and config.top.get("auto_map"):
        return unknown("the model's own code reads its files")
    if not families.is_listed(config):
        return unknown(f"we do not know how {config.architecture} reads its files")
    return fact(f"{config.architecture} is read by transformers")


def _check_tokenizer(files: ModelFiles, config: Config, loading: Loading) -> Iterator[Finding]:
    names = files.names()
    found = [name for name in names if TOKENIZER_FILES.fullmatch(name)]
    is_mistrals = any(map(MISTRAL_TOKENIZER.fullmatch, found)) and loading.tokenizer_mode != "hf"
    by_transformers = loading.tokenizer_mode in TRANSFORMERS_MODES and not is_mistrals
    settings = read_json(files, "tokenizer_config.json") if by_transformers else None
    if "tokenizer.json" in found and by_transformers and not files.remote:
        _check_ends(files, "tokenizer.json")
    if found or (
        settings and (settings.get("auto_map") or "ByT5" in str(settings.get("tokenizer_class")))
    ):
        return
    alike = [n for n in names if TOKENIZER_WORDS.search(n.lower()) and n not in TOKENIZER_SETTINGS]
    lacking = (
        _is_ordinary(config, loading)
        .unless(alike, f"{listed(alike)} may be one")
        .unless(not by_transformers, f"the {loading.tokenizer_mode} tokenizer may need none")
    )
    message = f"{files.path('')} has no tokenizer files, such as tokenizer.json"
    fix = "download them into that folder, or pass `--tokenizer PATH`"
    yield error(codes.MODEL_NO_TOKENIZER, message, fix, rests_on=lacking)


def _check_ends(files: ModelFiles, name: str) -> None:
    """Parsing a tokenizer takes too long; a failed download shows at either end."""
    with files.open(name) as file:
        reject_impostor(files.path(name), file.read(64))
        file.seek(max(0, (files.size(name) or 0) - 256))
        if (tail := file.read().rstrip()) and not tail.endswith(b"}"):
            raise fault(
                codes.MODEL_TRUNCATED, f"{files.path(name)} is truncated", "download it again"
            )


def _check_code(files: ModelFiles, config: Config, loading: Loading) -> Iterator[Finding]:
    classes = config.top.get("auto_map")
    if not isinstance(classes, dict):
        return
    builtin = None if loading.builtin is None else config.architecture in loading.builtin
    if not loading.remote_code:
        if builtin is False and not _lacks_type(config, loading):
            message = f"{config.path} needs its own code, and vLLM has no {config.architecture}"
            fails = unknown("vLLM may fall back on transformers")
            yield error(codes.MODEL_REMOTE_CODE, message, TRUST_IT, rests_on=fails)
        return
    if builtin is False and _lacks_type(config, loading):
        yield from _check_backend(files, config, classes)
    modules = {
        f"{target.partition('.')[0]}.py": role == "AutoConfig"
        for role, target in sorted(classes.items(), key=lambda item: item[0] == "AutoConfig")
        if isinstance(target, str) and "--" not in target  # `repo--module` lives elsewhere
    }
    for module, is_config in modules.items():
        if files.size(module) is None and (is_config or not builtin):
            message = f"{files.path(module)} is absent, and config.json's auto_map names it"
            is_loaded = _loads_own_config(config, loading).unless(
                not is_config, "vLLM may bring this model's code"
            )
            fix = "download the model's .py files too"
            yield error(codes.MODEL_REMOTE_CODE, message, fix, rests_on=is_loaded)


def _check_backend(
    files: ModelFiles, config: Config, classes: Mapping[str, Any]
) -> Iterator[Finding]:
    """vLLM runs a model's own code only where that calls transformers' attention interface."""
    targets = [str(target) for role, target in classes.items() if role.startswith("AutoModel")]
    modules = {f"{target.partition('.')[0]}.py" for target in targets}
    for module in modules:
        if files.size(module) is None:  # it lives elsewhere, or is reported as absent
            return
        with files.open(module) as file:
            if BACKEND_SIGN in file.read(LONGEST_MODULE):
                return
    message = f"vLLM has no {config.architecture}, and the model's own code is not written for it"
    fix = "use a newer vLLM, or the image or the plugin that the model's card names"
    fails = unknown("that code may inherit what vLLM needs")
    yield error(codes.MODEL_TOO_NEW, message, fix, rests_on=fails)


def _loads_own_config(config: Config, loading: Loading) -> Known:
    if loading.own_configs is None or config.outer_type in loading.own_configs:
        return unknown("vLLM may bring this model's config class")
    return fact(f"vLLM has no config class for {config.outer_type}")
