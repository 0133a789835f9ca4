"""Flags of another vLLM version, or of KServe's own server, translated for this one."""

import json
from collections.abc import Callable, Iterator
from typing import Any

from entrypoint.engines.vllm.grammar import AUTO, VllmDraft
from entrypoint.engines.vllm.versions import known_flags, release_of
from entrypoint.plan import (
    Change,
    DropFlag,
    Finding,
    Reword,
    SetEnv,
    SetFlag,
    change,
    error,
    warning,
)
from entrypoint.request.arguments import POSITIONAL, Option

FOREIGN = {
    "--model-name": "--served-model-name",
    "--model-dir": "--model",
    "--model-id": "--model",
    "-m": "--model",
}
# What these tuned is gone, or is now the default.
WITHOUT_SUCCESSOR = (
    *("--swap-space", "--disable-frontend-multiprocessing", "--disable-log-requests", "--device"),
    *("--num-scheduler-steps", "--multi-step-stream-outputs", "--max-seq-len-to-capture"),
    *("--max-context-len-to-capture", "--use-v2-block-manager", "--enable-reasoning"),
    *(
        "--engine-use-ray",
        "--disable-async-output-proc",
        "--preemption-mode",
        "--num-lookahead-slots",
    ),
    *("--scheduler-delay-factor", "--tokenizer-pool-size", "--tokenizer-pool-type"),
    *("--lora-extra-vocab-size", "--enable-log-requests"),
)
RENAMED = {
    "--override-pooler-config": "--pooler-config",
    "--cuda-graph-sizes": "--cudagraph-capture-sizes",
}
REPLACED = {
    "--worker-use-ray": SetFlag("--distributed-executor-backend", "ray"),
    "--disable-mm-preprocessor-cache": SetFlag("--mm-processor-cache-gb", 0),
}
# These became a key of a JSON flag.
FOLDED = {
    "--guided-decoding-backend": ("--structured-outputs-config", "backend"),
    "--speculative-model": ("--speculative-config", "model"),
    "--num-speculative-tokens": ("--speculative-config", "num_speculative_tokens"),
    "--ngram-prompt-lookup-max": ("--speculative-config", "prompt_lookup_max"),
    "--ngram-prompt-lookup-min": ("--speculative-config", "prompt_lookup_min"),
}
RUNNERS = {
    **dict.fromkeys(("generate", "transcription"), ("generate", None)),
    **dict.fromkeys(("embed", "embedding", "text_embedding"), ("pooling", "embed")),
    **dict.fromkeys(("score", "reward"), ("pooling", None)),
    "classify": ("pooling", "classify"),
}


def translate_foreign_flags(draft: VllmDraft) -> Iterator[Finding]:
    for option in draft.args.typed:
        name = FOREIGN.get(option.name.replace("_", "-"))
        if option.flag is None and name and option.value:
            names = (name, POSITIONAL) if name == "--model" else (name,)
            words = () if draft.args.has(*names) else (name, option.value)
            outcome = f"is {name} in vLLM" if words else f"is dropped, as {name} is given too"
            yield change("args.translated", f"{option.name} {outcome}", Reword(option.words, words))


def translate_removed_flags(draft: VllmDraft) -> Iterator[Finding]:
    release = release_of(draft)
    for option in draft.args.options:
        if option.flag is None or release.has(option.name):
            continue
        successors = _successors(draft, option)
        if successors is None:
            continue
        spelt = " ".join(map(str, successors))
        if option.in_file:
            fix = f"remove that line{f', and use `{spelt}`' if spelt else ''}"
            yield error("args.removed", f"{release} has no {option}", fix)
            continue
        outcome = f"is now {spelt}" if successors else "is dropped"
        changes: list[Change] = [option.dropped(), *successors]
        yield change(
            "args.removed", f"{option} {outcome}: {release} has no {option.name}", *changes
        )
        draft = draft.changed(*changes)  # the next may fold into the same JSON flag


def _successors(draft: VllmDraft, option: Option) -> list[SetFlag | SetEnv] | None:
    """None where we know of no translation."""
    release, name = release_of(draft), option.name
    if name in FOLDED and release.has(FOLDED[name][0]):
        return [_folded(draft, option)]
    if name in SPECIAL:
        successors = SPECIAL[name](draft, option.value or "")
    elif name in RENAMED:
        successors = [SetFlag(RENAMED[name], option.values)]
    elif name in REPLACED:
        successors = [REPLACED[name]]
    else:
        return [] if name in WITHOUT_SUCCESSOR else None
    if successors is None:
        return None
    return [
        s
        for s in successors
        if release.has(s.name) and not draft.args.has(s.name) and s.name not in draft.env
    ]


def _folded(draft: VllmDraft, option: Option) -> SetFlag:
    flag, key = FOLDED[option.name]
    value: Any = option.value
    if value == "[ngram]":
        key, value = "method", "ngram"
    elif key == "backend":
        value = value and value.partition(":")[0]
    else:
        try:
            value = json.loads(value or "")
        except (ValueError, RecursionError):
            value = option.value  # a model's name
    return SetFlag(flag, json.dumps({key: value} | draft.args.mapping(flag)))


def _from_task(draft: VllmDraft, task: str) -> list[SetFlag | SetEnv] | None:
    if task not in RUNNERS:
        return [] if task == "auto" else None
    runner, convert = RUNNERS[task]
    return [SetFlag("--runner", runner), *([SetFlag("--convert", convert)] if convert else [])]


def _from_runner(draft: VllmDraft, runner: str) -> list[SetFlag | SetEnv]:
    task = "classify" if draft.args.text("--convert") == "classify" else "embed"
    return [SetFlag("--task", task if runner == "pooling" else runner)]


SPECIAL: dict[str, Callable[[VllmDraft, str], list[SetFlag | SetEnv] | None]] = {
    "--task": _from_task,
    "--runner": _from_runner,
    "--convert": lambda draft, kind: [] if kind in ("auto", "none") else [SetFlag("--task", kind)],
    "--log-level": lambda draft, level: [SetEnv("VLLM_LOGGING_LEVEL", level.upper())],
    "--attention-backend": lambda draft, name: [SetEnv("VLLM_ATTENTION_BACKEND", name.upper())],
}


def translate_newer_values(draft: VllmDraft) -> Iterator[Finding]:
    release, task = release_of(draft), draft.args.find("--task")
    if task and task.words and task.value in ("embed", "score") and not release.has("task-embed"):
        yield change(
            "args.removed", f"{task} is spelt embedding in {release}", task.with_value("embedding")
        )
    if draft.args.integer("--max-model-len") == AUTO and not release.has("auto-length"):
        message = f"{release} has no automatic --max-model-len, so one is computed instead"
        yield change("args.removed", message, DropFlag("--max-model-len"))


def check_unknown_flags(draft: VllmDraft) -> Iterator[Finding]:
    """They pass, as a plugin may add flags. vLLM only objects after its long import."""
    release = release_of(draft)
    for option in draft.args.options:
        name = option.name.replace("_", "-")
        if (option.flag or release.install.flags) and _is_lacking(draft, option):
            from entrypoint.section import suggestion

            present = [flag for flag in release.install.flags or known_flags() if release.has(flag)]
            fix = suggestion(name, present, otherwise="remove it, unless a plugin adds it")
            yield warning("args.unknown", f"{release} does not list {option.name}", fix)


def _is_lacking(draft: VllmDraft, option: Option) -> bool:
    if option.flag is None:
        return option.name.startswith("--") and not option.name.startswith("--no-")
    is_short = bool(option.words) and not option.words[0].startswith("--")
    return not is_short and not release_of(draft).has(option.name)
