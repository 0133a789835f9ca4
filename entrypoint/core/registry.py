"""The registry holds the manual's text for each code. A start never reads it."""

from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from entrypoint.util.documents import load_own

REGISTRY = Path(__file__).with_name("registry.yaml")


@dataclass(frozen=True)
class CodeEntry:
    code: str
    topic: str
    levels: list[str]
    cause: str
    fix: str | None = None
    limits: str | None = None
    conflicts: dict[str, str] = field(default_factory=dict)  # A name maps to its cause.


@cache
def registry() -> dict[str, CodeEntry]:
    topics = load_own(REGISTRY)
    return {
        code: CodeEntry(code, topic, **fields)
        for topic, entries in topics.items()
        for code, fields in entries.items()
    }
