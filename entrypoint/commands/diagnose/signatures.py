"""The data: signatures of crashes, and the lines that mark a start's progress."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal

from entrypoint.util.documents import load_own

DATA = Path(__file__).with_name("data")
# Where two match one line, the earlier wins.
FILES = ("memory", "arguments", "model", "gpu", "container", "symptoms")


@dataclass(frozen=True)
class Signature:
    """docs/crashes.md describes the fields."""

    code: str
    match: re.Pattern[str]
    cause: str
    fix: str
    source: str
    sample: str
    order: int
    kind: Literal["cause", "broad", "symptom"] = "cause"
    after: str | None = None  # a figure that the start must have logged
    may_be_oom_kill: bool = False  # The watcher's count of OOM kills then overrules this cause.


@dataclass(frozen=True)
class Landmarks:
    marks: Mapping[str, str]  # by their words
    trouble: tuple[str, ...]
    echoes: re.Pattern[str]
    harmless: re.Pattern[str]
    figures: tuple[re.Pattern[str], ...]


@cache
def signatures() -> tuple[Signature, ...]:
    entries = [entry for name in FILES for entry in load_own(DATA / f"{name}.yaml")]
    return tuple(
        Signature(**entry | {"match": re.compile(entry["match"]), "order": order})
        for order, entry in enumerate(entries)
    )


@cache
def landmarks() -> Landmarks:
    data = load_own(DATA / "landmarks.yaml")
    return Landmarks(
        marks={words: mark for mark, listed in data["marks"].items() for words in listed},
        trouble=tuple(data["trouble"]),
        echoes=re.compile("|".join(data["echoes"])),
        harmless=re.compile("|".join(data["harmless"])),
        figures=tuple(map(re.compile, data["figures"])),
    )
