"""Read the watcher's board from another process of the container."""

import contextlib
import glob
import json
import os
from typing import Any

from entrypoint.commands.watch.status.board import FILE_NAME
from entrypoint.engines.running import pids_of_this_container
from entrypoint.machine.kernel_files import text_of

READS = 3  # A read that overlaps the watcher's write may get a mix of two texts.


def read_board() -> dict[str, Any] | None:
    """Return the state of the start, or None if there is no watcher or it may not be read."""
    with contextlib.suppress(OSError):
        for pid in pids_of_this_container():
            for path in filter(_is_board, glob.iglob(f"/proc/{pid}/fd/*")):
                for _ in range(READS):
                    with contextlib.suppress(ValueError):
                        return dict(json.loads(text_of(path)))
    return None


def _is_board(path: str) -> bool:
    try:
        return os.readlink(path) == f"/memfd:{FILE_NAME} (deleted)"
    except OSError:
        return False
