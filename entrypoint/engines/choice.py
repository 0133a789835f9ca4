"""Choose the engine. The arguments are only read loosely here, as the grammar is the engine's."""

import contextlib
from collections.abc import Sequence
from itertools import pairwise

from entrypoint.engines.locating import default_model, locate
from entrypoint.model.facts import Unsized
from entrypoint.model.search import Elsewhere
from entrypoint.plan import Refusal
from entrypoint.request.invocation import LLAMA, VLLM
from entrypoint.request.request import Request
from entrypoint.request.splitting import split_words, unquote

MODEL_FLAGS = ("-m", "--model", "--model-dir")
LLAMA_SOURCES = (
    *("-hf", "-hfr", "--hf-repo", "-mu", "--model-url", "-dr", "--docker-repo"),
    *("--models-dir", "--models-preset"),
)
LLAMA_FLAGS = ("-m", "-c", "--ctx-size", "-ngl", "-np", *LLAMA_SOURCES)
LLAMA_VARIABLES = ("HF_REPO", "MODEL_URL", "DOCKER_REPO", "MODELS_DIR", "MODELS_PRESET")


def _loose_words(request: Request) -> list[str]:
    words: list[str] = []
    for item in map(unquote, request.invocation.words):
        for word in split_words(item) if item.startswith("-") else [item]:
            name, equals, value = word.partition("=")
            is_flag = word.startswith("-")
            words += [name.replace("_", "-"), *([value] if equals else [])] if is_flag else [word]
    return words


def loose_model(request: Request) -> str | None:
    words = _loose_words(request)
    named = [value for flag, value in pairwise(words) if flag in MODEL_FLAGS]
    if named:
        return unquote(named[-1])
    if words and not words[0].startswith("-"):
        return words[0]
    if _names_llama_source(request, words):
        return None
    with contextlib.suppress(Refusal, OSError):
        return request.env.get("LLAMA_ARG_MODEL") or default_model(request)
    return None


def _names_llama_source(request: Request, words: Sequence[str]) -> bool:
    in_env = any(request.env.get(f"LLAMA_ARG_{name}") for name in LLAMA_VARIABLES)
    return in_env or any(word in LLAMA_SOURCES for word in words)


def choose_engine(request: Request, installed: Sequence[str]) -> str:
    words = _loose_words(request)
    speaks_llama = any(word in LLAMA_FLAGS for word in words)
    if len(installed) == 1 and not speaks_llama:
        return installed[0]
    by_format = _by_format(request) if list(installed) != [LLAMA] else LLAMA
    if by_format:
        return by_format
    return LLAMA if speaks_llama or _names_llama_source(request, words) else VLLM


def _by_format(request: Request) -> str | None:
    reference = request.mount.model if request.mount else loose_model(request)
    if reference is None:
        return None
    try:
        found = locate(request, reference)
    except (Refusal, Unsized, OSError) as problem:  # the engine's reader will report it
        return LLAMA if ".gguf" in f"{reference} {problem}".lower() else None
    if isinstance(found, Elsewhere):
        return LLAMA if found.url.partition("?")[0].endswith(".gguf") else VLLM
    return LLAMA if found.format == "gguf" else VLLM
