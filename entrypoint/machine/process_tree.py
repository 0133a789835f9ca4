"""A process and all that it has started. The watcher uses this too, so it imports little."""

import contextlib
import os


def with_descendants(pid: int) -> list[int]:
    """Parents come first."""
    children = []
    with contextlib.suppress(OSError):  # it has just ended, or the kernel keeps no such list
        for thread in os.listdir(f"/proc/{pid}/task"):
            with open(f"/proc/{pid}/task/{thread}/children") as file:
                children += file.read().split()
    return [pid, *(below for child in children for below in with_descendants(int(child)))]
