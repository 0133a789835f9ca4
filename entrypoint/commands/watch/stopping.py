"""End a vLLM that is told to stop while it loads. By itself it can take minutes, or hang."""

import contextlib
import os
import signal

from entrypoint.machine.process_tree import with_descendants

BEGINS = (b"non-default args", b"vLLM API server version")
MAY_SERVE = (b"Available routes", b"Application startup complete", b"headless")
LISTEN = "0A"  # in /proc/net/tcp


def is_loading(output: bytes, port: int | None) -> bool:
    """Only on two witnesses: an engine that serves must be left to finish its requests."""
    has_begun = any(line in output for line in BEGINS)
    if not port or not has_begun or any(line in output for line in MAY_SERVE):
        return False
    return not _is_listening(port)


def _is_listening(port: int) -> bool:
    for table in ("tcp", "tcp6"):
        if table == "tcp6" and not os.path.exists("/proc/net/tcp6"):
            continue
        with open(f"/proc/net/{table}") as sockets:
            for _, address, _, state, *_ in map(str.split, sockets):
                if state == LISTEN and address.endswith(f":{port:04X}"):
                    return True
    return False


def kill_tree(pid: int) -> None:
    for member in with_descendants(pid):
        with contextlib.suppress(OSError):
            os.kill(member, signal.SIGKILL)
