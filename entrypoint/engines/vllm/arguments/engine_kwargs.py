"""Turn the model file's `vllm_engine_kwargs` and its general keys into vLLM flags."""

import math
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from entrypoint.core import codes
from entrypoint.core.edits import SetFlag
from entrypoint.core.finding import Finding, error, warning
from entrypoint.engines.vllm import NAME
from entrypoint.engines.vllm.arguments.grammar import FRACTION, SIZES_KV, VllmDraft, release_of
from entrypoint.engines.vllm.install.flags import ever_known
from entrypoint.machine.gpu.memory_caps import MPS_LIMIT
from entrypoint.request.request import OWN_FORMAT, EngineSetting, EngineSettings
from entrypoint.rules.model_file_flags import apply_flags
from entrypoint.util.units import parse_boolean, parse_whole
from entrypoint.util.words import suggestion

if TYPE_CHECKING:
    from entrypoint.util.config_table import Section

TASKS = {"embed": "embed", "rerank": "score"}
CHOOSES_TASK = ("--task", "--runner", "--convert")
# These values are vLLM's defaults, so a model file that states one adds no flag.
DEFAULTS = (("--task", "auto"), ("--tensor-parallel-size", "1"), ("--pipeline-parallel-size", "1"))
# These switches are off by default, so a `false` in the model file does not add a --no- flag.
OFF_BY_DEFAULT = ("--trust-remote-code", "--enable-log-requests", "--enable-auto-tool-choice")


def read_settings(section: "Section") -> EngineSettings:
    """Read the `vllm_engine_kwargs` section, leaving out the keys that have no value."""
    from entrypoint.util.config_table import as_text

    entries = {}
    for key in section:
        value = section.raw(key)
        if key != "model" and value not in (None, [], {}):
            text = tuple(map(as_text, value)) if isinstance(value, list) else as_text(value)
            entries[key] = EngineSetting(text, section.where(key))
    return EngineSettings(entries, section.text("model"))


def _entries(draft: VllmDraft) -> Mapping[str, EngineSetting]:
    return draft.request.model_file.settings.get(NAME, {})


def apply_model_file(draft: VllmDraft) -> Iterator[Finding]:
    """Add the flags that the model file asks for, except where the user has set them."""
    file = draft.request.model_file
    flags = []
    if not file.path:
        return
    spellings = (*ever_known(), *release_of(draft).spellings)
    names = {name.replace("-", ""): name for name in spellings if name.startswith("--")}
    for key, entry in _entries(draft).items():
        name = names.get(key.replace("_", ""))
        if name is None:
            keys = [flag[2:].replace("-", "_") for flag in names.values()]
            fix = suggestion(key, keys, otherwise="remove it")
            yield warning(
                codes.CONFIG_UNKNOWN_KEY, f"{entry.where}: unknown key `{key}` is ignored", fix
            )
        elif isinstance(outcome := _flag_for(draft, name, entry), Finding):
            yield outcome
        elif outcome and not _alternative_is_set(draft, name):
            flags.append((outcome, entry.where))
    given = {flag.name for flag, _ in flags}
    implied = [
        flag
        for flag in _implied_flags(draft)
        if flag.name not in given and not _alternative_is_set(draft, flag.name)
    ]
    yield from apply_flags(draft, [*flags, *((flag, file.path) for flag in implied)])


def _alternative_is_set(draft: VllmDraft, name: str) -> bool:
    """Return whether the user set another flag that decides the same thing as this one."""
    groups = (group for group in (CHOOSES_TASK, SIZES_KV) if name in group)
    return any(draft.args.has(other) for group in groups for other in group if other != name)


def _flag_for(draft: VllmDraft, name: str, entry: EngineSetting) -> SetFlag | Finding | None:
    """Return the flag for one entry, an error if its value is invalid, or None to add nothing."""
    known = draft.args.grammar.flag(name)
    is_on = parse_boolean(str(entry.value))
    # A flag whose arity is unknown is treated as a switch if its value is true or false.
    switch_arities = (0, "*") if str(entry.value).lower() in ("true", "false") else (0,)
    if known is None or known.arity not in switch_arities:
        if (name, entry.value) in DEFAULTS:
            return None
        return SetFlag(name, entry.value if isinstance(entry.value, tuple) else str(entry.value))
    if is_on is None:
        message = f"{entry.where}: {name[2:]} is {entry.value!r}"
        return error(codes.CONFIG_INVALID, message, "write true or false", rests_on=known.basis)
    negation = f"--no-{name[2:]}"
    if is_on:
        return SetFlag(name) if name in release_of(draft).spellings else None
    return (
        SetFlag(negation)
        if draft.args.grammar.flag(negation) and name not in OFF_BY_DEFAULT
        else None
    )


def _implied_flags(draft: VllmDraft) -> Iterator[SetFlag]:
    """Yield the flags that follow from the model file's general keys, such as its name."""
    file, release = draft.request.model_file, release_of(draft)
    if file.name:
        yield SetFlag("--served-model-name", file.name)
    if file.usecase in TASKS and not {"runner", "convert"} & set(_entries(draft)):
        if "--runner" in release.spellings:
            yield SetFlag("--runner", "pooling")
        elif tasks := release.synopsis("--task"):
            task = TASKS[file.usecase]
            yield SetFlag("--task", task if task in tasks.choices else "embedding")
    if file.chat_template_kwargs and "--default-chat-template-kwargs" in release.spellings:
        yield SetFlag("--default-chat-template-kwargs", file.chat_template_kwargs)
    # If the GPU share is also limited in bytes, a later step chooses the tighter limit, once the
    # GPU is known.
    is_only_share = not draft.request.settings.gpu_memory and MPS_LIMIT not in draft.env
    if file.num_gpus and file.num_gpus < 1 and release.install.device != "cpu" and is_only_share:
        yield SetFlag(FRACTION, file.num_gpus)


def check_num_gpus(draft: VllmDraft) -> Iterator[Finding]:
    """Refuse a model file whose `num_gpus` disagrees with its parallel sizes."""
    file, entries = draft.request.model_file, _entries(draft)
    keys = ("tensor_parallel_size", "pipeline_parallel_size")
    sizes = [parse_whole(str(entries[key].value)) or 1 for key in keys if key in entries]
    # Sizes of 1 are the defaults, which leave the choice to num_gpus.
    if file.num_gpus and (needed := math.prod(sizes)) not in (1, file.num_gpus):
        message = (
            f"{file.path}: num_gpus is {file.num_gpus:g}, but its parallel sizes need {needed}"
        )
        yield error(
            codes.CONFIG_CONFLICT,
            message,
            f"in the model file, set `num_gpus: {needed}`",
            rests_on=OWN_FORMAT,
        )
