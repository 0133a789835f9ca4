"""PREFLIGHT_WATCH: stay as the engine's parent.

`start.py` runs in the launcher. The rest runs in a fresh interpreter for as long as the engine
does, so it imports little: no dataclasses, pathlib or decimal, and little else of the launcher
until the engine has failed.
"""

from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from entrypoint.util.masking import Secrets


class Handover(NamedTuple):
    """What the launcher tells the parent."""

    engine: int  # its PID
    streams: list[tuple[int, int]]  # where its output arrives, and where that goes
    port: int | None
    termination_log: str
    note: str  # for that log, with {} for the figures
    cgroup: str | None  # the folder of our memory cgroup
    limit: int | None
    planned: int | None  # the host's bytes, in the worst hour
    log_format: str
    secrets: "Secrets"
