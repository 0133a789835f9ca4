"""Tell a server start from any other command, which is run untouched."""

import os
import re
from collections.abc import Mapping, Sequence

from entrypoint.engines.recognition import ENGINES, LINKED, only_informs, read_invocation
from entrypoint.engines.source import Source
from entrypoint.machine import programs
from entrypoint.preflight import name_engine, read_request
from entrypoint.request.invocation import Invocation


def _is_other_command(invocation: Invocation, source: Source, env: Mapping[str, str]) -> bool:
    """The first word is a program, unless it can only be a model."""
    first = invocation.words[0] if invocation.words else "-"
    if invocation.engine or re.match(r"""[\s'"]*[-$\u2013\u2014]|\s*$""", first):
        return False
    if re.search(r"\.(gguf|safetensors|bin|json)\b|:|@", first):
        return False
    if (
        first in LINKED
        or programs.which(first, env)
        or re.search(r"(^|/)s?bin/[^/]+$|\.(sh|py)$", first)
    ):
        return True
    if "/" in first or os.path.exists(first):
        return False
    # A bare word may be the hub id of a checkpoint, such as gpt2.
    return all(ENGINES[name].format != "checkpoint" for name in source.installed())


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
