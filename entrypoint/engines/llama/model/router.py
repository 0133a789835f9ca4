"""Read the models that llama-server may load as a router. This module reads files."""

import configparser
import contextlib
import os
from collections.abc import Callable, Iterator
from dataclasses import replace

from entrypoint.core import codes
from entrypoint.core.finding import Refusal
from entrypoint.engines.llama.arguments.grammar import LlamaDraft
from entrypoint.model.facts import Gguf, Unsized
from entrypoint.model.files import fault
from entrypoint.model.search import models_in
from entrypoint.util import pipes

CONTEXT_KEYS = ("c", "ctx-size", "llama_arg_ctx_size")
MAX_ROUTED = 16  # This many models can be read within a second.


def _preset_text(path: str) -> str:
    """Return the text of the --models-preset file, which must be a regular file."""
    try:
        pipes.require_file(path)
    except pipes.NotAFile as problem:
        if pipes.is_inherited(path):
            raise Unsized(f"{problem}, so it is left for llama-server to read") from None
        fix = "name a regular file after --models-preset"
        raise fault(codes.ARGS_CONFIG_FILE, str(problem), fix) from None
    with open(path) as file:
        return file.read()


def routed_models(draft: LlamaDraft, read: Callable[[str], Gguf]) -> Iterator[Gguf]:
    """Yield each model that the router offers, with the context that its preset gives it.

    A model that cannot be read is skipped, because it fails only when a request asks for it.
    """
    folder, preset_by_path = draft.args.text("--models-dir"), {}
    presets = configparser.ConfigParser(default_section="*", interpolation=None, strict=False)
    with contextlib.suppress(OSError, configparser.Error, UnicodeError):
        presets.read_string(f"[*]\n{_preset_text(draft.args.text('--models-preset') or '')}")
    if folder and os.path.isdir(folder):
        with contextlib.suppress(Refusal):
            for found in models_in(folder, "gguf"):
                name = os.path.relpath(found.path, folder).split(os.sep)[0].removesuffix(".gguf")
                preset_by_path[found.path] = presets[name if name in presets else "*"]
    for preset in presets.values():
        if path := preset.get("model") or preset.get("m"):
            preset_by_path[path] = preset
    for path, preset in list(preset_by_path.items())[:MAX_ROUTED]:
        context = next(filter(None, map(preset.get, CONTEXT_KEYS)), "")
        tokens = int(context) if context.isdecimal() else 0
        with contextlib.suppress(Refusal, Unsized):
            model = read(path)
            yield replace(model, context=tokens or model.context)
