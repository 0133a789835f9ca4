"""Choose the engine for a start whose command names none.

The arguments are read only loosely here, because their exact grammar depends on the engine.
"""

import contextlib
from collections.abc import Sequence
from itertools import pairwise

from entrypoint.core.finding import Refusal
from entrypoint.engines.engine import Engine
from entrypoint.engines.recognition import ENGINES
from entrypoint.model.facts import Unsized
from entrypoint.model.search import Elsewhere, Format
from entrypoint.planning.files import Files, ManifestFiles
from entrypoint.request.request import Request
from entrypoint.rules.model_location import default_model
from entrypoint.util.words import split_words, unquote

MODEL_FLAGS = ("-m", "--model", "--model-dir")


def _loose_words(request: Request) -> list[str]:
    """Return the arguments with joined items and `--flag=value` split, and `_` in flags as `-`."""
    words: list[str] = []
    for item in map(unquote, request.invocation.words):
        for word in split_words(item) if item.startswith("-") else [item]:
            name, equals, value = word.partition("=")
            if not word.startswith("-"):
                words.append(word)
            else:
                words += [name.replace("_", "-"), value] if equals else [name.replace("_", "-")]
    return words


def loose_model(request: Request, files: Files) -> str | None:
    """Return the model that the start seems to name, or the default one.

    None means that there is no model, or that it comes from a source that is not a path.
    """
    words = _loose_words(request)
    named = [value for flag, value in pairwise(words) if flag in MODEL_FLAGS]
    if named:
        return unquote(named[-1])
    if words and not words[0].startswith("-"):
        return words[0]
    if any(_names_source(engine, request, words) for engine in ENGINES.values()):
        return None
    for engine in ENGINES.values():
        if in_variable := request.env.get(engine.model_variable or ""):
            return in_variable
    with contextlib.suppress(Refusal, OSError):
        return default_model(request, files)
    return None


def _names_source(engine: Engine, request: Request, words: Sequence[str]) -> bool:
    """Return whether a flag or a variable of this engine supplies a model that is not a path."""
    in_env = any(map(request.env.get, engine.source_variables))
    return in_env or any(word in engine.source_flags for word in words)


def choose_engine(request: Request, files: Files, installed: Sequence[str]) -> str:
    """Return the name of the engine to start.

    If only one engine is installed and no flag belongs to another, that one is chosen. Otherwise
    the model's format decides first, then an engine's own flags, and then the model's source.
    """
    words = _loose_words(request)
    by_flags = [name for name, engine in ENGINES.items() if set(words) & set(engine.own_flags)]
    if len(installed) == 1 and by_flags in ([], list(installed)):
        return installed[0]
    wanted = _model_format(request, files)
    by_format = [name for name, engine in ENGINES.items() if engine.format == wanted]
    by_source = [name for name, engine in ENGINES.items() if _names_source(engine, request, words)]
    return [*by_format, *by_flags, *by_source, *ENGINES][0]


def _model_format(request: Request, files: Files) -> Format | None:
    """Return the format of the start's model, or None if it is unknown."""
    reference = files.stand_in if isinstance(files, ManifestFiles) else loose_model(request, files)
    if reference is None:
        return None
    try:
        found = files.locate(reference)
    except (Refusal, Unsized, OSError) as problem:
        # The chosen engine's reader will report the problem.
        return "gguf" if ".gguf" in f"{reference} {problem}".lower() else None
    if isinstance(found, Elsewhere):
        return "gguf" if found.url.partition("?")[0].endswith(".gguf") else "checkpoint"
    return found.format
