"""The model file's keys as vLLM flags."""

import math
from collections.abc import Iterator

from entrypoint.engines.vllm.grammar import SIZES_KV, VllmDraft
from entrypoint.engines.vllm.versions import known_flags, release_of
from entrypoint.plan import Finding, SetFlag, error, warning
from entrypoint.request.request import Entry
from entrypoint.rules.file_flags import apply_flags
from entrypoint.units import parse_boolean, parse_whole

TASKS = {"embed": "embed", "rerank": "score"}
CHOOSES_TASK = ("--task", "--runner", "--convert")
DEFAULTS = (("--task", "auto"), ("--tensor-parallel-size", "1"), ("--pipeline-parallel-size", "1"))
# A model file's `false` for these is a default, and no request for a --no- flag.
OFF_BY_DEFAULT = ("--trust-remote-code", "--enable-log-requests", "--enable-auto-tool-choice")


def apply_model_file(draft: VllmDraft) -> Iterator[Finding]:
    file, flags = draft.request.model_file, []
    names = {
        name.replace("-", ""): name
        for name in (*known_flags(), *(release_of(draft).install.flags or ()))
    }
    for key, entry in file.vllm.items():
        name = names.get(key.replace("_", ""))
        if name is None:
            from entrypoint.section import suggestion

            keys = [flag[2:].replace("-", "_") for flag in names.values()]
            fix = suggestion(key, keys, otherwise="remove it")
            yield warning(
                "config.unknown-key", f"{entry.where}: unknown key `{key}` is ignored", fix
            )
        elif isinstance(outcome := _flag(draft, name, entry), Finding):
            yield outcome
        elif outcome and not _group_is_set(draft, name):
            flags.append((outcome, entry.where))
    given = {flag.name for flag, _ in flags}
    implied = [
        flag
        for flag in _implied(draft)
        if flag.name not in given and not _group_is_set(draft, flag.name)
    ]
    yield from apply_flags(draft, [*flags, *((flag, file.path) for flag in implied)])


def _group_is_set(draft: VllmDraft, name: str) -> bool:
    groups = (group for group in (CHOOSES_TASK, SIZES_KV) if name in group)
    return any(draft.args.has(other) for group in groups for other in group if other != name)


def _flag(draft: VllmDraft, name: str, entry: Entry) -> SetFlag | Finding | None:
    known = draft.args.grammar.flag(name)
    if known is None or known.arity != 0:
        is_default = (name, entry.value) in DEFAULTS
        return (
            None
            if is_default
            else SetFlag(name, entry.value if isinstance(entry.value, tuple) else str(entry.value))
        )
    on = parse_boolean(str(entry.value))
    if on is None:
        return error(
            "config.invalid", f"{entry.where}: {name[2:]} is {entry.value!r}", "write true or false"
        )
    twin = f"--no-{name[2:]}"
    if on:
        return SetFlag(name) if release_of(draft).has(name) else None
    return SetFlag(twin) if draft.args.grammar.flag(twin) and name not in OFF_BY_DEFAULT else None


def _implied(draft: VllmDraft) -> Iterator[SetFlag]:
    file, release = draft.request.model_file, release_of(draft)
    if file.name:
        yield SetFlag("--served-model-name", file.name)
    if file.usecase in TASKS and not {"runner", "convert"} & set(file.vllm):
        if release.has("--runner"):
            yield SetFlag("--runner", "pooling")
        elif release.has("--task"):
            yield SetFlag(
                "--task", TASKS[file.usecase] if release.has("task-embed") else "embedding"
            )
    if file.chat_template_kwargs and release.has("--default-chat-template-kwargs"):
        yield SetFlag("--default-chat-template-kwargs", file.chat_template_kwargs)
    if file.num_gpus and file.num_gpus < 1 and release.install.device != "cpu":
        yield SetFlag("--gpu-memory-utilization", file.num_gpus)


def check_num_gpus(draft: VllmDraft) -> Iterator[Finding]:
    file = draft.request.model_file
    keys = ("tensor_parallel_size", "pipeline_parallel_size")
    sizes = [parse_whole(str(file.vllm[key].value)) or 1 for key in keys if key in file.vllm]
    # Sizes of 1 are the defaults, which leave the choice to num_gpus.
    if file.num_gpus and (needed := math.prod(sizes)) not in (1, file.num_gpus):
        message = (
            f"{file.path}: num_gpus is {file.num_gpus:g}, but its parallel sizes need {needed}"
        )
        yield error("config.conflict", message, f"set `num_gpus: {needed}`")
