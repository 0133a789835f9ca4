"""Read a model file's `llama_server_config`, and turn the file's keys into flags."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from entrypoint.core import codes
from entrypoint.core.edits import Reword, SetFlag
from entrypoint.core.finding import Finding, change
from entrypoint.engines.llama import NAME
from entrypoint.engines.llama.arguments.grammar import LlamaDraft
from entrypoint.engines.llama.memory.placement import ALL_LAYERS
from entrypoint.request.arguments import Arguments
from entrypoint.request.request import EngineSetting, EngineSettings
from entrypoint.rules.model_file_flags import apply_flags
from entrypoint.util.words import split_words

if TYPE_CHECKING:
    from entrypoint.util.config_table import Section

INTEGERS = (
    "n_ctx",
    "n_batch",
    "n_gpu_layers",
    "threads",
    "parallel",
    "cache_reuse",
    "cache_ram_mib",
)
KEYS = (*INTEGERS, "chat_template", "mmproj", "context_shift", "extra_args")
FLAG_BY_KEY = {
    "parallel": "--parallel",
    "n_batch": "--batch-size",
    "threads": "--threads",
    "mmproj": "--mmproj",
    "cache_reuse": "--cache-reuse",
    "cache_ram_mib": "--cache-ram",
}
MODES = {"embed": "--embeddings", "rerank": "--reranking"}
# The two flags of a pair decide the same thing, so the file's is left out if the other is set.
ALTERNATIVES = {
    "--chat-template": "--chat-template-file",
    "--chat-template-file": "--chat-template",
    "--embeddings": "--reranking",
    "--reranking": "--embeddings",
    "--no-context-shift": "--context-shift",
}


def read_settings(section: "Section") -> EngineSettings:
    from entrypoint.request.model_file import unknown_keys

    values: dict[str, str | bool | tuple[str, ...] | None] = {
        "chat_template": section.text("chat_template"),
        "mmproj": section.text("mmproj"),
        "context_shift": section.boolean("context_shift"),
        "extra_args": section.texts("extra_args"),
    }
    if isinstance(extra := section.raw("extra_args"), str):
        values["extra_args"] = tuple(split_words(extra))
    for key in INTEGERS:
        number = section.integer(key)
        values[key] = None if number is None else str(number)
    entries = {
        key: EngineSetting(value, section.where(key))
        for key, value in values.items()
        if value is not None
    }
    return EngineSettings(entries, findings=tuple(unknown_keys(section, KEYS)))


def _entries(draft: LlamaDraft) -> Mapping[str, EngineSetting]:
    return draft.request.model_file.settings.get(NAME, {})


def add_extra_args(draft: LlamaDraft) -> Iterator[Finding]:
    """Add the file's `extra_args`, apart from the flags that are already set."""
    entry = _entries(draft).get("extra_args")
    if entry is None or not isinstance(entry.value, tuple):
        return
    items = (split_words(item) if item.startswith("-") else [item] for item in entry.value)
    extra = Arguments(draft.args.grammar, tuple(word for item in items for word in item))
    unset = [option for option in extra.typed if not draft.args.has(option.name)]
    if unset:
        message = f"{', '.join(option.name for option in unset)} from {entry.where}"
        words = tuple(word for option in unset for word in option.words)
        yield change(codes.CONFIG_APPLIED, message, Reword((), words))


def apply_model_file(draft: LlamaDraft) -> Iterator[Finding]:
    flags = [
        (flag, where)
        for flag, where in _flags(draft)
        if not draft.args.has(ALTERNATIVES.get(flag.name, ""))
    ]
    yield from apply_flags(draft, flags)


def _flags(draft: LlamaDraft) -> Iterator[tuple[SetFlag, str]]:
    """Yield each flag that the model file asks for, with the place in the file that asks."""
    file, entries = draft.request.model_file, _entries(draft)
    if file.name:
        yield SetFlag("--alias", file.name), file.path
    if file.usecase in MODES:
        yield SetFlag(MODES[file.usecase]), file.path
    if file.chat_template_kwargs:
        yield SetFlag("--chat-template-kwargs", file.chat_template_kwargs), file.path
    for key in (key for key in FLAG_BY_KEY if key in entries):
        yield SetFlag(FLAG_BY_KEY[key], str(entries[key].value)), entries[key].where
    if template := entries.get("chat_template"):
        text = str(template.value)
        is_file = "{" not in text and any(mark in text for mark in "/.")
        name = "--chat-template-file" if is_file else "--chat-template"
        yield SetFlag(name, text), template.where
    if shift := entries.get("context_shift"):
        name = "--context-shift" if shift.value else "--no-context-shift"
        if draft.args.grammar.flag(name):  # A build lists only the form that is not its default.
            yield SetFlag(name), shift.where
    yield from _context_flags(draft)
    yield from _layer_flags(draft)


def _context_flags(draft: LlamaDraft) -> Iterator[tuple[SetFlag, str]]:
    """Yield the flags for `n_ctx`, which is the context of each slot.

    A model file has one slot unless it says otherwise.
    """
    entries = _entries(draft)
    if "n_ctx" not in entries or draft.args.has("--ctx-size"):
        return
    in_file = int(str(entries["parallel"].value)) if "parallel" in entries else 1
    slots = draft.args.integer("--parallel") or in_file
    per_slot = entries["n_ctx"]
    yield SetFlag("--ctx-size", int(str(per_slot.value)) * max(1, slots)), per_slot.where
    if "parallel" not in entries:
        yield SetFlag("--parallel", 1), per_slot.where


def _layer_flags(draft: LlamaDraft) -> Iterator[tuple[SetFlag, str]]:
    file = draft.request.model_file
    layers = _entries(draft).get("n_gpu_layers")
    if file.num_gpus == 0:
        yield SetFlag("--n-gpu-layers", 0), file.path
    elif layers and (count := int(str(layers.value))) != -1:  # -1 asks for as many as fit.
        yield SetFlag("--n-gpu-layers", count if count >= 0 else ALL_LAYERS), layers.where
