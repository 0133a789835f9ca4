"""Show a read-only folder's contents in the writable folder that takes its place."""

import contextlib
import os
from collections import deque
from collections.abc import Mapping, Sequence

from entrypoint.machine.identity import can_write
from entrypoint.machine.probes import FILES_SECONDS
from entrypoint.util.deadline import within

# A link can take a 4 KiB block, so these stay within half of the megabyte that a start may write.
MOST_LINKS = 128
# The engine's libraries write these in place, which would fail through a link. The two folders
# are FlashInfer's build trees.
REWRITTEN = (".log", ".lock", "/cached_ops", "/generated")


def link_contents(
    old: str, new: str, written: Sequence[str], _program: str, _env: Mapping[str, str]
) -> None:
    within(FILES_SECONDS, lambda: _link_tree(os.path.abspath(old), new, written))


def _link_tree(old: str, new: str, written: Sequence[str]) -> None:
    """Link each entry whole, but make a real folder wherever the engine will add files."""
    pending, spare = deque([(old, new)]), MOST_LINKS
    while pending:
        source, target = pending.popleft()
        names = _listing(source)
        if os.path.islink(target) or (source != old and len(names) > spare):
            _link(source, target)
            continue
        spare -= len(names) if source != old else 0
        os.makedirs(target, mode=0o700, exist_ok=True)
        for name in names:
            path, link = os.path.join(source, name), os.path.join(target, name)
            is_written = any(_is_below(path, folder) for folder in written)
            if is_written and path.endswith(REWRITTEN):
                continue
            is_on_the_way = is_written or any(_is_below(folder, path) for folder in written)
            if is_on_the_way and os.path.isdir(path) and not can_write(path):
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
    with contextlib.suppress(FileExistsError):  # An earlier start made it, or the engine did.
        os.symlink(path, link)
