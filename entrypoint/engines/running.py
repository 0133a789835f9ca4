"""Find the engines that already run in this container."""

import contextlib
import os
from collections.abc import Iterator

from entrypoint.engines.recognition import only_informs, read_invocation
from entrypoint.request.request import Invocation

LEADING_WORDS = 4  # an interpreter, or `tini -s --`, stands before the engine


def running_engines() -> Iterator[tuple[int, Invocation]]:
    """The engines among the processes of our own mount namespace, by rising PID."""
    ours = os.readlink("/proc/self/ns/mnt")
    for pid in sorted(int(name) for name in os.listdir("/proc") if name.isdecimal()):
        with contextlib.suppress(OSError):
            invocation = _server_start(_read(pid, "cmdline").removesuffix("\0").split("\0"))
            if invocation and os.readlink(f"/proc/{pid}/ns/mnt") == ours:
                yield pid, invocation


def engines_of_our_cgroup() -> list[int]:
    try:
        ours = _read("self", "cgroup")
        return [pid for pid, _ in running_engines() if _read(pid, "cgroup") == ours]
    except OSError:  # no /proc, or one has just exited
        return []


def _read(pid: int | str, name: str) -> str:
    with open(f"/proc/{pid}/{name}", "rb") as file:
        return os.fsdecode(file.read())


def _server_start(words: list[str]) -> Invocation | None:
    for skipped in range(min(LEADING_WORDS, len(words))):
        if words[skipped] == "plan":  # a dry run, such as this one, names an engine too
            return None
        invocation = read_invocation(words[skipped:])
        if invocation.engine:
            return None if only_informs(invocation) else invocation
    return None
