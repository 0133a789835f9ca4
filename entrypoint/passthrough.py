"""Tell a server start from any other command, which is run untouched."""

import os
import re
from collections.abc import Mapping, Sequence

from entrypoint.engines.machine_source import MachineSource
from entrypoint.engines.recognition import ENGINES, LINKED, only_informs, read_invocation
from entrypoint.machine import bundle, mounts, programs
from entrypoint.model.access import Stalled, read_local
from entrypoint.preflight import name_engine, read_request
from entrypoint.request.request import Invocation

_FLAG_OR_BLANK = re.compile(r"""[\s'"]*[-$\u2013\u2014]|\s*$""")
_ONLY_A_MODEL = re.compile(r"\.(gguf|safetensors|bin|json)\b|:|@", re.I)
_NAMED_AS_A_PROGRAM = re.compile(r"(^|/)s?bin/[^/]+$|\.(sh|py)$")


def with_links(env: Mapping[str, str], own: str | None) -> Mapping[str, str]:
    """Put links on PATH, so that a script's `vllm serve` comes back to the launcher in `own`.

    Only an engine that is there gets one, because a script may install what it does not find.
    """
    path = env.get("PATH")
    if own is None or not path:
        return env
    present = (name for name in LINKED if programs.find_engine(name, env))
    ours = [os.path.join(own, bundle.ENGINE_LINKS, name) for name in present]
    ours.append(os.path.dirname(os.path.join(own, bundle.COMMAND)))
    given = path.split(os.pathsep)
    at = next((place for place, each in enumerate(given) if _holds_our_links(each)), 0)
    later = [each for each in given[at:] if not _holds_our_links(each)]
    added = [each for each in ours if each not in given]
    return {**env, "PATH": os.pathsep.join([*given[:at], *added, *later])}


def _holds_our_links(folder: str) -> bool:
    """An image may have put the folder that links every engine's name on PATH."""
    is_named_so = os.path.basename(folder.rstrip("/")) == bundle.LINKS
    return is_named_so and all(programs.is_launcher(f"{folder}/{name}") for name in LINKED)


def _is_other_command(
    invocation: Invocation, source: MachineSource, env: Mapping[str, str]
) -> bool:
    """The first word is a program, unless it can only be a model."""
    first = invocation.words[0] if invocation.words else "-"
    if invocation.engine or _FLAG_OR_BLANK.match(first) or _ONLY_A_MODEL.search(first):
        return False
    if (
        first in (*LINKED, "llm-entrypoint")
        or _NAMED_AS_A_PROGRAM.search(first)
        or _is_program(first, env)
    ):
        return True
    if "/" in first or os.path.exists(first):
        return False
    # A bare word may be the hub id of a checkpoint, such as gpt2.
    return all(ENGINES[name].format != "checkpoint" for name in source.installed())


def _is_program(word: str, env: Mapping[str, str]) -> bool:
    """A path on storage that does not answer is left to the model's reader, which says so."""
    if not os.path.isabs(word) or not mounts.may_hang(word, mounts.read_mounts(mounts.ROOT)):
        return programs.which(word, env) is not None
    try:
        return read_local(lambda: programs.which(word, env)) is not None
    except Stalled:
        return False


def untouched(
    args: Sequence[str], env: Mapping[str, str], source: MachineSource
) -> tuple[str, ...] | None:
    """The command to run as it is, where `args` are not a server start."""
    invocation = read_invocation(args)
    if _is_other_command(invocation, source, env):
        return tuple(args)
    if only_informs(invocation):
        program = name_engine(read_request(invocation, env), source)[1]
        return (*program, *invocation.words)
    return None
