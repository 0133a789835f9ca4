"""Make empty folders on disk for a pod to mount."""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path

from lab.home import home


@contextlib.contextmanager
def volume() -> Iterator[Path]:
    """Yield a temporary folder that any UID can write to.

    The folder is outside /tmp, because the pod's own /tmp would hide it.
    """
    with tempfile.TemporaryDirectory(prefix="volume-", dir=home()) as folder:
        Path(folder).chmod(0o777)
        yield Path(folder)
