"""The launcher tells the watcher this much about the start that it is to follow."""

from typing import NamedTuple

PREFLIGHT, IMPORTING, DOWNLOADING, LOADING = "preflight", "importing", "downloading", "loading"
COMPILING, SERVING = "compiling", "serving"


class Expected(NamedTuple):
    """Every field is plain data, because `marshal` carries it across an exec."""

    began: float  # The launcher started at this monotonic time.
    stall_seconds: int  # With 0, no stall is ever reported.
    stage_lines: list[tuple[bytes, str]]  # A line with this phrase begins this stage.
    advice: dict[str, str]  # This says what would shorten each stage.
    usual_seconds: int  # A start may take this long, apart from reading the weights.
    model_bytes: int | None
    has_server: bool  # A headless worker has none.
    has_peers: bool  # The start spans several machines.
    has_gpus: bool
    port: int | None
    socket: str | None  # The server listens on this Unix socket in place of a port.
    # An engine that listens while it loads is ready once this path stops answering 503.
    health_path: str | None
    lock_patterns: list[str]  # The engine takes file locks at paths that match these patterns.
    skipped: list[str]  # The lines with these codes are not logged.
