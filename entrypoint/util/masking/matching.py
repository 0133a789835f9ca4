"""Compile patterns lazily, and tell random text from words, for the other masking modules."""

import re
from functools import cache

Span = tuple[int, int]


@cache
def compiled(pattern: str) -> re.Pattern[str]:
    """Compile a pattern at its first use. The cache in `re` is slower, and evicts entries."""
    return re.compile(pattern)


def looks_random(text: str) -> bool:
    """Return whether the text has a run of letters and digits unlike any word or model name.

    The thresholds were chosen so that `Llama3Instruct` and `8x22B` stay below them.
    """
    for run in compiled(r"[A-Za-z0-9]{10,}").findall(text):
        numbers = len(compiled(r"\d+").findall(run))
        case_changes = len(compiled(r"[a-z][A-Z]").findall(run))
        if (
            run.isdigit()
            or len(run) >= 20
            or numbers >= 2
            or (len(run) >= 16 and numbers + case_changes)
        ):
            return True
    return False
