"""Empty folders on disk for a pod to mount."""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path

from lab.home import home


@contextlib.contextmanager
def volume() -> Iterator[Path]:
    """Any UID can write to it. It is not below /tmp, which the pod's own hides."""
    with tempfile.TemporaryDirectory(prefix="volume-", dir=home()) as folder:
        Path(folder).chmod(0o777)
        yield Path(folder)
