"""The launcher hands these facts to the parent, which runs in a fresh interpreter."""

from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from entrypoint.util.masking import Secrets


class Handover(NamedTuple):
    """Every field is plain data, because `marshal` carries it across an exec."""

    engine: int  # its PID
    streams: list[tuple[int, int]]  # where its output arrives, and where that goes
    port: int | None
    loading_lines: list[bytes]  # The `Engine` interface describes these two.
    serving_lines: list[bytes]
    termination_log: str
    note: str  # for that log, with {} for the figures
    cgroup: str | None  # the folder of our memory cgroup
    limit: int | None
    planned: int | None  # the host's bytes, in the worst hour
    log_format: str
    secrets: "Secrets"
