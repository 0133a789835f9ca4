"""`copy-to`: copy the launcher, with its Python, for another container to run."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from entrypoint.machine import bundle
from entrypoint.output import CANNOT_WRITE, show
from entrypoint.plan import ProgramError, UsageError

PROGRAMS = "bin"


def run(args: Sequence[str]) -> int:
    if len(args) != 1 or not args[0] or args[0].startswith("-"):
        raise UsageError("usage: copy-to DIR")
    source, target = bundle.folder(), Path(args[0]).absolute()
    if source is None:
        raise UsageError(
            "this launcher was installed with pip, and has no Python of its own to copy;"
            " run copy-to in the image that `Dockerfile` builds"
        )
    os.umask(0o022)  # the other container may have another UID
    try:
        copy_bundle(Path(source), target)
    except OSError as failure:
        message = (
            f"cannot copy to {target}: {failure.strerror}; mount a volume there that UID"
            f" {os.getuid()} can write, with room for 80 MB"
        )
        raise ProgramError(CANNOT_WRITE, message) from None
    show(f"copied; start {target / PROGRAMS}/llm-entrypoint")
    return 0


def copy_bundle(source: Path, target: Path) -> None:
    """Replaces an earlier copy, whole or not. `target` itself may belong to someone else."""
    if Path(os.path.realpath(target)).is_relative_to(source.resolve()):
        raise UsageError(f"{target} is where this launcher itself lies; name a folder outside it")
    # The programs go first and come last, so that nothing starts a copy that is not whole.
    names = [PROGRAMS, *sorted(set(os.listdir(source)) - {PROGRAMS, bundle.MARKER})]
    target.mkdir(parents=True, exist_ok=True)
    if not (target / bundle.MARKER).exists():
        if taken := [name for name in names if os.path.lexists(target / name)]:
            raise UsageError(f"{target / taken[0]} is not the launcher's; name an empty folder")
        (target / bundle.MARKER).touch()
    for name in names:
        _remove(target / name)
    for name in reversed(names):
        _copy(source / name, target / name)


def _remove(path: Path) -> None:
    """Writing over a file would crash a process that still runs from it."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def _copy(source: Path, target: Path) -> None:
    """`copytree` would also copy SELinux labels, which may shut the other container out."""
    if source.is_dir() and not source.is_symlink():
        target.mkdir()
        for child in source.iterdir():
            _copy(child, target / child.name)
    else:
        shutil.copy(source, target, follow_symlinks=False)
