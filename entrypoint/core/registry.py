"""The registry: each finding's code, declared once. Only `explain` and PREFLIGHT_SKIP read it."""

import re
from dataclasses import dataclass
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


@cache
def registry() -> dict[str, CodeEntry]:
    topics = load_own(REGISTRY)
    return {
        code: CodeEntry(code, topic, **fields)
        for topic, entries in topics.items()
        for code, fields in entries.items()
    }


def codes_named(word: str) -> list[str]:
    """Those that begin with these whole words; where there is none, with these letters."""
    whole_words = re.compile(rf"{re.escape(word)}($|[.-])")
    whole = [code for code in registry() if whole_words.match(code)]
    return whole or [code for code in registry() if code.startswith(word.rstrip("*"))]
