"""The launcher hands these facts to the watcher, which runs in a fresh interpreter."""

from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from entrypoint.util.masking import Secrets


class Handover(NamedTuple):
    """Every field is plain data, because `marshal` carries it across an exec."""

    engine: int  # This is the engine's PID.
    # Each pair is a descriptor to read the engine's output from, and the one to copy it to.
    streams: list[tuple[int, int]]
    port: int | None
    loading_lines: list[bytes]  # The `Engine` interface describes these two.
    serving_lines: list[bytes]
    termination_log: str
    note: str  # This is a line for the termination log, with {} in place of the memory figures.
    cgroup: str | None  # This is the folder of the container's memory cgroup.
    limit: int | None  # This is the container's memory limit in bytes.
    # The plan expects the engine to hold this many bytes of the host at its peak.
    planned: int | None
    memory_plan: str  # This lists the parts of that memory, or is empty.
    expected: tuple[Any, ...]  # These are the fields of `Expected`, or none if they are unknown.
    board: int | None  # This is the descriptor of the file that `status` reads.
    facts: dict[str, Any]  # The board tells this much of the plan.
    listener: int | None  # This is the descriptor of the status port.
    log_format: str
    secrets: "Secrets"
