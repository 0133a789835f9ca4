"""Read the tables in starts/.

A table lists starts by kind and then by name.
A working start has `model`, and may have `flags`, `gpu` and `env`.
A broken start names its working `twin`, and gives the one of these that differs. Its flags are
added to the twin's, and replace those of the same name. In flags, @NAME stands for a made folder.
"""

import re
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from lab.rehearsals.models.folders import gpu_folders, real_folders
from lab.rehearsals.start import Start

Row = dict[str, Any]


def _rows(table: str) -> Iterator[Row]:
    text = (Path(__file__).parent / "starts" / f"{table}.yaml").read_text()
    for kind, rows in yaml.safe_load(text).items():
        for name, row in rows.items():
            yield row | {"kind": kind, "name": name}


def _flags(row: Row) -> dict[str, list[str]]:
    """Return the values of each of the row's flags."""
    flags: dict[str, list[str]] = {}
    for word in shlex.split(row.get("flags", "")):
        if word.startswith("--"):
            values = flags[word] = []
        else:
            values.append(word)
    return flags


def _folder(name: str, folders: Path) -> str:
    if not (folders / name).is_dir():
        raise LookupError(f"No recipe makes the folder {name}.")
    return str(folders / name)


def _start(row: Row, twin: Row, folders: Path) -> Start:
    whole = twin | row
    words = [f"@{whole['model']}"]
    for flag, values in (_flags(twin) | _flags(row)).items():
        words += [flag, *values]
    args = (re.sub(r"@([\w.-]+)", lambda name: _folder(name[1], folders), word) for word in words)
    fields = {key: value for key, value in whole.items() if key not in ("model", "flags")}
    return Start(args=tuple(args), **fields)


def _starts(rows: list[Row], twins: list[Row], folders: Path) -> list[Start]:
    by_name = {row["name"]: row for row in twins}
    return [_start(row, by_name[row["twin"]] if "twin" in row else {}, folders) for row in rows]


def working_starts() -> list[Start]:
    """Return starts that should come to listen, on the official CUDA wheel."""
    return _starts(list(_rows("working")), [], gpu_folders())


def broken_starts() -> list[Start]:
    """Return starts that the official CUDA wheel ends before it listens."""
    return _starts(list(_rows("broken")), list(_rows("working")), gpu_folders())


def cpu_starts() -> list[Start]:
    """Return starts of small real models for the CPU build. Half of them are broken."""
    rows = [row | {"gpu": ""} for row in _rows("cpu")]
    return _starts(rows, rows, real_folders())
