"""Tell a server start from any other command, such as a shell, which is run unchanged."""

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


def with_links(env: Mapping[str, str], bundle_folder: str | None) -> Mapping[str, str]:
    """Return `env` with links on PATH that send a script's `vllm serve` back to the launcher.

    `bundle_folder` is the launcher's own folder. It is None after an install with pip, which has no
    links. Only an installed engine gets a link, because a script may install an engine that it does
    not find on PATH.
    """
    path = env.get("PATH")
    if bundle_folder is None or not path:
        return env
    present = (name for name in LINKED if programs.find_engine(name, env))
    link_folders = [os.path.join(bundle_folder, bundle.ENGINE_LINKS, name) for name in present]
    link_folders.append(os.path.dirname(os.path.join(bundle_folder, bundle.COMMAND)))
    folders = path.split(os.pathsep)
    index = next((i for i, folder in enumerate(folders) if _links_every_engine(folder)), 0)
    later = [folder for folder in folders[index:] if not _links_every_engine(folder)]
    added = [folder for folder in link_folders if folder not in folders]
    return {**env, "PATH": os.pathsep.join([*folders[:index], *added, *later])}


def _links_every_engine(folder: str) -> bool:
    """Return whether this folder links every engine's name to the launcher.

    An image may have put such a folder on PATH, whether or not each engine is installed.
    """
    has_the_name = os.path.basename(folder.rstrip("/")) == bundle.LINKS
    return has_the_name and all(programs.is_launcher(f"{folder}/{name}") for name in LINKED)


def _is_other_command(
    invocation: Invocation, source: MachineSource, env: Mapping[str, str]
) -> bool:
    """Return whether the first argument names a program, and not an engine, a flag or a model."""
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
    # A name without a slash, such as gpt2, may be a hub id if an engine here loads checkpoints.
    return all(ENGINES[name].format != "checkpoint" for name in source.installed())


def _is_program(name: str, env: Mapping[str, str]) -> bool:
    """Return whether an executable has this name or path.

    If the path's storage does not answer, return False. Reading it as a model reports the stall.
    """
    if not os.path.isabs(name) or not mounts.may_hang(name, mounts.read_mounts(mounts.ROOT)):
        return programs.which(name, env) is not None
    try:
        return read_local(lambda: programs.which(name, env)) is not None
    except Stalled:
        return False


def untouched(
    args: Sequence[str], env: Mapping[str, str], source: MachineSource
) -> tuple[str, ...] | None:
    """Return the command to run unchanged, or None if `args` are a server start.

    A call that only asks an engine for information, such as `--help`, is not a start.
    """
    invocation = read_invocation(args)
    if _is_other_command(invocation, source, env):
        return tuple(args)
    if only_informs(invocation):
        program = name_engine(read_request(invocation, env), source)[1]
        return (*program, *invocation.words)
    return None
