"""Run by vLLM's own interpreter: remove the half-written entries of a cache folder.

A full disk or a lost node leaves them, and Python and vLLM crash on one at every later start. Each
entry is read once: a marker's time says up to when the folder was checked.
"""

from __future__ import annotations

import ast
import contextlib
import json
import marshal
import os
import sys
import time
from collections.abc import Callable, Iterator

CHECKED, LINKED = ".checked", ".linked"
PYC_HEADER = 16
WRITE_SECONDS = 0.2  # in which another replica finishes a file that it is just writing
# Triton and Inductor write by renaming, and hold tens of thousands of files.
PASSED_OVER = ("triton_cache", "inductor_cache")
READERS: dict[str, Callable[[bytes], object]] = {
    ".pyc": lambda data: marshal.loads(data[PYC_HEADER:]),
    ".json": json.loads,
    "vllm_compile_cache.py": lambda data: ast.literal_eval(data.decode()),
}


def entries(folder: str, since: float) -> Iterator[str]:
    for parent, subfolders, names in os.walk(folder):
        subfolders[:] = [name for name in subfolders if name not in PASSED_OVER]
        for path in (os.path.join(parent, name) for name in names if name.endswith(tuple(READERS))):
            with contextlib.suppress(FileNotFoundError):  # another replica removed it
                if os.lstat(path).st_ctime >= since and not os.path.islink(path):
                    yield path


def is_broken(path: str) -> bool:
    read = next(reader for ending, reader in READERS.items() if path.endswith(ending))
    try:
        with open(path, "rb") as file:
            read(file.read())
    except FileNotFoundError:
        return False
    except Exception:
        return True
    return False


def remove_broken(folder: str) -> None:
    marker = os.path.join(folder, CHECKED)
    since = os.stat(marker).st_mtime if os.path.exists(marker) else 0
    # Made before the walk, and timed by the storage's own clock.
    next_marker = f"{marker}-{os.urandom(8).hex()}"
    open(next_marker, "x").close()
    if suspects := list(filter(is_broken, entries(folder, since))):
        time.sleep(WRITE_SECONDS)
    for path in filter(is_broken, suspects):
        with contextlib.suppress(FileNotFoundError):
            os.remove(path)
    os.replace(next_marker, marker)


def existing_bytecode() -> Iterator[str]:
    """The __pycache__ folders on the import path. A package without one has none below it."""
    for root in dict.fromkeys(filter(os.path.isdir, sys.path)):
        for parent, subfolders, names in os.walk(root):
            if "__pycache__" in subfolders:
                yield os.path.join(parent, "__pycache__")
            elif parent != root and "__init__.py" in names:
                subfolders.clear()
            subfolders[:] = [name for name in subfolders if is_importable(name)]


def is_importable(name: str) -> bool:
    return name.isidentifier() and name not in ("__pycache__", "test", "tests")


def link_existing_bytecode(prefix: str) -> None:
    """With a prefix, Python looks nowhere else, not even for its own library's."""
    marker = os.path.join(prefix, LINKED)
    if os.path.exists(marker):
        return
    for folder in existing_bytecode():
        mirror = prefix + os.path.abspath(os.path.dirname(folder))
        os.makedirs(mirror, exist_ok=True)
        with contextlib.suppress(PermissionError):
            for name in os.listdir(folder):
                with contextlib.suppress(OSError):  # it exists, or this storage has no links
                    os.symlink(os.path.abspath(f"{folder}/{name}"), os.path.join(mirror, name))
    open(marker, "w").close()


def main(kind: str, folder: str) -> None:
    os.makedirs(folder, exist_ok=True)
    remove_broken(folder)
    if kind == "bytecode":
        link_existing_bytecode(folder)
    print("tidy")


if __name__ == "__main__":
    del sys.path[0]  # this folder is not on the engine's path
    main(*sys.argv[1:])
