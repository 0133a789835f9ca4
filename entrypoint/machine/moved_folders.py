"""Link a read-only folder's contents into the writable folder that takes its place."""

import contextlib
import os
from collections import deque
from collections.abc import Mapping, Sequence

from entrypoint.machine.probes import FILES_SECONDS
from entrypoint.util.deadline import within

# A link can take a 4 KiB block, so this many stay within half of the megabyte that a start may
# write.
MOST_LINKS = 128
# The engine's libraries write paths with these endings in place, which would fail through a link.
# The two folders are FlashInfer's build trees.
REWRITTEN = (".log", ".lock", "/cached_ops", "/generated")


def link_contents(
    old: str, new: str, written: Sequence[str], _program: str, _env: Mapping[str, str]
) -> None:
    """Link the contents of `old` into `new`. The engine adds files to the folders in `written`.

    This is the work of a LaunchTask, which also passes a program and an environment.
    """
    within(FILES_SECONDS, lambda: _link_tree(os.path.abspath(old), new, written))


def _link_tree(old: str, new: str, written: Sequence[str]) -> None:
    """Link each file or folder as a whole, but make a real folder where the engine adds files."""
    # Every plan imports this module, and a plan for a machine file needs no probe of folders.
    from entrypoint.machine.identity import can_write

    pending, links_left = deque([(old, new)]), MOST_LINKS
    while pending:
        source, target = pending.popleft()
        names = _listing(source)
        if os.path.islink(target) or (source != old and len(names) > links_left):
            _link(source, target)
            continue
        links_left -= len(names) if source != old else 0
        os.makedirs(target, mode=0o700, exist_ok=True)
        for name in names:
            path, link = os.path.join(source, name), os.path.join(target, name)
            is_written = any(_is_below(path, folder) for folder in written)
            if is_written and path.endswith(REWRITTEN):
                continue
            must_be_writable = is_written or any(_is_below(folder, path) for folder in written)
            if must_be_writable and os.path.isdir(path) and not can_write(path):
                pending.append((path, link))
            elif os.access(path, os.X_OK if os.path.isdir(path) else os.R_OK):
                _link(path, link)


def _is_below(path: str, folder: str) -> bool:
    return os.path.join(path, "").startswith(os.path.join(os.path.abspath(folder), ""))


def _listing(folder: str) -> list[str]:
    try:
        return sorted(os.listdir(folder))
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return []


def _link(path: str, link: str) -> None:
    with contextlib.suppress(FileExistsError):  # An earlier start or the engine created it.
        os.symlink(path, link)
