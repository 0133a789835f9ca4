"""Make a cache folder safe to use. vLLM's own interpreter runs this before each start.

A full disk or a lost node leaves damaged entries, and Python and vLLM would crash on one at every
later start. Python also trusts bytecode by its source's size and time, which two images can share.
Each module therefore first gets a placeholder that asks for a hash of its source. Python replaces
that with bytecode of the same kind, which it then checks against the source at each import.
"""

from __future__ import annotations

import ast
import contextlib
import json
import marshal
import os
import sys
import time
import zlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from importlib.util import MAGIC_NUMBER, cache_from_source

# The first file shows that the placeholders were written. The second holds the bytecode's
# checksums.
SEEDED, CHECKSUMS = ".seeded", ".checksums"
# PEP 552 defines the header: the magic number, flags that ask for a checked hash, and the hash.
CHECKED_BY_HASH = MAGIC_NUMBER + (0b11).to_bytes(4, "little")
PLACEHOLDER = CHECKED_BY_HASH + bytes(8)
HEADER = len(PLACEHOLDER)
SEEDING_SECONDS = 10  # This is a third of the launcher's deadline; a local disk takes about one.
READING_THREADS = 8  # Network storage answers each read slowly, but can answer several at once.
WRITE_SECONDS = 0.2  # Another replica may need this long to finish a file that it is writing.
# Triton and Inductor write by renaming, and their folders hold tens of thousands of files.
SKIPPED_FOLDERS = ("triton_cache", "inductor_cache")
INDEX_READERS: dict[str, Callable[[bytes], object]] = {
    ".json": json.loads,
    "vllm_compile_cache.py": lambda data: ast.literal_eval(data.decode()),
}


def files_below(folder: str, endings: tuple[str, ...]) -> Iterator[str]:
    for parent, subfolders, names in os.walk(folder):
        subfolders[:] = [name for name in subfolders if name not in SKIPPED_FOLDERS]
        yield from (os.path.join(parent, name) for name in names if name.endswith(endings))


def contents(path: str) -> bytes | None:
    """Return the file's bytes, or None if it is a link to the image's file or has been removed.

    Another replica that shares the volume may remove a file at any time.
    """
    with contextlib.suppress(FileNotFoundError):
        if not os.path.islink(path):
            with open(path, "rb") as file:
                return file.read()
    return None


def parses(read: Callable[[bytes], object], data: bytes) -> bool:
    try:
        read(data)
    except Exception:
        return False
    return True


def remove(path: str) -> None:
    with contextlib.suppress(FileNotFoundError):
        os.remove(path)


def is_broken_index(path: str) -> bool:
    read = next(reader for ending, reader in INDEX_READERS.items() if path.endswith(ending))
    data = contents(path)
    return data is not None and not parses(read, data)


def tidy_indexes(folder: str) -> None:
    """Remove the index files that cannot be parsed, even after their writer had time to finish."""
    if suspects := list(filter(is_broken_index, files_below(folder, tuple(INDEX_READERS)))):
        time.sleep(WRITE_SECONDS)
    for path in filter(is_broken_index, suspects):
        remove(path)


def source_folders() -> Iterator[tuple[str, list[str]]]:
    """Yield each folder of modules on the import path, with the names of its files.

    An entry of PYTHONPATH may be any folder, such as the working one. Only its packages are
    entered, so that data which lies beside them is never walked.
    """
    for root in dict.fromkeys(map(os.path.abspath, sys.path)):
        for parent, subfolders, names in os.walk(root):
            yield parent, names
            subfolders[:] = [name for name in subfolders if is_importable(name)]
            if parent == root and not root.endswith("-packages"):
                subfolders[:] = [name for name in subfolders if is_package(parent, name)]


def is_importable(name: str) -> bool:
    return name.isidentifier() and name not in ("__pycache__", "test", "tests")


def is_package(parent: str, name: str) -> bool:
    return os.path.isfile(os.path.join(parent, name, "__init__.py"))


def is_current(bytecode: str, source: str) -> bool:
    """Return whether Python would accept this bytecode for the source.

    An image layer that loses its modification times leaves bytecode that Python would replace.
    """
    if not os.access(bytecode, os.R_OK):
        return False
    with open(bytecode, "rb") as file:
        header = file.read(HEADER)
    flags, modified = (int.from_bytes(header[at : at + 4], "little") for at in (4, 8))
    return bool(flags) or modified == int(os.stat(source).st_mtime) % 2**32


def seed(prefix: str, placeholder: str) -> None:
    """Give each module a link to the image's bytecode, or a placeholder if the image has none.

    With PYTHONPYCACHEPREFIX set, Python looks for bytecode only below that prefix.
    """
    deadline = time.monotonic() + SEEDING_SECONDS
    for folder, names in source_folders():
        if time.monotonic() > deadline:
            break  # The rest get their placeholders once they have been imported.
        sources = [os.path.join(folder, name) for name in names if name.endswith(".py")]
        if sources:
            os.makedirs(prefix + folder, exist_ok=True)
        for source in sources:
            image_bytecode = cache_from_source(source)
            kept = os.path.join(prefix + folder, os.path.basename(image_bytecode))
            # The file exists already, or this storage does not support such links.
            with contextlib.suppress(OSError):
                if is_current(image_bytecode, source):
                    os.symlink(image_bytecode, kept)
                else:
                    os.link(placeholder, kept)
    open(os.path.join(prefix, SEEDED), "w").close()


def checksum_if_sound(path: str, earlier: str) -> str | None:
    """Return the source's hash and the file's checksum, or None if the file has no valid bytecode.

    `earlier` is what the last start computed. A damaged file is replaced with a placeholder.
    """
    data = contents(path)
    if data is None or data == PLACEHOLDER:
        return None
    source_hash = data[len(CHECKED_BY_HASH) : HEADER].hex()
    checksum = f"{source_hash} {zlib.crc32(data)}"
    if earlier.startswith(source_hash) and source_hash:
        is_sound = checksum == earlier
    else:
        is_sound = data.startswith(CHECKED_BY_HASH) and parses(marshal.loads, data[HEADER:])
    if is_sound:
        return checksum
    write_atomically(path, PLACEHOLDER)
    return None


def write_atomically(path: str, data: bytes) -> None:
    scratch = f"{path}.{os.urandom(8).hex()}"
    try:
        with open(scratch, "wb") as file:
            file.write(data)
        os.replace(scratch, path)
    finally:
        remove(scratch)


def check_bytecode(prefix: str) -> None:
    """Reset each damaged bytecode file, and save the checksums of the others for the next start."""
    listing, earlier = os.path.join(prefix, CHECKSUMS), {}
    with contextlib.suppress(ValueError, TypeError):  # The listing can be damaged too.
        earlier = dict(json.loads(contents(listing) or b"{}"))
    paths = list(files_below(prefix, (".pyc",)))

    def check(part: int) -> list[tuple[str, str | None]]:
        share = paths[part::READING_THREADS]
        return [(path, checksum_if_sound(path, str(earlier.get(path)))) for path in share]

    with ThreadPoolExecutor(READING_THREADS) as pool:
        parts = pool.map(check, range(READING_THREADS))
        checksums = {path: checksum for part in parts for path, checksum in part if checksum}
    if checksums != earlier:
        write_atomically(listing, json.dumps(checksums).encode())


def tidy_bytecode(prefix: str) -> None:
    check_bytecode(prefix)
    if not os.path.exists(os.path.join(prefix, SEEDED)):
        placeholder = os.path.join(prefix, f".placeholder-{os.urandom(8).hex()}")
        write_atomically(placeholder, PLACEHOLDER)
        seed(prefix, placeholder)
        remove(placeholder)


def main(kind: str, folder: str) -> None:
    os.makedirs(folder, exist_ok=True)
    {"bytecode": tidy_bytecode, "compiled": tidy_indexes}[kind](folder)
    print("tidy")  # The launcher takes this last line as the sign of success.


if __name__ == "__main__":
    del sys.path[0]  # This folder is not on the engine's import path.
    main(*sys.argv[1:])
