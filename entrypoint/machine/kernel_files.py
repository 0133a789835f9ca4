"""Read the kernel's small text files. This module imports little, because the watcher uses it."""

import os

AnyPath = str | os.PathLike[str]


def text_of(path: AnyPath) -> str:
    """Return a file's stripped text, or an empty string if the file cannot be read.

    A kernel, a cgroup version or a sandbox may lack any of these files, or deny access to it.
    """
    try:
        with open(path, errors="replace") as file:
            return file.read().strip()
    except OSError:
        return ""


def counters_of(path: AnyPath) -> dict[str, int]:
    """Return the number on each `name 123` line, by name."""
    lines = (line.partition(" ") for line in text_of(path).splitlines())
    return {name: int(value) for name, _, value in lines if value.isdecimal()}


def sizes_of(path: AnyPath) -> dict[str, int]:
    """Return the size in bytes on each `Name: 123 kB` line, by name."""
    rows = (line.split() for line in text_of(path).splitlines())
    return {row[0].rstrip(":"): int(row[1]) * 1024 for row in rows if row[2:] == ["kB"]}


def shared_bytes(stat: dict[str, int]) -> int:
    """Return the bytes in tmpfs, given the memory.stat counters of cgroup v1 or v2."""
    return stat.get("total_shmem", stat.get("shmem", 0))


def held_bytes(stat: dict[str, int]) -> int:
    """Return the bytes that the kernel cannot reclaim, given a cgroup's memory.stat counters.

    tmpfs is added, because both cgroup versions count it as page cache.
    """
    return stat.get("total_rss", stat.get("anon", 0)) + shared_bytes(stat)
