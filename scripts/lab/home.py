"""Manage the folder where the lab keeps what it downloads and builds."""

import fcntl
import os
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path


def home() -> Path:
    """Return the lab's folder, creating it if needed.

    For root it is under /var/cache, because tests run engines as UIDs that cannot enter /root.
    """
    default = "/var/cache" if os.geteuid() == 0 else Path.home() / ".cache"
    path = Path(os.environ.get("LLM_ENTRYPOINT_LAB") or Path(default, "llm-entrypoint"))
    path.mkdir(parents=True, exist_ok=True)
    return path


def say(message: str) -> None:
    print(f"==> {message}", file=sys.stderr, flush=True)


@contextmanager
def locked(name: str) -> Iterator[None]:
    with (home() / f".{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def made_once(name: str, make: Callable[[Path], object]) -> Path:
    """Return the lab's file or folder `name`, calling `make` unless an earlier run finished it."""
    path, done = home() / name, home() / f".{name}.done"
    with locked(name):
        if not (done.exists() and path.exists()):
            shutil.rmtree(path, ignore_errors=True)
            make(path)
            done.touch()
    return path
