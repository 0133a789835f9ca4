"""Find the engines that already run in this container."""

import contextlib
import os
from collections.abc import Iterator

from entrypoint.engines.recognition import ENGINES, only_informs, read_invocation
from entrypoint.machine.facts import Machine
from entrypoint.planning.draft import AnyDraft
from entrypoint.planning.runner import run_steps
from entrypoint.request.request import Invocation, Request

# The engine is sought among this many leading arguments, because an interpreter or `tini -s --` may
# come before it.
LEADING_WORDS = 4


def pids_of_this_container() -> Iterator[int]:
    """Yield the PID of each process in this mount namespace, in rising order."""
    own_namespace = os.readlink("/proc/self/ns/mnt")
    for pid in sorted(int(name) for name in os.listdir("/proc") if name.isdecimal()):
        with contextlib.suppress(OSError):
            if os.readlink(f"/proc/{pid}/ns/mnt") == own_namespace:
                yield pid


def running_engines() -> Iterator[tuple[int, Invocation]]:
    """Yield the PID and the command of each engine in this container."""
    for pid in pids_of_this_container():
        with contextlib.suppress(OSError):
            if invocation := _server_start(_read(pid, "cmdline").removesuffix("\0").split("\0")):
                yield pid, invocation


def engines_of_our_cgroup() -> list[int]:
    """Return the PIDs of the engines that run in the same cgroup as this process."""
    try:
        own_cgroup = _read("self", "cgroup")
        return [pid for pid, _ in running_engines() if _read(pid, "cgroup") == own_cgroup]
    except OSError:  # There is no /proc, or an engine has just exited.
        return []


def draft_as_typed(request: Request) -> AnyDraft:
    """Return an engine's command as a draft that has read its config file, and changed nothing."""
    planner = ENGINES[request.invocation.engine or ""].planner()
    draft = planner.begin(request, Machine(), request.invocation.program)
    return run_steps(draft, planner.read_settings)[0]


def _read(pid: int | str, name: str) -> str:
    with open(f"/proc/{pid}/{name}", "rb") as file:
        return os.fsdecode(file.read())


def _server_start(words: list[str]) -> Invocation | None:
    """Return the server's start that a process's command line holds, or None if it has none."""
    for skipped in range(min(LEADING_WORDS, len(words))):
        if words[skipped] == "plan":  # A dry run, such as this one, names an engine too.
            return None
        invocation = read_invocation(words[skipped:])
        if invocation.engine:
            return None if only_informs(invocation) else invocation
    return None
