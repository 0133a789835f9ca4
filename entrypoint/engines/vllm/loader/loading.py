"""What a start reads besides the weights: the tokenizer, and the model's own code."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from entrypoint.certainty import fact, unknown
from entrypoint.model.files import Files, fault, reject_impostor
from entrypoint.model.hf_config import Config
from entrypoint.model.json_files import read_json
from entrypoint.plan import Finding, error

TOKENIZER_FILES = re.compile(
    r"tokenizer\.json|tekken\.json|vocab\.\w+|.*\.(model|tiktoken|spm)(\.v\w+)?"
)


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


def check_files(files: Files, config: Config, loading: Loading) -> Iterator[Finding]:
    yield from _check_identity(config)
    yield from _check_code(files, config, loading)
    if loading.own_tokenizer:
        yield from _check_tokenizer(files, loading)


def _check_identity(config: Config) -> Iterator[Finding]:
    if config.path.endswith("config.json") and not (
        config.top.get("model_type") or config.top.get("auto_map")
    ):
        message = f"{config.path} has no model_type, so transformers may not recognise it"
        yield error(
            "model.config-invalid",
            message,
            "download it again",
            rests_on=unknown("vLLM may tell the type from other keys"),
        )


def _check_tokenizer(files: Files, loading: Loading) -> Iterator[Finding]:
    found = [name for name in files.names() if TOKENIZER_FILES.fullmatch(name)]
    settings = read_json(files, "tokenizer_config.json") or {}
    if "tokenizer.json" in found and "tekken.json" not in found and not files.remote:
        _check_ends(files, "tokenizer.json")
    custom = settings.get("auto_map") or "ByT5" in str(settings.get("tokenizer_class"))
    if not found and not custom:
        message = f"{files.path('')} has no tokenizer files, such as tokenizer.json"
        fix = "download them into that folder, or pass `--tokenizer PATH`"
        yield error(
            "model.no-tokenizer",
            message,
            fix,
            rests_on=fact("the folder's listing").unless(
                loading.remote_code, "the model's own code may supply one"
            ),
        )


def _check_ends(files: Files, name: str) -> None:
    """Parsing a tokenizer takes too long; a failed download shows at either end."""
    with files.open(name) as file:
        reject_impostor(files.path(name), file.read(64))
        file.seek(max(0, (files.size(name) or 0) - 256))
        if (tail := file.read().rstrip()) and not tail.endswith(b"}"):
            raise fault("model.truncated", f"{files.path(name)} is truncated", "download it again")


def _check_code(files: Files, config: Config, loading: Loading) -> Iterator[Finding]:
    classes = config.top.get("auto_map")
    if not isinstance(classes, dict):
        return
    builtin = None if loading.builtin is None else config.architecture in loading.builtin
    if not loading.remote_code:
        if builtin is False:
            message = f"{config.path} needs its own code, and vLLM has no {config.architecture}"
            fix = "if you trust the model's code, pass `--trust-remote-code`"
            yield error(
                "model.remote-code",
                message,
                fix,
                rests_on=unknown("vLLM may fall back on transformers"),
            )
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
                "model.remote-code",
                message,
                "download the model's .py files too",
                rests_on=fact("the folder's listing").unless(
                    not certain, "vLLM may have the class itself"
                ),
            )
