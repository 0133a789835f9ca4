"""Tell a server start from any other command, which is run untouched."""

import os
import re
from collections.abc import Mapping, Sequence

from entrypoint.engines.recognition import ENGINES, LINKED, only_informs, read_invocation
from entrypoint.engines.source import Source
from entrypoint.machine import mounts, programs
from entrypoint.model.reading import Stalled, read_local
from entrypoint.preflight import name_engine, read_request
from entrypoint.request.invocation import Invocation

_FLAG_OR_BLANK = re.compile(r"""[\s'"]*[-$\u2013\u2014]|\s*$""")
_ONLY_A_MODEL = re.compile(r"\.(gguf|safetensors|bin|json)\b|:|@", re.I)
_NAMED_AS_A_PROGRAM = re.compile(r"(^|/)s?bin/[^/]+$|\.(sh|py)$")

LINKS = "links"  # in the launcher's own folder: the engines' names, linked to it


def with_links(env: Mapping[str, str], links: str | None) -> Mapping[str, str]:
    """So that a script's `vllm serve` comes back to us, in an image whose PATH we did not set."""
    path = env.get("PATH")
    if links is None or not path or links in path.split(os.pathsep):
        return env
    return {**env, "PATH": f"{links}{os.pathsep}{path}"}


def _is_other_command(invocation: Invocation, source: Source, env: Mapping[str, str]) -> bool:
    """The first word is a program, unless it can only be a model."""
    first = invocation.words[0] if invocation.words else "-"
    if invocation.engine or _FLAG_OR_BLANK.match(first) or _ONLY_A_MODEL.search(first):
        return False
    if first in LINKED or _NAMED_AS_A_PROGRAM.search(first) or _is_program(first, env):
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
    args: Sequence[str], env: Mapping[str, str], source: Source
) -> tuple[str, ...] | None:
    """The command to run as it is, where `args` are not a server start."""
    invocation = read_invocation(args)
    if _is_other_command(invocation, source, env):
        return tuple(args)
    if only_informs(invocation):
        program = name_engine(read_request(invocation, env), source)[1]
        return (*program, *invocation.words)
    return None
