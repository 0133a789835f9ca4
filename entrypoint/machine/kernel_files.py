"""Read the kernel's small text files. The watcher uses this too, so it imports little."""

import os

AnyPath = str | os.PathLike[str]


def text_of(path: AnyPath) -> str:
    """Empty where this kernel, cgroup version or sandbox has no such file, or denies it."""
    try:
        with open(path, errors="replace") as file:
            return file.read().strip()
    except OSError:
        return ""


def counters_of(path: AnyPath) -> dict[str, int]:
    """Of `name 123` lines."""
    lines = (line.partition(" ") for line in text_of(path).splitlines())
    return {name: int(value) for name, _, value in lines if value.isdecimal()}


def sizes_of(path: AnyPath) -> dict[str, int]:
    """The bytes of each `Name: 123 kB` line."""
    rows = (line.split() for line in text_of(path).splitlines())
    return {row[0].rstrip(":"): int(row[1]) * 1024 for row in rows if row[2:] == ["kB"]}


def shared_bytes(stat: dict[str, int]) -> int:
    """Of tmpfs pages, by a memory.stat of cgroup v1 or v2."""
    return stat.get("total_shmem", stat.get("shmem", 0))


def held_bytes(stat: dict[str, int]) -> int:
    """What the kernel cannot reclaim. Both versions count tmpfs as cache."""
    return stat.get("total_rss", stat.get("anon", 0)) + shared_bytes(stat)
