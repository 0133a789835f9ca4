"""The registry holds the manual's text for each code. A start never reads it."""

from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from entrypoint.util.documents import load_own

REGISTRY = Path(__file__).with_name("registry.yaml")


@dataclass(frozen=True)
class CodeEntry:
    """This is what the manual says about one code."""

    code: str
    topic: str
    levels: list[str]
    cause: str
    fix: str | None = None
    limits: str | None = None
    # This maps the name of each conflict to its cause.
    conflicts: dict[str, str] = field(default_factory=dict)


@cache
def registry() -> dict[str, CodeEntry]:
    """Return the entries of registry.yaml, by code."""
    topics = load_own(REGISTRY)
    return {
        code: CodeEntry(code, topic, **fields)
        for topic, entries in topics.items()
        for code, fields in entries.items()
    }
